"""A finding's trigger, derived from trials on its compiler: for `known add`, and for a history."""

import pickle
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.events import Event, Note, Status
from ttfuzz.harness.engine.search import options, survey
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool, default_size
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import derivation
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.harness.records.derivation import Example, Trigger
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.harness.records.settings import Settings
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.analysis.pattern import MOST_PARTS
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES
from ttfuzz.reference.kernel.language.options import named_in

# For each program of the final check: the smaller programs, mutants, fresh programs that resemble
# the reproducer and fresh ones of any kind from which the trigger is derived.
_SMALLER, _MUTANTS, _ALIKE, _ANY = 0.15, 0.4, 0.2, 0.3
# The share of the check's programs that is judged at most, among the matched and among the rest.
_JUDGED = 0.1
# The work is split in the same way on any machine, so that the trigger is the same.
PARTS, _BATCH = 2, 16
_PROGRAMS_FOR_RARITY = 200


class _Seen(NamedTuple):
    """A program that passes or has the bug, in a form that the parent can hold."""

    pickled: bytes
    features: frozenset[str]
    fails: bool


@dataclass
class Derivation:
    """It is filled in as the work goes on, and `trigger` may be taken at any time."""

    finding: Finding
    # A pattern with more fits better, and more often by chance.
    most_parts: int = MOST_PARTS
    seen: list[_Seen] = field(default_factory=list)
    derived: Trigger | None = None
    # Of the failures among `seen`, those that it matches.
    failures_matched: int = 0
    # The check's fresh programs, by whether they are matched: all, those judged, those that fail.
    generated: Counter[bool] = field(default_factory=Counter)
    judged: Counter[bool] = field(default_factory=Counter)
    failing: Counter[bool] = field(default_factory=Counter)

    @property
    def trigger(self) -> tuple[str, ...]:
        """Until one is derived, all that the failures share: a wide trigger would hide bugs."""
        if self.derived:
            return self.derived.as_features()
        own = frozenset(self.finding.features).difference(CHIP_FEATURES.values())
        shared = own.intersection(*(each.features for each in self.seen if each.fails))
        shared |= own.intersection(self.finding.trigger)
        is_too_wide = not shared or any(shared <= e.features for e in self.seen if not e.fails)
        return tuple(sorted(own if is_too_wide else shared))


def derive_trigger(
    settings: Settings, bugs: Sequence[KnownBug], count: int, so_far: Derivation
) -> Generator[Event, None, None]:
    with Pool(settings, min(PARTS, default_size(settings))) as pool:
        yield from pool.gather([survey.prepare])
        found = yield from survey.survey(pool, bugs, False)
        yield Note("Trying the reproducer's neighbours, and fresh programs.")
        yield from derive(pool, found, count, so_far)
        yield Note(f"Checking the trigger on {count:,} other fresh programs.")
        assert so_far.derived is not None
        check = partial(_Trials.check, count=count, trigger=so_far.derived)
        for is_matched, fails in _in_parts(pool, found, so_far.finding, check):
            so_far.generated[is_matched] += 1
            so_far.judged[is_matched] += fails is not None
            so_far.failing[is_matched] += bool(fails)
            yield Status("checking the trigger", so_far.generated.total() / count)


def derive(pool: Pool, found: survey.Survey, count: int, so_far: Derivation) -> Iterator[Event]:
    planned = count * (_SMALLER + _MUTANTS + _ALIKE + _ANY)
    for seen in _in_parts(pool, found, so_far.finding, partial(_Trials.explore, count=count)):
        so_far.seen.append(seen)
        yield Status("trying programs", min(len(so_far.seen) / planned, 1))
    yield Status("deriving the trigger")
    work = partial(_Trials.trigger, of=so_far)
    job = partial(_in_trials, finding=so_far.finding, found=found, work=work)
    ((so_far.derived, so_far.failures_matched),) = yield from pool.gather([job])


def _in_parts(
    pool: Pool, found: survey.Survey, finding: Finding, work: Callable[..., None]
) -> Iterator[Any]:
    trials = partial(_in_trials, finding=finding, found=found)
    for message in pool.stream([partial(trials, work=partial(work, part=n)) for n in range(PARTS)]):
        if message.kind == "failed":
            raise SetupError(*f"ttfuzz could not go on: {message.value}".splitlines())
        yield from message.value or ()


def _in_trials(
    context: WorkerContext, finding: Finding, found: survey.Survey, work: Callable[..., Any]
) -> Any:
    try:
        reproducer = context.target.respelled(context.target.loads(finding.source), found.missing)
    except ValueError as error:
        raise SetupError(f"its reproducer is no program that ttfuzz can vary: {error}") from None
    # The finding's own hash seed takes another process, and seldom matters.
    for seeds in [()] * (finding.passing_hash_seed is None) + [finding.hash_seeds]:
        with context.as_in(seeds):
            if not finding.is_flaky and (seen := context.judge([reproducer])[0]).verdict.is_bug:
                return work(_Trials(context, reproducer, seen, found))
    raise SetupError(f"its reproducer does not always fail on {context.compiler}")


