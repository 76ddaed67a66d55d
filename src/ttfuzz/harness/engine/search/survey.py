"""Opening a run: install and probe the compilers, try the known reproducers, start the record."""

import os
import re
import secrets
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ttfuzz.generators.options import OptionPool
from ttfuzz.harness.compilers.options import Offer
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search import change, options
from ttfuzz.harness.engine.search.case_source import load
from ttfuzz.harness.engine.search.recipe import Recipe
from ttfuzz.harness.engine.workers import flakiness, new_refusals
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Job, Pool
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.baseline_cache import BaselineCache, own_build
from ttfuzz.harness.records.causes import ANY_SYMPTOM, Cause
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.known_bugs import SHIPPED, Entry, KnownBug
from ttfuzz.harness.records.runs import ChipCount, KnownState, Run, State
from ttfuzz.harness.records.settings import BUILT_IN_TARGETS
from ttfuzz.harness.support.mistakes import suggestion
from ttfuzz.harness.target import Target
from ttfuzz.harness.toolchains import variables
from ttfuzz.harness.toolchains.cache import Cache
from ttfuzz.harness.toolchains.commits import commit_of
from ttfuzz.oracles.header_notes import is_blind_to
from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Judgement, Verdict
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, arch_in
from ttfuzz.reference.kernel.language.options import feature_of, named_in

_ASSERTION = re.compile("Assertion|UNREACHABLE")
_SURVEYS_KEPT = 64
# Each miss is compiled twice, so a build that is far from the other should not go on trying.
_MISSES_TO_GIVE_UP = 8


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
    has_bundles: bool
    install_seconds: float


class Learnt(BaseModel):
    """What is kept of one build from run to run."""

    missing: frozenset[str]
    checks_assertions: bool
    offer: Offer
    # For each known reproducer, by chip, its own first. It is not tried if it needs a missing
    # feature, nor on another chip where its entry does not hold.
    judgements: tuple[dict[str, Judgement], ...]
    chips: tuple[str, ...]


@dataclass(frozen=True)
class Probe:
    version: str
    build: str
    learnt: Learnt
    idle: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Survey:
    version: str
    build: str
    builds: change.Builds
    # The features that are not generated, and those that the reference alone judges.
    missing: frozenset[str]
    beyond_baseline: frozenset[str]
    offer: Offer
    options: OptionPool
    states: list[KnownState]
    live: list[Cause]
    # The entries that the baseline passes: the new compiler has to pass them too.
    to_replay: list[StoredFile]
    # For mutants of each live entry's reproducer, which may keep its trigger.
    near_live: list[Recipe]
    # Those that are tested for.
    chips: tuple[str, ...]
    # Those of `missing` that the compiler has, but that its passes have no use for.
    idle: frozenset[str] = frozenset()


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
        target.has_bundles,
        seconds,
    )


def _warm_up(context: WorkerContext) -> None:
    context.session()


def probe(context: WorkerContext, bugs: Sequence[KnownBug], on_baseline: bool) -> Probe:
    target, settings = context.target, context.settings
    features = target.all_features | target.ungenerated_features
    for bug in bugs:
        unknown = frozenset().union(*bug.entry.triggers) - features
        # The option may be another compiler's, so only the reproducer can vouch for its spelling.
        if named_in(unknown) and (program := load(target, bug.source)) is not None:
            unknown -= target.features(program)
        for feature in sorted(unknown):
            hint = suggestion(feature, features)
            raise SetupError(
                f"Known bug {bug.entry.id!r}: {target.name} has no feature {feature!r}{hint}."
            )
    session, cache, latest = context.session(on_baseline), None, None
    # Otherwise a verdict rests on more than we can digest: a user's code, a tool or a chip.
    if settings.target in BUILT_IN_TARGETS and session.build and session.outputs([]) is not None:
        reproducers = [(b.source, b.entry.flaky, [*map(sorted, b.entry.triggers)]) for b in bugs]
        tested = settings.target, settings.arch, sorted(settings.waived_calls), settings.for_options
        asked = tested, reproducers, variables.ambient(os.environ), own_build()
        cache = Cache("surveys", Learnt, (session.build, asked), _SURVEYS_KEPT)
        # That of any build for the same headers, since the next mostly gives the same output.
        latest = Cache("latest-surveys", Learnt, (session.toolchain_digest, asked), _SURVEYS_KEPT)
    if (learnt := cache.get("") if cache else None) is None:
        learnt = _learn(context, bugs, on_baseline, latest.get("") if latest else None)
        if not any(_may_not_last(j) for by in learnt.judgements for j in by.values()):
            for each in filter(None, (cache, latest)):
                each.put("", learnt)
    return Probe(session.version, session.build, learnt, session.idle_features())


def _may_not_last(judgement: Judgement) -> bool:
    return judgement.verdict is Verdict.UNSUPPORTED or flakiness.may_be_outside(judgement)


