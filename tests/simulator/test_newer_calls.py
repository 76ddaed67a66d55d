"""The compute calls of ttnn 0.78 to 0.81 that no changed copy of a release emits."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.simulator.emitted_calls import emitted_calls, uses_matrix_unit
from ttfuzz.oracles.compilation import CompiledBuffer

READER = (
    "cb_reserve_back(0, 2); noc_async_read_tile(0, in, get_write_ptr(0)); "
    "noc_async_read_tile(1, in, get_write_ptr(0) + 2048); noc_async_read_barrier(); "
    "cb_push_back(0, 2);"
)
COMPUTE = (
    "cb_wait_front(0, 2); cb_reserve_back(1, 2); compute_kernel_hw_startup(0, 1); "
    "tile_regs_acquire(); {} tile_regs_commit(); tile_regs_wait(); pack_block(0, 1, 2); "
    "tile_regs_release(); cb_push_back(1, 2); cb_pop_front(0, 2);"
)
WRITER = (
    "cb_wait_front(1, 2); noc_async_write_tile(0, out, get_read_ptr(1)); "
    "noc_async_write_tile(1, out, get_read_ptr(1) + 2048); noc_async_write_barrier(); "
    "cb_pop_front(1, 2);"
)
# Buffer 2 has another format than buffer 0, and buffer 3 another shape of tile.
BUFFERS = (
    *(CompiledBuffer(index, 4, "bfloat16") for index in (0, 1)),
    CompiledBuffer(2, 4, "float32"),
    CompiledBuffer(3, 4, "bfloat16", tile=(16, 32)),
)
GIVEN = np.random.default_rng(0).integers(-5, 6, (8, 32, 32)).astype(np.float32)
X, Y = GIVEN[:2]
BLOCK = "copy_block(0, 0, 0, 2);"
COPY = f"copy_init(0); {BLOCK}"
SMALL = "reconfig_full_operand(3, 3);"


def reusing(init, call, side):
    side = f"<EltwiseBinaryReuseDestType::DEST_TO_SRC{side}>"
    return f"{COPY} {init}_reuse_dest_init{side}(0); {call}_reuse_dest_tiles{side}(0, 1, 0);"


def by_faces(tile, arrange):
    faces = [[tile[:16, :16], tile[:16, 16:]], [tile[16:, :16], tile[16:, 16:]]]
    return np.block([[arrange(faces, row, column) for column in (0, 1)] for row in (0, 1)])


RIGHT = {
    COPY: [X, Y],
    f"copy_init(0, 1, 1); {BLOCK}": [X.T, Y.T],
    f"copy_init(0, 1); {BLOCK}": [by_faces(t, lambda f, r, c: f[c][r]) for t in (X, Y)],
    f"copy_init(0, 0, 1); {BLOCK}": [by_faces(t, lambda f, r, c: f[r][c].T) for t in (X, Y)],
    f"copy_init(0, 1, 1); {COPY}": [X, Y],
    "transpose_init(0); transpose_block(0, 0, 0, 2);": [X.T, Y.T],
    "add_init(0, 0); add_block(0, 0, 0, 0, 0, 2);": [X + X, Y + Y],
    "mul_init(0, 0); mul_block(0, 0, 0, 0, 0, 2);": [X * X, Y * Y],
    f"{COPY} sub_init(0, 0, true); sub_block(0, 0, 0, 1, 0, 1);": [X + X - Y, Y],
    reusing("add", "add", "A"): [X + Y, Y],
    reusing("sub", "sub", "A"): [X - Y, Y],
    reusing("sub", "sub", "B"): [Y - X, Y],
    reusing("mul", "mul", "B"): [X * Y, Y],
    f"reconfig_data_format<SrcOrder::Reverse>(2, 0); {COPY}": [X, Y],
    f"reconfig_data_format<SrcOrder::Reverse>(0, 2, 0, 0); {COPY}": [X, Y],
    f"reconfig_data_format<true>(0, 2); {COPY}": [X, Y],
    f"{SMALL} reconfig_full_operand_srca(0); {COPY}": [X, Y],
    f"{SMALL} reconfig_data_format<false, true>(0, 0); {COPY}": [X, Y],
    f"{SMALL} reconfig_data_format_srca(3, 0); {COPY}": [X, Y],
}
WRONG = {
    BLOCK: "missing-init",
    "copy_init(0); transpose_block(0, 0, 0, 2);": "wrong-init",
    "add_init(0, 0); sub_block(0, 0, 0, 0, 0, 2);": "wrong-init",
    reusing("add", "mul", "A"): "wrong-init",
    f"reconfig_data_format<SrcOrder::Reverse>(0, 2); {COPY}": "wrong-format",
    f"reconfig_data_format<SrcOrder::Regular>(2, 0); {COPY}": "wrong-format",
    f"{SMALL} reconfig_data_format(0, 0); {COPY}": "wrong-format",
}


@pytest.fixture(scope="module")
def kernel_of(by_hand):
    def make(math):
        kernel = by_hand(READER, COMPUTE.format(math), WRITER, buffers=BUFFERS)
        words = (0, 1, 2, 2, 2048, 2, 2048)
        return replace(
            kernel, threads=tuple(replace(t, compile_args=words) for t in kernel.threads)
        )

    return make


@pytest.fixture(scope="module")
def seen(simulator, kernel_of):
    jobs = {math: (kernel_of(math), [GIVEN, np.zeros_like(GIVEN)]) for math in RIGHT | WRONG}
    return dict(zip(jobs, simulator.run([*jobs.values()]), strict=True))


@pytest.mark.parametrize("math", RIGHT)
def test_a_call_does_what_its_header_says(seen, math):
    assert seen[math].fault is None
    assert np.array_equal(seen[math].tensors[1][:2], RIGHT[math])


@pytest.mark.parametrize("math", WRONG)
def test_a_lost_step_is_a_fault(seen, math):
    assert seen[math].fault.rule == WRONG[math]


def test_a_block_is_reduced_tile_by_tile(simulator, kernel_of):
    how = "<PoolType::SUM, ReduceDim::REDUCE_COL>"
    tiles = f"reduce_tile{how}(0, 0, 0, 1, 0); reduce_tile{how}(0, 0, 1, 1, 1);"
    ways = (tiles, f"reduce_block{how}(0, 0, 0, 1, 0, 2);")
    kernels = [kernel_of(f"reduce_init{how}(0, 0, 1); {way}") for way in ways]
    given = GIVEN.copy()
    given[1] = 1  # It is the scaler too.
    by_tile, by_block = simulator.run([(kernel, [given, given * 0]) for kernel in kernels])
    assert by_tile.fault is None
    assert by_tile.tensors[1][1].any()
    assert np.array_equal(by_tile.tensors[1], by_block.tensors[1])


def test_a_new_name_counts_as_the_old(by_hand):
    kernel = by_hand(compute="  transpose_wh_init_short(0);\n  pack_block(0, 1, 2);")
    assert "transpose_wh_init>pack_tile_block" in emitted_calls(kernel)
    assert not uses_matrix_unit(kernel)
    for math in (reusing("mul", "mul", "A"), "add_block(0, 0, 0, 0, 0, 2);"):
        assert uses_matrix_unit(by_hand(compute=math))
