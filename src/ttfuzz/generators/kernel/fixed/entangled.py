"""Small kernels in which two sums, names, buffers or nets bear on each other.

Construction gives each step buffers and names of its own, so it never makes these.
"""

from dataclasses import replace
from functools import partial

from ttfuzz.generators.kernel.fixed.specimens import storing, with_threads
from ttfuzz.generators.kernel.rewriting import declaring, each_tensor
from ttfuzz.generators.kernel.syntax import (
    NODE,
    ONE,
    ZERO,
    block_slice,
    copied,
    for_in,
    held,
    op,
    unicast,
)
from ttfuzz.reference.kernel.language import model as m

_A, _B, _X = m.Name("a"), m.Name("b"), m.Name("x")
_ON_FIRST_NODE = op("==", "x", 0)
_twice = partial(for_in, "j", range(2))


def entangled(value: m.Expr) -> dict[str, m.Kernel]:
    """By feature. The value is computed from the blocks `a` and `b`."""
    return _sums(value) | _names(value) | _blocks(value) | _registers() | _nets()


def _load(buffer: str, column: m.Expr | int, shape: m.Shape = (1, 1)) -> m.With:
    return copied("slot", buffer, "reserve", block_slice("inp", 0, column, shape))


def _save(buffer: str, column: m.Expr | int, shape: m.Shape = (1, 1)) -> m.With:
    return copied("slot", buffer, "wait", block_slice("out", 0, column, shape))


def _with_spare(kernel: m.Kernel, shape: m.Shape = (1, 1)) -> m.Kernel:
    return declaring(kernel, m.Buffer("spare", "inp", shape, 2))


def _computing(*body: m.Statement) -> m.Kernel:
    """From `a` and `b`."""
    plain = storing()
    return with_threads(plain, compute=(*plain.threads[0].body[:2], *body))


def _sums(value: m.Expr) -> dict[str, m.Kernel]:
    def one(*body: m.Statement) -> m.Kernel:
        return _computing(NODE, held("o", "dst", "reserve", *body))

    def two(before: m.Body, *body: m.Statement) -> m.Kernel:
        kernel = _with_spare(one(*before, held("t", "spare", "reserve", *body)))
        return with_threads(kernel, writer=(_save("dst", 0), _save("spare", 1)))

    seed, first, second = m.Store("o", _A), m.Update("o", "+", value), m.Update("t", "+", _B)
    largest = m.Update("o", "+", m.Op("reduce_max", (_A,), dims=(0,)))
    return {
        "empty-first-accumulation-loop": one(m.For("i", ZERO, _X, ONE, (first,)), _twice(first)),
        "maximum-in-accumulation-loop": one(_twice(largest)),
        "seed-of-one-accumulator": two((), seed, _twice(first, second)),
        "reserve-between-seeds": two((seed,), m.Store("t", _B), _twice(first, second)),
        "sum-resumed-after-other-work": two((), _twice(first), _twice(second), _twice(first)),
    }


def _names(value: m.Expr) -> dict[str, m.Kernel]:
    plain = storing(value)
    (_, b, store), (_, right), _ = (thread.body for thread in plain.threads)
    product = m.Assign("v", _A), _twice(m.Update("v", "*", _B))
    count = m.If(op("==", "j", 0), (m.Assign("k", _X),)), m.Assign("k", op("+", "k", 1))
    counted = NODE, m.Assign("k", _X), _twice(*count), _load("left", m.Name("k")), right
    wide = _with_spare(
        with_threads(plain, reader=(*plain.threads[1].body, _load("spare", 0, (1, 2)))), (1, 2)
    )
    anew = for_in("i", range(1), held("a", "left", "wait", m.Assign("a", op("neg", "a")), store))
    other_shape = m.Acquire("a", "spare", "wait")
    return {
        "block-updated-in-region": storing(m.Name("v"), before_store=product),
        "reset-hides-recurrence": with_threads(plain, reader=counted),
        "with-target-taken-for-carried": with_threads(
            wide, compute=(b, held("a", "spare", "wait"), anew)
        ),
        "dead-name-changes-type-in-if": with_threads(
            wide, compute=(NODE, *plain.threads[0].body, m.If(_ON_FIRST_NODE, (other_shape,)))
        ),
    }


