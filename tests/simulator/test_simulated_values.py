"""What the real compiler emits for correct kernels runs with no fault and the right values."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from ttfuzz.harness.simulator.simulator import MODELLED_CALLS, emitted_calls

FLOAT32 = ("float32",) * 3


def blocks(tiles):
    """The three 64x64 blocks of a streaming kernel's tensor."""
    return torch.tensor(tiles).reshape(3, 2, 2, 32, 32).transpose(2, 3).reshape(3, 64, 64)


def spread(reduced):
    return reduced.expand(3, 64, 64)


def widened(reduction, dims):
    reduced = f"ttl.math.{reduction}(x, dims={dims})"
    return f"o.store(ttl.block.broadcast({reduced}, dims={dims}, shape=(2, 2)))"


EXACT = {
    "o.store(x + y)": torch.add,
    "o.store(x - y)": torch.sub,
    "o.store(x * y)": torch.mul,
    "o.store(x * 2.5 - ttl.math.abs(y) * x)": lambda x, y: x * 2.5 - y.abs() * x,
    "o.store(ttl.math.max(x, y) - ttl.math.min(x, y))": lambda x, y: (x - y).abs(),
    "o.store(ttl.math.gt(x, y))": torch.gt,
    "o.store(ttl.math.lt(x, y))": torch.lt,
    "o.store(ttl.math.eq(x, y))": torch.eq,
    "o.store(ttl.math.ne(x, y))": torch.ne,
    "o.store(ttl.block.transpose(x))": lambda x, y: x.mT,
    "o.store(ttl.block.fill(-1.5, shape=(2, 2), dtype=DTYPE))": lambda x, y: torch.full_like(
        x, -1.5
    ),
    "o.store(x)\nfor k in range(3):\n    o += y": lambda x, y: x + 3 * y,
    "o.store(x @ y)": torch.matmul,
    "o.store(x @ y + x)": lambda x, y: x @ y + x,
    widened("reduce_sum", [0]): lambda x, y: spread(x.sum(1, keepdim=True)),
    widened("reduce_sum", [1]): lambda x, y: spread(x.sum(2, keepdim=True)),
    widened("reduce_max", [0, 1]): lambda x, y: spread(x.amax((1, 2), keepdim=True)),
}
FUNCTIONS = {
    "recip": torch.reciprocal,
    **{name: getattr(functional, name) for name in ("gelu", "silu", "hardsigmoid", "softsign")},
    **{
        name: getattr(torch, name)
        for name in (
            *("exp", "exp2", "expm1", "log", "sqrt", "rsqrt", "tanh", "abs", "neg", "relu"),
            *("sigmoid", "sin", "cos", "tan", "asin", "acos", "atan", "sign", "signbit"),
            *("square", "floor", "ceil", "frac", "trunc"),
        )
    },
}


def check(simulator, jobs, expectations, tolerance=0.0):
    for (kernel, given), (name, expect), seen in zip(
        jobs, expectations, simulator.run(jobs), strict=True
    ):
        assert (seen.fault, seen.leftovers, seen.warnings) == (None, {}, ()), name
        expected = expect(blocks(given[0]), blocks(given[1])).float()
        np.testing.assert_allclose(
            blocks(seen.tensors[2]), expected, tolerance, tolerance, err_msg=name
        )
        assert {call for call in emitted_calls(kernel) if ">" not in call} <= MODELLED_CALLS


@pytest.mark.parametrize(
    "details",
    [
        {},
        {"dtypes": FLOAT32},
        {"options": ', dst_full_sync_en=True, options="--ttl-subblock-sync"'},
    ],
)
def test_exact_operations(tt_lang, simulator, contents, details):
    dtype = "ttnn.float32" if "dtypes" in details else "ttnn.bfloat16"
    kernels = [tt_lang.streaming(text.replace("DTYPE", dtype), **details) for text in EXACT]
    check(simulator, [(kernel, contents(kernel)) for kernel in kernels], EXACT.items())


def test_every_elementwise_function(tt_lang, simulator, contents):
    cases = {
        f"o.store(ttl.math.{name}(x))": lambda x, y, function=function: function(x)
        for name, function in FUNCTIONS.items()
    } | {"o.store(x / y)": torch.div}
    kernels = [tt_lang.streaming(statements, dtypes=FLOAT32) for statements in cases]
    jobs = [(kernel, [tensor * 0.4375 for tensor in contents(kernel)]) for kernel in kernels]
    check(simulator, jobs, cases.items(), 1e-6)


def test_free_functions_of_an_old_release(old_tt_lang, tt_lang, simulator, contents):
    cases = {name: EXACT[name] for name in ("o.store(x - y)", "o.store(x @ y)")}
    kernels = [old_tt_lang.streaming(statements) for statements in cases]
    check(simulator, [(kernel, contents(kernel)) for kernel in kernels], cases.items())
    assert emitted_calls(kernels[0]) == emitted_calls(tt_lang.streaming("o.store(x - y)"))
    assert "sub_tiles_init>sub_tiles" in emitted_calls(kernels[0])


