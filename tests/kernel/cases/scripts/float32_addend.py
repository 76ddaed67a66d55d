# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp):
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        o = dst.reserve()
        o2 = dst.reserve()
        with src3.wait() as a, src2.wait() as b, src.wait() as c:
            o2.store(c @ b + a)
        with src3.wait() as d:
            o.store(ttl.math.neg(d))

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with src3.reserve() as slot:
                ttl.copy(inp[0, i], slot).wait()
        with src2.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        for i in range(2):
            with dst.wait() as slot2:
                pass


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