def _with_same_output(
    context: WorkerContext, forms: Sequence[dict[str, Any]], other: Learnt, on_baseline: bool
) -> dict[Any, Judgement]:
    """Another build's judgements of the very output that this one gives, which need no run."""
    same, misses = dict[Any, Judgement](), 0
    for by_chip, theirs in zip(forms, other.judgements, strict=True):
        for chip, program in by_chip.items():
            seen = theirs.get(chip)
            was_run = seen and (seen.compared or seen.verdict.is_miscompile)
            if seen and was_run and seen.output and misses < len(same) + _MISSES_TO_GIVE_UP:
                if context.output(context.target.dumps(program), on_baseline).digest == seen.output:
                    same[program] = context.stamped(seen, on_baseline)
                else:
                    misses += 1
    return same


def _learn(
    context: WorkerContext, bugs: Sequence[KnownBug], on_baseline: bool, other: Learnt | None
) -> Learnt:
    target, programs = context.target, []
    for bug in bugs:
        try:
            programs.append(target.loads(bug.source))
        except ValueError as error:
            if not bug.is_remembered:
                raise SetupError(f"Known bug {bug.entry.id!r}: {bug.path}: {error}") from error
            programs.append(None)
    missing = context.session(on_baseline).missing_features()
    # Also on a chip that the run leaves out, or a bug that only that one has would seem fixed.
    lacking = missing if context.on_device else missing.difference(CHIP_FEATURES.values())
    forms = [
        {}
        if program is None
        or context.lacking_options(program, on_baseline)
        or (bug.entry.passes and not context.session(on_baseline).runs_any(bug.entry.passes))
        else _forms(target, bug, program, lacking)
        for bug, program in zip(bugs, programs, strict=True)
    ]
    judged = _with_same_output(context, forms, other, on_baseline) if other else {}
    left = [program for by_chip in forms for program in by_chip.values() if program not in judged]
    judged.update(zip(left, context.judge_all(left, on_baseline), strict=True))
    for bug, program in ((b, p) for b, by in zip(bugs, forms, strict=True) for p in by.values()):
        # The answer is kept, so it must not be a rare crash that has nothing to do with the bug.
        if judged[program].verdict is Verdict.CRASH != bug.entry.verdict:
            (judged[program],) = context.judge([program], on_baseline)
        if bug.entry.flaky and judged[program].is_sound:
            judged[program] = (
                flakiness.first_bug(context, program, bug.hash_seeds, on_baseline)
                or judged[program]
            )
    judgements = ({chip: judged[p].without_code() for chip, p in by.items()} for by in forms)
    session = context.session(on_baseline)
    return Learnt(
        missing=missing,
        checks_assertions=session.checks_assertions,
        offer=session.options(),
        judgements=tuple(judgements),
        chips=tuple(chip for chip in target.chips if CHIP_FEATURES[chip] not in missing),
    )


def _forms(
    target: Target[Any], bug: KnownBug, program: Any, missing: frozenset[str]
) -> dict[str, Any]:
    """The reproducer on each chip where it has its trigger, or else as it is."""
    program = target.respelled(program, missing)
    own = arch_in(target.features(program))
    moved = {chip: target.on_chip(program, chip) for chip in sorted(target.chips, key=own.__ne__)}
    forms = {
        chip: each
        for chip, each in moved.items()
        if each is not None and any(t <= target.features(each) for t in bug.entry.triggers)
    }
    forms = forms or {own: program}
    return {chip: each for chip, each in forms.items() if not target.features(each) & missing}


def _terms(
    context: WorkerContext, new: Probe, old: Probe
) -> tuple[frozenset[str], frozenset[str], BaselineCache | None]:
    """The features not to generate, the refusals that are deliberate, and the baseline's cache."""
    target, settings, cache = context.target, context.settings, None
    missing = target.not_to_generate(new.learnt.missing, old.learnt.missing)
    if context.baseline and old.build and context.session().outputs([]) is not None:
        features = target.all_features | target.ungenerated_features
        rest = map(sorted, (missing, features, settings.waived_calls))
        builds = old.build, context.session().toolchain_digest
        cache = BaselineCache(settings.target, *builds, *rest, settings.for_options)
    return missing, context.deliberate_refusals, cache


