# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), dst_full_sync_en=False)
def kernel(inp0, inp1, out0, out1, out2, out3):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=5)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 1), block_count=2)
    dst2 = ttl.make_dataflow_buffer_like(out2, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp1, shape=(1, 1), block_count=1)
    dst3 = ttl.make_dataflow_buffer_like(out3, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        a1 = src0.wait()
        a0 = src0.wait()
        v0 = ttl.math.cos(a1) + a0
        o0 = dst0.reserve()
        o0.store(v0)
        o0.push()
        a2 = src1.wait()
        v1 = ttl.math.tan(a2)
        for i0 in range(3):
            v1 = v1 - (v0 + v1)
        o1 = dst1.reserve()
        o1.store(v1)
        o1.push()
        o2 = dst2.reserve()
        o2.store(v0)
        o2.push()
        a3 = src2.wait()
        v2 = ttl.math.typecast(a3, dtype=ttnn.bfloat16)
        with dst3.reserve() as o3:
            o3.store(v2)

    @ttl.datamovement()
    def reader():
        slot0 = src0.reserve()
        ttl.copy(inp0[1, 0], slot0).wait()
        slot0.push()
        with src0.reserve() as slot1:
            ttl.copy(inp0[1, 2], slot1).wait()
        slot3 = src1.reserve()
        ttl.copy(inp0[1, 5], slot3).wait()
        slot3.push()
        slot6 = src2.reserve()
        ttl.copy(inp1[0, 0], slot6).wait()

    @ttl.datamovement()
    def writer():
        with dst0.wait() as slot2:
            ttl.copy(slot2, out0[0, 0]).wait()
        slot4 = dst1.wait()
        ttl.copy(slot4, out1[0, 0]).wait()
        slot5 = dst2.wait()
        ttl.copy(slot5, out2[0, 0]).wait()
        slot7 = dst3.wait()
        ttl.copy(slot7, out3[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
