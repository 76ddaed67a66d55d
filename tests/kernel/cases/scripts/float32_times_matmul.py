# ttfuzz kernel format 3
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
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with dst.reserve() as o, src2.wait() as a, src3.wait() as b, src.wait() as c:
            o.store(b * (c @ a) + b)

    @ttl.datamovement()
    def reader():
        with src2.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src3.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            pass


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
