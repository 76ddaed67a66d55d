"""The simplest kernel with each feature or idiom that some compiler may lack."""

from dataclasses import replace
from functools import cache
from typing import Any

from ttfuzz.generators.kernel.editing.places import acquired_in
from ttfuzz.generators.kernel.respell.views import there_and_back
from ttfuzz.generators.kernel.rewriting import each_slice, each_tensor
from ttfuzz.generators.kernel.syntax import ONE, ZERO, block_slice, copied, held, op, unicast
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations, tree
from ttfuzz.reference.kernel.language.captured_call import Sharding
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE, OTHER_DTYPES, RARE_DTYPES

_A = m.Name("a")
_TO_NEXT_NODE = (m.Net("net", (unicast((0, 0), (1, 0)),)),)


def with_threads(kernel: m.Kernel, **bodies: m.Body) -> m.Kernel:
    """With new bodies for the threads of these names."""
    threads = (tree.with_body(each, bodies.get(each.name, each.body)) for each in kernel.threads)
    return replace(kernel, threads=tuple(threads))


def storing(
    value: m.Expr = _A,
    *,
    shape: m.Shape = (1, 1),
    result: str = DEFAULT_DTYPE,
    before_store: m.Body = (),
    after_store: m.Body = (),
    after_load: m.Body = (),
    after_save: m.Body = (),
) -> m.Kernel:
    """Stores `value`, computed from the blocks `a` and `b`."""

    def move(buffer: str, side: m.Side, tensor: str, column: int, then: m.Body = ()) -> m.With:
        return copied("slot", buffer, side, block_slice(tensor, 0, column, shape), *then)

    operands = m.Acquire("a", "left", "wait"), m.Acquire("b", "right", "wait")
    store = held("o", "dst", "reserve", m.Store("o", value))
    reader = (move("left", "reserve", "inp", 0, after_load), move("right", "reserve", "inp", 1))
    likes = {"left": "inp", "right": "inp", "dst": "out"}
    return m.Kernel(
        grid=(1, 1),
        tensors=(m.Tensor("inp", (32, 96), DEFAULT_DTYPE), m.Tensor("out", (32, 64), result)),
        buffers=tuple(m.Buffer(name, like, shape, 2) for name, like in likes.items()),
        threads=(
            m.Thread("compute", "compute", (*operands, *before_store, store, *after_store)),
            m.Thread("reader", "datamovement", reader),
            m.Thread("writer", "datamovement", (move("dst", "wait", "out", 0, after_save),)),
        ),
    )


def _of_rank(tensors: int, blocks: int) -> m.Kernel:
    plain = storing(shape=(1,) * blocks)
    batch, stops = (ZERO,) * (tensors - 2), (None,) * tensors
    plain = each_slice(plain, lambda s: m.Slice(s.tensor, batch + s.starts[-2:], stops))
    return each_tensor(plain, lambda t: replace(t, shape=(2,) * len(batch) + t.shape))


def _passing_by(**layout: Any) -> m.Kernel:
    """Compute is left out, so that what it does with a format is not taken for a lack."""
    plain = each_tensor(storing(), lambda tensor: replace(tensor, **layout))
    load, save = plain.threads[1].body[0], copied("slot", "left", "wait", block_slice("out", 0, 0))
    plain = with_threads(plain, compute=(), reader=(load,), writer=(save,))
    return replace(plain, buffers=plain.buffers[:1])


def _with_net_test(*in_callback: m.Statement) -> m.Kernel:
    guarded = tree.map_threads(storing(), lambda body: (m.If(m.NetTest("net", "is_dst"), body),))
    reader = (m.OnPipes("net", "if_dst", "pipe", in_callback), *guarded.threads[1].body)
    return replace(with_threads(guarded, reader=reader), grid=(2, 1), nets=_TO_NEXT_NODE)


def _with_pipe(widened: bool = False) -> m.Kernel:
    """One node sends a tile to the next, under a guard that only widens the callbacks' own."""
    sent, received = m.Acquire("sent", "left", "reserve"), m.Acquire("got", "right", "reserve")
    send = m.OnPipes("net", "if_src", "pipe", (m.Copy("sent", "pipe"),))
    receive = m.OnPipes("net", "if_dst", "pipe", (m.Copy("pipe", "got"),))
    reader: m.Body = (
        m.If(m.NetTest("net", "is_src"), (sent, m.Copy(block_slice("inp", 0, 0), "sent"), send)),
        m.If(m.NetTest("net", "is_dst"), (received, receive)),
    )
    reader = (m.If(m.NetTest("net", "is_active"), reader),) if widened else reader
    plain = with_threads(storing(), compute=(), reader=reader, writer=())
    return replace(plain, grid=(2, 1), nets=_TO_NEXT_NODE, buffers=plain.buffers[:2])


