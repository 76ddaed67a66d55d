"""What an operation takes from its init, by tt-metal's headers."""

import re
from dataclasses import replace

import numpy as np

from ttfuzz.oracles.compilation import CompiledBuffer

COPY = "copy_tile(0, 0, 0);"
NARROW = "<DataFormat::Float32, DataFormat::Float16_b>"
WIDEN = "<DataFormat::Float16_b, DataFormat::Float32>"
GREATER = "gt_binary_tile(0, 0, 0);"
UNCLAMPED = "exp_tile_init<true, 0x3F800000, InputClamping::None>();"
UNCLAMPED += "exp_tile<true, false, InputClamping::None>(0);"
MATMUL = "matmul_block(0, 0, 0, 0, 0, {}, 1, 1, 1);"
# Each is right with the first of its two fillings, and breaks the rule with the second.
CASES = {
    "comparison": ("{}();" + GREATER, "gt_binary_tile_init", "add_binary_tile_init"),
    "comparison after another's": ("{}();" + GREATER, "eq_binary_tile_init", "sqrt_tile_init"),
    "comparison after a plain init": (
        "{}(); abs_tile_init();" + GREATER,
        "binary_max_tile_init",
        "tanh_tile_init",
    ),
    "comparison after exp": ("exp_tile_init<{}>();" + GREATER, "false", "true"),
    "narrowing": (f"typecast_tile_init{{}}(); typecast_tile{NARROW}(0);", NARROW, WIDEN),
    "widening": (f"typecast_tile_init{{}}(); typecast_tile{WIDEN}(0);", WIDEN, NARROW),
    "product of integers": (
        "mul_int_tile_init<DataFormat::{}>(); mul_int_tile<DataFormat::Int32>(0, 0, 0);",
        "UInt32",
        "UInt16",
    ),
    "table of gelu": ("gelu_tile_init(); {}(0); gelu_tile(0);", "gelu_tile", "abs_tile"),
    "after an unclamped exp": (UNCLAMPED + "{} abs_tile(0);", "abs_tile_init();", ""),
    "transposed matmul": ("matmul_block_init(0, 0, {});" + MATMUL.format(1), "1", "0"),
    "shape of tiles": ("copy_tile_init({});" + COPY, "0", "1"),
    "path of a transpose": ("transpose_init({}); transpose_tile(0, 0, 0);", "0", "2"),
    "path of a broadcast": (
        "unary_bcast_init<BroadcastType::ROW>({}); unary_bcast<BroadcastType::ROW>(0, 0, 0);",
        "0",
        "2",
    ),
}
READER = (
    "cb_reserve_back(0, 1); noc_async_read_tile(0, in, get_write_ptr(0)); "
    "noc_async_read_barrier(); cb_push_back(0, 1);"
)
COMPUTE = (
    "cb_wait_front(0, 1); init_sfpu(0, 0); tile_regs_acquire(); {} tile_regs_commit(); "
    "tile_regs_wait(); tile_regs_release(); cb_pop_front(0, 1);"
)
BUFFERS = (
    CompiledBuffer(0, 4, "bfloat16"),
    CompiledBuffer(1, 4, "bfloat16", tile=(16, 32)),
    CompiledBuffer(2, 4, "int32"),
)


def test_an_init_serves_only_the_operations_that_it_sets_up(by_hand, simulator, contents):
    kernels = [
        by_hand(READER, COMPUTE.format(COPY + code.format(filling)), buffers=BUFFERS)
        for code, *fillings in CASES.values()
        for filling in fillings
    ]
    runs = simulator.run([(kernel, contents(kernel)) for kernel in kernels])
    rules = [seen.fault and seen.fault.rule for seen in runs]
    due = dict.fromkeys(CASES, (None, "wrong-init")) | {
        "after an unclamped exp": (None, "missing-init")
    }
    assert dict(zip(CASES, zip(rules[::2], rules[1::2], strict=True), strict=True)) == due


def test_a_tall_matmul_takes_the_stride_of_its_rows_from_its_init(tt_lang, run):
    tall = tt_lang.of(TALL_PRODUCT, (64, 64))
    compute, *movers = tall.threads
    cpp = re.sub(r"(matmul_block_init\(.*), \w+\);", r"\1, 1);", compute.cpp)
    right, wrong = run(tall), run(replace(tall, threads=(replace(compute, cpp=cpp), *movers)))
    assert (right.fault, wrong.fault) == (None, None)
    assert not np.array_equal(right.tensors[2], wrong.tensors[2])


TALL_PRODUCT = """
xs = ttl.make_dataflow_buffer_like(a, shape=(2, 2), block_count=2)
ys = ttl.make_dataflow_buffer_like(b, shape=(2, 1), block_count=2)
outs = ttl.make_dataflow_buffer_like(out, shape=(2, 1), block_count=2)

@ttl.compute()
def compute():
    with xs.wait() as x, ys.wait() as y, outs.reserve() as o:
        o.store(x @ y)

@ttl.datamovement()
def reader():
    with xs.reserve() as x, ys.reserve() as y:
        ttl.copy(a[0:2, 0:2], x).wait()
        ttl.copy(b[0:2, 0:1], y).wait()

@ttl.datamovement()
def writer():
    with outs.wait() as o:
        ttl.copy(o, out[0:2, 0:1]).wait()
"""