class _Trials:
    def __init__(
        self, context: WorkerContext, reproducer: Any, failure: Judgement, found: survey.Survey
    ) -> None:
        self._context, self._target = context, context.target
        self._reproducer, self._failure = reproducer, failure
        features = self._target.features(reproducer)
        # A program with another bug's trigger says nothing about this one.
        others = (t for cause in found.live for t in cause.triggers if not t <= features)
        pool = found.options.including(named_in(features))
        self._steering = Steering(found.missing, tuple(others), is_probed=True, options=pool)
        with context.under(shortcuts=True):
            self._screens = self._is_the_bug(*context.judge([reproducer]))

    def explore(self, part: int, count: int) -> None:
        """Reports each batch as `_Seen`s."""
        target, reproducer = self._target, self._reproducer
        tried, failing = {hash(reproducer)}, [reproducer]

        def judge(programs: Iterable[Any], screens: bool = False) -> None:
            for batch in _batches(programs):
                new = [p for p in dict.fromkeys(batch) if hash(p) not in tried and self._allows(p)]
                tried.update(map(hash, new))
                outcomes = zip(new, self._outcomes(new, screens), strict=True)
                clear = {p: bool(fails) for p, fails in outcomes if self._tells(p, fails)}
                failing.extend(filter(clear.get, clear))
                self._context.report(
                    [_Seen(pickle.dumps(p), target.features(p), clear[p]) for p in clear]
                )

        judge(islice(target.smaller(reproducer), part, round(_SMALLER * count), PARTS))
        variants = options.variants(target, reproducer, self._steering.options)
        judge(islice(variants.values(), part, None, PARTS))
        judge(
            self._fresh("alike", part, _ALIKE * count, self._context.trigger(reproducer)),
            screens=True,
        )
        judge(self._fresh("any", part, _ANY * count), screens=True)
        # Mutants of failing mutants stray far enough to show which facts are mere accidents.
        choices = SeededChoices("mutants", part)
        parents = (choices.pick(failing) for _ in range(part, round(_MUTANTS * count), PARTS))
        judge(filter(None, (target.mutate(each, choices, self._steering) for each in parents)))

    def trigger(self, of: Derivation) -> tuple[Trigger, int]:
        """With the number of failures that it matches."""
        likely = Trigger(self._context.trigger(self._reproducer))
        failing, passing = (
            [
                self._example(pickle.loads(e.pickled), e.features)
                for e in of.seen
                if e.fails is fails
            ]
            for fails in (True, False)
        )
        # A wrong acceptance has the rule that it breaks.
        if self._failure.verdict is not Verdict.WRONG_ACCEPT:
            own = self._example(self._reproducer)
            likely = (
                derivation.derive(own, failing, passing, likely.features, of.most_parts) or likely
            )
        # With no pass to tell them apart, a wider trigger would take in the bugs that lie around.
        if of.finding.explanation.passes_in_doubt:
            likely = replace(likely, features=likely.features.union(self._rarest_feature()))
        return likely, sum(map(likely.matches, failing))

    def check(self, part: int, count: int, trigger: Trigger) -> None:
        """Reports of each fresh program whether it is matched, and whether it fails, if judged."""
        left = dict.fromkeys((True, False), round(_JUDGED * count / PARTS))
        for batch in _batches(self._fresh("check", part, count)):
            matched, chosen = [trigger.matches(self._example(each)) for each in batch], []
            for program, is_matched in zip(batch, matched, strict=True):
                if left[is_matched] and self._allows(program):
                    left[is_matched] -= 1
                    chosen.append(program)
            fails = dict(zip(chosen, map(bool, self._outcomes(chosen, screens=True)), strict=True))
            self._context.report([*zip(matched, map(fails.get, batch), strict=True)])

    def _rarest_feature(self) -> list[str]:
        steering, counts = replace(self._steering, avoid=()), Counter[str]()
        for index in range(_PROGRAMS_FOR_RARITY):
            with suppress(ValueError):
                program = self._target.generate(SeededChoices("rarity", index), steering)
                counts.update(self._target.features(program))
        return sorted(self._context.trigger(self._reproducer), key=lambda f: (counts[f], f))[:1]

    def _tells(self, program: Any, fails: bool | None) -> bool:
        """A miscompile that is far from the reproducer may be another bug, which no list has."""
        if not (fails and self._failure.verdict.is_miscompile):
            return fails is not None
        own = self._context.trigger(self._reproducer)
        return 2 * len(own & self._target.features(program)) >= len(own)

    def _example(self, program: Any, features: frozenset[str] | None = None) -> Example:
        # Neighbours share the reproducer's chip, which would seem to set them apart.
        features = (features or self._target.features(program)).difference(CHIP_FEATURES.values())
        return Example(features, self._target.structures(program))

    def _fresh(
        self, purpose: str, part: int, count: float, like: frozenset[str] = frozenset()
    ) -> Iterator[Any]:
        steering = replace(self._steering, favoured=like)
        for index in range(part, round(count), PARTS):
            with suppress(ValueError):
                yield self._target.generate(SeededChoices(purpose, index), steering)

    def _allows(self, program: Any) -> bool:
        return self._steering.allows(self._target.features(program))

    def _outcomes(self, programs: Sequence[Any], screens: bool) -> Iterator[bool | None]:
        """Whether each has the bug, as the unaltered compiler shows it, or passes. Else None."""
        with self._context.under(shortcuts=screens and self._screens):
            judgements = self._context.judge_all(programs)
        for program, judgement in zip(programs, judgements, strict=True):
            if judgement.by_shortcut and self._is_the_bug(judgement):
                judgement = self._context.judge_if_other(program, judgement.output) or judgement
            if self._is_the_bug(judgement):
                yield True
            else:
                yield False if judgement.verdict is Verdict.PASS else None

    def _is_the_bug(self, judgement: Judgement) -> bool:
        return judgement.verdict.is_bug and same_kind(judgement, self._failure)


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _BATCH)), [])
