"""A judged program, as it travels between the workers and the parent."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine.workers.context import Assessment
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.discoveries import Discovery
from ttfuzz.harness.target import Target
from ttfuzz.oracles.costs import Comparison
from ttfuzz.oracles.verdict import Judgement, Verdict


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
    is_shipped: bool = False
    # A motif comes with a generated case, and has no number of its own.
    is_motif: bool = False
    # How its output differs from the baseline's. None if the two were not held together.
    output_diff: str | None = None
    # Whether the baseline took it to a site that the changed code no longer leads to.
    went_old_way: bool = False
    # Whether it was only compiled, and has the verdict that the same output earned before.
    is_reused: bool = False
    # In the measures that are known on both builds, if both get it right.
    costs: Comparison | None = None
    discovery: Discovery | None = None
    # How many times it failed in how many tries, once it has been rerun.
    repeated: tuple[int, int] | None = None
    # Its verdict on each other chip that it has been tried on.
    elsewhere: Mapping[str, Verdict] = field(default_factory=dict)
    # The known bugs whose triggers it has, although a compiler that has them passes it.
    clear_of: frozenset[str] = frozenset()
    # Whether it looks like a known bug, and only reducing it can tell.
    lacks_evidence: bool = False

    @property
    def judgement(self) -> Judgement:
        return self.assessment.judgement

    @property
    def is_lesser(self) -> bool:
        return self.assessment.on_baseline.is_lesser

    def is_explained_by(self, cause: Cause) -> bool:
        """What the baseline gets right is no bug that both have, whatever triggers it holds."""
        baseline = self.assessment.baseline
        if cause.is_lesser and not self.is_lesser:
            return False
        if cause.known and (self.lacks_evidence or (baseline is not None and baseline.is_sound)):
            return False
        return cause.id not in self.clear_of and cause.explains(self.features, self.judgement)

    def with_judgement(self, judgement: Judgement) -> "Case":
        return replace(self, assessment=replace(self.assessment, judgement=judgement))

    def program(self) -> Any:
        return pickle.loads(self.pickled)


def case_of(target: Target[Any], program: Any, origin: str, assessment: Assessment) -> Case:
    """`program` is None where a user's file could not be read as one."""
    if program is None:
        return Case(origin, assessment)
    pickled = b""
    if assessment.is_failure:
        pickled = pickle.dumps(program)
    else:
        assessment = replace(assessment, judgement=assessment.judgement.without_code())
    source, features = target.dumps(program), target.features(program)
    return Case(origin, assessment, source, features, target.size(program), pickled)
