"""What a free worker does next. Generation and triage share the time, and neither starves."""

from collections import Counter, deque
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from pathlib import Path

from ttfuzz.harness.engine.plan import Clock, Plan
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.search.recipe import Item
from ttfuzz.harness.engine.search.recipe_choice import lag
from ttfuzz.harness.engine.triage.backlog import Backlog, TriageStep, group_of
from ttfuzz.harness.engine.triage.cost_ledger import CostLedger
from ttfuzz.harness.engine.triage.losses import Weighing
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support.phrases import counted
from ttfuzz.oracles.verdict import Judgement

# Each batch costs one start of g++.
LARGEST_BATCH, _FIRST_BATCH = 32, 4
# The most of all worker time that reductions, and checks of repeats, take from generation.
_REDUCTION_SHARE, _REPEAT_SHARE, _REPEAT_SHARE_UNDER_LOAD = 0.75, 0.2, 0.05
# And those of lesser failures, in a gate that has failed and is looking for something worse.
_LESSER_SHARE = 0.25
# Reductions wait for this many cases, or a fifth of the time, so as to start on a small failure.
_CASES_FIRST = 96
# In this last part of the time, what has been found goes before finding more.
_CLOSING_SHARE = 0.1
# A reduction with less time than this would only yield a misleading trigger.
_SHORTEST_REDUCTION = 3.0
# What a reduction leaves for trying the options and for the explanation.
_DESCRIBING_SECONDS = 1.0
_SECONDS_TO_EXCUSE = 30.0
# For reducing a loss, which keeps a worker from looking for miscompiles, and for its last weighing.
_SECONDS_FOR_A_LOSS, _SECONDS_TO_CONFIRM = 60.0, 5.0
# A batch that the end of the run cuts off after this long, and this many times the longest that
# ended, may be one on which the compiler hangs.
_STUCK_SECONDS, _STUCK_FACTOR = 15.0, 5


@dataclass
class Batch:
    items: list[Item]
    # Set once the batch's only case has killed a worker twice.
    fatal: Judgement | None = None
    # Whether it is being tried again, alone, after a worker died.
    is_retry: bool = False
    step = "generate"


Task = Batch | TriageStep | Weighing
# Each task that a worker has in hand, and its seconds so far.
Running = list[tuple[Task, float]]