def _blocks(value: m.Expr) -> dict[str, m.Kernel]:
    plain = _with_spare(storing(value))
    a = plain.threads[0].body[0]
    told = held("t", "spare", "reserve", m.Store("t", op("neg", "a")))
    larger = held("o", "dst", "reserve", m.Store("o", op("max", "a", "b")))
    feedback = with_threads(
        plain,
        compute=(a, told, m.Acquire("b", "left", "wait"), larger),
        reader=(_load("left", 0), _save("spare", 1), _load("left", 1)),
    )
    passed_on = held("u", "spare", "wait", held("o", "dst", "reserve", m.Store("o", m.Name("u"))))
    through = m.Store("t", value), m.Release("t", "push"), passed_on
    branch = m.Acquire("t", "spare", "reserve"), m.If(_ON_FIRST_NODE, through, through)
    own, read = (m.Assign("element", op("raw_element_read", b, 0, 1)) for b in ("slot", "ready"))
    fetch = copied("filled", "spare", "reserve", block_slice("inp", 0, 2))
    picked = m.If(_ON_FIRST_NODE, (fetch, m.Acquire("ready", "spare", "wait"), read))
    tested = m.If(op("<", "element", own.value), (m.Copy("slot", block_slice("out", 0, 1)),))
    return {
        "merged-wait-before-its-cause": feedback,
        "release-awaited-in-its-branch": _with_spare(_computing(NODE, *branch)),
        "omitted-release-after-yield": _with_spare(
            storing(value, after_save=(NODE, own, picked, tested))
        ),
    }


def _registers() -> dict[str, m.Kernel]:
    def shaped(kernel: m.Kernel, **shapes: m.Shape) -> m.Kernel:
        buffers = tuple(m.Buffer(name, "inp", shape, 2) for name, shape in shapes.items())
        loads = tuple(_load(name, 0, shape) for name, shape in shapes.items() if name != "dst")
        kernel = each_tensor(kernel, lambda tensor: replace(tensor, shape=(256, 640)))
        return with_threads(replace(kernel, buffers=buffers), reader=loads)

    row, column = (1, 10), (8, 1)
    fills = (m.Op("fill", (m.Const(number),), shape=row) for number in (1.0, 2.0))
    both = m.Acquire("o", "dst", "reserve"), m.Acquire("t", "dst", "reserve")
    filling = m.With(both, tuple(map(m.Store, "ot", fills)))
    saves = _save("dst", 0, row), _save("dst", row[1], row)
    spread = m.Op("broadcast", (m.Name("c"),), dims=(0,), shape=column)
    third = (m.Acquire("c", "spare", "wait"),)
    difference = storing(op("-", op("matmul_transposed", "a", "b"), spread), before_store=third)
    difference = with_threads(difference, writer=(_save("dst", 0, column),))
    product = (m.Assign("v", op("*", "a", "b")),)
    return {
        "matmul-addend-used-again": storing(
            op("-", op("+", "v", op("@", "a", "b")), "v"), before_store=product
        ),
        "second-reserved-block-in-large-store": shaped(
            with_threads(storing(), compute=(filling,), writer=saves), dst=row
        ),
        "broadcast-beside-deep-transposed-matmul": shaped(
            difference, left=(8, 2), right=(1, 2), spare=(1, 1), dst=column
        ),
    }


def _nets() -> dict[str, m.Kernel]:
    """Each row of nodes sends a block to its second node."""

    def sending(net: str, pipe: str, buffer: str, *then: m.Statement) -> m.OnPipes:
        send = _load(buffer, 0), copied("sent", buffer, "wait", pipe)
        return m.OnPipes(net, "if_src", pipe, (*send, *then))

    def receiving(net: str, pipe: str, buffer: str, column: int) -> m.OnPipes:
        save = copied("slot", buffer, "wait", block_slice("out", "y", column))
        return m.OnPipes(net, "if_dst", pipe, (copied("got", buffer, "reserve", pipe), save))

    plain = each_tensor(_with_spare(storing()), lambda tensor: replace(tensor, shape=(64, 96)))
    plain = with_threads(plain, compute=())
    there = m.Net("net", tuple(unicast((0, y), (1, y)) for y in range(2)))
    back = m.Net("back", tuple(unicast((1, y), (0, y)) for y in range(2)))
    nested = with_threads(
        replace(plain, grid=(2, 2), nets=(there, back)),
        reader=(NODE, sending("net", "pipe", "left", receiving("back", "reply", "right", 1))),
        writer=(NODE, receiving("net", "pipe", "dst", 0), sending("back", "reply", "spare")),
    )
    receive = m.OnPipes("net", "if_dst", "pipe", (m.Copy("pipe", "got"),))
    scope = held("got", "dst", "reserve", m.Assign("k", op("-", "x", 1)), receive)
    escaping = with_threads(
        replace(plain, grid=(2, 1), nets=(replace(there, pipes=there.pipes[:1]),)),
        reader=(sending("net", "pipe", "left"),),
        writer=(NODE, m.If(m.NetTest("net", "is_dst"), (scope, _save("dst", m.Name("k"))))),
    )
    return {"receive-inside-callback": nested, "name-bound-in-pipe-scope": escaping}
