# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp, inp2, out):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp2, shape=(1, 1), block_count=2)

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot, src2.wait() as slot2:
            ttl.copy(inp[0, 0], slot).wait()
            ttl.raw_element_write(slot, 0, 0, ttl.raw_element_read(slot2, 0, 0))

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def writer():
        with src2.reserve() as slot3:
            ttl.copy(inp2[0, 0], slot3).wait()
        with src.wait() as slot4:
            ttl.copy(slot4, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
