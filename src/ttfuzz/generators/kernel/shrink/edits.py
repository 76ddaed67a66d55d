"""Edits that may make a kernel simpler. They need not keep it valid: shrinking.py sees to that."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product, takewhile

from ttfuzz.generators.kernel.editing.places import Place
from ttfuzz.generators.kernel.editing.repair import with_slices_fitted, without_acquisitions
from ttfuzz.generators.kernel.editing.retyping import each_expression, each_tensor, folded, resized
from ttfuzz.generators.kernel.shrink import pipe_edits
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import (
    BINARY,
    BLOCK_OPERATORS,
    REDUCTIONS,
    UNARY,
)
from ttfuzz.reference.kernel.meaning import meaning

ZERO, ONE, TWO = map(m.Const, range(3))


def _on_one_line(kernel: m.Kernel, axis: int, line: int) -> m.Kernel:
    """The nodes of one column or row, which take the way that they took before."""

    def pin(body: m.Body) -> m.Body:
        for statement in tree.statements(body):
            if isinstance(statement, m.Coordinates):
                body = tree.substitute(body, (statement.x, statement.y)[axis], m.Const(line))
        return body

    grid = (1, kernel.grid[1]) if axis == 0 else (kernel.grid[0], 1)
    return replace(tree.map_threads(kernel, pin), grid=grid)


def _without_pipes(kernel: m.Kernel, node: m.Node) -> m.Kernel:
    """With each test of a net answered as it is on this node."""
    bare = pipe_edits.without_copies(kernel, {net.name for net in kernel.nets})
    return each_expression(bare, partial(pipe_edits.answered, kernel, node))


def smaller_grids(kernel: m.Kernel) -> Iterator[m.Kernel]:
    columns, rows = kernel.grid
    if kernel.grid != (1, 1):
        yield replace(kernel, grid=(1, 1))
        for x, y in kernel.nodes[:6]:
            alone = _without_pipes(kernel, (x, y))
            yield folded(_on_one_line(_on_one_line(alone, 0, x), 1, y))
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


def _reshaped(kernel: m.Kernel, change: Callable[[m.Shape], m.Shape]) -> m.Kernel:
    def in_expression(expr: m.Expr) -> m.Expr:
        if isinstance(expr, m.Op) and expr.shape:
            return replace(expr, shape=change(expr.shape))
        return expr

    buffers = tuple(replace(buffer, shape=change(buffer.shape)) for buffer in kernel.buffers)
    return with_slices_fitted(replace(each_expression(kernel, in_expression), buffers=buffers))


def _one_less(size: int, shape: m.Shape) -> m.Shape:
    return tuple(n - (n == size) for n in shape)


def smaller_shapes(kernel: m.Kernel) -> Iterator[m.Kernel]:
    sizes = sorted({size for buffer in kernel.buffers for size in buffer.shape} - {1})
    changes: list[Callable[[m.Shape], m.Shape]] = [
        lambda shape: (1,) * len(shape),
        lambda shape: (1, *shape[1:]),
        lambda shape: (*shape[:-1], 1),
        lambda shape: tuple(min(size, 2) for size in shape),
    ]
    changes += [partial(_one_less, size) for size in sizes]
    if sizes:
        yield from (_reshaped(kernel, change) for change in changes)


def inlined_constants(kernel: m.Kernel) -> Iterator[m.Kernel]:
    values = {m.Name(name): m.Const(value) for name, value in kernel.constants}
    local = {name for s in tree.all_statements(kernel) for name in tree.names_bound(s)}
    if values and local.isdisjoint(dict(kernel.constants)):
        yield folded(
            each_expression(kernel, lambda e: values.get(e, e) if isinstance(e, m.Name) else e)
        )
    yield folded(kernel)


def fewer_buffers(kernel: m.Kernel) -> Iterator[m.Kernel]:
    for name in (buffer.name for buffer in kernel.buffers):
        yield tree.map_threads(kernel, partial(without_acquisitions, names=set(), buffers={name}))


def plainer_buffers(kernel: m.Kernel, names: set[str]) -> Iterator[m.Kernel]:
    plain = (replace(b, shape=(1, 1)) if b.name in names else b for b in kernel.buffers)
    yield replace(kernel, buffers=tuple(plain))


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
    yield replace(kernel, buffers=tuple(replace(b, blocks=2) for b in kernel.buffers))
    for buffer, blocks in product(kernel.buffers, (2, 3, 4)):
        buffers = (replace(b, blocks=blocks) if b is buffer else b for b in kernel.buffers)
        if buffer.blocks > blocks or (buffer.blocks, blocks) == (1, 2):
            yield replace(kernel, buffers=tuple(buffers))


def deletions(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    length = len(place.siblings)
    if length > 3 and place.position in (0, length // 2):
        yield place.replaced(kernel, count=(length + bool(place.position)) // 2)
    yield place.replaced(kernel)
    following = place.siblings[place.position :]
    if len(releases := list(takewhile(lambda s: isinstance(s, m.Release), following))) > 1:
        # Blocks that are held together are released all by the program, or all by the compiler.
        yield place.replaced(kernel, count=len(releases))
    if isinstance(place.statement, m.With):
        for item in place.statement.items:
            yield place.replaced(
                kernel, *without_acquisitions((place.statement,), {item.name}, set())
            )


def _flattenings(statement: m.Statement) -> list[m.Body]:
    match statement:
        case m.If(condition, then, otherwise):
            arms: list[m.Body] = [(m.If(condition, then),), (m.If(condition, otherwise),)]
            return [then, otherwise, *arms] if otherwise else [then, ()]
        case m.For(index, start, _, _, body):
            return [
                tree.substitute(body, index, start),
                (m.For(index, ZERO, TWO, ONE, body),),
                (m.For(index, ZERO, ONE, ONE, body),),
                (m.For(index, ZERO, m.Const(3), ONE, body),),
                (),
            ]
    return []


def flatter_regions(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """In one thread, and in all threads that have the same branch or loop."""
    header = tree.expressions(place.statement)

    def twins(statement: m.Statement, form: int) -> m.Body:
        same = type(statement) is type(place.statement) and tree.expressions(statement) == header
        forms = _flattenings(statement) if same else [(statement,)]
        return forms[min(form, len(forms) - 1)]

    for form, body in enumerate(_flattenings(place.statement)):
        alone = place.replaced(kernel, *body)
        yield alone
        if place.thread == 0 or kernel.nets:
            together = tree.rewrite_kernel(kernel, lambda s: twins(s, form))  # noqa: B023
            if together != alone:
                yield together


def plainer_statements(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    rest = place.siblings[place.position + 1 :]
    match place.statement:
        case m.Assign(name, value):
            yield place.replaced(kernel, *tree.substitute(rest, name, value), count=len(rest) + 1)
        case m.Update(name, operator, value):
            yield place.replaced(kernel, m.Store(name, value))
            yield place.replaced(kernel, m.Assign(name, m.Op(operator, (m.Name(name), value))))
        case m.Copy(source, destination, False):
            yield place.replaced(kernel, m.Copy(source, destination))
        case m.With(items, (m.With(more, body),)):
            yield place.replaced(kernel, m.With(items + more, body))
        case m.Acquire(name) as item:
            uses = [
                i
                for i, s in enumerate(rest, 1)
                if any(name in tree.names_read(p) for p in tree.statements((s,)))
            ]
            for end in {max(uses, default=0), len(rest)}:
                body = tree.rewrite(
                    rest[:end],
                    lambda s: () if isinstance(s, m.Release) and s.block == name else (s,),
                )
                yield place.replaced(kernel, m.With((item,), body), count=end + 1)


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
        for position, arg in enumerate(expr.args):
            for new in _simpler(arg):
                yield replace(expr, args=(*expr.args[:position], new, *expr.args[position + 1 :]))


def simpler_expressions(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    statement = place.statement
    copying = isinstance(statement, m.Copy)
    starts = [start for tiles in tree.slices(statement) for start in tiles.starts]
    for old in starts if copying else tree.expressions(statement):
        for new in (
            (ZERO, *_simpler(old)) if copying or isinstance(statement, m.For) else _simpler(old)
        ):
            if isinstance(statement, m.If) and not tree.names_in(new):
                continue  # A branch that a constant decides makes a poor report.
            changed = tree.map_expressions(statement, lambda e: new if e is old else e)  # noqa: B023
            edited = place.replaced(kernel, changed)
            yield with_slices_fitted(edited) if copying else edited
