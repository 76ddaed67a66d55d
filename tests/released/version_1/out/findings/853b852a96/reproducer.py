# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        a = src.wait()
        b = src.wait()
        v = b + a
        if not x:
            with dst.reserve() as o:
                o.store(v)
        else:
            with dst2.reserve() as o2:
                o2.store(v)

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with src.reserve() as slot:
                ttl.copy(inp[0, i], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            pass


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
