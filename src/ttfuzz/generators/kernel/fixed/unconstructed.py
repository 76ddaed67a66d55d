"""Small kernels with the features that construction never gives.

Nearly all are spellings that a compiler may decline, so a campaign draws them seldom.
"""

from dataclasses import replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.draft import op
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.generators.kernel.editing.retyping import each_tensor
from ttfuzz.generators.kernel.fixed.specimens import specimens, storing
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations, tree

_ZERO, _ONE, _X = m.Const(0), m.Const(1), m.Name("x")
_NODE = m.Coordinates("x", "y")


def unconstructed(choices: Choices) -> dict[str, m.Kernel]:
    """By feature. What each computes is random."""
    unary = op(choices.pick(operations.EXACT_UNARY), "a")
    value = op(choices.pick(("+", "-", "*")), unary, "b")
    plain, a = storing(value), m.Name("a")
    unused = (m.Assign("v", op("neg", "b")),)
    element = m.Assign("element", op("raw_element_read", "slot", 0, choices.integer(0, 31)))
    when_equal = m.If(
        op("==", "element", op("raw_element_read", "slot", 1, 0)), (m.Assign("k", _ONE),)
    )
    early = (m.Assign("v", value), m.Release("a", "pop"))
    spread = m.Op("broadcast", (unary,), dims=(choices.integer(0, 1),), shape=(1, 1))
    reduced = m.Op("reduce_max", (a,), dims=(1,))
    number = m.Const(float(choices.integer(1, 9)))
    filled = m.Op("fill", (number,), shape=(1, 1), dtype="bfloat16", dtype_of="a")
    in_loop = m.For("i", _ZERO, m.Const(2), _ONE, (m.Assign("k", m.Name("i")),))
    product = storing(op("@", "a", "b"), shape=(2, 2))
    widened = m.Op("typecast", (a,), dtype="float32")
    fraction = op("frac", m.Op("*", (widened, m.Const(1.001))))
    compute, reader, writer = plain.threads
    columns, rows = m.FULL_GRID
    return {
        "broadcast-across-reduction": storing(
            m.Op("broadcast", (reduced,), dims=(0,), shape=(1, 1))
        ),
        "callback-inside-with": _piped(plain, sources=1, inside_with=True),
        "conditional-block-outlived": _in_branch(storing(m.Name("v"), before_store=early)),
        "copy-into-waited-block": _in_two_rounds(tree.rewrite_kernel(plain, _loaded_before_save)),
        "dtype-of-block": storing(filled),
        "float-equality": storing(value, after_save=(element, when_equal)),
        "float32-only-between-casts": storing(m.Op("typecast", (fraction,), dtype="bfloat16")),
        "gather-exceeds-buffer": _piped(plain, sources=3),
        "grid-exceeds-chip": replace(plain, grid=choices.pick(((columns + 1, 1), (1, rows + 1)))),
        "grid-size-in-thread": storing(value, after_load=(m.Coordinates("w", "h", "grid_size"),)),
        "index-as-condition": storing(value, before_store=(_NODE, m.If(op("%", _X, 2), unused))),
        "index-updated-in-place": storing(value, after_load=(_NODE, m.Update("x", "+", _ONE))),
        "matmul-exceeds-registers": replace(
            product,
            tensors=tuple(replace(tensor, shape=(64, 96)) for tensor in product.tensors),
            options=("--no-ttl-maximize-dst",),
        ),
        "missing-thread": replace(
            plain, threads=(compute, replace(reader, body=reader.body + writer.body))
        ),
        "misuse-in-dead-code": storing(
            value, after_store=(_NODE, m.If(op(">", _X, 0), (m.Release("a", "pop"),) * 2))
        ),
        "multicast-to-unequal-addresses": _multicast_after_own_block(plain),
        "name-escapes-region": storing(value, after_load=(in_loop, m.Assign("n", m.Name("k")))),
        "narrow-broadcast-beside-wide-value": storing(
            m.Op("typecast", (spread,), dtype="float32"), result="float32"
        ),
        "net-without-callback": tree.rewrite_kernel(
            specimens()["net-test"], lambda s: () if isinstance(s, m.OnPipes) else (s,)
        ),
        "older-signature": storing(m.Op("broadcast", (a, m.Name("o")), dims=(1,))),
        "opaque-pipe-guard": _piped(
            storing(value, before_store=(_NODE, m.If(op("==", op("%", _X, 2), 0), unused))),
            sources=1,
        ),
        "rank-1-block": replace(
            plain, buffers=tuple(replace(b, shape=(1,)) for b in plain.buffers)
        ),
        "rank-1-tensor": each_tensor(plain, lambda tensor: replace(tensor, shape=tensor.shape[1:])),
        "raw-access-on-the-other-side": storing(value, after_load=(element,)),
        "receive-posted-twice": tree.rewrite_kernel(_piped(plain, sources=1), _twice),
        "store-changes-dtype": storing(value, result="float32"),
        "store-into-waited-block": storing(a, before_store=(m.Store("a", value),)),
        "threads-not-kept-apart": _read_by_two_threads(plain, op("==", op("%", _X, 2), 0)),
        "buffer-side-in-two-threads": _read_by_two_threads(
            plain, choices.pick((op("==", _X, 0), op("<", _X, 1), op("!=", op("+", _X, "y"), 0)))
        ),
        "unstored-buffer-function": storing(
            value, before_store=(m.Assign("v", op("transpose", a)),)
        ),
        "unused-held-block": pruned(tree.rewrite_kernel(storing(unary), _through_one_buffer)),
    }