@pytest.mark.parametrize(
    ("statements", "dtypes", "given", "expected"),
    [
        # A 16-bit DST rounds the sum.
        ("o.store(x + y)", ("bfloat16",) * 3, (256, 0.5), 256),
        # float32 loses 13 bits on its way into SrcA, but none when unpacked straight to DST.
        ("o.store(x + y)", FLOAT32, (1 + 2**-11, 0), 1),
        ("o.store(ttl.math.abs(x))", FLOAT32, (1 + 2**-20, 0), 1 + 2**-20),
        # Accumulation in L1 rounds at every step, to even.
        ("o.store(x)\nfor k in range(2):\n    o += y", ("bfloat16",) * 3, (256, 1), 256),
        (
            "o.store(ttl.math.typecast(x, ttnn.bfloat16))",
            ("float32", "float32", "bfloat16"),
            (1 + 2**-7 + 2**-10, 0),
            1 + 2**-7,
        ),
    ],
)
def test_rounding(tt_lang, simulator, statements, dtypes, given, expected):
    tensors = [np.full((12, 32, 32), value, np.float32) for value in (*given, -7)]
    (seen,) = simulator.run([(tt_lang.streaming(statements, dtypes=dtypes), tensors)])
    assert np.unique(seen.tensors[2]).tolist() == [expected]
    assert np.unique(tensors[2]).tolist() == [-7]


@pytest.mark.parametrize("receivers", [1, 2])
def test_pipes(tt_lang, run, contents, receivers):
    kernel = tt_lang.pipe(receivers)
    seen = run(kernel)
    assert (seen.fault, seen.leftovers) == (None, {})
    assert np.array_equal(seen.tensors[2][4:], np.tile(-contents(kernel)[0][:4], (receivers, 1, 1)))
    assert {call for call in emitted_calls(kernel) if ">" not in call} <= MODELLED_CALLS


def test_multicast_of_an_old_release(old_tt_lang, run, contents):
    kernel = old_tt_lang.pipe(receivers=2, rounds=1)
    seen = run(kernel)
    assert seen.fault is None
    assert np.array_equal(seen.tensors[2][8], -contents(kernel)[0][0])


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_raw_elements_and_their_comparison(tt_lang, simulator, dtype):
    body = """
    xs = ttl.make_dataflow_buffer_like(a, shape=(2, 1), block_count=2)
    ys = ttl.make_dataflow_buffer_like(b, shape=(2, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        with xs.reserve() as x:
            ttl.copy(a[0:2, 0:1], x).wait()
        with xs.wait() as x, ys.reserve() as y:
            ttl.copy(b[0:2, 0:1], y).wait()
            high = ttl.raw_element_read(x, 35, 17)
            low = ttl.raw_element_read(x, 20, 1)
            if high > low:
                ttl.raw_element_write(y, 18, 30, high)
            if high < low:
                ttl.raw_element_write(y, 0, 0, low)
            ttl.raw_element_write(y, 33, 2, 1.5)

    @ttl.datamovement()
    def writer():
        with ys.wait() as y:
            ttl.copy(y, out[0:2, 0:1]).wait()
    """
    a, b, out = np.zeros((3, 2, 32, 32), np.float32)
    a[1, 3, 17], a[0, 20, 1] = -2, -5
    kernel = tt_lang.of(body, (64, 32), dtypes=(dtype,) * 3)
    (seen,) = simulator.run([(kernel, [a, b, out])])
    b[0, 18, 30], b[1, 1, 2] = -2, 1.5
    assert seen.fault is None
    assert np.array_equal(seen.tensors[2], b)
    assert f"{dtype}_greater" in emitted_calls(kernel)


@pytest.mark.parametrize("release", ["tt_lang", "old_tt_lang"])
def test_prints_and_signposts_change_nothing(request, release, run, contents):
    statements = 'print("x", 1)\nprint(x)\nprint(xs)\nwith ttl.signpost("sum"):\n    o.store(x + y)'
    kernel = request.getfixturevalue(release).streaming(statements)
    a, b, _ = contents(kernel)
    assert "DPRINT" in kernel.threads[0].cpp
    assert np.array_equal(run(kernel).tensors[2], a + b)


def test_a_large_kernel_on_the_full_grid(tt_lang, simulator):
    body = """
    xs = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
    ys = ttl.make_dataflow_buffer_like(b, shape=(1, 1), block_count=2)
    outs = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        cx, cy = ttl.node(dims=2)
        for row in range(cy, 64, 10):
            for column in range(cx, 64, 13):
                with xs.wait() as x, ys.wait() as y, outs.reserve() as o:
                    o.store(x * y + x)

    @ttl.datamovement()
    def reader():
        cx, cy = ttl.node(dims=2)
        for row in range(cy, 64, 10):
            for column in range(cx, 64, 13):
                with xs.reserve() as x, ys.reserve() as y:
                    ttl.copy(a[row, column], x).wait()
                    ttl.copy(b[row, column], y).wait()

    @ttl.datamovement()
    def writer():
        cx, cy = ttl.node(dims=2)
        for row in range(cy, 64, 10):
            for column in range(cx, 64, 13):
                with outs.wait() as o:
                    ttl.copy(o, out[row, column]).wait()
    """
    a, b, out = np.random.default_rng(0).integers(-8, 8, (3, 4096, 32, 32)).astype(np.float32)
    (seen,) = simulator.run([(tt_lang.of(body, (2048, 2048), (13, 10)), [a, b, out])])
    assert np.array_equal(seen.tensors[2], a * b + a)


def test_timeline_follows_the_pages(tt_lang, run):
    kernel = tt_lang.streaming("o.store(x + y)")
    events = [event for event in run(kernel, timeline=True).timeline if event.buffer == 0]
    assert [(event.stream, event.action, event.pages) for event in events[:6]] == [
        ("reader", "reserve", "rrrr...."),
        ("reader", "write", "wrrr...."),
        ("reader", "write", "wwrr...."),
        ("reader", "write", "wwwr...."),
        ("reader", "write", "wwww...."),
        ("reader", "push", "ffff...."),
    ]
    assert "reserve_back" in kernel.threads[1].cpp.splitlines()[events[0].place.line - 1]
    assert run(kernel).timeline == ()
