# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 2))
def kernel(inp0, inp1, out0):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=6)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=8)
    src2 = ttl.make_dataflow_buffer_like(inp1, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        a0 = src0.wait()
        a1 = src1.wait()
        o0 = dst0.reserve()
        a2 = src2.wait()
        o0.store(a1 - a2)
        with dst0.reserve() as o1:
            o1.store(a0)
        a0.pop()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        slot0 = src0.reserve()
        tx0 = ttl.copy(inp0[y + 1, 0], slot0)
        tx0.wait()
        slot0.push()
        slot1 = src1.reserve()
        slot2 = src2.reserve()
        tx1 = ttl.copy(inp0[y + 1, 1], slot1)
        tx2 = ttl.copy(inp1[y, 2], slot2)
        tx2.wait()
        tx1.wait()
        slot2.push()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        with dst0.wait() as slot3:
            tx3 = ttl.copy(slot3, out0[y, 0])
            tx3.wait()
        slot4 = dst0.wait()
        ttl.copy(slot4, out0[y, 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(96, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(64, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(64, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
