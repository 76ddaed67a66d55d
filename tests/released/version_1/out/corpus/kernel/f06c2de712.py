# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp0, inp1, out0):
    n3 = 3
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(6, 3), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(6, 3), block_count=3)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(6, 3), block_count=1)
    src2 = ttl.make_dataflow_buffer_like(inp1, shape=(6, 3), block_count=2)

    @ttl.compute()
    def compute():
        for i0 in range(n3, 5):
            a0 = src0.wait()
            a1 = src1.wait()
            with dst0.reserve() as o0, src2.wait() as a2:
                o0.store(ttl.math.abs(a0) * a2)
            a0.pop()
            a1.pop()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for i0 in range(n3, 5):
            slot0 = src0.reserve()
            ttl.copy(inp0[1:7, i0 - 3 + 5 + x // 3:i0 - 3 + 5 + x // 3 + 3], slot0).wait()
            slot0.push()
            slot1 = src1.reserve()
            ttl.copy(inp0[1:7, i0 - 3 + 5:i0 - 3 + 5 + 3], slot1).wait()
            slot1.push()
            with src2.reserve() as slot2:
                ttl.copy(inp1[1, 1:7, i0 - 3 + 5:i0 - 3 + 5 + 3], slot2).wait()

    @ttl.datamovement()
    def writer():
        for i0 in range(n3, 5):
            with dst0.wait() as slot3:
                ttl.copy(slot3, out0[1, 0:6, (i0 - 3) * 3:(i0 - 3) * 3 + 3]).wait()


kernel(
    ttnn.from_torch(torch.zeros(224, 288), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(2, 224, 288), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(2, 192, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
