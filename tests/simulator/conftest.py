"""Kernels for the simulator's tests: compiled from tt-lang, or written as C++ by hand."""

import functools
import textwrap
from itertools import islice

import numpy as np
import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.generator import generate
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.toolchains.toolchain import resolve
from ttfuzz.oracles.compilation import (
    CompiledBuffer,
    CompiledKernel,
    CompiledTensor,
    CompiledThread,
)
from ttfuzz.reference.kernel.numerics import inputs
from ttfuzz.reference.kernel.text.printer import script

SCRIPT = """
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid={grid}{options})
def operation(a, b, out):
{body}


def tensor(dtype):
    return ttnn.from_torch(torch.zeros{shape}, dtype=dtype, layout=ttnn.TILE_LAYOUT)


operation(tensor(ttnn.{dtypes[0]}), tensor(ttnn.{dtypes[1]}), tensor(ttnn.{dtypes[2]}))
"""

# Three rounds of 2x2 blocks through buffers of two blocks, so that every ring wraps.
STREAMING = """
xs = ttl.make_dataflow_buffer_like(a, shape=(2, 2), block_count=2)
ys = ttl.make_dataflow_buffer_like(b, shape=(2, 2), block_count=2)
outs = ttl.make_dataflow_buffer_like(out, shape=(2, 2), block_count=2)

@ttl.compute()
def compute():
    for step in range(3):
        with xs.wait() as x, ys.wait() as y, outs.reserve() as o:
{statements}

@ttl.datamovement()
def reader():
    for step in range(3):
        with xs.reserve() as x, ys.reserve() as y:
            ttl.copy(a[2 * step : 2 * step + 2, 0:2], x).wait()
            ttl.copy(b[2 * step : 2 * step + 2, 0:2], y).wait()

@ttl.datamovement()
def writer():
    for step in range(3):
        with outs.wait() as o:
            ttl.copy(o, out[2 * step : 2 * step + 2, 0:2]).wait()
"""

# Node 0 sends four tiles down a pipe, and each receiver writes them to its own row.
PIPE = """
net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst={receivers})])
stage = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
inbox = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
outs = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

@ttl.compute()
def compute():
    x, y = ttl.node(dims=2)
    if x > 0:
        for step in range({rounds}):
            with inbox.wait() as tile, outs.reserve() as o:
                o.store(ttl.math.neg(tile))

@ttl.datamovement()
def reader():
    for step in range({rounds}):

        def send(pipe):
            with stage.reserve() as slot:
                ttl.copy(a[0, step], slot).wait()
            with stage.wait() as ready:
                ttl.copy(ready, pipe).wait()

        def receive(pipe):
            with inbox.reserve() as slot:
                ttl.copy(pipe, slot).wait()

        net.if_src(send)
        net.if_dst(receive)

@ttl.datamovement()
def writer():
    x, y = ttl.node(dims=2)
    if x > 0:
        for step in range({rounds}):
            with outs.wait() as o:
                ttl.copy(o, out[x, step]).wait()
"""


class Kernels:
    """Operations on two inputs and an output, compiled once each by a real release."""

    def __init__(self, release):
        self.compiler = Compiler(resolve(release, lambda *_: None))
        self.compiler.takes_shortcuts = True
        self._compile = functools.cache(self.compiler.compile)

    def of(self, body, shape, grid=(1, 1), dtypes=("bfloat16",) * 3, options=""):
        body = textwrap.indent(textwrap.dedent(body), "    ")
        source = SCRIPT.format(body=body, shape=shape, grid=grid, dtypes=dtypes, options=options)
        kernel = self._compile(source)
        assert isinstance(kernel, CompiledKernel), kernel
        return kernel

    @functools.cached_property
    def generated(self):
        # Some have many nodes that do the same.
        aims = [Steering(wanted=frozenset({"shared-out-work"})), *[Steering()] * 3]
        sources = (script(generate(SeededChoices(5, n), aims[n % 4])) for n in range(200))
        made = map(self.compiler.compile, sources)
        return [*islice((kernel for kernel in made if isinstance(kernel, CompiledKernel)), 16)]

    def streaming(self, statements, **details):
        body = STREAMING.format(statements=textwrap.indent(statements, " " * 12))
        return self.of(body, (192, 64), **details)

    def pipe(self, receivers=1, rounds=4):
        target = "(1, 0)" if receivers == 1 else f"(slice(1, {receivers + 1}), 0)"
        nodes = receivers + 1
        return self.of(PIPE.format(receivers=target, rounds=rounds), (32 * nodes, 128), (nodes, 1))


@pytest.fixture(scope="session")
def tt_lang():
    kernels = Kernels("1.1.6")
    yield kernels
    kernels.compiler.close()


@pytest.fixture(scope="session")
def old_tt_lang():
    kernels = Kernels("1.0.4")
    yield kernels
    kernels.compiler.close()


@pytest.fixture(scope="session")
def simulator():
    simulator = Simulator()
    yield simulator
    simulator.close()


@pytest.fixture(scope="session")
def contents():
    """Small nonzero integers, different in every tile of every tensor."""

    def make(kernel):
        chance = np.random.default_rng(7)
        values = np.array([-3, -2, -1, 1, 2, 3], np.float32)
        return [chance.choice(values, (tensor.tiles, 32, 32)) for tensor in kernel.tensors]

    return make


@pytest.fixture(scope="session")
def patterns():
    """For tensors of any format."""
    return lambda kernel: [
        inputs.pattern(position, (tensor.tiles,), tensor.dtype, tensor.page_shape)
        for position, tensor in enumerate(kernel.tensors)
    ]


@pytest.fixture(scope="session")
def run(simulator, contents):
    return lambda kernel, **options: simulator.run([(kernel, contents(kernel))], **options)[0]


@pytest.fixture(scope="session")
def by_hand():
    """A kernel from the bodies of its threads, with tensors `in` and `out` of 8 tiles.

    Buffers 0 and 1 hold 4 bf16 pages each, and buffer 2 holds 4 float32 pages.
    """
    movement = (
        "TensorAccessor in(TensorAccessorArgs<3>(), get_common_arg_val<uint32_t>(0), 2048), "
        "out(TensorAccessorArgs<5>(), get_common_arg_val<uint32_t>(1), 2048); "
        "uint32_t x = get_absolute_logical_x(); "
        "auto flag = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(0)); "
        "auto at = [](uint32_t node, uint32_t address) { return get_noc_addr("
        "worker_logical_col_to_virtual_col[node], "
        "worker_logical_row_to_virtual_row[0], address); };"
    )

    def make(reader="", compute="", writer="", prelude="", **fields):
        threads = tuple(
            CompiledThread(
                role,
                role,
                f"{prelude}void kernel_main() {{ {'' if role == 'compute' else movement}\n"
                f"{body}\n}}\n",
                (0, 1),
            )
            for role, body in (("compute", compute), ("reader", reader), ("writer", writer))
        )
        dtypes = ("bfloat16", "bfloat16", "float32")
        defaults = {
            "grid": (1, 1),
            "threads": threads,
            "buffers": tuple(CompiledBuffer(i, 4, dtype) for i, dtype in enumerate(dtypes)),
            "tensors": (CompiledTensor(8, "bfloat16", "DRAM"),) * 2,
            "semaphores": 2,
        }
        return CompiledKernel(**defaults | fields)

    return make
