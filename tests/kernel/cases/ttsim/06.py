# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 3), options='--no-ttl-maximize-dst --no-ttl-fpu-binary-ops --no-ttl-block-matmul --ttl-subblock-sync --no-ttl-reduce-full-fp32')
def kernel(inp0, out0):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=8)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)

    @ttl.datamovement()
    def reader():
        pass

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        slot0 = src0.reserve()
        ttl.copy(inp0[y + 1, 1], slot0).wait()
        slot0.push()
        with dst0.wait() as slot1:
            ttl.copy(slot1, out0[y, 0]).wait()

    @ttl.compute()
    def compute():
        with src0.wait() as a0:
            v0 = ttl.math.transpose(a0)
            with dst0.reserve() as o0:
                o0.store(v0)


kernel(
    ttnn.from_torch(torch.zeros(128, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(96, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
