"""Edits that may make a kernel simpler. They need not keep it valid: shrinking.py sees to that."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product, takewhile

from ttfuzz.generators.kernel.editing.places import Place, local_names
from ttfuzz.generators.kernel.editing.repair import (
    with_slices_fitted,
    without_acquisitions,
    without_buffers,
)
from ttfuzz.generators.kernel.rewriting import (
    each_buffer,
    each_expression,
    each_shape,
    each_statement,
    each_tensor,
    folded,
    resized,
    with_blocks,
)
from ttfuzz.generators.kernel.shrink import pipe_edits
from ttfuzz.generators.kernel.syntax import ZERO, for_in
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import BINARY, BLOCK_OPERATORS, REDUCTIONS, UNARY
from ttfuzz.reference.kernel.meaning import meaning


def _as_on(node: m.Node, body: m.Body) -> m.Body:
    """It takes the way that it took on this node."""
    for statement in tree.statements(body):
        if isinstance(statement, m.Coordinates):
            for name, value in zip((statement.x, statement.y), node, strict=True):
                body = tree.substitute(body, name, m.Const(value))
    return body


def smaller_grids(kernel: m.Kernel) -> Iterator[m.Kernel]:
    columns, rows = kernel.grid
    if kernel.grid != (1, 1):
        yield (alone := replace(kernel, grid=(1, 1)))
        for node in kernel.nodes[:6]:
            bare = pipe_edits.without_pipes(alone, node)
            yield folded(tree.map_threads(bare, partial(_as_on, node)))
    for grid in product(range(1, min(columns, 4) + 1), range(1, min(rows, 4) + 1)):
        if grid != kernel.grid and (kernel.nets or grid[0] * grid[1] == 2):
            yield replace(kernel, grid=grid)


def fewer_settings(kernel: m.Kernel) -> Iterator[m.Kernel]:
    if kernel.form != "threads":
        yield replace(kernel, form="threads")
        yield replace(kernel, form="single-body")
    yield replace(kernel, options=(), fp32_dest_acc_en=None, dst_full_sync_en=None)
    for option in kernel.options:
        yield replace(kernel, options=tuple(o for o in kernel.options if o != option))
    yield replace(kernel, fp32_dest_acc_en=None)
    yield replace(kernel, dst_full_sync_en=None)


def smaller_shapes(kernel: m.Kernel) -> Iterator[m.Kernel]:
    sizes = sorted({size for buffer in kernel.buffers for size in buffer.shape} - {1})
    changes: list[Callable[[m.Shape], m.Shape]] = [
        lambda shape: (1,) * len(shape),
        lambda shape: (1, *shape[1:]),
        lambda shape: (*shape[:-1], 1),
        lambda shape: tuple(min(size, 2) for size in shape),
    ]
    changes += [partial(_one_less, size) for size in sizes]
    for change in changes if sizes else ():
        yield with_slices_fitted(each_shape(kernel, change))


def _one_less(size: int, shape: m.Shape) -> m.Shape:
    return tuple(n - (n == size) for n in shape)


def inlined_constants(kernel: m.Kernel) -> Iterator[m.Kernel]:
    values: dict[m.Expr, m.Expr] = {m.Name(name): m.Const(n) for name, n in kernel.constants}
    if values and local_names(kernel).isdisjoint(dict(kernel.constants)):
        yield folded(each_expression(kernel, lambda expr: values.get(expr, expr)))
    yield folded(kernel)


def fewer_buffers(kernel: m.Kernel) -> Iterator[m.Kernel]:
    return (without_buffers(kernel, {buffer.name}) for buffer in kernel.buffers)


def shapes_handed_on(kernel: m.Kernel) -> Iterator[m.Kernel]:
    """The buffers of one shape go, and the others take it.

    If the shape is all that matters of them, they would else stay, and so would the dead branches
    that spare them a producer and a consumer.
    """
    shapes = sorted({buffer.shape for buffer in kernel.buffers})
    for shape in shapes[1:]:
        rest = without_buffers(kernel, {b.name for b in kernel.buffers if b.shape == shape})
        yield with_slices_fitted(each_shape(rest, lambda _: shape))  # noqa: B023


def plainer_buffers(kernel: m.Kernel, names: set[str]) -> Iterator[m.Kernel]:
    yield each_buffer(kernel, lambda b: replace(b, shape=(1, 1)) if b.name in names else b)


def least_tensors(kernel: m.Kernel) -> Iterator[m.Kernel]:
    states = meaning(kernel).run.tensors

    def least(tensor: m.Tensor) -> m.Tensor:
        """It keeps its padding, for `plainer_types` to remove."""
        if tensor.sharding or len(tensor.shape) == 1:
            return tensor
        *batch, rows, columns = resized(tensor, states[tensor.name].extent).shape
        below, right = (
            -size % step for size, step in zip(tensor.shape[-2:], tensor.tile, strict=True)
        )
        return replace(tensor, shape=(*batch, rows - below, columns - right))

    yield each_tensor(kernel, least)


def usual_block_counts(kernel: m.Kernel) -> Iterator[m.Kernel]:
    yield each_buffer(kernel, lambda buffer: replace(buffer, blocks=2))
    for buffer, blocks in product(kernel.buffers, (2, 3, 4)):
        if buffer.blocks > blocks or (buffer.blocks, blocks) == (1, 2):
            yield with_blocks(kernel, buffer.name, blocks)


def deletions(place: Place) -> Iterator[m.Kernel]:
    length = len(place.siblings)
    if length > 3 and place.position in (0, length // 2):
        yield place.replaced(count=(length + bool(place.position)) // 2)
    yield place.replaced()
    following = place.siblings[place.position :]
    if len(releases := list(takewhile(lambda s: isinstance(s, m.Release), following))) > 1:
        # Blocks that are held together are released all by the program, or all by the compiler.
        yield place.replaced(count=len(releases))
    if isinstance(place.statement, m.With):
        for item in place.statement.items:
            yield place.replaced(*without_acquisitions((place.statement,), {item.name}, set()))


def _flattenings(statement: m.Statement) -> list[m.Body]:
    match statement:
        case m.If(condition, then, otherwise):
            arms: list[m.Body] = [(m.If(condition, then),), (m.If(condition, otherwise),)]
            return [then, otherwise, *arms] if otherwise else [then, ()]
        case m.For(index, start, _, _, body):
            shorter = ((for_in(index, range(trips), *body),) for trips in (2, 1, 3))
            return [tree.substitute(body, index, start), *shorter, ()]
    return []


def flatter_regions(place: Place) -> Iterator[m.Kernel]:
    """In one thread, and in all threads that have the same branch or loop."""
    header = tree.expressions(place.statement)

    def twins(form: int, statement: m.Statement) -> m.Body:
        forms = _flattenings(statement) if tree.expressions(statement) == header else [(statement,)]
        return forms[min(form, len(forms) - 1)]

    for form, body in enumerate(_flattenings(place.statement)):
        yield (alone := place.replaced(*body))
        if place.thread == 0 or place.kernel.nets:
            together = each_statement(place.kernel, type(place.statement), partial(twins, form))
            if together != alone:
                yield together


def plainer_statements(place: Place) -> Iterator[m.Kernel]:
    rest = place.following
    match place.statement:
        case m.Assign(name, value):
            yield place.replaced(*tree.substitute(rest, name, value), count=len(rest) + 1)
        case m.Update(name, operator, value):
            yield place.replaced(m.Store(name, value))
            yield place.replaced(m.Assign(name, m.Op(operator, (m.Name(name), value))))
        case m.Copy(source, destination, False):
            yield place.replaced(m.Copy(source, destination))
        case m.With(items, (m.With(more, body),)):
            yield place.replaced(m.With(items + more, body))
        case m.Acquire(name) as item:
            uses = (i for i, statement in enumerate(rest, 1) if _reads(statement, name))
            for end in {max(uses, default=0), len(rest)}:
                body = tree.rewrite(rest[:end], partial(_unless_release, name))
                yield place.replaced(m.With((item,), body), count=end + 1)


def _reads(statement: m.Statement, name: str) -> bool:
    return any(name in tree.names_read(each) for each in tree.statements((statement,)))


def _unless_release(block: str, statement: m.Statement) -> m.Body:
    return () if isinstance(statement, m.Release) and statement.block == block else (statement,)


def _simpler(expr: m.Expr) -> Iterator[m.Expr]:
    if isinstance(expr, m.Const) and isinstance(expr.value, int):
        yield from (m.Const(n) for n in (0, 1, -1, 2, expr.value // 2) if abs(n) < abs(expr.value))
    elif isinstance(expr, m.Op):
        yield from expr.args
        if expr.name == "squeeze" and isinstance(expr.args[0], m.Op):
            yield from expr.args[0].args
        if expr.shape and expr.name in REDUCTIONS:
            yield replace(expr, shape=())
        for option in expr.options:
            yield replace(expr, options=tuple(each for each in expr.options if each != option))
        if expr.name in (*UNARY, "transpose", "broadcast", "reduce_sum", "reduce_max"):
            yield m.Op("neg", expr.args)
        elif expr.name in (*BINARY, *BLOCK_OPERATORS, "matmul_transposed"):
            yield from (m.Op(name, expr.args) for name in ("+", "-", "@"))
            # So that a bug of all the functions on the vector unit has one reproducer.
            yield from [m.Op("neg", expr.args[:1])] * (expr.name in BINARY)
        for position, arg in enumerate(expr.args):
            for new in _simpler(arg):
                yield replace(expr, args=(*expr.args[:position], new, *expr.args[position + 1 :]))


def simpler_expressions(place: Place) -> Iterator[m.Kernel]:
    statement = place.statement
    copying = isinstance(statement, m.Copy)
    starts = [start for tiles in tree.slices(statement) for start in tiles.starts]
    for old in starts if copying else tree.expressions(statement):
        for new in (*[ZERO] * isinstance(statement, m.Copy | m.For), *_simpler(old)):
            if isinstance(statement, m.If) and not tree.names_in(new):
                continue  # A branch that a constant decides makes a poor report.
            changed = tree.map_expressions(statement, lambda e: new if e is old else e)  # noqa: B023
            edited = place.replaced(changed)
            yield with_slices_fitted(edited) if copying else edited
