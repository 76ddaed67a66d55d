"""Small kernels that show how each format rounds, and the script that recorded them on ttsim.

To record again, run this file with tt-lang's own Python, set up as docs/programs.md describes.
It writes recorded.npz beside itself. Every tensor is one tile. The recording is of ttsim v1.9.3
for Blackhole, with tt-lang 1.1.6, ttnn 0.74 and sfpi 7.87 from a third party's wheel.
"""

import runpy
import tempfile
import textwrap
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

BODY = """
xs = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
ys = ttl.make_dataflow_buffer_like(b, shape=(1, 1), block_count=2)
outs = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

@ttl.compute()
def compute():
    with xs.wait() as x, ys.wait() as y, outs.reserve() as o:
        {statements}

@ttl.datamovement()
def reader():
    with xs.reserve() as x, ys.reserve() as y:
        ttl.copy(a[0, 0], x).wait()
        ttl.copy(b[0, 0], y).wait()

@ttl.datamovement()
def writer():
    with outs.wait() as o:
        ttl.copy(o, out[0, 0]).wait()
"""
# tt-lang 1.1.6 aborts when compute touches an unsigned format, so this one only moves a tile.
MOVING_BODY = """
xs = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)

@ttl.compute()
def compute():
    pass

@ttl.datamovement()
def reader():
    with xs.reserve() as x:
        ttl.copy(a[0, 0], x).wait()

@ttl.datamovement()
def writer():
    with xs.wait() as x:
        ttl.copy(x, out[0, 0]).wait()
"""
# The statements of each operation, and the names of its two inputs.
OPERATIONS = {
    "move": (None, "probe", "probe"),
    "copy": ("o.store(x)", "probe", "probe"),
    "typecast": ("o.store(ttl.math.typecast(x, ttnn.{target}))", "probe", "probe"),
    "add": ("o.store(x + y)", "wide", "other-wide"),
    "subtract": ("o.store(x - y)", "wide", "other-wide"),
    "multiply": ("o.store(x * y)", "narrow", "other-narrow"),
    "negate": ("o.store(ttl.math.neg(x))", "wide", "wide"),
    "accumulate": ("o.store(x)\n        for step in range(2): o += y", "narrow", "other-narrow"),
}
SHARED_EXPONENT = ("bfloat8_b", "bfloat4_b")
FLOATS = ("float32", "bfloat16", *SHARED_EXPONENT)
INTEGERS = ("int32", "uint32", "uint16", "uint8")
# From this row on, a float probe holds denormals, infinities, NaNs and the ends of the range.
FIRST_EXTREME_ROW = 26


class Case(NamedTuple):
    operation: str
    source: str
    target: str
    dst_bits: int

    @property
    def name(self):
        return "-".join(map(str, self))

    @property
    def body(self):
        if not (statements := OPERATIONS[self.operation][0]):
            return MOVING_BODY
        return BODY.format(statements=statements.format(target=self.target))

    @property
    def options(self):
        return f", fp32_dest_acc_en={self.dst_bits == 32}"

    @property
    def inputs(self):
        return [f"{name}-{self.source}" for name in OPERATIONS[self.operation][1:]]


CASES = [
    *(
        Case(operation, dtype, dtype, dst_bits)
        for dtype in SHARED_EXPONENT
        for operation in ("copy", "add", "multiply")
        for dst_bits in (16, 32)
    ),
    *(Case(name, dtype, dtype, 16) for dtype in SHARED_EXPONENT for name in ("subtract", "negate")),
    *(
        Case("typecast", source, target, dst_bits)
        for source, target in permutations(FLOATS, 2)
        if source in SHARED_EXPONENT or target in SHARED_EXPONENT
        for dst_bits in ((32,) if "float32" in (source, target) else (16, 32))
    ),
    *(Case("move", dtype, dtype, 16) for dtype in INTEGERS),
    *(Case("copy", "int32", "int32", dst_bits) for dst_bits in (16, 32)),
]
# ttsim ends the process at these, so they have no recording.
REFUSED = [
    *(Case("accumulate", dtype, dtype, 16) for dtype in SHARED_EXPONENT),
    *(Case(operation, "int32", "int32", 32) for operation in ("add", "multiply")),
]


