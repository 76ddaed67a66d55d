# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(out):
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 10), block_count=2)

    @ttl.compute()
    def compute():
        with dst.reserve() as o, dst.reserve() as t:
            o.store(ttl.block.fill(1.0, shape=(1, 10)))
            t.store(ttl.block.fill(2.0, shape=(1, 10)))

    @ttl.datamovement()
    def reader():
        pass

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 0:10]).wait()
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 10:20]).wait()


kernel(
    ttnn.from_torch(torch.zeros(256, 640), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
