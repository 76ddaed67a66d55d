import math

import pytest

from ttfuzz.harness.engine.triage.jobs import UnderTest, investigate
from ttfuzz.harness.engine.triage.reducer import Reducer
from ttfuzz.harness.engine.workers.case import case_of
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.findings import Explanation, by_cause
from ttfuzz.harness.records.settings import Settings
from ttfuzz.oracles.verdict import Judgement, Verdict


def reduced(context, words, triggers=()):
    program = tuple(words.split())
    reducer = Reducer(context, program, context.assess([program])[0], triggers, math.inf)
    list(reducer.steps())
    assert reducer.complete
    return " ".join(reducer.best)


def test_a_crash_does_not_shrink_into_a_miscompile(toy):
    context = WorkerContext(Settings(target=toy, compiler="sub-loop,abort"))
    assert reduced(context, "loop sub mul fill") == "loop sub"
    assert reduced(context, "add mul fill push") == "mul fill"


def test_a_candidate_that_gains_a_known_trigger_is_refused(toy):
    context = WorkerContext(Settings(target=toy, compiler="deep,sub-loop"))
    shallow = ("sub", "loop")
    context.target.smaller = lambda program: iter([shallow] if program != shallow else [])
    assert reduced(context, "sub pipe exp") == "sub loop"
    assert reduced(context, "sub pipe exp", [frozenset(shallow)]) == "sub pipe exp"


def test_an_empty_trigger_excuses_only_its_own_symptom():
    cause = Cause("c", Verdict.HANG, "hang", (frozenset(),), known=False)
    assert cause.explains(frozenset({"a"}), Judgement(Verdict.HANG, symptom="hang"))
    assert not cause.explains(frozenset({"a"}), Judgement(Verdict.RACE, symptom="race"))


@pytest.mark.parametrize(
    ("difference", "causes"),
    [
        ({"verdict": Verdict.HANG, "symptom": "hang"}, 1),
        ({"trigger": ("if", "loop", "sub")}, 1),
        ({"releases": {"1": Verdict.UNSUPPORTED}}, 1),
        ({"trigger": ("if", "sub")}, 2),
        ({"verdict": Verdict.CRASH}, 2),
        ({"cures": ()}, 2),
        ({"releases": {"1": Verdict.PASS}}, 2),
    ],
)
def test_what_tells_two_findings_apart(toy, difference, causes):
    context, program = WorkerContext(Settings(target=toy, compiler="sub-loop")), ("sub", "loop")
    case = case_of(context.target, program, "here", context.assess([program])[0])
    finding = investigate(context, UnderTest(toy, ".toy", "sub-loop", "1"), case, (), (), math.inf)
    finding = finding.model_copy(update={"releases": {"1": Verdict.RACE}})
    assert len(by_cause([finding, finding.model_copy(update=difference)])) == causes
    named = finding.model_copy(update={"explanation": Explanation("", first_bad_pass="b")})
    for doubt in ("ab", "cd"):
        said = Explanation("", passes_in_doubt=tuple(doubt))
        assert named.same_cause(finding.model_copy(update={"explanation": said})) is ("b" in doubt)


@pytest.mark.parametrize("with_shortcuts", ["good", "all-wrong"])
def test_only_the_unaltered_compiler_decides_a_reduction(toy, with_shortcuts):
    context = WorkerContext(Settings(target=toy, compiler="sub-loop"))
    session, program = context.session(), ("add", "sub", "mul", "loop")
    session.has_hash_seed = True
    session.use = lambda _, shortcuts: vars(session).update(
        faults=[with_shortcuts if shortcuts else "sub-loop"]
    )
    case = case_of(context.target, program, "here", context.assess([program])[0])
    finding = investigate(context, UnderTest(toy, ".toy", "sub-loop", "1"), case, (), (), math.inf)
    assert (sorted(finding.source.split()), finding.reduction) == (["loop", "sub"], "complete")
