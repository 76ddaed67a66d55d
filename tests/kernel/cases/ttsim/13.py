# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), dst_full_sync_en=True, options='--no-ttl-compiler-dfbs')
def kernel(inp0, out0):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=4)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=7)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        if x * 3 > 0:
            for i0 in range(y + 2, 5):
                a0 = src0.wait()
                o0 = dst0.reserve()
                for i1 in range(y):
                    a1 = src1.wait()
                    o0 += ttl.math.expm1(a1)
                    a1.pop()
        else:
            o1 = dst0.reserve()
            a2 = src0.wait()
            a3 = src1.wait()
            o1.store(ttl.math.sin(a2 * a3))

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if x * 3 > 0:
            for i0 in range(y + 2, 5):
                with src0.reserve() as slot0:
                    ttl.copy(inp0[0, 1 + (x >> 2)], slot0).wait()
                for i1 in range(y):
                    slot1 = src1.reserve()
                    ttl.copy(inp0[0, 5 + i0], slot1).wait()
                slot2 = dst0.wait()
                ttl.copy(slot2, out0[0, 0]).wait()
        else:
            with src0.reserve() as slot3, src1.reserve() as slot4:
                ttl.copy(inp0[1, 1], slot3).wait()
                ttl.copy(inp0[0, 0], slot4).wait()
            with dst0.wait() as slot5:
                ttl.copy(slot5, out0[0, 1]).wait()

    @ttl.datamovement()
    def writer():
        pass


kernel(
    ttnn.from_torch(torch.zeros(64, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
