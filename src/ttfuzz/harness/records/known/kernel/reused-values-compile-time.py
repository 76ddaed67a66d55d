# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"

# ttfuzz: judge how its cost grows


@ttl.operation(grid=(1, 1))
def kernel(inp, out):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with src.wait() as a, dst.reserve() as o:
            v = ttl.math.max(ttl.math.neg(a), a)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            v = ttl.math.max(ttl.math.neg(v), v)
            o.store(v)

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
