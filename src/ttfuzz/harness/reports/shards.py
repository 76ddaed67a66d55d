"""Which shards are missing from some runs, which may be those of several nights."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support.phrases import counted

_MOST_NAMED = 8


def part_of(run: Run) -> int:
    """From 1. Shard 0 of N does the work of shard N."""
    return run.shard[0] or run.shard[1]


def missing(runs: Mapping[Path, Run]) -> Iterator[str]:
    """Shards with one seed belong together. Of those with their own seeds, each is due as often."""
    parts_by_seed = defaultdict(set)
    for run in runs.values():
        parts_by_seed[_split(run), _seed(run)].add(part_of(run))
    # A shard that was run again, with the same seed and beside the first try, counts once.
    groups: dict[object, dict[object, Run]] = defaultdict(dict)
    for folder, run in runs.items():
        is_shared = len(parts_by_seed[_split(run), _seed(run)]) > 1
        key = _split(run), is_shared, is_shared and _seed(run)
        groups[key][folder.parent, _seed(run), part_of(run)] = run
    for group in groups.values():
        yield from _gaps([*group.values()])


def _seed(run: Run) -> int | None:
    return None if run.exhaustion else run.seed


def _split(run: Run) -> tuple[object, ...]:
    """Not the build's path or digest, which may differ from one machine to the next."""
    size = run.exhaustion and run.exhaustion.size
    return run.target, run.compiler_version, run.backend, run.passes, size, run.shard[1]


def _gaps(runs: list[Run]) -> Iterator[str]:
    first, total = runs[0], runs[0].shard[1]
    seen, numbers = Counter(map(part_of, runs)), {run.shard[0] for run in runs}
    nights = max(seen.values())
    if not (lacking := total - sum(count == nights for count in seen.values())):
        return
    last = f"0/{total}" if 0 in numbers else f"{total}/{total}"
    last += "" if numbers & {0, total} else f" (or 0/{total})"
    parts = (part for part in range(1, total + 1) if seen[part] < nights)
    names = [last if part == total else f"{part}/{total}" for part in islice(parts, _MOST_NAMED)]
    seed = f", seed {first.seed}" if len({run.seed for run in runs}) == 1 else ""
    among = f", from at least one of {nights} sets of shards" if nights > 1 else ""
    yield (
        f"{first.compiler_version} ({first.target}{seed}): {counted(lacking, 'shard')} missing: "
        f"{', '.join(names)}{', ...' * (lacking > len(names))}{among}."
    )
