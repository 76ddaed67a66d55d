"""Kernels that are one drawn part, repeated many times. Each stays valid with fewer repeats."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.pruning import without_unused_declarations
from ttfuzz.generators.kernel.syntax import NODE, block_slice, copied, for_in, held, op, unicast
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE
from ttfuzz.reference.kernel.language.repetition import cut_to

# Python takes 20 nested loops, and every chip has 32 buffers.
_LINKS, _STATEMENTS, _LEVELS, _BUFFERS, _PIPES = 80, 40, 16, 24, 48
_GRID = (8, 7)
_UNARY, _BINARY = ("neg", "abs", "relu", "floor", "tanh", "sigmoid"), ("max", "min", "+", "-", "*")
_SHAPES = ((1, 1), (1, 2), (2, 2))


def resized(kernel: m.Kernel, size: int) -> m.Kernel:
    return without_unused_declarations(cut_to(kernel, size))


class _Parts:
    """What is drawn once for a motif, and is the same in all its repeats."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.shape = choices.pick(_SHAPES)
        self.unary, self.binary = choices.pick(_UNARY), choices.pick(_BINARY)

    def combined(self, one: m.Expr | str, other: m.Expr | str) -> m.Op:
        return op(self.binary, op(self.unary, one), other)

    def load(self, buffer: str = "src", turn: int = 0) -> m.With:
        tiles = block_slice("inp", 0, turn * self.shape[1], self.shape)
        return copied("slot", buffer, "reserve", tiles)

    def save(self, buffer: str = "dst", turn: int = 0) -> m.With:
        tiles = block_slice("out", 0, turn * self.shape[1], self.shape)
        return copied("slot", buffer, "wait", tiles)

    def computed(self, value: m.Expr, *first: m.Statement, buffer: str = "src") -> m.With:
        blocks = m.Acquire("a", buffer, "wait"), m.Acquire("o", "dst", "reserve")
        return m.With(blocks, (*first, m.Store("o", value)))

    def kernel(
        self, compute: m.Body, reader: m.Body = (), writer: m.Body = (), columns: int = 1
    ) -> m.Kernel:
        size = (self.shape[0] * m.TILE, columns * self.shape[1] * m.TILE)
        names = ("src", "dst", *(f"src{number}" for number in range(_BUFFERS)))
        threads = (
            m.Thread("compute", "compute", compute),
            m.Thread("reader", "datamovement", reader or (self.load(),)),
            m.Thread("writer", "datamovement", writer or (self.save(),)),
        )
        tensors = tuple(m.Tensor(name, size, DEFAULT_DTYPE) for name in ("inp", "out"))
        buffers = tuple(m.Buffer(name, "inp", self.shape, 2) for name in names)
        return m.Kernel((1, 1), tensors, buffers, threads)

    def chain(self, link: Callable[[str], m.Expr]) -> m.Kernel:
        links = (m.Assign("v", link("v" if number else "a")) for number in range(_LINKS))
        return self.kernel((self.computed(m.Name("v"), *links),))


def _reused_values(parts: _Parts) -> m.Kernel:
    """Each link reads the one before it twice."""
    other = parts.choices.pick(("", *_UNARY))
    return parts.chain(lambda v: parts.combined(v, op(other, v) if other else v))


def _chain(parts: _Parts) -> m.Kernel:
    """Each link reads the one before it once, and maybe the block that the first did."""
    if parts.choices.chance(0.7):
        return parts.chain(lambda v: parts.combined(v, "a"))
    return parts.chain(lambda v: op(parts.unary, v))


def _buffered_values(parts: _Parts) -> m.Kernel:
    """Each link reads its operand from a buffer, which the compiler has to add."""
    parts.shape = (parts.shape[0],) * 2
    link = parts.choices.pick((op("transpose", "v"), op("@", "v", "a")))
    first = m.Assign("v", op(parts.unary, "a"))
    links = (m.Assign("v", op(parts.unary, link)),) * (_BUFFERS - 1)
    return parts.kernel((parts.computed(m.Name("v"), first, *links),))


def _indices(parts: _Parts) -> m.Kernel:
    """Each link reads the index before it twice. The last picks a tile, and guards a branch."""
    operator = parts.choices.pick(("+", "*"))
    links = [m.Assign("k", op("%", op(operator, k, op("+", k, 1)), 2)) for k in "x" + "k" * _LINKS]
    tiles = block_slice("inp", 0, op("*", "k", parts.shape[1]), parts.shape)
    load = m.If(op("==", "k", 0), (parts.load(),), (copied("slot", "src", "reserve", tiles),))
    compute = (parts.computed(op(parts.unary, "a")),)
    return parts.kernel(compute, (NODE, *links[:_LINKS], load), columns=2)


