"""Decides from a gate's cases which losses are gross, and sees each through to one finding.

A costly case is still a right one, and counts as that. So a loss takes no part in the triage of
failures, and can neither hide nor excuse one.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.search.cost_samples import is_in_timed_sample
from ttfuzz.harness.engine.status.cost_tally import CostTally
from ttfuzz.harness.engine.triage.losses import Weighing
from ttfuzz.harness.engine.triage.run_findings import RunFindings
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.weighing import TIME, is_right
from ttfuzz.harness.records.costs import CostChanges
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.oracles.costs import Comparison, Costs, Limit, Measure, limit_of

# A loss is broad in this share of the programs that are large enough to show it, and in so many.
_BROAD_SHARE, _BROAD_LEAST = 1 / 3, 8
# The first cases are chosen for reaching the change, and a later one may be a smaller example.
_CASES_FIRST = 96
# The line that accepts a loss has this much to spare, since another run meets other programs.
_SPARE = 2


class CostLedger:
    def __init__(
        self, run: Run, output: OutputFolder, findings: RunFindings, accepted: Costs
    ) -> None:
        self._run, self._findings, self._accepted = run, findings, accepted
        is_unlike = bool(run.change and (run.change.is_sweeping or run.change.has_other_base))
        self._changes = CostChanges(unlike_builds=is_unlike)
        self._tally = CostTally(self._changes, output, findings.under_test.suffix, accepted)
        output.forget_cost_examples()
        # For each measure, the cases beyond its broad limit, and how many could have been.
        self._suspects: dict[Measure, dict[Case, Comparison]] = {each: {} for each in Measure}
        self._typical = Counter[Measure]()
        self._time_ratios: list[float] = []
        # The measures that have a finding, and those whose triage broke off.
        self._found: dict[Measure, Finding] = {}
        self._broken: set[Measure] = set()

    def note(self, case: Case) -> None:
        if not (costs := case.costs):
            if case.output_diff and is_right(case.judgement):
                self._changes.left_out += 1
                self._run.costs = self._changes
            return
        self._run.costs = self._changes
        self._tally.count(case, costs)
        if TIME in costs.compiler and _is_typical(case, TIME):
            self._time_ratios.append(costs.ratio(TIME))
        for measure, cost in costs.compiler.items():
            limit = limit_of(measure, self._accepted)
            self._typical[measure] += _is_typical(case, measure) and cost >= limit.floor
            if costs.loses(measure, limit.broad):
                self._suspects[measure][case] = costs

    def next(self, is_closing: bool) -> Weighing | None:
        """An earlier run's finding first. Compile time is last, as a loss of code can cause it."""
        for finding, case in self._findings.earlier_losses:
            assert finding.loss
            measure = finding.loss.measure
            if measure not in self._broken:
                return Weighing(
                    case, measure, max(finding.loss.limit, self._accepted.get(measure, 0))
                )
        if not is_closing and self._run.cases < _CASES_FIRST:
            return None
        measures = sorted(Measure, key=lambda m: (m is TIME, -len(self._suspects[m])))
        tasks = (self._gross(m) for m in measures if m not in {*self._found, *self._broken})
        return next((task for task in tasks if task and not self._is_explained(task)), None)

    def _limit(self, measure: Measure) -> Limit:
        """A debug build is slower throughout. Only what it is slower on than usual can count."""
        limit = limit_of(measure, self._accepted)
        if measure is not TIME or not self._changes.unlike_builds:
            return limit
        usual = max(median(self._time_ratios), 1) if self._time_ratios else math.inf
        return limit._replace(alone=round(limit.alone * usual, 1), broad=math.inf)

    def _gross(self, measure: Measure) -> Weighing | None:
        limit, suspects = self._limit(measure), self._suspects[measure]
        least = max(_BROAD_LEAST, _BROAD_SHARE * self._typical[measure])
        is_broad = sum(_is_typical(case, measure) for case in suspects) >= least
        for ratio in (limit.alone, limit.broad)[: 1 + is_broad]:
            if cases := [case for case, costs in suspects.items() if costs.loses(measure, ratio)]:
                return Weighing(min(cases, key=lambda case: case.size), measure, ratio)
        return None

    def _is_explained(self, task: Weighing) -> bool:
        """One cause mostly moves several counts, as a needless read does bytes and transfers."""
        counted = (measure for measure in self._found if measure.is_counted)
        return task.measure.is_counted and any(task.case in self._suspects[m] for m in counted)

    def conclude(self, task: Weighing, finding: Finding | None) -> Iterator[Event]:
        if finding:
            self._found[task.measure] = finding
        else:
            self._suspects[task.measure].pop(task.case, None)
        hits = max(len(self._suspects[task.measure]), 1)
        finding = finding and finding.model_copy(update={"hits": hits})
        yield from self._findings.settle_loss(task.case, finding)

    def break_off(self, task: Weighing, why: str) -> Iterator[Event]:
        yield from map(Note, f"Weighing {task.case.origin} broke off: {why}".splitlines())
        if task.best:
            yield from self.conclude(task, task.best)
        else:
            self._broken.add(task.measure)
            self._run.problems.append(_unsettled(task))

    def close(self, cut_off: Sequence[Weighing], answered: bool) -> Iterator[Event]:
        for task in cut_off:
            yield from self.conclude(task, task.best) if task.best else ()
        if not answered and (waiting := self.next(is_closing=True)):
            self._run.problems.append(_unsettled(waiting))
        if self._found:
            self._run.settings_lines.append(self._accepting_line())

    def _accepting_line(self) -> str:
        ratios = dict(self._accepted)
        for measure, suspects in self._suspects.items():
            seen = [*suspects.values()]
            if loss := measure in self._found and self._found[measure].loss:
                seen.append(Comparison(loss.baseline, loss.compiler))
            if seen and (loss or (measure.is_counted and self._gross(measure))):
                ratios[measure] = math.ceil(_SPARE * max(each.ratio(measure) for each in seen))
        entries = ", ".join(f"{measure} = {ratio:g}" for measure, ratio in ratios.items())
        return f"accepted_costs = {{ {entries} }}"


def _is_typical(case: Case, measure: Measure) -> bool:
    """Whether it speaks for programs at large: it was not picked for being like a costly one."""
    return not case.mutated and (measure.is_counted or is_in_timed_sample(case))


def _unsettled(task: Weighing) -> str:
    loss = f"a gross loss in {task.measure.words}"
    return f"The run ended before it had confirmed {loss}, which {task.case.origin} seems to show."
