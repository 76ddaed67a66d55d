"""A kernel of a real size, made small enough to be mutated and run many times."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod

from ttfuzz.generators.kernel.build.draft import evaluate
from ttfuzz.generators.kernel.rewriting import each_statement
from ttfuzz.generators.kernel.triggers import NO_TRIGGERS, allowed_meaning
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

_MOST_TILES, _MOST_NODES = 1024, 16
# One that cannot be brought below this many tiles would cost as much as a whole batch.
_TOO_MANY_TILES = 4096
_TRIPS, _GRIDS = 3, ((2, 2), (4, 4))


def tiles_of(kernel: m.Kernel) -> int:
    return sum(prod(m.tile_shape(tensor)) for tensor in kernel.tensors)


def as_one_plain_call(kernel: m.Kernel) -> m.Kernel:
    """With nothing that follows from its grid, or from the sizes of its tensors."""
    idioms = frozenset(idiom for idiom in kernel.idioms if "grid" not in idiom)
    return replace(kernel, origins=(), idioms=idioms, earlier_calls=())


def scaled_down(kernel: m.Kernel) -> m.Kernel | None:
    """With fewer nodes, trips and tiles, as far as it stays valid. None if it stays too large."""
    if len(kernel.nodes) > _MOST_NODES:
        kernel = _first_valid(_on_grid(as_one_plain_call(kernel), g) for g in _GRIDS) or kernel
    if tiles_of(kernel) > _MOST_TILES:
        plain = as_one_plain_call(kernel)
        kernel = _first_valid([_with_few_trips(plain)]) or plain
    while tiles_of(kernel) > _MOST_TILES and (less := _first_valid(_with_tensors_halved(kernel))):
        kernel = less
    return kernel if tiles_of(kernel) <= _TOO_MANY_TILES else None


def _first_valid(kernels: Iterable[m.Kernel]) -> m.Kernel | None:
    return next((each for each in kernels if allowed_meaning(each, Steering(), NO_TRIGGERS)), None)


def _on_grid(kernel: m.Kernel, most: tuple[int, int]) -> m.Kernel:
    width, height = min(kernel.grid[0], most[0]), min(kernel.grid[1], most[1])

    def clipped(net: m.Net) -> m.Net:
        pipes = (
            replace(pipe, last=(min(pipe.last[0], width - 1), min(pipe.last[1], height - 1)))
            for pipe in net.pipes
            if all(x < width and y < height for x, y in (pipe.source, pipe.first))
        )
        return replace(net, pipes=tuple(pipes))

    nets = tuple(map(clipped, kernel.nets))
    # Named pipes go by their places in their nets, and no net may be empty.
    if nets != kernel.nets and (kernel.named_pipes or not all(net.pipes for net in nets)):
        nets = kernel.nets
    return replace(kernel, grid=(width, height), nets=nets)


def _with_few_trips(kernel: m.Kernel) -> m.Kernel:
    constants = {name: value for name, value in kernel.constants if isinstance(value, int)}

    def shorten(loop: m.For) -> m.Body:
        if not tree.names_in(*(bounds := tree.expressions(loop))) <= constants.keys():
            return (loop,)
        trips = range(*(evaluate(bound, constants) for bound in bounds))
        return (replace(loop, stop=m.Const(trips[_TRIPS])) if len(trips) > _TRIPS else loop,)

    return each_statement(kernel, m.For, shorten)


def _with_tensors_halved(kernel: m.Kernel) -> Iterator[m.Kernel]:
    """One side of all the tensors that have one shape, the largest first."""
    whole = [tensor for tensor in kernel.tensors if not tensor.sharding]
    for shape in sorted({tensor.shape for tensor in whole}, key=lambda s: (-prod(s), s)):
        units = (*[1] * len(shape), *kernel.tile)[-len(shape) :]
        for axis, (size, unit) in enumerate(zip(shape, units, strict=True)):
            if size > unit:
                halved = (*shape[:axis], -(-size // (2 * unit)) * unit, *shape[axis + 1 :])
                new = {t: replace(t, shape=halved) for t in whole if t.shape == shape}
                yield replace(kernel, tensors=tuple(new.get(t, t) for t in kernel.tensors))
