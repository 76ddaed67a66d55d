# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp, out, wide):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(wide, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with dst.reserve() as o:
            with src.wait() as a:
                o.store(a)
            for i in range(1):
                with src.wait() as b, src2.wait() as c:
                    o += b
                    o += ttl.math.typecast(c, dtype=ttnn.bfloat16)

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with src.reserve() as slot:
                ttl.copy(inp[0, i], slot).wait()
        with src2.reserve() as slot:
            ttl.copy(wide[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as done:
            ttl.copy(done, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 128), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
