"""Small kernels with the features that construction never gives.

Nearly all are spellings that a compiler may decline, so a campaign draws them seldom.
"""

from dataclasses import replace
from functools import partial
from itertools import starmap

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.generators.kernel.fixed.entangled import entangled
from ttfuzz.generators.kernel.fixed.specimens import specimens, storing, with_threads
from ttfuzz.generators.kernel.rewriting import declaring, each_shape, each_statement, each_tensor
from ttfuzz.generators.kernel.syntax import (
    NODE,
    ONE,
    block_slice,
    copied,
    for_in,
    held,
    node_number,
    op,
    unicast,
)
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations, tree
from ttfuzz.reference.kernel.language.chips import CHIPS, Arch

_EVEN = op("==", op("%", "x", 2), 0)


def unconstructed(choices: Choices, arch: Arch = "blackhole") -> dict[str, m.Kernel]:
    """By feature. What each computes is random."""
    unary = op(choices.pick(operations.EXACT_UNARY), "a")
    value = op(choices.pick(("+", "-", "*")), unary, "b")
    plain, a, around = storing(value), m.Name("a"), partial(storing, value)
    _, reader, writer = (thread.body for thread in plain.threads)
    unused = (m.Assign("v", op("neg", "b")),)
    element = m.Assign("element", op("raw_element_read", "slot", 0, choices.integer(0, 31)))
    is_equal = op("==", "element", op("raw_element_read", "slot", 1, 0))
    early = storing(m.Name("v"), before_store=(m.Assign("v", value), m.Release("a", "pop")))
    spread = m.Op("broadcast", (unary,), dims=(choices.integer(0, 1),), shape=(1, 1))
    across = m.Op("broadcast", (m.Op("reduce_max", (a,), dims=(1,)),), dims=(0,), shape=(1, 1))
    number = m.Const(float(choices.integer(1, 9)))
    filled = m.Op("fill", (number,), shape=(1, 1), dtype="bfloat16", dtype_of="a")
    in_loop = for_in("i", range(2), m.Assign("k", m.Name("i")))
    product = replace(storing(op("@", a, "b"), shape=(2, 2)), options=("--no-ttl-maximize-dst",))
    fraction = op("frac", op("*", _cast(a, "float32"), m.Const(1.001)))
    dead = m.If(op(">", "x", 0), (m.Release("a", "pop"),) * 2)
    joined = replace(plain, threads=with_threads(plain, reader=reader + writer).threads[:2])
    columns, rows = CHIPS[arch].grid
    half = m.Assign("element", m.Const(0.5))
    tested = m.If(op("<", "element", op("raw_element_read", "slot", 1, 0)), (m.Assign("k", ONE),))
    starts = m.Assign("k", m.Const(0)), m.Assign("l", m.Const(2))
    swap = m.Assign("n", m.Name("k")), m.Assign("k", m.Name("l")), m.Assign("l", m.Name("n"))
    kernels = entangled(value) | {
        "minus-on-block": storing(op("minus", value)),
        "and-or-as-number": _loaded_at(plain, op(choices.pick(("and", "or")), 2, 1)),
        "elements-of-two-dtypes-compared": _compared_with_wide(value, element),
        "literal-rebound-to-element": around(
            after_save=(NODE, half, m.If(_EVEN, (element,)), tested)
        ),
        "negative-integer-fill": storing(
            op("+", a, replace(filled, args=(m.Const(-2),), dtype_of=""))
        ),
        "swapped-in-loop": _loaded_at(plain, m.Name("k"), *starts, for_in("i", range(3), *swap)),
        "deep-reuse": _chain_of_reuse(choices),
        "forty-pipe-copies-in-thread": _neighbours(plain, choices, grid=(5, 2), pipes=4),
        "print-of-empty-braces": _printing(m.Print(("a {} b",))),
        "print-of-line-break": _printing(m.Print(("two\nlines",))),
        "print-on-thread-in-data-movement": _printing(m.Print(("k",), "", (("thread", "math"),))),
        "receive-handle-through-region": each_statement(_piped(plain), m.OnPipes, _handed_on),
        "true-as-number": _loaded_at(plain, op("+", "x", m.Const(True)), NODE),
        "two-hundred-pipe-copies": _neighbours(plain, choices, (8, 7), choices.integer(2, 4)),
        "broadcast-across-reduction": storing(across),
        "callback-inside-with": _piped(plain, inside_with=True),
        "conditional-block-outlived": with_threads(
            early, compute=(NODE, m.If(op("==", "x", 0), early.threads[0].body))
        ),
        "copy-into-waited-block": _loaded_before_save(plain),
        "dtype-of-block": storing(filled),
        "float-equality": around(after_save=(element, m.If(is_equal, (m.Assign("k", ONE),)))),
        "float32-only-between-casts": storing(_cast(fraction, "bfloat16")),
        "gather-exceeds-buffer": _piped(plain, sources=3),
        "grid-exceeds-chip": replace(plain, grid=choices.pick(((columns + 1, 1), (1, rows + 1)))),
        "grid-size-in-thread": around(after_load=(m.Coordinates("w", "h", "grid_size"),)),
        "index-as-condition": around(before_store=(NODE, m.If(op("%", "x", 2), unused))),
        "index-updated-in-place": around(after_load=(NODE, m.Update("x", "+", ONE))),
        "matmul-exceeds-registers": each_tensor(product, lambda t: replace(t, shape=(64, 96))),
        "missing-thread": joined,
        "misuse-in-dead-code": around(after_store=(NODE, dead)),
        "multicast-to-unequal-addresses": _multicast_after_own_block(_piped(plain)),
        "name-escapes-region": around(after_load=(in_loop, m.Assign("n", m.Name("k")))),
        "narrow-broadcast-beside-wide-value": storing(_cast(spread, "float32"), result="float32"),
        "net-without-callback": each_statement(specimens()["net-test"], m.OnPipes, lambda _: ()),
        "older-signature": storing(m.Op("broadcast", (a, m.Name("o")), dims=(1,))),
        "opaque-pipe-guard": _piped(around(before_store=(NODE, m.If(_EVEN, unused)))),
        "rank-1-block": each_shape(plain, lambda shape: shape[1:]),
        "rank-1-tensor": each_tensor(plain, lambda tensor: replace(tensor, shape=tensor.shape[1:])),
        "raw-access-on-the-other-side": around(after_load=(element,)),
        "receive-posted-twice": each_statement(_piped(plain, blocks=2), m.OnPipes, _twice),
        "store-changes-dtype": around(result="float32"),
        "store-into-waited-block": storing(a, before_store=(m.Store("a", value),)),
        "threads-not-kept-apart": _read_by_two_threads(plain, _EVEN),
        "buffer-side-in-two-threads": _read_by_two_threads(
            plain, choices.pick((op("==", "x", 0), op("<", "x", 1), op("!=", op("+", "x", "y"), 0)))
        ),
        "unstored-buffer-function": around(before_store=(m.Assign("v", op("transpose", a)),)),
        "unused-held-block": _through_one_buffer(storing(unary)),
    }
    return {feature: replace(kernel, arch=arch) for feature, kernel in kernels.items()}


