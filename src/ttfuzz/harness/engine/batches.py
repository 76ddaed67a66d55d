"""Which program each case is, and the jobs that make and judge a batch of them.

A case's program depends on its source and its number alone: not on the number of workers, the
order of batches or anything that the run has found.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ttfuzz.generators.choices import Choices, SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine import flakiness, scripts, waivers
from ttfuzz.harness.engine.case import Case, case_of
from ttfuzz.harness.engine.context import Assessment, WorkerContext, internal_error
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.support.errors import SetupError
from ttfuzz.harness.targets.interface import Target
from ttfuzz.oracles.verdict import Judgement, Verdict

# Of 100 cases: those that avoid every live trigger, all but one bug's, and none.
_LANES = {"all": 90, "all but one": 8, "none": 2}
_MUTATED_SHARE = 0.15
# Random streams meet on mutants of one parent, and on programs up to this size. Larger ones hold
# too many choices to come up twice, which spares them a draw for every shard.
_SMALL = 12
_MUTANT_DRAWS, _MOST_DRAWS = 8, 1000
# The first cases are compiled twice, and then one in so many, to see that the output is the same.
_RECOMPILED_FIRST, _RECOMPILED_ONE_IN = 24, 20


@dataclass(frozen=True)
class CaseSource:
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
        return Steering(self.missing, triggers, favoured=favoured, is_probed=True)

    def program(self, target: Target[Any], index: int) -> tuple[Any, bool]:
        """The case's program, and whether it is a mutant."""
        aside = SeededChoices(self.seed, self.shard[0], index, "lane")
        steering = self.steering(aside)
        mutating = bool(self.parents) and aside.chance(_MUTATED_SHARE)
        for _ in range(_MUTANT_DRAWS * mutating):
            parent = _load(target, aside.pick(self.parents))
            if parent is None:
                break
            mutant = target.mutate(target.respelled(parent, self.missing), aside, steering)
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

    def origin(self, item: int | StoredFile) -> str:
        if isinstance(item, StoredFile):
            return str(item.path)
        return f"seed {self.seed}, shard {self.shard[0]}, case {item}"

    def unjudged(self, item: int | StoredFile, judgement: Judgement) -> Case:
        """A case that has no program to show."""
        return _placed(Case(self.origin(item), Assessment(judgement)), item)


def run_batch(
    context: WorkerContext,
    source: CaseSource,
    items: Sequence[int | StoredFile],
    fatal: Judgement | None = None,
) -> list[Case]:
    """Judge cases by number, and stored programs. `fatal` stands in for one that kills a worker."""
    target, cases = context.target, []
    made: list[tuple[int | StoredFile, Any, bool]] = []
    for item in items:
        try:
            if not isinstance(item, StoredFile):
                made.append((item, *source.program(target, item)))
            elif (program := _stored_program(target, item)) is not None:
                program = target.respelled(program, source.missing)
                if absent := target.features(program) & source.missing & target.optional_features:
                    cases.append(source.unjudged(item, _not_owed(absent)))
                else:
                    made.append((item, program, False))
            elif fatal:
                cases.append(source.unjudged(item, fatal))
            else:
                cases += scripts.judge_script(context, item)
        except (SetupError, OSError):
            raise
        except Exception as error:
            cases.append(source.unjudged(item, internal_error(error)))

    programs = [program for _, program, _ in made]
    if fatal:
        judgements = [fatal] * len(programs)
    else:
        twice = [_is_recompiled(item) for item, _, _ in made]
        judgements = flakiness.recompile(context, programs, context.judge(programs), twice)
    assessments = context.consult_baseline(programs, judgements, widely=True)
    for (item, program, mutated), assessment in zip(made, assessments, strict=True):
        if isinstance(item, StoredFile) and item.may_be_flaky and assessment.judgement.is_sound:
            assessment = flakiness.seek_failure(context, program, flakiness.ROUNDS_TO_RULE_OUT)
        case = case_of(target, program, source.origin(item), assessment)
        cases.append(replace(_placed(case, item), mutated=mutated))
    return cases


def _stored_program(target: Target[Any], item: StoredFile) -> Any:
    """None if the file has to be run as it is written, since its program is not all of it."""
    program = _load(target, item.source)
    if program is not None and item.as_written and target.dumps(program) != item.source:
        return None
    return program


def _not_owed(features: frozenset[str]) -> Judgement:
    detail = f"the compiler lacks {', '.join(sorted(features))}, as a sound one may"
    return Judgement(Verdict.UNSUPPORTED, detail, f"{waivers.WAIVED}: an optional feature")


def _is_recompiled(item: int | StoredFile) -> bool:
    return isinstance(item, int) and (item < _RECOMPILED_FIRST or item % _RECOMPILED_ONE_IN == 0)


def _placed(case: Case, item: int | StoredFile) -> Case:
    return (
        replace(case, path=item.path) if isinstance(item, StoredFile) else replace(case, index=item)
    )


@lru_cache(maxsize=512)
def _load(target: Target[Any], source: str) -> Any:
    try:
        return target.loads(source)
    except ValueError:
        return None