def _in_one_body(form: m.Form) -> m.Kernel:
    compute, reader, writer = (thread.body for thread in storing().threads)
    work = m.With(tuple(acquired_in(*compute)), (m.Store("o", op("+", "a", "b")),))
    plain = with_threads(storing(), compute=(work,), reader=reader + writer, writer=())
    return replace(plain, form=form)


@cache
def specimens() -> dict[str, m.Kernel]:
    a, other = _A, OTHER_DTYPES[0]
    values: dict[str, m.Expr] = {
        **{name: op(name, a) for name in (*operations.UNARY, "transpose")},
        **{name: op(name, a, "b") for name in (*operations.BINARY, "matmul_transposed")},
        **{name: m.Op(name, (a,), dims=(1,)) for name in operations.REDUCTIONS},
        "matmul": op("@", a, "b"),
        "scale": op("*", a, m.Const(2.0)),
        "fill": m.Op("fill", (m.Const(1.0),), shape=(1, 1)),
        "broadcast": m.Op("broadcast", (a,), dims=(1,), shape=(1, 1)),
    }
    in_parts = storing(shape=(1, 2), after_store=(m.Release("a", "pop", 1),) * 2)
    element = m.Assign("element", op("raw_element_read", "slot", 0, 1))
    shards = Sharding("nd", (32, 32), (((0, 0), (1, 0)),))
    updated = m.Assign("v", op("*", a, a)), m.Update("v", "+", m.Name("b"))
    return {
        "store": storing(),
        **{f"op:{name}": storing(value) for name, value in values.items()},
        "op:typecast": storing(m.Op("typecast", (a,), dtype=other), result=other),
        "raw-read": storing(after_save=(element,)),
        "raw-write": storing(after_load=(m.RawWrite("slot", (ZERO, ZERO), m.Const(4.0)),)),
        "value-updated-in-place": storing(m.Name("v"), before_store=updated),
        "reduction-shape": storing(m.Op("reduce_sum", (a,), dims=(1,), shape=(1, 1))),
        "exp-options": storing(m.Op("exp", (a,), options=(("scale", 0.5),))),
        **{f"op:{name}": storing(there_and_back(a, (0,))) for name in operations.VIEWS},
        "single-body": _in_one_body("single-body"),
        "composition": _in_one_body("composition"),
        "batched-tensor": _of_rank(3, blocks=2),
        **{f"rank-{rank}-block": _of_rank(rank, blocks=rank) for rank in (3, 4)},
        **{dtype: _passing_by(dtype=dtype) for dtype in RARE_DTYPES},
        "block-floats-in-compute": each_tensor(storing(), lambda t: replace(t, dtype="bfloat8_b")),
        "sharded-tensor": _passing_by(memory="L1", sharding=shards),
        "net-test": _with_net_test(),
        "pipe-coordinates": _with_net_test(m.Coordinates("x", "y", "src", "pipe")),
        "ir-release": in_parts,
        "extern-release": replace(in_parts, extern_releases=True),
    }


def idiom_specimens() -> dict[str, m.Kernel]:
    plain, block, value = storing(), f"{m.INLINE}1", op("+", "a", "b")
    counted = tree.map_threads(plain, lambda body: (m.For("i", ZERO, m.Name("one"), ONE, body),))
    inline = (*plain.threads[0].body[:2], m.Acquire(block, "dst", "reserve"), m.Store(block, value))
    in_compute: dict[str, m.Statement] = {
        "print": m.Print(("text",)),
        "print-block": m.Print((_A,)),
        "print-buffer": m.Print((), "left"),
        "print-on-thread": m.Print(("text",), options=(("thread", "pack"),)),
        "print-registers": m.Print((), options=(("_dump_dst_registers", True),)),
        "signpost": m.Signpost("work", (m.Assign("v", value),)),
    }
    in_reader = {
        "print-pages": m.Print((m.Name("slot"),), options=(("num_pages", 1),)),
        "print-tensor": m.Print((), "inp"),
    }
    spelt: dict[m.Idiom, m.Kernel] = {
        "auto-grid": replace(plain, grid=plain.chip.grid),
        "full-grid": replace(plain, grid=plain.chip.grid),
        "grid-function": plain,
        "block-shape": specimens()["op:fill"],
        "torch-dtype": specimens()["op:typecast"],
        "global-net": _with_pipe(),
        "lambda-callback": _with_pipe(),
    }
    return {
        **{name: storing(before_store=(each,)) for name, each in in_compute.items()},
        **{name: storing(after_load=(each,)) for name, each in in_reader.items()},
        "acquire-in-expression": with_threads(plain, compute=inline),
        "global-constant": replace(counted, constants=(("one", 1),), origins=(("one", "global"),)),
        **{idiom: replace(each, idioms=frozenset({idiom})) for idiom, each in spelt.items()},
        "is-active": _with_pipe(widened=True),
    }
