"""What runs with `--exhaust` may state. They vouch for a size only if every kernel was judged."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ttfuzz.harness.records.exhaustion import Exhaustion
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.reports.shards import part_of
from ttfuzz.harness.support.phrases import counted, first_few


def _kernels(record: Exhaustion) -> str:
    chips = " and ".join(map(str.title, record.chips))
    if len(record.chips) > 1:
        chips = f"{record.total // len(record.chips):,} each for {chips}"
    return f"the {record.total:,} kernels up to size {record.size}" + f" ({chips})" * bool(chips)


def of_run(run: Run, record: Exhaustion) -> str:
    kernels = _kernels(record)
    if run.shard[1] > 1:
        kernels = f"this shard's {record.share:,} of {kernels}"
    return _statement(kernels, record.share, [run])


def of_shards(runs: Sequence[Run]) -> Iterator[str]:
    """One for each build and size. Only shards of the same split add up."""
    splits: dict[tuple[object, ...], list[Run]] = defaultdict(list)
    for run in runs:
        if record := run.exhaustion:
            build = run.target, run.compiler_version, run.build, run.backend, *record.chips
            splits[*build, record.size, record.total, run.shard[1]].append(run)
    for first, *others in splits.values():
        record, shards = first.exhaustion, first.shard[1]
        assert record
        # Of two runs of one shard, the worse news counts, and then the one that came further.
        latest = {part_of(run): run for run in sorted((first, *others), key=_weight)}
        kernels = _kernels(record)
        text = f"{first.compiler_version}: {_statement(kernels, record.total, [*latest.values()])}"
        if missing := [f"{n}/{shards}" for n in range(1, shards + 1) if n not in latest]:
            text += f" Missing {'shard' if len(missing) == 1 else 'shards'}: {first_few(missing)}."
        yield text


def _weight(run: Run) -> tuple[int, int]:
    assert run.exhaustion
    return run.exhaustion.failed + len(run.new_findings), run.exhaustion.judged


def _statement(kernels: str, due: int, runs: Sequence[Run]) -> str:
    records = [run.exhaustion for run in runs if run.exhaustion]
    right, refused, known, failed = (
        sum(getattr(record, name) for record in records)
        for name in ("right", "refused", "known", "failed")
    )
    counts = f"{right:,} right, {refused:,} rightly refused, {known:,} with known bugs"
    doubts = [f"{failed:,} failed outside the known list"] * bool(failed)
    if not failed and (found := {finding.id for run in runs for finding in run.new_findings}):
        doubts.append(f"{counted(len(found), 'new finding')} hid behind known triggers")
    if unjudged := due - right - refused - known - failed:
        doubts.append(f"{unjudged:,} not judged")
    elif not all(run.finished for run in runs):
        doubts.append("all were judged, but an interrupt cut triage short")
    if doubts:
        return f"Of {kernels}, {' and '.join(doubts)} ({counts})."
    return f"None of {kernels} is miscompiled, outside the known list ({counts})."
