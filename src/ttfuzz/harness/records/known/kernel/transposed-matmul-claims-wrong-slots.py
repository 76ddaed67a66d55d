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
    left = ttl.make_dataflow_buffer_like(inp, shape=(8, 2), block_count=2)
    right = ttl.make_dataflow_buffer_like(inp, shape=(1, 2), block_count=2)
    spare = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(inp, shape=(8, 1), block_count=2)

    @ttl.compute()
    def compute():
        a = left.wait()
        b = right.wait()
        c = spare.wait()
        with dst.reserve() as o:
            o.store(ttl.matmul(a, b, transpose_rhs=True) - ttl.block.broadcast(c, dims=[0], shape=(8, 1)))

    @ttl.datamovement()
    def reader():
        with left.reserve() as slot:
            ttl.copy(inp[0:8, 0:2], slot).wait()
        with right.reserve() as slot:
            ttl.copy(inp[0, 0:2], slot).wait()
        with spare.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0:8, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(256, 640), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 640), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
