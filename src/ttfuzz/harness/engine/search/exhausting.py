"""`fuzz --exhaust`: the cases are the target's small programs, in their order, and none is avoided.

Shards take the programs in turn, so that each gets its part of the large ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.exhaustion import Exhaustion, Outcome
from ttfuzz.harness.records.runs import Run
from ttfuzz.oracles.verdict import Judgement


def number_of(case: int, shard: tuple[int, int]) -> int:
    return case * shard[1] + (shard[0] - 1) % shard[1]


def open_record(context: WorkerContext, size: int, shard: tuple[int, int]) -> Exhaustion:
    """It counts each program once, until `on_chips`."""
    target = context.target
    if not target.small_sizes:
        raise SetupError(f"The {target.name} target cannot list its small programs for --exhaust.")
    if size not in target.small_sizes:
        sizes = target.small_sizes
        raise SetupError(f"--exhaust takes a size from {sizes[0]} to {sizes[-1]}, not {size}.")
    total = target.count_small(size)
    return Exhaustion(
        size=size, total=total, share=len(range(number_of(0, shard), total, shard[1]))
    )


def on_chips(record: Exhaustion, chips: Sequence[str]) -> Exhaustion:
    times = len(chips) or 1
    update = {"total": times * record.total, "share": times * record.share, "chips": [*chips]}
    return record.model_copy(update=update)


def bounded(plan: Plan, record: Exhaustion) -> Plan:
    return replace(plan, count=min(plan.count or record.share, record.share))


def to_resume(last: Run | None, record: Exhaustion | None) -> Run | None:
    """The earlier run, if it is of the same programs. A limit of time or count does not end it."""
    earlier = last and last.exhaustion
    if not (last and earlier and record):
        return None if earlier or record else last
    if (earlier.size, earlier.total) != (record.size, record.total):
        return None
    last.finished &= not earlier.untried
    return last


def outcome(judgement: Judgement, is_known: bool, is_waived: bool) -> Outcome:
    if is_waived or not judgement.verdict.is_judged:
        return "unjudged"
    if judgement.verdict.is_bug:
        return "known" if is_known else "failed"
    return "right" if judgement.compared else "refused"


def problems(record: Exhaustion) -> Iterator[str]:
    if record.untried:
        yield f"{record.untried:,} small programs are left. The same command goes on with them."
    if record.unjudged:
        yield f"{record.unjudged:,} small programs could not be judged."
    if record.failed:
        yield f"{record.failed:,} small programs failed, and no known trigger explains them."
    if record.share and not record.right:
        yield "No small program was compared and found right."
