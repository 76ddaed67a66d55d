# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp0, out0, out1, out2):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 2), block_count=2)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 1), block_count=3)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=1)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=3)
    dst2 = ttl.make_dataflow_buffer_like(out2, shape=(1, 2), block_count=1)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 2), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        for i0 in range(1):
            with src1.wait() as a1, src0.wait() as a0:
                with dst0.reserve() as o0:
                    for i1 in range(i0 + 3, 5):
                        o0 += a0
        if x == 0:
            a2 = src0.wait()
            a3 = src1.wait()
            o1 = dst1.reserve()
            with src2.wait() as a4:
                o1.store(ttl.math.acos(ttl.block.broadcast(a4, dims=[-1], shape=(1, 1)) * 0.25))
            for i2 in range(x + 3, x + 3):
                a6 = src3.wait()
                a5 = src2.wait()
                o1 += ttl.math.min(a5, a6)
            a2.pop()
        else:
            o2 = dst2.reserve()
            with src4.wait() as a7:
                o2.store(ttl.math.reduce_max(a7, dims=[0]))
            o2.push()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for i0 in range(1):
            slot0 = src1.reserve()
            slot1 = src0.reserve()
            tx0 = ttl.copy(inp0[0, 2:4], slot0)
            tx1 = ttl.copy(inp0[1, 6 + i0:6 + i0 + 2], slot1)
            tx0.wait()
            tx1.wait()
        if x == 0:
            slot3 = src0.reserve()
            slot4 = src1.reserve()
            ttl.copy(inp0[0, 4:6], slot3).wait()
            ttl.copy(inp0[0, 3:5], slot4).wait()
            slot5 = src2.reserve()
            ttl.copy(inp0[1, 6], slot5).wait()
            for i2 in range(x + 3, x + 3):
                slot6 = src3.reserve()
                tx6 = ttl.copy(inp0[0, 6], slot6)
                tx6.wait()
                slot6.push()
                slot7 = src2.reserve()
                tx7 = ttl.copy(inp0[1, 7], slot7)
                tx7.wait()
                slot7.push()
        else:
            with src4.reserve() as slot9:
                tx9 = ttl.copy(inp0[0:2, 5:7], slot9)
                tx9.wait()
            with dst2.wait() as slot10:
                tx10 = ttl.copy(slot10, out2[0, 0:2])
                tx10.wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for i0 in range(1):
            slot2 = dst0.wait()
            tx2 = ttl.copy(slot2, out0[0, 0:2])
            tx2.wait()
        if x == 0:
            with dst1.wait() as slot8:
                tx8 = ttl.copy(slot8, out1[0, 0])
                tx8.wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