class Schedule:
    def __init__(
        self, plan: Plan, clock: Clock, run: Run, backlog: Backlog, losses: CostLedger, workers: int
    ) -> None:
        self._plan, self._clock, self._run, self._backlog = plan, clock, run, backlog
        self._losses, self._workers = losses, workers
        self.queued: deque[Batch] = deque()
        self._spent: Counter[str] = Counter()
        self._seconds_a_case: float | None = None
        self._longest_batch = 0.0
        self._only_replays = False

    def queue(self, items: list[Item], size: int = LARGEST_BATCH) -> None:
        self.queued.extend(Batch(items[i : i + size]) for i in range(0, len(items), size))

    def charge(self, task: Task, seconds: float, ended_well: bool) -> None:
        self._spent[task.step] += round(1000 * seconds)
        if isinstance(task, Batch):
            self._seconds_a_case = seconds / len(task.items)
            if ended_well:
                self._longest_batch = max(self._longest_batch, seconds)

    def unfinished(self, running: Running) -> list[Item]:
        tasks = [*self.queued, *(task for task, _ in running)]
        return [item for task in tasks if isinstance(task, Batch) for item in task.items]

    def narrow_to(self, files: Set[Path], running: Running) -> int:
        """From now on, do nothing but replay these. Gives how many replays are still to end."""
        self._only_replays = True

        def among(items: list[Item]) -> list[Item]:
            return [item for item in items if isinstance(item, StoredFile) and item.path in files]

        batches = (replace(batch, items=among(batch.items)) for batch in self.queued)
        self.queued = deque(batch for batch in batches if batch.items)
        return len(among(self.unfinished(running)))

    def next(self, running: Running, open_cases: int) -> Task | None:
        """Only the cases below `open_cases` can be made yet."""
        backlog, left = self._backlog, self._clock.left
        if self._only_replays:
            return self.queued.popleft() if self.queued and left > 0 else None
        triage = [task for task, _ in running if isinstance(task, TriageStep)]
        in_hand = {group_of(task.case) for task in triage if task.step == "rerun"}
        if case := backlog.take_unconfirmed(in_hand):
            return TriageStep("rerun", case)
        if backlog.like_known:
            return TriageStep("check repeat", backlog.like_known.pop())
        if left <= 0:
            return None

        spent = self._spent.copy()
        for task, seconds in running:
            spent[task.step] += round(1000 * seconds)
        total = spent.total() or 1
        closing = not self._has_cases() or left < _CLOSING_SHARE * self._clock.limit < float("inf")

        repeat_share = _REPEAT_SHARE_UNDER_LOAD if backlog.unexplained else _REPEAT_SHARE
        if backlog.repeats and spent["check repeat"] / total < repeat_share:
            return TriageStep("check repeat", backlog.repeats.pop())
        if backlog.unexplained and self._plan.reduces and left > _SHORTEST_REDUCTION:
            has_choice = self._run.cases >= _CASES_FIRST or left < 0.8 * self._clock.limit
            # A failure that may be known leaves the run with no answer until it is reduced.
            is_urgent = closing or any(case.lacks_evidence for case in backlog.unexplained)
            due = is_urgent or (has_choice and spent["reduce"] / total < _REDUCTION_SHARE)
            if self._gate_reduces(triage, spent["reduce"] / total) if self._plan.is_gate else due:
                return TriageStep("reduce", backlog.take_strangest(), self._reduction_seconds())
        if backlog.repeats and closing:
            return TriageStep("check repeat", backlog.repeats.pop())
        is_free = all(task.step not in ("reduce", "weigh") for task, _ in running)
        if is_free and (weighing := self._losses.next(closing)):
            weighing.seconds = (
                min(_SECONDS_FOR_A_LOSS, left - _SECONDS_TO_CONFIRM) * self._plan.reduces
            )
            return weighing
        return self._batch(open_cases) if self._has_cases() else None

    def _gate_reduces(self, triage: list[TriageStep], share: float) -> bool:
        """It needs one reproducer, and needs it soon. A lesser failure holds up no other."""
        reducing = [task.case for task in triage if task.step == "reduce"]
        if not all(case.is_lesser for case in self._backlog.unexplained):
            return all(case.is_lesser for case in reducing)
        return not reducing and (not self._run.new_findings or share < _LESSER_SHARE)

    def is_over(self, running: Running) -> bool:
        """The time stretches a little for failures that are most likely known: they are quick."""
        steps = (task for task, _ in running if isinstance(task, TriageStep))
        checked = (task.case for task in steps if task.step == "check repeat")
        is_waiting = self._backlog.like_known or any(map(self._backlog.known_cause_of, checked))
        return self._clock.overdue and not (is_waiting and self._clock.left > -_SECONDS_TO_EXCUSE)

    def left_undone(self, running: Running, source: CaseSource) -> Iterator[str]:
        """What the end of the time cut off, where that may hide a bug."""
        begun = [(task, seconds) for task, seconds in running if isinstance(task, Batch)]
        if stored := sum(isinstance(item, StoredFile) for item in self.unfinished(running)):
            yield f"There was no time to replay {counted(stored, 'stored program')}."
        for batch, seconds in begun:
            if seconds > max(_STUCK_SECONDS, _STUCK_FACTOR * self._longest_batch):
                yield (
                    f"The batch from {source.origin(batch.items[0])} on had no "
                    f"answer after {seconds:.0f} s: the compiler may hang. Give the run more time."
                )

    def _reduction_seconds(self) -> float:
        # A short run should not spend itself on its first failure.
        allowance = 120.0 if self._plan.is_gate else min(120.0, max(20.0, self._clock.limit / 6))
        return min(allowance, self._clock.left - _DESCRIBING_SECONDS)

    def _has_cases(self) -> bool:
        count = self._plan.count
        return bool(self.queued) or count is None or self._run.next_case < count

    def _batch(self, open_cases: int) -> Batch | None:
        if self.queued:
            return self.queued.popleft()
        size, first = _FIRST_BATCH, self._run.next_case
        if first >= open_cases:
            return None
        if self._seconds_a_case:
            size = int(min(LARGEST_BATCH, self._clock.left / self._seconds_a_case))
        if self._plan.count is not None:
            size = min(size, -((first - self._plan.count) // self._workers))
        size = min(size, open_cases - first, lag(first) // self._workers)
        self._run.next_case += max(size, 1)
        return Batch(list(range(first, self._run.next_case)))
