# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), fp32_dest_acc_en=True)
def kernel(inp, out, inp_2):
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 4), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 4), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 4), block_count=2)

    @ttl.datamovement()
    def writer():
        with src.reserve() as slot:
            ttl.copy(inp[0, 0:4], slot).wait()
        with src2.reserve() as slot:
            ttl.copy(inp_2[0, 0:4], slot).wait()

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with dst.wait() as slot2:
                ttl.copy(slot2, out[0, 0:4]).wait()

    @ttl.compute()
    def compute():
        with dst.reserve() as o, dst.reserve() as o2:
            with src.wait() as a:
                o2.store(ttl.math.eq(a, a))
            with src2.wait() as b:
                o.store(b)


kernel(
    ttnn.from_torch(torch.zeros(32, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
