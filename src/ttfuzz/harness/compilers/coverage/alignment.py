"""Lines up two versions of a sequence of instructions or statements."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple


class Alignment(NamedTuple):
    # The position in the new sequence of each item of the old one that is still there.
    kept: dict[int, int]
    # Positions in the new sequence: of each new item, and of the item before a deletion.
    changed: set[int]


def align(old: Sequence[Hashable], new: Sequence[Hashable]) -> Alignment:
    # difflib is quadratic, and most changes are in one place.
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    kept = {i: i for i in range(head)} | {len(old) - i: len(new) - i for i in range(1, tail + 1)}
    changed = set[int]()
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for tag, *bounds in matcher.get_opcodes():
        old_start, old_end, start, end = (bound + head for bound in bounds)
        if tag == "equal":
            kept.update(zip(range(old_start, old_end), range(start, end), strict=True))
        elif new:
            changed.update(range(start, end) or [max(start - 1, 0)])
    return Alignment(kept, changed)


def _common(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
