"""Triggers for a night with a history: for its new findings, and for open bugs that have none.

A derived trigger also tells which other findings are the same bug, before they get ids.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ttfuzz.harness.engine.commands.new_trigger import PARTS, Derivation, derive
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.plan import Clock, Plan
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.triage.memory import Memory
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool, default_size
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.history.bugs import fails_alike
from ttfuzz.harness.records.known_bugs import features_named
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.oracles.growth import GROWS
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES

_COUNT, _MOST_PARTS = 240, 3
_SHARE_OF_A_NIGHT, _SECONDS_EACH = 1 / 4, 15.0

Learn = Callable[[Finding, tuple[str, ...]], None]


def seconds_for(plan: Plan, findings: Sequence[Finding]) -> float:
    """What a run has to keep back for so many findings."""
    wanted = _SECONDS_EACH * sum(_needs_one(plan, each) for each in findings)
    return min(wanted, (plan.seconds or 0) * _SHARE_OF_A_NIGHT // _SECONDS_EACH * _SECONDS_EACH)


def for_open_bugs(plan: Plan, clock: Clock, memory: Memory) -> Iterator[Event]:
    """Those that a killed shard found, or a run that had no history or no time."""
    findings = [each for each in memory.underived() if _needs_one(plan, each)]
    deadline = clock.limit * _SHARE_OF_A_NIGHT - _SECONDS_EACH
    if findings and deadline > 0:
        with _pool(plan, memory) as pool:
            (target,) = yield from pool.gather([survey.prepare])
            clock.discount(target.install_seconds)
            found = yield from survey.survey(pool, memory.bugs, False)
            live = {each.id for each in found.states if each.state == "live" and not each.masked}
            findings = [each for each in findings if each.id in live]
            yield from _derive_each(pool, memory, found, findings, memory.learn, clock, deadline)


def for_findings(
    plan: Plan, clock: Clock, memory: Memory, found: survey.Survey, settled: Sequence[Finding]
) -> Iterator[Event]:
    """The run has its answer by now, and keeps it whatever happens here."""
    derived: list[Finding] = []

    def learn(finding: Finding, trigger: tuple[str, ...]) -> None:
        derived.append(finding.model_copy(update={"derived": trigger}))
        OutputFolder(plan.settings.out).save(derived[-1])

    def is_covered(finding: Finding) -> bool:
        triggers = [each.derived for each in derived if fails_alike(each, finding)]
        job = partial(_holds_any, finding=finding, triggers=triggers)
        return bool(triggers) and any(message.value is True for message in pool.stream([job]))

    findings = sorted((each for each in settled if _needs_one(plan, each)), key=Finding.rank)
    deadline = clock.limit - _SECONDS_EACH * 2 / 3
    if findings and clock.elapsed < deadline:
        causes = [each.as_cause() for each in settled if each.trigger]
        found = replace(found, live=[*found.live, *causes])
        try:
            with _pool(plan, memory) as pool:
                left = (each for each in findings if not is_covered(each))
                yield from _derive_each(pool, memory, found, left, learn, clock, deadline)
        except SetupError as error:
            yield Note(f"The other triggers are left for the next night. {error}")


def _needs_one(plan: Plan, finding: Finding) -> bool:
    """A wrong acceptance has the rule that it breaks, and a growth its motif."""
    has_its_own = finding.verdict is Verdict.WRONG_ACCEPT or GROWS in finding.symptom
    is_steady = finding.reduction == "complete" and finding.trigger and not finding.is_unsteady
    is_wanted = plan.history and plan.settings.backend == "sim" and not finding.derived
    return bool(is_wanted and is_steady and not has_its_own)


@contextmanager
def _pool(plan: Plan, memory: Memory) -> Iterator[Pool]:
    """Of its own, since workers learn the patterns in triggers when they start."""

    def check_interrupt() -> None:
        if plan.interrupted():
            raise SetupError("Interrupted while triggers were derived.")

    size = min(PARTS, default_size(plan.settings))
    with Pool(plan.settings, size, patterns=features_named(memory.bugs)) as pool:
        pool.on_tick = check_interrupt
        yield pool


def _holds_any(context: WorkerContext, finding: Finding, triggers: list[tuple[str, ...]]) -> bool:
    return any(context.target.has_trigger(finding.source, each) for each in triggers)


def _derive_each(
    pool: Pool,
    memory: Memory,
    found: survey.Survey,
    findings: Iterable[Finding],
    learn: Learn,
    clock: Clock,
    deadline: float,
) -> Iterator[Event]:
    for finding in findings:
        if clock.elapsed > deadline:
            return
        if (listed := memory.listed_trigger(finding)) or len(finding.trigger) == 1:
            learn(finding, listed or finding.trigger)
            continue
        yield Note(f"Deriving a trigger for {finding.id}.")
        try:
            yield from derive(pool, found, _COUNT, so_far := Derivation(finding, _MOST_PARTS))
        except SetupError as error:
            pool.on_tick()
            yield Note(f"It keeps the trigger of its reproducer: {error}")
            learn(finding, finding.trigger)
            return  # The other worker may still be at it.
        chip = [CHIP_FEATURES[finding.only_on]] if finding.only_on else []
        learn(finding, tuple(sorted({*(so_far.trigger or finding.trigger), *chip})))
