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
    tmp = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        for i in range(1):
            with src.wait() as a, dst.reserve() as o:
                o.store(a)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        with src.reserve() as s:
            tx = ttl.copy(inp[0, 0], s)
            tx.wait()
        if x == 0:
            with tmp.reserve() as t:
                ttl.copy(inp[0, 1], t).wait()
            with tmp.wait() as t:
                tx = ttl.copy(t, out[3, 3])
                tx.wait()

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