def _printing(shown: m.Print) -> m.Kernel:
    return storing(after_load=(shown,))


def _loaded_at(kernel: m.Kernel, column: m.Expr, *before: m.Statement) -> m.Kernel:
    """Of the left operand."""
    _, right = kernel.threads[1].body
    left = copied("slot", "left", "reserve", block_slice("inp", 0, column))
    return with_threads(kernel, reader=(*before, left, right))


def _compared_with_wide(value: m.Expr, element: m.Assign) -> m.Kernel:
    load = copied("filled", "wide", "reserve", block_slice("other", 0, 0))
    test = op("<", element.name, op("raw_element_read", "ready", 0, 0))
    compared = held("ready", "wide", "wait", element, m.If(test, (m.Assign("k", ONE),)))
    kernel = storing(value, after_save=(load, compared))
    kernel = replace(kernel, tensors=(*kernel.tensors, m.Tensor("other", (32, 32), "float32")))
    return declaring(kernel, m.Buffer("wide", "other", (1, 1), 2))


def _chain_of_reuse(choices: Choices) -> m.Kernel:
    """Each link reads the one before it twice."""
    links = [m.Assign("v", op("-", "a", "b"))]
    for _ in range(10):
        changed = op(choices.pick(("neg", "abs", "relu")), "v")
        links.append(m.Assign("v", op(choices.pick(("max", "min")), changed, "v")))
    return storing(op("+", "v", "a"), before_store=tuple(links))


def _neighbours(kernel: m.Kernel, choices: Choices, grid: m.Node, pipes: int) -> m.Kernel:
    """One net, in which every node has so many pipes to others, and saves what it receives."""
    nodes = [(x, y) for y in range(grid[1]) for x in range(grid[0])]
    steps = choices.shuffled(range(1, len(nodes)))[:pipes]
    ends = (each for step in steps for each in zip(nodes, nodes[step:] + nodes, strict=False))
    row = node_number(grid)
    sent = held(
        "sent", "left", "wait", m.OnPipes("net", "if_src", "pipe", (m.Copy("sent", "pipe"),))
    )
    reader = NODE, copied("slot", "left", "reserve", block_slice("inp", row, 0)), sent
    receive = m.OnPipes("net", "if_dst", "pipe", (copied("got", "dst", "reserve", "pipe"),))
    save = for_in("j", range(pipes), copied("slot", "dst", "wait", block_slice("out", row, "j")))
    kernel = with_threads(kernel, compute=(), reader=reader, writer=(NODE, receive, save))
    return replace(
        each_tensor(kernel, lambda t: replace(t, shape=(len(nodes) * m.TILE, pipes * m.TILE))),
        grid=grid,
        nets=(m.Net("net", tuple(starmap(unicast, ends))),),
        buffers=(m.Buffer("left", "inp", (1, 1), 2), m.Buffer("dst", "inp", (1, 1), pipes)),
    )


