# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp0, out0):
    park0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    park1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    park2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=3)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        for i0 in range(2, 9, 3):
            with park0.reserve() as o0:
                o1 = park1.reserve()
                a0 = src0.wait()
                a1 = src1.wait()
                o2 = park2.reserve()
                o2.store(a0 + a1)
                o2.push()
                a2 = park2.wait()
                o1.store(ttl.math.trunc(ttl.math.trunc(a2 * 0.25) * 0.25))
                a3 = park1.wait()
                o0.store(ttl.math.softsign(ttl.math.softsign(a3)))
                a3.pop()
            for i1 in range(x, 3):
                a4 = park0.wait()
                o3 = park0.reserve()
                o3.store(a4)
                a4.pop()
            with src1.wait() as a6, park0.wait() as a5, dst0.reserve() as o4:
                o4.store(a5 + ttl.math.asin(a6 * 0.25))

    @ttl.datamovement()
    def reader():
        for i0 in range(2, 9, 3):
            slot0 = src0.reserve()
            slot1 = src1.reserve()
            ttl.copy(inp0[0, i0 - 2 + 3], slot0).wait()
            ttl.copy(inp0[1, (i0 - 2 + 5 + (i0 + 1 - 3)) % 7], slot1).wait()
            slot0.push()
            slot1.push()
            slot2 = src1.reserve()
            ttl.copy(inp0[1, (i0 - 2 + 6) % 11], slot2).wait()
            slot2.push()

    @ttl.datamovement()
    def writer():
        for i0 in range(2, 9, 3):
            slot3 = dst0.wait()
            ttl.copy(slot3, out0[0, (i0 - 2) % 4]).wait()
            slot3.pop()


kernel(
    ttnn.from_torch(torch.zeros(64, 320), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
