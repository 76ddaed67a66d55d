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
    tmp = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        k = x
        for j in range(3):
            if j == 0:
                k = x
            k = k + 1
            if k > 100:
                with tmp.reserve() as t:
                    ttl.copy(inp[0, 0], t).wait()
                with tmp.wait() as t:
                    ttl.copy(t, out[x, 1]).wait()
        with src.reserve() as s:
            ttl.copy(inp[0, k], s).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        with src.wait() as s:
            ttl.copy(s, out[x, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
