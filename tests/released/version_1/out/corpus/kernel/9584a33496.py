# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 3), fp32_dest_acc_en=False)
def kernel(inp0, out0, out1):
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=1)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(2, 3), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=1)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=1)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        o0 = dst0.reserve()
        with src0.wait() as a0:
            o0.store(a0)
        o1 = dst1.reserve()
        if y == y:
            a1 = src1.wait()
            a2 = src2.wait()
            o1.store(a1 - a2)
            a1.pop()
            a2.pop()
        o0.push()
        o1.push()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if y == y:
            slot1 = src1.reserve()
            slot2 = src2.reserve()
            ttl.copy(inp0[y + 1:y + 1 + 2, 2:5], slot1).wait()
            ttl.copy(inp0[y:y + 2, 0:3], slot2).wait()
            slot1.push()
            slot2.push()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        slot0 = src0.reserve()
        ttl.copy(inp0[y + 1, 1], slot0).wait()
        slot0.push()
        with dst0.wait() as slot3:
            ttl.copy(slot3, out0[y, 0]).wait()
        slot4 = dst1.wait()
        ttl.copy(slot4, out1[y * 2:y * 2 + 2, 0:3]).wait()
        slot4.pop()


kernel(
    ttnn.from_torch(torch.zeros(160, 160), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(96, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(192, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