def _regions(parts: _Parts) -> m.Kernel:
    """Branches or loops, one after another: the ways through a thread double with each."""
    is_loop = parts.choices.chance(0.4)

    def region(turn: int, work: m.Statement) -> m.Statement:
        for block in tree.names_bound(work):
            work = tree.renamed(work, block, f"{block}{turn}")
        if is_loop:
            return replace(for_in("i", range(2), work), start=m.Name("x"))
        return m.If(op("<", "x", turn + 1), (work,))

    def regions(make: Callable[[int], m.With]) -> m.Body:
        return NODE, *(region(turn, make(turn)) for turn in range(_STATEMENTS))

    compute = regions(lambda _: parts.computed(op(parts.unary, "a")))
    reader, writer = regions(partial(parts.load, "src")), regions(partial(parts.save, "dst"))
    return parts.kernel(compute, reader, writer, columns=_STATEMENTS)


def _stores(parts: _Parts) -> m.Kernel:
    turns = range(_STATEMENTS)
    value = parts.choices.pick((op(parts.unary, "a"), parts.combined("a", "a")))
    return parts.kernel(
        (parts.computed(value),) * _STATEMENTS,
        tuple(parts.load(turn=turn) for turn in turns),
        tuple(parts.save(turn=turn) for turn in turns),
        columns=_STATEMENTS,
    )


def _buffers(parts: _Parts) -> m.Kernel:
    names = {turn: f"src{turn}" for turn in range(_BUFFERS)}
    return parts.kernel(
        tuple(parts.computed(op(parts.unary, "a"), buffer=name) for name in names.values()),
        tuple(parts.load(name, turn) for turn, name in names.items()),
        tuple(parts.save(turn=turn) for turn in names),
        columns=_BUFFERS,
    )


def _nesting(parts: _Parts) -> m.Kernel:
    """Each level is passed once, so the work is the same at any depth."""
    plain = parts.kernel((parts.computed(parts.combined("a", "a")),))
    kinds = parts.choices.pick((("if",), ("for",), ("if", "for")))

    def nested(thread: m.Thread) -> m.Thread:
        body = thread.body
        for level in reversed(range(_LEVELS * (1 + ("if" in kinds)))):
            if kinds[level % len(kinds)] == "if":
                body = (m.If(op("<", "x", level + 1), body),)
            else:
                # Bounds that are no constants keep the loop from being folded away.
                loop = for_in(f"i{level}", range(1), *body)
                body = (replace(loop, start=m.Name("x")),)
        return replace(thread, body=(NODE, *body))

    return replace(plain, threads=tuple(map(nested, plain.threads)))


def _pipes(parts: _Parts) -> m.Kernel:
    """Each node is sent at most one block, by its neighbour or by the first node."""
    nodes = [(x, y) for y in range(_GRID[1]) for x in range(_GRID[0])]
    is_scattered = parts.choices.chance(0.5)
    pipes = [unicast(nodes[0 if is_scattered else n], nodes[n + 1]) for n in range(_PIPES)]
    if parts.choices.chance(0.3):
        pipes = [replace(pipe, multicast=True) for pipe in pipes]
    send = parts.load(), copied("ready", "src", "wait", "pipe")
    rows, columns = parts.shape
    own = block_slice("out", op("*", "y", rows), op("*", "x", columns), parts.shape)
    receive = (
        held("slot", "dst", "reserve", m.Copy("pipe", "slot")),
        copied("got", "dst", "wait", own),
    )
    plain = parts.kernel(
        (),
        (m.OnPipes("net", "if_src", "pipe", send),),
        (NODE, m.OnPipes("net", "if_dst", "pipe", receive)),
    )
    size = (_GRID[1] * rows * m.TILE, _GRID[0] * columns * m.TILE)
    tensors = tuple(replace(tensor, shape=size) for tensor in plain.tensors)
    return replace(plain, grid=_GRID, tensors=tensors, nets=(m.Net("net", tuple(pipes)),))


MOTIFS = (
    _reused_values,
    _pipes,
    _nesting,
    _stores,
    _chain,
    _buffers,
    _regions,
    _indices,
    _buffered_values,
)


def motif(turn: int, choices: Choices) -> m.Kernel:
    """The kinds take turns."""
    kernel = MOTIFS[turn % len(MOTIFS)](_Parts(choices))
    return replace(without_unused_declarations(kernel), grown=True)
