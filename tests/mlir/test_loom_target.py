"""The loom target against the stand-in program in this folder. Real Loom is not run."""

import pytest

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.targets.mlir.loom import LoomTarget
from ttfuzz.oracles.mlir import loom
from ttfuzz.reference.mlir import reader, sequencing

TARGET = LoomTarget()
SIX_RULES = [rule for rule in sequencing.RULES if "-after-" not in rule]


@pytest.mark.parametrize("custom_syntax", [False, True])
def test_the_correct_lowering_passes(custom_syntax, open_session, stand_in, programs):
    session = open_session("loom", stand_in(custom_syntax=custom_syntax))
    judgements = session.judge(programs("loom", 24 if custom_syntax else 64))
    assert {(j.verdict, j.compared, j.warnings) for j in judgements} == {("pass", True, ())}


@pytest.mark.parametrize("rule", sequencing.RULES)
def test_each_omitted_rule_is_named(rule, open_session, stand_in, programs, first_failure):
    session = open_session("loom", stand_in(rule))
    sample = [p for p in programs("loom", 200) if f"needs-{rule}" in TARGET.features(p)]
    program, judgement = first_failure("loom", session, sorted(sample, key=TARGET.size))
    assert (judgement.verdict, judgement.symptom) == ("race", rule)
    assert f"needs-{rule}" in TARGET.trigger(program)
    assert judgement.listings[0].marked


@pytest.mark.parametrize(
    ("omission", "control"), [("across-iterations", {"for", "while"}), ("after-branches", {"if"})]
)
def test_tokens_are_followed_along_each_path(omission, control, open_session, stand_in, programs):
    sample = programs("loom", 64)
    judgements = open_session("loom", stand_in(omission)).judge(sample)
    failing = [p for p, j in zip(sample, judgements, strict=True) if j.verdict == "race"]
    assert failing
    assert all(TARGET.features(program) & control for program in failing)


def test_pairs_of_reads_get_a_filecheck_test_that_only_the_bug_fails(open_session, stand_in, cases):
    faulty, correct = open_session("loom", stand_in(*SIX_RULES)), open_session("loom", stand_in())
    checked = faulty.check(cases / "loom_pairs.mlir")
    assert [j.symptom for _, j in checked] == ["volatile-order", "acquire", "atomic-order"]
    assert [j.verdict for _, j in correct.check(cases / "loom_pairs.mlir")] == ["pass"] * 3
    assert "CHECK-NOT" in faulty.explain(*checked[1]).regression_test
    assert not correct.explain(*checked[1]).regression_test


def test_a_loom_that_cannot_parse_our_graphs_is_a_setup_error(open_session, script, programs):
    refuse = 'grep -qs contract "$last" && { echo "error: unknown attribute" >&2; exit 1; }'
    session = open_session("loom", script(f'for last; do :; done\n{refuse}\ncat "$last"'))
    with pytest.raises(SetupError, match=r"cannot parse.*unknown attribute"):
        session.judge(programs("loom", 4))


def graph(*lines):
    head = (
        "dataflow.graph private @g(%s: none, %c: i1, %i: index, %v: i32, %m: memref<4xi32>) -> ()"
    )
    body = "\n".join(line + " : memref<4xi32>" * ("%m[" in line) for line in lines)
    return reader.read_one(f"{head} {{\n{body}\n}}")


def returning(token):
    return f"dataflow.graph.return {token} : none"


SOURCE = graph(
    "%a, %ad = dataflow.load %m[%i] %s",
    "%w = dataflow.store %m[%i] %v %s",
    "%b, %bd = dataflow.load %m[%i] %s",
    returning("%s"),
)
FIRST, STORE = "%a, %ad = dataflow.load %m[%i] %s", "%w = dataflow.store %m[%i] %v %ad"
LAST = "%b, %bd = dataflow.load %m[%i] %w"
# Reaches the store's token in the graph, but on the false lane does not wait for it.
ONE_LANE = (
    "%p:2 = dataflow.demux %c, %s : (i1, none) -> (none, none)",
    "%q:2 = dataflow.demux %c, %w : (i1, none) -> (none, none)",
    "%j = dataflow.mux %c, %p#0, %q#1 : (i1, none, none) -> none",
)


@pytest.mark.parametrize(
    ("lines", "symptom"),
    [
        ((LAST, STORE, FIRST), ""),
        ((FIRST, STORE, LAST.replace("%w", "%ad")), "read-after-write"),
        ((FIRST, STORE, *ONE_LANE, LAST.replace("%w", "%j")), "read-after-write"),
        ((FIRST, STORE.replace("%ad", "%s"), LAST), "write-after-read"),
        ((FIRST, STORE.replace("%v", "%a"), LAST), "accesses changed"),
        ((FIRST, STORE.replace("%ad", "%bd"), LAST), "never returns"),
    ],
)
def test_equal_loads_are_told_apart_by_their_tokens(lines, symptom):
    judgement, _ = loom.judge(SOURCE, graph(*lines, returning("%bd")))
    assert judgement.symptom == symptom


def test_distinct_elements_of_one_memory_need_no_order():
    def stores(index):
        lines = (f"%k = arith.addi %i, {index} : index", "%x = dataflow.store %m[%i] %v %s")
        constants = ("%zero = arith.constant 0 : index", "%one = arith.constant 1 : index")
        return graph(*constants, *lines, "%y = dataflow.store %m[%k] %v %s", returning("%s"))

    assert loom.judge(stores("%one"), stores("%one")).judgement.verdict == "pass"
    assert loom.judge(stores("%zero"), stores("%zero")).judgement.symptom == "write-after-write"
