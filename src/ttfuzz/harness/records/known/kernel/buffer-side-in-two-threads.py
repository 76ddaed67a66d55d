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

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        if x == 0:
            with src.wait() as done:
                ttl.copy(done, out[0, 0]).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if x == 1:
            with src.wait() as done:
                ttl.copy(done, out[0, 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
