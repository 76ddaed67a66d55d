"""The simplest kernel with each feature that some compiler lacks."""

from dataclasses import replace
from functools import cache
from typing import Literal

from ttfuzz.generators.kernel.build.draft import block_slice, op
from ttfuzz.generators.kernel.editing.retyping import each_slice, each_tensor
from ttfuzz.generators.kernel.respell.views import there_and_back
from ttfuzz.reference.kernel.features.catalogue import OPTIONS
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations, tree
from ttfuzz.reference.kernel.language.captured_call import Sharding
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE, OTHER_DTYPES, RARE_DTYPES

_ZERO = m.Const(0)


def storing(
    value: m.Expr = m.Name("a"),  # noqa: B008 - it is immutable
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
        tiles = block_slice(tensor, _ZERO, m.Const(column), shape)
        copy = m.Copy(tiles, "slot") if side == "reserve" else m.Copy("slot", tiles)
        return m.With((m.Acquire("slot", buffer, side),), (copy, *then))

    compute = (
        m.Acquire("a", "left", "wait"),
        m.Acquire("b", "right", "wait"),
        *before_store,
        m.With((m.Acquire("o", "dst", "reserve"),), (m.Store("o", value),)),
        *after_store,
    )
    reader = (move("left", "reserve", "inp", 0, after_load), move("right", "reserve", "inp", 1))
    return m.Kernel(
        grid=(1, 1),
        tensors=(m.Tensor("inp", (32, 96), DEFAULT_DTYPE), m.Tensor("out", (32, 64), result)),
        buffers=tuple(
            m.Buffer(name, like, shape, 2)
            for name, like in (("left", "inp"), ("right", "inp"), ("dst", "out"))
        ),
        threads=(
            m.Thread("compute", "compute", compute),
            m.Thread("reader", "datamovement", reader),
            m.Thread("writer", "datamovement", (move("dst", "wait", "out", 0, after_save),)),
        ),
    )


def _of_rank(tensors: int, blocks: int) -> m.Kernel:
    def lifted(tiles: m.Slice) -> m.Slice:
        starts = (_ZERO,) * (tensors - 2) + tiles.starts[-2:]
        return m.Slice(tiles.tensor, starts, (None,) * tensors)

    plain = each_slice(storing(shape=(1,) * blocks), lifted)
    return each_tensor(plain, lambda t: replace(t, shape=(2,) * (tensors - 2) + t.shape))


def _passing_by(dtype: str = DEFAULT_DTYPE, sharding: Sharding | None = None) -> m.Kernel:
    """Compute is left out, so that what it does with a format is not taken for a lack."""
    plain = storing()
    compute, reader, writer = plain.threads
    (load, _), (save,) = reader.body, writer.body
    assert isinstance(save, m.With)
    save = replace(save, items=(m.Acquire("slot", "left", "wait"),))
    bodies = zip((compute, reader, writer), ((), (load,), (save,)), strict=True)
    memory: Literal["L1", "DRAM"] = "L1" if sharding else "DRAM"
    plain = each_tensor(plain, lambda t: replace(t, dtype=dtype, memory=memory, sharding=sharding))
    threads = tuple(replace(thread, body=body) for thread, body in bodies)
    return replace(plain, threads=threads, buffers=plain.buffers[:1])


def _with_net_test() -> m.Kernel:
    plain, guard = storing(), m.NetTest("net", "is_dst")
    callback = m.OnPipes("net", "if_dst", "pipe", ())
    guarded = (replace(t, body=(m.If(guard, t.body),)) for t in plain.threads)
    threads = tuple(
        replace(t, body=(callback, *t.body)) if t.name == "reader" else t for t in guarded
    )
    net = m.Net("net", (m.Pipe((0, 0), (1, 0), (1, 0), multicast=False),))
    return replace(plain, grid=(2, 1), threads=threads, nets=(net,))


def _with_pipe_coordinates() -> m.Kernel:
    def asking(statement: m.Statement) -> m.Body:
        if isinstance(statement, m.OnPipes):
            return (replace(statement, body=(m.Coordinates("x", "y", "src", statement.pipe),)),)
        return (statement,)

    return tree.rewrite_kernel(_with_net_test(), asking)


def _in_one_body(form: m.Form) -> m.Kernel:
    plain = storing(op("+", "a", "b"))
    (*acquired, store), feeding, draining = (thread.body for thread in plain.threads)
    items = tuple(item for statement in (*acquired, store) for item in tree.acquisitions(statement))
    bodies = (m.With(items, *tree.bodies(store)),), (*feeding, *draining), ()
    threads = (replace(t, body=body) for t, body in zip(plain.threads, bodies, strict=True))
    return replace(plain, threads=tuple(threads), form=form)


@cache
def specimens() -> dict[str, m.Kernel]:
    a, other = m.Name("a"), OTHER_DTYPES[0]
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
    return {
        "store": storing(),
        **{f"op:{name}": storing(value) for name, value in values.items()},
        "op:typecast": storing(m.Op("typecast", (a,), dtype=other), result=other),
        **{f"option:{option}": replace(storing(), options=(option,)) for option in OPTIONS},
        "raw-read": storing(after_save=(element,)),
        "raw-write": storing(after_load=(m.RawWrite("slot", (_ZERO, _ZERO), m.Const(4.0)),)),
        "value-updated-in-place": storing(
            m.Name("v"),
            before_store=(m.Assign("v", op("*", a, a)), m.Update("v", "+", m.Name("b"))),
        ),
        "reduction-shape": storing(m.Op("reduce_sum", (a,), dims=(1,), shape=(1, 1))),
        "exp-options": storing(m.Op("exp", (a,), options=(("scale", 0.5),))),
        **{f"op:{name}": storing(there_and_back(a, (0,))) for name in operations.VIEWS},
        "single-body": _in_one_body("single-body"),
        "composition": _in_one_body("composition"),
        "batched-tensor": _of_rank(3, blocks=2),
        **{f"rank-{rank}-block": _of_rank(rank, blocks=rank) for rank in (3, 4)},
        **{dtype: _passing_by(dtype) for dtype in RARE_DTYPES},
        "block-floats-in-compute": each_tensor(storing(), lambda t: replace(t, dtype="bfloat8_b")),
        "sharded-tensor": _passing_by(sharding=Sharding("nd", (32, 32), (((0, 0), (1, 0)),))),
        "net-test": _with_net_test(),
        "pipe-coordinates": _with_pipe_coordinates(),
        "ir-release": in_parts,
        "extern-release": replace(in_parts, extern_releases=True),
    }
