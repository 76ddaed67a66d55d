# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(lhs, rhs, gain, out):
    lq = ttl.make_dataflow_buffer_like(lhs, shape=(1, 1), block_count=2)
    rq = ttl.make_dataflow_buffer_like(rhs, shape=(1, 1), block_count=2)
    gq = ttl.make_dataflow_buffer_like(gain, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with lq.wait() as left, rq.wait() as right, gq.wait() as g, dst.reserve() as o:
            o.store(left @ right + g @ left)

    @ttl.datamovement()
    def reader():
        with lq.reserve() as slot:
            ttl.copy(lhs[0, 0], slot).wait()
        with rq.reserve() as slot:
            ttl.copy(rhs[0, 0], slot).wait()
        with gq.reserve() as slot:
            ttl.copy(gain[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as done:
            ttl.copy(done, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
