"""Which program each case is, and the jobs that make and judge a batch of them.

A case's program depends on the recipe and the case's number alone: not on the number of workers,
the order of batches or anything that the run has found.
"""

import pickle
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ttfuzz.generators.choices import Choices, SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.causes import Cause
from ttfuzz.harness.corpus import Stored
from ttfuzz.harness.engine.bench import Assessment, Bench, internal_error
from ttfuzz.harness.target import Target
from ttfuzz.oracles.verdict import Judgement, Verdict

# Of 100 cases: those that avoid every live trigger, all but one bug's, and none.
_LANES = {"all": 90, "all but one": 8, "none": 2}
_MUTATED_SHARE = 0.15
# Random streams meet on mutants of one parent, and on programs up to this size. Larger ones hold
# too many choices to come up twice, which spares them a draw for every shard.
_SMALL = 12
_MUTANT_DRAWS, _MOST_DRAWS = 8, 1000


@dataclass(frozen=True)
class Recipe:
    seed: int
    shard: tuple[int, int]
    missing: frozenset[str] = frozenset()
    known: tuple[Cause, ...] = ()
    # The corpus as it stood at the start.
    parents: tuple[str, ...] = ()

    def steering(self, choices: Choices) -> Steering:
        avoided, favoured = list(self.known), frozenset[str]()
        lane = choices.weighted(_LANES)
        if lane == "none":
            avoided = []
        elif lane == "all but one" and avoided:
            sampled = choices.pick(avoided)
            avoided.remove(sampled)
            favoured = choices.pick(sampled.triggers)
        triggers = tuple(t for cause in avoided for t in cause.triggers if t != favoured)
        return Steering(self.missing, triggers, favoured=favoured)

    def program(self, target: Target[Any], index: int) -> tuple[Any, bool]:
        """The case's program, and whether it is a mutant."""
        aside = SeededChoices(self.seed, self.shard[0], index, "lane")
        steering = self.steering(aside)
        mutating = bool(self.parents) and aside.chance(_MUTATED_SHARE)
        for _ in range(_MUTANT_DRAWS * mutating):
            parent = _load(target, aside.pick(self.parents))
            mutant = None if parent is None else target.mutate(parent, aside, steering)
            if mutant is None:
                break
            if self._owns(target, mutant):
                return mutant, True
        choices = SeededChoices(self.seed, self.shard[0], index)
        for _ in range(_MOST_DRAWS):
            program = target.generate(choices, steering)
            if target.size(program) > _SMALL or self._owns(target, program):
                return program, False
        raise ValueError(f"found no program that belongs to shard {self.shard[0]}")

    def _owns(self, target: Target[Any], program: Any) -> bool:
        """A program's text names the one shard that may run it."""
        number, shards = self.shard
        return shards == 1 or zlib.crc32(target.dumps(program).encode()) % shards == number % shards


@dataclass(frozen=True, eq=False)
class Case:
    """A judged program, in a form that the parent can hold."""

    origin: str
    assessment: Assessment
    source: str = ""
    features: frozenset[str] = frozenset()
    size: int = 0
    # Only failures carry their program.
    pickled: bytes = b""
    # A generated case has a number, a replayed one a file.
    index: int | None = None
    path: Path | None = None
    mutated: bool = False

    @property
    def judgement(self) -> Judgement:
        return self.assessment.judgement

    def program(self) -> Any:
        return pickle.loads(self.pickled)


def describe(target: Target[Any], program: Any, origin: str, assessment: Assessment) -> Case:
    pickled = b""
    if assessment.is_failure:
        pickled = pickle.dumps(program)
    else:
        assessment = replace(assessment, judgement=replace(assessment.judgement, listings=()))
    source, features = target.dumps(program), target.features(program)
    return Case(origin, assessment, source, features, target.size(program), pickled)


def origin_of(recipe: Recipe, item: int | Stored) -> str:
    if isinstance(item, Stored):
        return str(item.path)
    return f"seed {recipe.seed}, shard {recipe.shard[0]}, case {item}"


def unjudged(recipe: Recipe, item: int | Stored, judgement: Judgement) -> Case:
    """A case that has no program to show."""
    return _placed(Case(origin_of(recipe, item), Assessment(judgement)), item)


def run_batch(
    bench: Bench, recipe: Recipe, items: Sequence[int | Stored], fatal: Judgement | None = None
) -> list[Case]:
    """Judge cases by number, and stored programs. `fatal` stands in for one that kills a worker."""
    target, cases = bench.target, []
    made: list[tuple[int | Stored, Any, bool]] = []
    for item in items:
        try:
            if isinstance(item, Stored):
                made.append((item, target.loads(item.source), False))
            else:
                made.append((item, *recipe.program(target, item)))
        except Exception as error:
            judgement = internal_error(error)
            if isinstance(item, Stored) and isinstance(error, ValueError):
                judgement = Judgement(Verdict.UNSUPPORTED, str(error), "unreadable file")
            cases.append(unjudged(recipe, item, judgement))

    def in_doubt(judgement: Judgement) -> bool:
        if judgement.verdict is Verdict.UNSUPPORTED:
            return not is_waived(judgement, bench.settings.waived_calls)
        return judgement.verdict.is_bug

    programs = [program for _, program, _ in made]
    judgements = [fatal] * len(programs) if fatal else bench.judge(programs)
    assessments = bench.consult_baseline(programs, judgements, in_doubt)
    for (item, program, mutated), assessment in zip(made, assessments, strict=True):
        case = describe(target, program, origin_of(recipe, item), assessment)
        cases.append(replace(_placed(case, item), mutated=mutated))
    return cases


def is_waived(judgement: Judgement, waived_calls: frozenset[str]) -> bool:
    """Sessions say so by opening the symptom with this word."""
    return bool(waived_calls) and judgement.symptom.startswith("waived")


def _placed(case: Case, item: int | Stored) -> Case:
    return replace(case, path=item.path) if isinstance(item, Stored) else replace(case, index=item)


@lru_cache(maxsize=512)
def _load(target: Target[Any], source: str) -> Any:
    try:
        return target.loads(source)
    except ValueError:
        return None
