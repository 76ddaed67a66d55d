import functools
import textwrap

import pytest
import torch

from ttfuzz.generators.steering import Steering
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.reference.kernel.text.reader import from_script

SCRIPT = """\
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid={grid})
def operation(inp, out):
    src = ttl.make_dataflow_buffer_like(inp, shape={shape}, block_count={blocks})
    dst = ttl.make_dataflow_buffer_like(out, shape={shape}, block_count=2)

    @ttl.compute()
    def compute():
{compute}

    @ttl.datamovement()
    def reader():
{reader}

    @ttl.datamovement()
    def writer():
{writer}


operation(
    ttnn.from_torch(torch.zeros(64, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
"""
MOVE = """
x, y = ttl.node(dims=2)
for i in range({count}):
    with {acquire} as block:
        ttl.copy({ends}).wait()
"""


def write_script(compute, *, reads=1, writes=1, width=1, blocks=4, grid=(1, 1), **threads):
    """Node x feeds `src` from row x of `inp`, and drains `dst` into row x of `out`."""
    tiles = "[x, i]" if width == 1 else f"[x, i * {width} : i * {width} + {width}]"
    bodies = {
        "compute": compute,
        "reader": MOVE.format(count=reads, acquire="src.reserve()", ends=f"inp{tiles}, block"),
        "writer": MOVE.format(count=writes, acquire="dst.wait()", ends=f"block, out{tiles}"),
        **threads,
    }
    indented = {
        name: textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
        for name, body in bodies.items()
    }
    return SCRIPT.format(grid=grid, shape=(1, width), blocks=blocks, **indented)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def script():
    return write_script


@pytest.fixture(scope="session")
def kernel():
    return lambda *args, **kwargs: from_script(write_script(*args, **kwargs))


@pytest.fixture(scope="session")
def session_of():
    opened = []

    @functools.cache
    def open_session(release):
        opened.append(KernelSession(resolve(release, print), Setup(release)))
        # With threads, the releases crash once in some thousands of kernels.
        opened[-1].compiler.takes_shortcuts = True
        return opened[-1]

    yield open_session
    for session in opened:
        session.close()


@pytest.fixture(scope="session")
def session(session_of):
    return session_of(DEFAULT_RELEASE)


@pytest.fixture(scope="session")
def bugs():
    return known_bugs.load("kernel", None)


@pytest.fixture(scope="session")
def around_known_bugs(session, bugs):
    judgements = session.judge([from_script(bug.source) for bug in bugs])
    live = [bug for bug, seen in zip(bugs, judgements, strict=True) if seen.verdict.is_bug]
    triggers = tuple(trigger for bug in live for trigger in bug.entry.triggers)
    return Steering(session.missing_features(), triggers, is_probed=True)
