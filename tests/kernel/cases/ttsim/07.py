# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(3, 2), dst_full_sync_en=True)
def kernel(inp0, out0):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 4), block_count=1)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 4), block_count=3)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        with src0.wait() as a0:
            v0 = ttl.math.sign(ttl.math.sqrt(a0))
            for i0 in range(0, 0, 2):
                v0 += ttl.math.ceil(v0 * 0.25)
            o0 = dst0.reserve()
            o0.store(v0)
            if x >= 0:
                o0.push()
            else:
                o0.push()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        slot0 = src0.reserve()
        tx0 = ttl.copy(inp0[y * 3 + x, 0:4], slot0)
        tx0.wait()
        if y == 0:
            slot0.push()
        else:
            slot0.push()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        column0 = 0
        with dst0.wait() as slot1:
            tx1 = ttl.copy(slot1, out0[y * 3 + x, column0:column0 + 4])
            tx1.wait()
            column0 = column0 + 4


kernel(
    ttnn.from_torch(torch.zeros(192, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(192, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
