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
    left = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    right = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    spare = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        a = left.wait()
        b = right.wait()
        with dst.reserve() as o:
            with spare.reserve() as t:
                for j in range(2):
                    o += a + b
                for j in range(2):
                    t += b
                for j in range(2):
                    o += a + b

    @ttl.datamovement()
    def reader():
        with left.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with right.reserve() as slot:
            ttl.copy(inp[0, 1], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 0]).wait()
        with spare.wait() as slot:
            ttl.copy(slot, out[0, 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
