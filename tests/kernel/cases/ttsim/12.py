# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 2), options='--no-ttl-matmul-full-fp32')
def kernel(inp0, out0, out1):
    net0 = ttl.PipeNet([ttl.Pipe(src=(0, 1), dst=(slice(0, 1), slice(0, 1)))])
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=3)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=1)
    dst0 = ttl.make_dataflow_buffer_like(out1, shape=(1, 1), block_count=1)
    dst1 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        a1 = src1.wait()
        a0 = src0.wait()
        o0 = dst0.reserve()
        o0.store(ttl.math.atan(ttl.math.atan(a0)))
        o1 = dst1.reserve()
        a2 = src2.wait()
        o1.store(a2 + a1)
        if y <= 0:
            a2.pop()
        o1.push()
        if 1 >= 1:
            a0.pop()
        if x == 0 and y == 0:
            with dst0.reserve() as o2, src4.wait() as a3:
                o2.store(a3)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        with src1.reserve() as slot0, src0.reserve() as slot1:
            ttl.copy(inp0[y, 1], slot0).wait()
            ttl.copy(inp0[y, 2], slot1).wait()
        slot2 = src2.reserve()
        ttl.copy(inp0[y + 1, 2], slot2).wait()
        def send_1(pipe0):
            with src3.reserve() as slot5:
                ttl.copy(inp0[y + 1, 4], slot5).wait()
            with src3.wait() as slot6:
                ttl.copy(slot6, pipe0).wait()
        net0.if_src(send_1)
        def receive_2(pipe1):
            with src4.reserve() as slot7:
                ttl.copy(pipe1, slot7).wait()
        net0.if_dst(receive_2)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        slot3 = dst1.wait()
        ttl.copy(slot3, out0[y, 0]).wait()
        slot4 = dst0.wait()
        ttl.copy(slot4, out1[y, 0]).wait()
        slot4.pop()
        if x == 0 and y == 0:
            for j0 in range(3):
                if j0 == 1:
                    slot8 = dst0.wait()
                    ttl.copy(slot8, out1[y, 1]).wait()
                    slot8.pop()


kernel(
    ttnn.from_torch(torch.zeros(96, 160), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
