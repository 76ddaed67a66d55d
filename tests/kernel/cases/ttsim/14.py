# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), fp32_dest_acc_en=False, dst_full_sync_en=True)
def kernel(inp0, out0, out1):
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=3)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 1), block_count=3)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for j0 in range(3):
            if j0 == 0:
                slot0 = src0.reserve()
                tx0 = ttl.copy(inp0[1, 0], slot0)
                tx0.wait()
                slot0.push()
        slot2 = src0.reserve()
        tx2 = ttl.copy(inp0[1, 4], slot2)
        tx2.wait()
        slot2.push()
        if x + 1 <= 1:
            slot3 = src1.reserve()
            tx3 = ttl.copy(inp0[1, 0], slot3)
            tx3.wait()
            slot3.push()

    @ttl.compute()
    def compute():
        a0 = src0.wait()
        o0 = dst0.reserve()
        o0.store(ttl.math.ceil(ttl.math.cos(a0) * 0.25))
        o0.push()
        a0.pop()
        a1 = src0.wait()
        a2 = src1.wait()
        o1 = dst1.reserve()
        o1.store(ttl.math.cos(a1))
        o1.push()
        a2.pop()
        a1.pop()

    @ttl.datamovement()
    def writer():
        slot1 = dst0.wait()
        ttl.copy(slot1, out0[1, 0, 0]).wait()
        slot1.pop()
        slot4 = dst1.wait()
        tx4 = ttl.copy(slot4, out1[1, 0, 0])
        tx4.wait()
        slot4.pop()


kernel(
    ttnn.from_torch(torch.zeros(64, 160), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(2, 32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(2, 32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
