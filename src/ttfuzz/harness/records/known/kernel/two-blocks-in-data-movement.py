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
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        for step in range(2):
            with src.wait() as t, dst.reserve() as o:
                o.store(ttl.math.neg(t))

    @ttl.datamovement()
    def reader():
        early = src.reserve()
        late = src.reserve()
        ttl.copy(inp[0, 0], early).wait()
        ttl.copy(inp[0, 1], late).wait()

    @ttl.datamovement()
    def writer():
        for col in range(2):
            with dst.wait() as done:
                ttl.copy(done, out[0, col]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
