# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(2, 1))
def kernel(inp, out):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        for i in range(2):
            with src.wait() as x, dst.reserve() as o:
                x = ttl.math.abs(x)
                o.store(x)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for i in range(2):
            with src.reserve() as s:
                ttl.copy(inp[x * 1:x * 1 + 1, i * 1:i * 1 + 1], s).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for i in range(2):
            with dst.wait() as s:
                ttl.copy(s, out[x * 1:x * 1 + 1, i * 1:i * 1 + 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
