"""Opening a run: install and probe the compilers, try the known reproducers, start the record."""

import re
import secrets
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from ttfuzz.harness.engine.events import Event
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search.recipe import Recipe
from ttfuzz.harness.engine.workers import flakiness, new_refusals
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.causes import ANY_SYMPTOM, Cause
from ttfuzz.harness.records.known_bugs import Entry, KnownBug
from ttfuzz.harness.records.runs import KnownState, Run
from ttfuzz.harness.records.settings import BUILT_IN_TARGETS
from ttfuzz.harness.records.survey_cache import Learnt, SurveyCache
from ttfuzz.harness.support.mistakes import suggestion
from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Judgement, Verdict

_ASSERTION = re.compile("Assertion|UNREACHABLE")


@dataclass(frozen=True)
class TargetInfo:
    """What the parent needs to know of a target, which it never imports."""

    name: str
    suffix: str
    compiler: str
    all_features: frozenset[str]
    all_emitted: frozenset[str]
    optional_features: frozenset[str]
    gate_scripts: tuple[Path, ...]
    install_seconds: float


@dataclass(frozen=True)
class Probe:
    version: str
    build: str
    missing: frozenset[str]
    # One for each known reproducer; None where it needs a missing feature.
    judgements: tuple[Judgement | None, ...]
    deliberate_refusals: frozenset[str]
    checks_assertions: bool


@dataclass(frozen=True)
class Survey:
    version: str
    build: str
    # The features that are not generated, and those that the reference alone judges.
    missing: frozenset[str]
    beyond_baseline: frozenset[str]
    states: list[KnownState]
    live: list[Cause]
    # The entries that the baseline passes: the new compiler has to pass them too.
    to_replay: list[KnownBug]
    # For mutants of each live entry's reproducer, which may keep its trigger.
    near_live: list[Recipe]


def prepare(context: WorkerContext) -> TargetInfo:
    target = context.target
    began = time.monotonic()
    for compiler in dict.fromkeys(filter(None, (context.compiler, context.baseline))):
        target.prepare(context.setup(compiler), context.report)
    seconds = time.monotonic() - began
    return TargetInfo(
        target.name,
        target.suffix,
        context.compiler,
        target.all_features,
        target.all_emitted,
        target.optional_features,
        target.gate_scripts,
        seconds,
    )


def warm_up(context: WorkerContext) -> None:
    context.session()


def probe(context: WorkerContext, bugs: Sequence[KnownBug], on_baseline: bool) -> Probe:
    target = context.target
    features = target.all_features | target.ungenerated_features
    for bug in bugs:
        for feature in sorted(frozenset().union(*bug.entry.triggers) - features):
            hint = suggestion(feature, features)
            raise SetupError(
                f"Known bug {bug.entry.id!r}: {target.name} has no feature {feature!r}{hint}."
            )
    session, cache = context.session(on_baseline), _cache(context, bugs, on_baseline)
    if (learnt := cache.get() if cache else None) is None:
        learnt = _learn(context, bugs, on_baseline)
        if cache and not any(map(_may_not_last, filter(None, learnt.judgements))):
            cache.put(learnt)
    deliberate = context.deliberate_refusals
    facts = learnt.missing, learnt.judgements, deliberate, session.checks_assertions
    return Probe(session.version, session.build, *facts)


def _cache(
    context: WorkerContext, bugs: Sequence[KnownBug], on_baseline: bool
) -> SurveyCache | None:
    """None where a verdict rests on more than we can digest: a user's code, a tool or a chip."""
    session, settings = context.session(on_baseline), context.settings
    if settings.target not in BUILT_IN_TARGETS or not session.build or session.outputs([]) is None:
        return None
    reproducers = [(bug.source, bug.entry.flaky) for bug in bugs]
    return SurveyCache(settings.target, session.build, sorted(settings.waived_calls), reproducers)


def _may_not_last(judgement: Judgement) -> bool:
    return judgement.verdict is Verdict.UNSUPPORTED or flakiness.may_be_outside(judgement)


def _learn(context: WorkerContext, bugs: Sequence[KnownBug], on_baseline: bool) -> Learnt:
    target, programs = context.target, []
    for bug in bugs:
        try:
            programs.append(target.loads(bug.source))
        except ValueError as error:
            raise SetupError(f"Known bug {bug.entry.id!r}: {bug.path}: {error}") from error
    missing = context.session(on_baseline).missing_features()
    programs = [target.respelled(program, missing) for program in programs]
    possible = [program for program in programs if not target.features(program) & missing]
    judged = dict(zip(possible, context.judge_all(possible, on_baseline), strict=True))
    for bug, program in zip(bugs, programs, strict=True):
        # The answer is kept, so it must not be a rare crash that has nothing to do with the bug.
        if program in judged and judged[program].verdict is Verdict.CRASH != bug.entry.verdict:
            (judged[program],) = context.judge([program], on_baseline)
        if bug.entry.flaky and program in judged and judged[program].is_sound:
            judged[program] = (
                flakiness.first_bug(context, program, (), on_baseline) or judged[program]
            )
    judgements = (judged[p].without_code() if p in judged else None for p in programs)
    return Learnt(missing=missing, judgements=tuple(judgements))


