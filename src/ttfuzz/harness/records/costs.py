"""What a gate learnt of how its compiler's costs differ from the baseline's."""

from pydantic import BaseModel

from ttfuzz.oracles.costs import Measure


class Movement(BaseModel):
    """The programs in which one measure moved in one direction."""

    programs: int = 0
    # The compiler's cost over the baseline's, where that is furthest from 1. None if one of them
    # cost nothing on the baseline.
    ratio: float | None = 1.0
    # The smallest of them: its path, its size, and its cost on each build.
    example: str = ""
    size: int = 0
    baseline: float = 0.0
    compiler: float = 0.0


class MeasureChange(BaseModel):
    # The programs whose cost is known on both builds.
    programs: int = 0
    worse: Movement | None = None
    better: Movement | None = None
    # The ratio below which the settings accept a loss.
    accepted: float | None = None


class CostChanges(BaseModel):
    measures: dict[Measure, MeasureChange] = {}
    # The programs with other output, and a right result, that could not be compared.
    left_out: int = 0
    # Whether the two may have been built with other flags, which would change every compile time.
    unlike_builds: bool = False


class Loss(BaseModel):
    """Why a finding is `costlier` than the baseline."""

    measure: Measure
    # The ratio that it reaches or passes, and from which it counts.
    limit: float
    baseline: dict[Measure, float]
    compiler: dict[Measure, float]