def _handed_on(callback: m.OnPipes) -> m.Body:
    """The handle of each receive gets its second name in a branch."""
    if callback.role == "if_src":
        return (callback,)
    renamed = m.Assign("other", m.Name("tx"))
    post, branch = m.Copy("pipe", "got", False, "tx"), m.If(op("==", "y", 0), (renamed,))
    got = held("got", "incoming", "reserve", post, renamed, branch, m.Await("other"))
    return NODE, replace(callback, body=(got,))


def _cast(value: m.Expr, dtype: str) -> m.Op:
    return m.Op("typecast", (value,), dtype=dtype)


def _through_one_buffer(kernel: m.Kernel) -> m.Kernel:
    (a, _, store), (load, _), _ = (thread.body for thread in kernel.threads)
    compute = a, m.Acquire("b", "left", "wait"), store
    reader = load, copied("slot", "left", "reserve", block_slice("inp", 0, 1))
    return pruned(with_threads(kernel, compute=compute, reader=reader))


def _read_by_two_threads(kernel: m.Kernel, test: m.Expr) -> m.Kernel:
    """On two nodes. Where the test fails, the writer takes the operands in place of compute."""
    compute, _, writer = (thread.body for thread in kernel.threads)
    past = copied("slot", "left", "wait", block_slice("out", 0, 1))
    compute, writer = (NODE, m.If(test, compute)), (NODE, m.If(test, writer, (past,)))
    return replace(with_threads(kernel, compute=compute, writer=writer), grid=(2, 1))


def _loaded_before_save(kernel: m.Kernel) -> m.Kernel:
    """In two rounds."""
    copies = m.Copy(block_slice("inp", 0, 2), "slot"), m.Copy("slot", block_slice("out", 0, 0))
    kernel = with_threads(kernel, writer=(held("slot", "dst", "wait", *copies),))
    return tree.map_threads(kernel, lambda body: (for_in("j", range(2), *body),))


def _twice(callback: m.OnPipes) -> m.Body:
    """Two transfers for each one, of which both receives are posted before either is awaited."""
    if callback.role == "if_src":
        return (replace(callback, body=(*callback.body, held("gone", "outgoing", "wait")) * 2),)
    names = ("first", "second")
    blocks = (m.Acquire(name, "incoming", "reserve") for name in names)
    posts = (m.Copy("pipe", name, False, f"{name}_tx") for name in names)
    waits = (m.Await(f"{name}_tx") for name in names)
    pushes = (m.Release(name, "push") for name in names)
    return (replace(callback, body=(*blocks, *posts, *waits, *pushes)),)


def _multicast_after_own_block(piped: m.Kernel) -> m.Kernel:
    """Of two receivers, one has put a block of its own through the buffer before."""
    own = copied("own", "incoming", "reserve", block_slice("inp", 0, 1))
    reader = (NODE, m.If(op("==", "x", 1), (own,)), *piped.threads[1].body)
    net = m.Net("net", (m.Pipe((2, 0), (0, 0), (1, 0), multicast=True),))
    return replace(with_threads(piped, reader=reader), grid=(3, 1), nets=(net,))


def _piped(
    kernel: m.Kernel, sources: int = 1, blocks: int = 1, inside_with: bool = False
) -> m.Kernel:
    """On a row of nodes: the others each send blocks to the first, which alone saves."""
    _, reader, writer = (thread.body for thread in kernel.threads)
    loaded = partial(copied, "sent", "outgoing", "reserve", block_slice("inp", 0, 0))
    sending, copy = partial(m.OnPipes, "net", "if_src", "pipe"), m.Copy("sent", "pipe")
    send = loaded(sending((copy,))) if inside_with else sending((loaded(copy),))
    receive = m.OnPipes("net", "if_dst", "pipe", (copied("got", "incoming", "reserve", "pipe"),))
    drop = for_in("j", range(sources * blocks), held("dropped", "incoming", "wait"))
    writer = m.Coordinates("column", "row"), m.If(op("==", "column", 0), (drop, *writer))
    kernel = with_threads(kernel, reader=(send, receive, *reader), writer=writer)
    kernel = declaring(kernel, *(m.Buffer(n, "inp", (1, 1), 2) for n in ("outgoing", "incoming")))
    net = m.Net("net", tuple(unicast((x + 1, 0), (0, 0)) for x in range(sources)))
    return replace(kernel, grid=(sources + 1, 1), nets=(net,))
