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
    tmp = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        t = tmp.wait()
        a = src.wait()
        t.pop()
        b = src.wait()
        with dst.reserve() as o:
            o.store(ttl.math.max(a, b))

    @ttl.datamovement()
    def reader():
        with tmp.reserve() as s:
            ttl.copy(inp[0, 0], s).wait()
        with src.reserve() as s:
            ttl.copy(inp[0, 1], s).wait()
        with tmp.reserve() as s:
            ttl.copy(inp[0, 2], s).wait()
        with src.reserve() as s:
            ttl.copy(inp[0, 3], s).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for i in range(1):
            with dst.wait() as s:
                ttl.copy(s, out[x * 1:x * 1 + 1, i * 1:i * 1 + 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
