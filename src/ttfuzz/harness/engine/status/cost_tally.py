"""What each case that has its costs on both builds adds to the run's record."""

from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records.costs import CostChanges, MeasureChange, Movement
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.oracles.costs import Comparison, Costs, Measure

# Two runs of one compiler can differ by less than this, even at their best.
_TIME_MOVED = 1.5


class CostTally:
    def __init__(
        self, changes: CostChanges, output: OutputFolder, suffix: str, accepted: Costs
    ) -> None:
        self._changes, self._output, self._suffix = changes, output, suffix
        self._accepted = accepted

    def count(self, case: Case, costs: Comparison) -> None:
        for measure in costs.compiler:
            fresh = MeasureChange(accepted=self._accepted.get(measure))
            change = self._changes.measures.setdefault(measure, fresh)
            change.programs += 1
            if _rose(costs, measure):
                change.worse = self._moved(change.worse or Movement(), case, costs, measure)
            elif _rose(Comparison(costs.compiler, costs.baseline), measure):
                change.better = self._moved(change.better or Movement(), case, costs, measure)

    def _moved(self, moved: Movement, case: Case, costs: Comparison, measure: Measure) -> Movement:
        old, new = costs.baseline[measure], costs.compiler[measure]
        moved.programs += 1
        furthest = max if new > old else min
        moved.ratio = furthest(moved.ratio, new / old) if old and moved.ratio is not None else None
        if not moved.example or case.size < moved.size:
            name = f"{measure}-{'worse' if new > old else 'better'}{self._suffix}"
            moved.example = str(self._output.save_cost_example(name, case.source))
            moved.size, moved.baseline, moved.compiler = case.size, old, new
        return moved


def _rose(costs: Comparison, measure: Measure) -> bool:
    if measure.is_counted:
        return costs.compiler[measure] > costs.baseline[measure]
    return costs.loses(measure, _TIME_MOVED)
