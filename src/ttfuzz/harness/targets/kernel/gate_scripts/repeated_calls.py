"""One operation, called again with something changed. A stale compile cache gets a call wrong."""

import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


def tensors(columns=1, dtype=ttnn.bfloat16, memory=ttnn.DRAM_MEMORY_CONFIG):
    return [
        ttnn.from_torch(
            torch.zeros(64, 32 * columns), dtype=dtype, layout=ttnn.TILE_LAYOUT, memory_config=memory
        )
        for _ in range(3)
    ]


def subtracting(row):
    @ttl.operation(grid=(1, 1))
    def subtract(lhs, rhs, out):
        columns = lhs.shape[1] // 32
        left = ttl.make_dataflow_buffer_like(lhs, shape=(1, 1), block_count=2)
        right = ttl.make_dataflow_buffer_like(rhs, shape=(1, 1), block_count=2)
        result = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

        @ttl.compute()
        def compute():
            for column in range(columns):
                with left.wait() as a, right.wait() as b, result.reserve() as o:
                    o.store(a - b)

        @ttl.datamovement()
        def reader():
            for column in range(columns):
                with left.reserve() as slot:
                    ttl.copy(lhs[row, column], slot).wait()
                with right.reserve() as slot:
                    ttl.copy(rhs[row, column], slot).wait()

        @ttl.datamovement()
        def writer():
            for column in range(columns):
                with result.wait() as slot:
                    ttl.copy(slot, out[row, column]).wait()

    return subtract


first_row, second_row = subtracting(0), subtracting(1)
first_row(*tensors())
first_row(*tensors(columns=3))
first_row(*tensors(dtype=ttnn.float32))
first_row(*tensors(memory=ttnn.L1_MEMORY_CONFIG))
second_row(*tensors())
first_row(*tensors())
first_row(*tensors(), options="--no-ttl-fpu-binary-ops")
