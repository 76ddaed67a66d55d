# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), fp32_dest_acc_en=False, options='--no-ttl-block-matmul')
def kernel(inp0, out0):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        a0 = src0.wait()
        v0 = ttl.math.typecast(a0, dtype=ttnn.float32)
        o0 = dst0.reserve()
        o0.store(v0)
        o0.push()

    @ttl.datamovement()
    def reader():
        pass

    @ttl.datamovement()
    def writer():
        slot0 = src0.reserve()
        tx0 = ttl.copy(inp0[0, 3], slot0)
        tx0.wait()
        ttl.raw_element_write(slot0, 10, 9, 4.0)
        slot1 = dst0.wait()
        tx1 = ttl.copy(slot1, out0[0, 0])
        tx1.wait()
        slot1.pop()


kernel(
    ttnn.from_torch(torch.zeros(32, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