def survey(
    pool: Pool, bugs: Sequence[KnownBug], has_baseline: bool, maps_code: bool = False
) -> Generator[Event, None, Survey]:
    """The code is mapped by the first worker that is free: as a rule, the cached baseline's."""
    sides = (False, True) if has_baseline else (False,)
    jobs: list[Job] = [partial(probe, bugs=bugs, on_baseline=side) for side in sides]
    jobs += [change.examine] * maps_code
    results = yield from pool.gather(jobs + [_warm_up] * (pool.size - len(jobs)))
    probes: list[Probe] = results[: len(sides)]
    terms = partial(_terms, new=probes[0], old=probes[-1])
    ((missing, deliberate, cache),) = yield from pool.gather([terms])
    builds = replace(results[len(sides)], cache=cache) if maps_code else change.Builds()

    new, old = probes[0].learnt, probes[-1].learnt
    beyond = old.missing - new.missing - missing
    theirs = old.offer if has_baseline else None
    if theirs and theirs.error:
        yield Note(f"The baseline's options cannot be discovered: {theirs.error}")
    offer = options.settled(new.offer, theirs)
    drawn = options.pool_of(offer, theirs)
    old_defaults = (option.default for option in old.offer.options)
    beyond = beyond.union(map(feature_of, {*drawn.new}.difference(old_defaults)))
    version, build = probes[0].version, probes[0].build
    result = Survey(
        version, build, builds, missing, beyond, offer, drawn, [], [], [], [], new.chips
    )
    result = replace(result, missing=missing | probes[0].idle, idle=probes[0].idle)
    for bug, here, there in zip(bugs, new.judgements, old.judgements, strict=True):
        entry, states = bug.entry, dict[str, State]()
        here, there = (
            {chip: seen for chip, seen in side.items() if not is_blind_to(entry.symptom, seen)}
            for side in (here, there)
        )
        for chip, seen in here.items():
            before = there.get(chip) if has_baseline else None
            revised = new_refusals.revised(seen, before, (), deliberate)
            states[chip] = _state(entry, revised, there.get(chip), has_baseline, new)
        gravest = sorted(states.values(), key=lambda state: (state != "live", state != "new"))
        result.states.append(state := KnownState.of(bug, gravest[0] if gravest else "skipped"))
        own_kind = Cause(entry.id, entry.verdict, entry.symptom or ANY_SYMPTOM, (), False)
        is_itself = any(seen.verdict.is_bug and own_kind.could_give(seen) for seen in here.values())
        state.masked = state.state in ("live", "new") and not is_itself
        # A bad fix of a crash or a refusal shows first on its own reproducer.
        worse = [
            c for c, j in here.items() if j.verdict.is_miscompile > entry.verdict.is_miscompile
        ]
        owed = [*worse, *(chip for chip, seen in there.items() if seen.is_sound)]
        owed = [chip for chip in owed if chip in (new.chips or [""])]
        if has_baseline and owed:
            chip = min(owed, key=lambda chip: chip not in here or here[chip].is_sound)
            result.to_replay.append(StoredFile(bug.path, bug.source, chip=chip))
        if live := [chip for chip, state in states.items() if state == "live"]:
            shown = there.get(live[0], here[live[0]])
            shown = shown if shown.verdict.is_bug else here[live[0]]
            symptom = shown.symptom if entry.symptom is None else entry.symptom
            # On a chip where its reproducer is seen to pass, it excuses nothing.
            is_confined = any(state not in ("live", "skipped") for state in states.values())
            only = {CHIP_FEATURES[live[0]]} if is_confined else set()
            marks = entry.verdict, symptom, tuple(trigger | only for trigger in entry.triggers)
            if all(trigger & missing & {*CHIP_FEATURES.values()} for trigger in marks[2]):
                continue
            own = "" if bug.path.is_relative_to(SHIPPED) else str(bug.path)
            cause = Cause(entry.id, *marks, True, entry.passes, shown.symptom, reproducer=own)
            result.live.append(cause)
            despite = frozenset[str]().union(*entry.triggers, only)
            result.near_live.append(Recipe(parent=bug.source, despite=despite))
    return result


def _state(
    entry: Entry, here: Judgement, there: Judgement | None, has_baseline: bool, compiler: Learnt
) -> State:
    baseline_passes = has_baseline and there is not None and there.is_sound
    if here.is_sound:
        return "absent" if baseline_passes else _no_longer_failing(entry, here, there, compiler)
    if here.verdict.is_bug:
        return "new" if baseline_passes else "live"
    return "skipped"


def _no_longer_failing(
    entry: Entry, here: Judgement, there: Judgement | None, compiler: Learnt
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
        arch=plan.settings.arch,
        seed=secrets.randbelow(10**9) if plan.seed is None else plan.seed,
        shard=plan.shard,
        started=datetime.now(UTC),
        commit=plan.commit or commit_of(target.compiler),
    )
    identity = {"command", "target", "compiler", "backend", "arch", "shard"}
    identity |= {"compiler_version", "build", "commit", "passes"}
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
    run.chips = {chip: run.chips.get(chip, ChipCount()) for chip in found.chips}
    left_out = found.missing.intersection(CHIP_FEATURES.values()) | found.idle
    run.missing_features = sorted(found.missing - left_out)
    run.beyond_baseline = sorted(found.beyond_baseline)
    run.all_features = sorted(
        (target.all_features - found.options.barred - left_out) | found.options.features
    )
    run.all_emitted = sorted(target.all_emitted)
    run.options, run.options_error = found.offer.options, found.offer.error
    run.problems, run.settings_lines = [], []
    return run
