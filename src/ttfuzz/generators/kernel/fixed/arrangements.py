"""Every arrangement of acquire, use, release, `if` and `for` over one buffer, by its size.

A step names a block by its position among those in scope, so two threads that differ only in their
names are one arrangement. The size is the number of steps, at any depth.

Only those that show something are included. Some block is used, and no body is empty. On every
path a block is released at most once, and is not used after that, nor after the release of a later
block of its body. A reserved block is used, which fills it, before it is released.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

from ttfuzz.generators.kernel.fixed.numbered import Numbered, chained, listed, paired
from ttfuzz.reference.kernel.language.model import Side


class Step(NamedTuple):
    # `halve` releases the first of a waited block's two tiles, and `release` then the second.
    kind: Literal["acquire", "use", "release", "halve", "if", "for"]
    block: int = 0
    body: "Arrangement" = ()
    otherwise: "Arrangement" = ()


Arrangement: TypeAlias = tuple[Step, ...]


class _Block(NamedTuple):
    """What holds of a block on every path to some place."""

    depth: int
    is_filled: bool
    may_use: bool = True
    may_release: bool = True
    is_halved: bool = False


class _Place(NamedTuple):
    side: Side
    blocks: tuple[_Block, ...] = ()
    depth: int = 0
    # The depth of the innermost loop's body. It would release a block from outside on every trip.
    loop: int = 0
    has_use: bool = False

    def changed(self, position: int, **fields: Any) -> "_Place":
        blocks = list(self.blocks)
        blocks[position] = blocks[position]._replace(**fields)
        return self._replace(blocks=tuple(blocks))


def _simple_steps(place: _Place) -> Iterator[tuple[_Place, Step]]:
    # An acquisition takes what is left of a halved block. To read it then must be refused.
    older = (
        b._replace(may_use=True, may_release=False) if b.is_halved else b for b in place.blocks
    )
    new = _Block(place.depth, is_filled=place.side == "wait")
    yield place._replace(blocks=(*older, new)), Step("acquire")
    for position, block in enumerate(place.blocks):
        if block.may_use:
            used = place.changed(position, is_filled=True)._replace(has_use=True)
            yield used, Step("use", position)
        if not (block.may_release and block.is_filled and block.depth >= place.loop):
            continue
        released = place.changed(position, may_use=False, may_release=False, is_halved=False)
        for earlier in range(position):
            if place.blocks[earlier].depth == block.depth:
                released = released.changed(earlier, may_use=False, is_halved=False)
        yield released, Step("release", position)
        if place.side == "wait" and place.blocks == (_Block(place.depth, is_filled=True),):
            yield place.changed(position, may_use=False, is_halved=True), Step("halve", position)


def _regions(
    outer: _Place, size: int, is_loop: bool
) -> Iterator[tuple[_Place, Numbered[Arrangement]]]:
    """Bodies one level in, by how they leave the blocks from outside."""
    depth, known = outer.depth + 1, len(outer.blocks)
    inner = outer._replace(depth=depth, loop=depth if is_loop else outer.loop)
    for end, bodies in _bodies(inner, size).items():
        if all(block.is_filled for block in end.blocks[known:]):
            yield outer._replace(blocks=end.blocks[:known], has_use=end.has_use), bodies


def _either(one: _Place, other: _Place) -> _Place:
    blocks = (_Block._make(map(min, a, b)) for a, b in zip(one.blocks, other.blocks, strict=True))
    return one._replace(blocks=tuple(blocks), has_use=one.has_use or other.has_use)


def _steps(place: _Place, size: int) -> Iterator[tuple[_Place, Numbered[Step]]]:
    if size == 1:
        yield from ((end, listed(step)) for end, step in _simple_steps(place))
        return
    for end, bodies in _regions(place, size - 1, is_loop=True):
        yield end, paired(lambda body, _: Step("for", body=body), bodies, listed(()))
    for first in range(1, size):
        for one, bodies in _regions(place, first, is_loop=False):
            for other, rest in _regions(place, size - 1 - first, is_loop=False):
                yield _either(one, other), paired(lambda *arms: Step("if", 0, *arms), bodies, rest)


@cache
def _bodies(start: _Place, size: int) -> dict[_Place, Numbered[Arrangement]]:
    """All of exactly this size, by the place at which they end."""
    if not size:
        return {start: listed(())}
    found: dict[_Place, list[Numbered[Arrangement]]] = defaultdict(list)
    for first in range(1, size + 1):
        for middle, steps in _steps(start, first):
            for end, rest in _bodies(middle, size - first).items():
                found[end].append(paired(lambda step, others: (step, *others), steps, rest))
    return {end: chained(parts) for end, parts in found.items()}


def arrangements(side: Side, size: int) -> Numbered[Arrangement]:
    """Of exactly this size."""
    ends = _bodies(_Place(side), size).items()
    return chained(
        [each for end, each in ends if end.has_use and all(b.is_filled for b in end.blocks)]
    )
