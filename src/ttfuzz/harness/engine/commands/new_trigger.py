"""`known add`: a finding's trigger, derived from trials on its compiler and checked on others."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine import survey
from ttfuzz.harness.engine.events import Event
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.harness.records.derivation import Example, Trigger, derive
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.harness.records.settings import Settings
from ttfuzz.oracles.verdict import Judgement, Verdict

# For each program of the final check: the smaller programs, mutants, fresh programs that resemble
# the reproducer and fresh ones of any kind from which the trigger is derived.
_SMALLER, _MUTANTS, _ALIKE, _ANY = 0.06, 0.16, 0.08, 0.12
# The share of the check's programs that is judged at most, among the matched and among the rest.
_JUDGED = 0.1
_BATCH = 32


@dataclass(frozen=True)
class Share:
    failing: int
    judged: int


@dataclass(frozen=True)
class Derivation:
    trigger: tuple[str, ...]
    # Of the programs from which it was derived.
    failures: int
    failures_matched: int
    # Of the fresh programs on which it was checked.
    generated: int
    removed: int
    matched: Share
    unmatched: Share


def derive_trigger(
    settings: Settings, finding: Finding, bugs: Sequence[KnownBug], count: int
) -> Generator[Event, None, Derivation]:
    with Pool(settings, 1) as pool:
        yield from pool.gather([survey.prepare])
        found = yield from survey.survey(pool, bugs, False)
        job = partial(_derive_and_check, finding=finding, found=found, count=count)
        (derivation,) = yield from pool.gather([job])
    return derivation


def _derive_and_check(
    context: WorkerContext, finding: Finding, found: survey.Survey, count: int
) -> Derivation:
    with context.as_in(finding.hash_seeds):
        return _checked(context, _Trials(context, finding, found), count)


def _checked(context: WorkerContext, trials: "_Trials", count: int) -> Derivation:
    context.report("Trying the reproducer's neighbours, and fresh programs.")
    trials.explore(count)
    trigger = trials.trigger()
    failures = [trials.example(program) for program in trials.failing]

    context.report(f"Checking the trigger on {count:,} other fresh programs.")
    fresh = list(trials.fresh("check", count))
    matched = dict.fromkeys(p for p in fresh if trigger.matches(trials.example(p)))
    most = round(_JUDGED * count)
    return Derivation(
        trigger.as_features(),
        failures=len(failures),
        failures_matched=sum(map(trigger.matches, failures)),
        generated=len(fresh),
        removed=sum(program in matched for program in fresh),
        matched=trials.share_of(islice(matched, most)),
        unmatched=trials.share_of(islice((p for p in fresh if p not in matched), most)),
    )


class _Trials:
    def __init__(self, context: WorkerContext, finding: Finding, found: survey.Survey) -> None:
        self._context, self._target, self._finding = context, context.target, finding
        try:
            self._reproducer = self._target.loads(finding.source)
        except ValueError as error:
            raise SetupError(
                f"its reproducer is no program that ttfuzz can vary: {error}"
            ) from None
        (self._failure,) = context.judge([self._reproducer])
        if finding.is_flaky or not self._failure.verdict.is_bug:
            raise SetupError(f"its reproducer does not always fail on {context.compiler}")
        features = self._target.features(self._reproducer)
        # A program with another bug's trigger says nothing about this one.
        others = (t for cause in found.live for t in cause.triggers if not t <= features)
        self._steering = Steering(found.missing, tuple(others), is_probed=True)
        self._judged: dict[Any, Judgement] = {self._reproducer: self._failure}

    @property
    def failing(self) -> list[Any]:
        return [p for p, judgement in self._judged.items() if self._is_the_bug(judgement)]

    def example(self, program: Any) -> Example:
        return Example(self._target.features(program), self._target.structures(program))

    def explore(self, count: int) -> None:
        target, reproducer = self._target, self._reproducer
        self._judge(islice(target.smaller(reproducer), round(_SMALLER * count)))
        self._judge(target.option_variants(reproducer).values())
        self._judge(self.fresh("alike", round(_ALIKE * count), target.trigger(reproducer)))
        self._judge(self.fresh("any", round(_ANY * count)))
        choices = SeededChoices("mutants")
        # Mutants of failing mutants stray far enough to show which facts are mere accidents.
        for numbers in _batches(range(round(_MUTANTS * count))):
            parents = [choices.pick(self.failing) for _ in numbers]
            self._judge(filter(None, (target.mutate(p, choices, self._steering) for p in parents)))

    def trigger(self) -> Trigger:
        reproducer, likely = self.example(self._reproducer), self._target.trigger(self._reproducer)
        if self._failure.verdict is Verdict.WRONG_ACCEPT:
            return Trigger(likely)  # The rule that it breaks.
        passing = [p for p, judgement in self._judged.items() if judgement.verdict is Verdict.PASS]
        failing = self.failing[1:]
        derived = derive(
            reproducer, [*map(self.example, failing)], [*map(self.example, passing)], likely
        )
        return derived or Trigger(likely)

    def fresh(self, purpose: str, count: int, like: frozenset[str] = frozenset()) -> Iterator[Any]:
        steering = replace(self._steering, favoured=like)
        for index in range(count):
            self._context.report(None)
            with suppress(ValueError):
                yield self._target.generate(SeededChoices(purpose, index), steering)

    def share_of(self, programs: Iterable[Any]) -> Share:
        judged = self._judge(programs)
        return Share(sum(map(self._is_the_bug, judged)), len(judged))

    def _judge(self, programs: Iterable[Any]) -> list[Judgement]:
        allowed = [p for p in programs if self._steering.allows(self._target.features(p))]
        for batch in _batches([p for p in dict.fromkeys(allowed) if p not in self._judged]):
            self._judged.update(zip(batch, self._context.judge_all(batch), strict=True))
        return [self._judged[program] for program in allowed]

    def _is_the_bug(self, judgement: Judgement) -> bool:
        return judgement.verdict.is_bug and same_kind(judgement, self._failure)


def _batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
