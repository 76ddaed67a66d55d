# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp, inp2, out):
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp2, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with src.wait() as a, dst.reserve() as o:
            o.store(ttl.block.broadcast(ttl.math.reduce_max(a, dims=[-2, -1]), dims=[-2, -1], shape=(1, 1)))
        with dst.reserve() as o2, src2.wait() as b:
            o2.store(ttl.math.typecast(b, dtype=ttnn.bfloat16))

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src2.reserve() as slot:
            ttl.copy(inp2[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        for i in range(2):
            with dst.wait() as slot2:
                ttl.copy(slot2, out[0, i]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