def _not_to_generate(context: WorkerContext, new: Probe, old: Probe) -> frozenset[str]:
    return context.target.not_to_generate(new.missing, old.missing)


def survey(
    pool: Pool, bugs: Sequence[KnownBug], has_baseline: bool
) -> Generator[Event, None, Survey]:
    sides = (False, True) if has_baseline else (False,)
    jobs: list[Callable[[WorkerContext], Probe | None]] = [
        partial(probe, bugs=bugs, on_baseline=side) for side in sides
    ]
    jobs += [warm_up] * (pool.size - len(jobs))
    probes = [found for found in (yield from pool.gather(jobs)) if found]
    new, old = probes[0], probes[-1]

    (missing,) = yield from pool.gather([partial(_not_to_generate, new=new, old=old)])
    result = Survey(
        new.version, new.build, missing, old.missing - new.missing - missing, [], [], [], []
    )
    for bug, here, there in zip(bugs, new.judgements, old.judgements, strict=True):
        entry = bug.entry
        state = state_of(bug, "skipped")
        result.states.append(state)
        baseline_passes = has_baseline and there is not None and there.is_sound
        # A bad fix of a crash or a refusal shows first on its own reproducer.
        is_worse = (
            has_baseline
            and here is not None
            and here.verdict.is_miscompile
            and not entry.verdict.is_miscompile
        )
        if baseline_passes or is_worse:
            result.to_replay.append(bug)
        if here is None:
            continue
        here = new_refusals.revised(
            here, there if has_baseline else None, (), new.deliberate_refusals
        )
        if here.is_sound:
            state.state = (
                "absent" if baseline_passes else _no_longer_failing(entry, here, there, new)
            )
        elif here.verdict.is_bug and baseline_passes:
            state.state = "new"
        elif here.verdict.is_bug:
            state.state = "live"
            shown = there if there and there.verdict.is_bug else here
            symptom = shown.symptom if entry.symptom is None else entry.symptom
            marks = entry.verdict, symptom, entry.triggers
            result.live.append(Cause(entry.id, *marks, True, entry.passes, shown.symptom))
            despite = frozenset[str]().union(*entry.triggers)
            result.near_live.append(Recipe(parent=bug.source, despite=despite))
    return result


def state_of(bug: KnownBug, state: Literal["skipped", "rare"]) -> KnownState:
    fields = bug.entry.model_dump(exclude={"reproducer"})
    return KnownState(**fields, reproducer=str(bug.path), state=state)


def _no_longer_failing(
    entry: Entry, here: Judgement, there: Judgement | None, compiler: Probe
) -> Literal["fixed", "refused", "unchecked"]:
    # Refusing mends only a program that had to be refused.
    had_to = here.symptom == RIGHTLY_REJECTED or entry.verdict is Verdict.WRONG_ACCEPT
    if (here.refusal or here.symptom == DECLINED) and not had_to:
        return "refused"
    symptom = there.symptom if there and there.verdict.is_bug else entry.symptom
    may_be_assertion = symptom in (None, ANY_SYMPTOM) or _ASSERTION.search(symptom or "")
    if entry.verdict is Verdict.CRASH and may_be_assertion and not compiler.checks_assertions:
        return "unchecked"
    return "fixed"


def open_run(plan: Plan, last: Run | None, target: TargetInfo, found: Survey) -> Run:
    """The unfinished run that the same command left on the same build, or else a new one."""
    run = Run(
        command=plan.command,
        target=plan.settings.target,
        compiler=target.compiler,
        compiler_version=found.version,
        build=found.build,
        passes=plan.settings.passes,
        baseline=plan.baseline,
        backend=plan.settings.backend,
        seed=secrets.randbelow(10**9) if plan.seed is None else plan.seed,
        shard=plan.shard,
    )
    identity = {"command", "target", "compiler", "backend", "shard"}
    identity |= {"compiler_version", "build", "passes"}
    identity |= set() if plan.seed is None else {"seed"}
    if (
        last is not None
        and not (last.finished or plan.is_gate)
        and last.model_dump(include=identity) == run.model_dump(include=identity)
        and (plan.count is None or last.next_case <= plan.count)
    ):
        run = last
    hits = {entry.id: entry.hits for entry in run.known}
    run.known = [e.model_copy(update={"hits": hits.get(e.id, 0)}) for e in found.states]
    run.missing_features, run.beyond_baseline = sorted(found.missing), sorted(found.beyond_baseline)
    run.all_features, run.all_emitted = sorted(target.all_features), sorted(target.all_emitted)
    run.problems, run.settings_lines = [], []
    return run
