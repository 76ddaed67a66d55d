"""The jobs that open a run: install the compilers, probe them, and try the known reproducers."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ttfuzz.harness import storage
from ttfuzz.harness.causes import Cause
from ttfuzz.harness.engine import refusals, steadiness
from ttfuzz.harness.engine.bench import Bench
from ttfuzz.harness.engine.events import Event
from ttfuzz.harness.engine.pool import Pool
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.known_bugs import KnownBug
from ttfuzz.harness.runs import KnownState
from ttfuzz.oracles.verdict import Judgement


@dataclass(frozen=True)
class Facts:
    """What the parent needs to know of a target, which it never imports."""

    name: str
    suffix: str
    compiler: str
    all_features: frozenset[str]
    all_emitted: frozenset[str]
    optional_features: frozenset[str]
    install_seconds: float


@dataclass(frozen=True)
class Probe:
    version: str
    build: str
    missing: frozenset[str]
    # One for each known reproducer; None where it needs a missing feature.
    judgements: tuple[Judgement | None, ...]


@dataclass(frozen=True)
class Survey:
    version: str
    build: str
    missing: frozenset[str]
    states: list[KnownState]
    live: list[Cause]
    # The entries that the baseline passes: the new compiler has to pass them too.
    to_replay: list[KnownBug]


def load_target(bench: Bench) -> str:
    return bench.target.name


def prepare(bench: Bench) -> Facts:
    target = bench.target
    began = time.monotonic()
    for compiler in dict.fromkeys(filter(None, (bench.compiler, bench.baseline))):
        target.prepare(bench.setup(compiler), bench.report)
    seconds = time.monotonic() - began
    return Facts(
        target.name,
        target.suffix,
        bench.compiler,
        target.all_features,
        target.all_emitted,
        target.optional_features,
        seconds,
    )


def warm_up(bench: Bench) -> None:
    bench.session().missing_features()


def probe(bench: Bench, bugs: Sequence[KnownBug], on_baseline: bool) -> Probe:
    target, programs = bench.target, []
    for bug in bugs:
        features = target.all_features | target.ungenerated_features
        for feature in sorted(frozenset().union(*bug.entry.triggers) - features):
            hint = storage.suggestion(feature, features)
            raise SetupError(
                f"Known bug {bug.entry.id!r}: {target.name} has no feature {feature!r}{hint}."
            )
        try:
            programs.append(target.loads(bug.source))
        except ValueError as error:
            raise SetupError(f"Known bug {bug.entry.id!r}: {bug.path}: {error}") from error
    session = bench.session(on_baseline)
    missing = session.missing_features()
    possible = [program for program in programs if not target.features(program) & missing]
    judged = dict(zip(possible, bench.judge_all(possible, on_baseline), strict=True))
    for bug, program in zip(bugs, programs, strict=True):
        if bug.entry.flaky and program in judged and judged[program].is_sound:
            judged[program] = steadiness.first_bug(bench, program, on_baseline)
    judgements = (replace(judged[p], listings=()) if p in judged else None for p in programs)
    return Probe(session.version, session.build, missing, tuple(judgements))


def survey(
    pool: Pool, bugs: Sequence[KnownBug], has_baseline: bool, check_in: Callable[[], None]
) -> Generator[Event, None, Survey]:
    sides = (False, True) if has_baseline else (False,)
    jobs: list[Callable[[Bench], Probe | None]] = [
        partial(probe, bugs=bugs, on_baseline=side) for side in sides
    ]
    jobs += [warm_up] * (pool.size - len(jobs))
    probes = [found for found in (yield from pool.gather(jobs, check_in)) if found]
    new, old = probes[0], probes[-1]

    result = Survey(new.version, new.build, old.missing, [], [], [])
    for bug, here, there in zip(bugs, new.judgements, old.judgements, strict=True):
        entry = bug.entry
        state = KnownState(
            id=entry.id,
            title=entry.title,
            link=entry.link,
            verdict=entry.verdict,
            reproducer=str(bug.path),
            state="skipped",
        )
        result.states.append(state)
        baseline_passes = has_baseline and there is not None and there.is_sound
        if baseline_passes:
            result.to_replay.append(bug)
        if here is None or there is None:
            continue
        here = refusals.weigh(here, there if has_baseline else None, ())
        if here.is_sound:
            state.state = "absent" if baseline_passes else "fixed"
        elif here.verdict.is_bug and baseline_passes:
            state.state = "new"
        elif here.verdict.is_bug:
            state.state = "live"
            shown = there if there.verdict.is_bug else here
            symptom = shown.symptom if entry.symptom is None else entry.symptom
            result.live.append(Cause(entry.id, entry.verdict, symptom, entry.triggers, known=True))
    return result