def float_probe():
    """Groups of 16 neighbours share an exponent, so each half of a row is one experiment."""
    chance = np.random.default_rng(1)
    steps = np.arange(15)
    signs = (-1.0) ** steps
    groups = [
        # Under 64, one step of bfloat8_b is 1 and one of bfloat4_b is 16.
        *([64, *(sign * (steps + 0.5))] for sign in (1, -1)),
        *([64, *(signs * (steps + 0.5 + nudge))] for nudge in (2**-19, -(2**-19), -(2**-5))),
        *([64, *(signs * (steps * 8 + nudge))] for nudge in (0, 0.25, 0.5, 7.25, 7.5, 7.75)),
        [64, *(signs * (64.5 + steps + 2**-10))],
        [64, *(signs * (32 + steps / 8))],
        [64, *(signs * 2.0**-steps)],
        [64, *(signs * (1 - 2.0**-steps) / 2)],
        # The largest value would carry into the next exponent.
        *([top, *(signs * steps * 8.5)] for top in (127, 127.25, 127.5, -127.5, 127.75, 120)),
        [0.0] * 16,
        [-0.0] * 16,
        [1, *(signs * 0.0)],
    ]
    while len(groups) < 2 * FIRST_EXTREME_ROW:
        mantissas = np.round(chance.normal(size=16) * 512) / 512
        groups.append(mantissas * 2.0 ** (chance.integers(-4, 1, 16) + chance.integers(-60, 60)))
    limits = np.finfo(np.float32)
    largest, smallest = float(limits.max), float(limits.smallest_normal)
    groups += [
        [1, *(signs * smallest / (steps + 2))],
        [0, *(signs * smallest * (1 - 2.0 ** -(steps + 1)))],
        [smallest, *(signs * smallest * (1 + steps / 16))],
        [64 * smallest, *(signs * smallest * steps / 2)],
        *([top, *(signs * steps)] for top in (np.inf, -np.inf, np.nan)),
        [np.inf, *(signs * largest / (steps + 2))],
        [largest, *(signs * largest / (steps + 2))],
        [-(2.0**127) * 255 / 128, *(signs * steps)],
        [2.0**127 * 254 / 128, *(signs * 2.0**123 * steps)],
        [largest, *(signs * smallest)],
    ]
    return np.array(groups, np.float32).reshape(32, 32)


def sources(dtype):
    """Sums of wide inputs and products of narrow ones are exact in bfloat16."""
    chance = np.random.default_rng(2)
    drawn = {}
    for name, limit in (("wide", 127), ("narrow", 15)):
        limits = chance.choice([limit, limit // 2, limit // 3], (64, 1))
        low = 0 if dtype.startswith("u") else -limits
        for prefix in ("", "other-"):
            drawn[prefix + name] = chance.integers(low, limits + 1, (64, 16)).reshape(32, 32)
    if dtype in FLOATS:
        return {"probe": float_probe()} | {k: v.astype(np.float32) for k, v in drawn.items()}
    edges = [sign * 2**bit + step for bit in range(32) for sign in (1, -1) for step in (-1, 0, 1)]
    drawn["probe"] = np.resize(edges, (32, 32))
    return {name: values.astype(dtype) for name, values in drawn.items()}


def record(cases):
    """Yields each input as ttnn converted it on the host, and then each case's output."""
    import torch
    import ttnn

    device = ttnn.open_device(device_id=0)

    def put(values, dtype):
        details = {"dtype": getattr(ttnn, dtype), "layout": ttnn.TILE_LAYOUT}
        return ttnn.to_device(ttnn.from_torch(torch.from_numpy(values), **details), device)

    def get(tensor, dtype):
        values = ttnn.to_torch(tensor)
        return values.float().numpy() if dtype in FLOATS else values.numpy().astype(dtype)

    for case in cases:
        given = {f"{name}-{case.source}": values for name, values in sources(case.source).items()}
        inputs = [put(given[name], case.source) for name in case.inputs]
        for name, tensor in zip(case.inputs, inputs, strict=True):
            yield name, get(tensor, case.source)
        out = put(np.zeros_like(sources(case.target)["probe"]), case.target)
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            file.write(f"import ttl, ttnn\n@ttl.operation(grid=(1, 1){case.options})\n")
            file.write("def operation(a, b, out):" + textwrap.indent(case.body, "    "))
            file.flush()
            runpy.run_path(file.name)["operation"](*inputs, out)
        yield case.name, get(out, case.target)
    ttnn.close_device(device)


if __name__ == "__main__":
    np.savez_compressed(Path(__file__).with_name("recorded.npz"), **dict(record(CASES)))
