# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp, out):
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with dst.reserve() as o:
            a = src.wait()
            b = src.wait()
            o.store(a @ b * b)

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with src.reserve() as slot:
                ttl.copy(inp[0, i], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            ttl.copy(slot2, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
