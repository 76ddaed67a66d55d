import shlex
import textwrap

import pytest

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

SCRIPT = """\
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"
{prelude}

@ttl.operation(grid={grid}{settings})
def {name}(inp, out):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=4)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
{compute}

    @ttl.datamovement()
    def reader():
        for column in range({tiles}):
            with src.reserve() as block:
                ttl.copy(inp[0, column], block).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as block:
            ttl.copy(block, out[0, 0]).wait()


{host}
"""
HOST = """\
{name}(
    ttnn.from_torch(torch.zeros(32, {width}), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT{memory}),
)"""
NEGATE = """
with src.wait() as a, dst.reserve() as o:
    o.store(ttl.math.neg(a))
"""

# Faults that fire on the name of the operation, planted as a maintainer's mistake would be.
FAULTS = """\
import os
import time

import ttnn
from ttl import kernel_runner, ttl_api

print("a site hook may print, and need not end its line", end="", flush=True)
compile_kernel, write = ttl_api._compile_kernel, ttl_api._write_kernel_to_tmp
describe_buffers = kernel_runner.build_cb_descriptors
describe_kernels = kernel_runner.build_kernel_descriptors
name = ""


def faulty_compile(function, *arguments, **keywords):
    global name
    name = function.__name__
    if name == "aborts":
        os.abort()
    if name == "hangs":
        time.sleep(600)
    if name == "stumbles":
        first, second = [1]
    if name == "refuses":
        raise ValueError("blocks of this kind are not supported")
    if name == "fills_disk":
        raise OSError(28, "No space left on device")
    return compile_kernel(function, *arguments, **keywords)


def faulty_write(thread, text):
    return write(thread, text + "// planted\\n" * (name == "rewrites"))


def faulty_buffers(**arguments):
    buffers = describe_buffers(**arguments)
    if name == "shrinks":
        buffers[0].total_size //= 2
    if name == "shares":
        buffers[0].format_descriptors += buffers.pop().format_descriptors
    if name == "backs":
        buffers[1].set_buffer_from_cb(ttnn.cb_descriptor_from_sharded_tensor(1, backing))
    return buffers


def faulty_kernels(**arguments):
    global backing
    kernels = describe_kernels(**arguments)
    if name in ("backs", "backs_nothing"):
        backing = ttnn.empty((1, 1024), dtype=ttnn.float32)
        kernels[1].common_runtime_args.append(backing.buffer_address())
    if name == "adds_argument":
        kernels[1].common_runtime_args.append(7)
    if name == "asks_ttnn":
        ttnn.get_something_new()
    if name == "misspells":
        kernel_runner.build_cb_descriptorz()
    assert name != "asserts", "overlap"
    if name == "asks_device":
        arguments["tensors"][0].device().num_dram_channels()
    return kernels


ttl_api._compile_kernel, ttl_api._write_kernel_to_tmp = faulty_compile, faulty_write
kernel_runner.build_cb_descriptors = faulty_buffers
kernel_runner.build_kernel_descriptors = faulty_kernels
"""


@pytest.fixture(scope="session")
def script():
    def write(compute=NEGATE, *, name="example", tiles=1, host=None, memory="", **parts):
        return SCRIPT.format(
            compute=textwrap.indent(compute.strip("\n"), " " * 8),
            name=name,
            tiles=tiles,
            host=HOST.format(name=name, width=32 * tiles, memory=memory) if host is None else host,
            **{"prelude": "", "settings": "", "grid": "(1, 1)"} | parts,
        )

    return write


@pytest.fixture(scope="session")
def release():
    return resolve(DEFAULT_RELEASE, print)


@pytest.fixture(scope="package")
def published(release):
    with Compiler(release) as compiler:
        yield compiler


@pytest.fixture(scope="package")
def faulty(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a maintainer's build")
    (folder / "sitecustomize.py").write_text(FAULTS)
    python = folder / "python"
    python.write_text(
        f"#!/bin/sh\nexport PYTHONPATH={shlex.quote(str(folder))}\n"
        f'exec {shlex.quote(str(release.python))} "$@"\n'
    )
    python.chmod(0o755)
    with Compiler(resolve(str(python), print), timeout=5) as compiler:
        yield compiler


@pytest.fixture
def aborting_body():
    """1.1.6 fails an assertion on this."""
    return """
x, y = ttl.node(dims=2)
with src.wait() as a, dst.reserve() as o:
    value = ttl.math.exp(a)
    if x == 0:
        o.store(value)
    else:
        o.store(value)
"""