def _through_one_buffer(statement: m.Statement) -> m.Body:
    def moved(acquire: m.Acquire) -> m.Acquire:
        return replace(acquire, buffer="left") if acquire.buffer == "right" else acquire

    if isinstance(statement, m.With):
        return (replace(statement, items=tuple(map(moved, statement.items))),)
    return (moved(statement) if isinstance(statement, m.Acquire) else statement,)


def _read_by_two_threads(kernel: m.Kernel, test: m.Expr) -> m.Kernel:
    """On two nodes. Where the test fails, the writer takes the operands in place of compute."""
    compute, reader, writer = kernel.threads
    save = m.Copy("slot", m.Slice("out", (_ZERO, _ONE), (None, None)))
    past = m.With((m.Acquire("slot", "left", "wait"),), (save,))
    compute = replace(compute, body=(_NODE, m.If(test, compute.body)))
    writer = replace(writer, body=(_NODE, m.If(test, writer.body, (past,))))
    return replace(kernel, grid=(2, 1), threads=(compute, reader, writer))


def _loaded_before_save(statement: m.Statement) -> m.Body:
    if isinstance(statement, m.Copy) and isinstance(statement.destination, m.Slice):
        return m.Copy(m.Slice("inp", (_ZERO, m.Const(2)), (None, None)), "slot"), statement
    return (statement,)


def _in_two_rounds(kernel: m.Kernel) -> m.Kernel:
    return tree.map_threads(kernel, lambda body: (m.For("j", _ZERO, m.Const(2), _ONE, body),))


def _in_branch(kernel: m.Kernel) -> m.Kernel:
    compute, *others = kernel.threads
    guarded = replace(compute, body=(_NODE, m.If(op("==", _X, 0), compute.body)))
    return replace(kernel, threads=(guarded, *others))


def _twice(statement: m.Statement) -> m.Body:
    """Two transfers for each one, of which both receives are posted before either is awaited."""
    if isinstance(statement, m.For):
        return (replace(statement, stop=m.Const(2)),)
    if not isinstance(statement, m.OnPipes):
        return (statement,)
    if statement.role == "if_src":
        (sending,) = statement.body
        drop = m.With((m.Acquire("gone", "outgoing", "wait"),), ())
        return (replace(statement, body=(sending, drop) * 2),)
    names = ("first", "second")
    blocks = tuple(m.Acquire(name, "incoming", "reserve") for name in names)
    posts = tuple(m.Copy("pipe", name, False, f"{name}_tx") for name in names)
    waits = tuple(m.Await(f"{name}_tx") for name in names)
    pushes = tuple(m.Release(name, "push") for name in names)
    return (replace(statement, body=(*blocks, *posts, *waits, *pushes)),)


def _multicast_after_own_block(kernel: m.Kernel) -> m.Kernel:
    """Of two receivers, one has put a block of its own through the buffer before."""
    piped = _piped(kernel, sources=1)
    compute, reader, writer = piped.threads
    load = m.Copy(m.Slice("inp", (_ZERO, _ONE), (None, None)), "own")
    own = m.With((m.Acquire("own", "incoming", "reserve"),), (load,))
    reader = replace(reader, body=(_NODE, m.If(op("==", _X, 1), (own,)), *reader.body))
    net = m.Net("net", (m.Pipe((2, 0), (0, 0), (1, 0), multicast=True),))
    return replace(piped, grid=(3, 1), nets=(net,), threads=(compute, reader, writer))


def _piped(kernel: m.Kernel, sources: int, inside_with: bool = False) -> m.Kernel:
    """On a row of nodes: the others each send a block to the first, which alone saves."""
    compute, reader, writer = kernel.threads
    tile = m.Slice("inp", (_ZERO, _ZERO), (None, None))
    outgoing = (m.Acquire("sent", "outgoing", "reserve"),)
    load, copy = m.Copy(tile, "sent"), m.Copy("sent", "pipe")
    send: m.Statement = m.OnPipes("net", "if_src", "pipe", (m.With(outgoing, (load, copy)),))
    if inside_with:
        send = m.With(outgoing, (load, m.OnPipes("net", "if_src", "pipe", (copy,))))
    take = m.With((m.Acquire("got", "incoming", "reserve"),), (m.Copy("pipe", "got"),))
    drop = m.With((m.Acquire("dropped", "incoming", "wait"),), ())
    first_node = op("==", "column", 0)
    saving = (m.For("j", _ZERO, m.Const(sources), _ONE, (drop,)), *writer.body)
    pipes = (m.Pipe((x + 1, 0), (0, 0), (0, 0), multicast=False) for x in range(sources))
    return replace(
        kernel,
        grid=(sources + 1, 1),
        nets=(m.Net("net", tuple(pipes)),),
        buffers=(
            *kernel.buffers,
            *(m.Buffer(n, "inp", (1, 1), 2) for n in ("outgoing", "incoming")),
        ),
        threads=(
            compute,
            replace(reader, body=(send, m.OnPipes("net", "if_dst", "pipe", (take,)), *reader.body)),
            replace(writer, body=(m.Coordinates("column", "row"), m.If(first_node, saving))),
        ),
    )
