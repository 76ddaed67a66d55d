# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(3, 1), dst_full_sync_en=False)
def kernel(inp, out, out2):
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(3, 3), block_count=2)
    dst2 = ttl.make_dataflow_buffer_like(out2, shape=(3, 3), block_count=2)

    @ttl.compute()
    def compute():
        with src.wait() as a, dst.reserve() as o:
            o.store(ttl.math.max(ttl.block.broadcast(ttl.math.reduce_max(ttl.math.asin(a * 0.25), dims=[-1]), dims=[-1], shape=(1, 1)), ttl.math.asin(a * 0.25)))
        with src2.wait() as b:
            v = ttl.math.min(ttl.block.broadcast(ttl.math.reduce_sum(b, dims=[-2]), dims=[-2], shape=(3, 3)), b)
            v2 = ttl.math.asin(v * 0.25) - ttl.math.asin(v)
            v3 = ttl.math.asin(v2) - v2
            with dst2.reserve() as o2:
                o2.store(ttl.math.max(ttl.math.recip(v), v))

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        slot = src.reserve()
        tx = ttl.copy(inp[x + 1, 2], slot)
        tx.wait()
        slot.push()
        slot2 = src2.reserve()
        ttl.copy(inp[x + 1:x + 1 + 3, 2:5], slot2).wait()
        slot2.push()
        slot3 = dst2.wait()
        tx2 = ttl.copy(slot3, out2[x * 3:x * 3 + 3, 0:3])
        tx2.wait()
        slot3.pop()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        with dst.wait() as slot4:
            ttl.copy(slot4, out[x, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(192, 160), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(96, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(288, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
