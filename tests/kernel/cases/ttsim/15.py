# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), options='--no-ttl-reduce-full-fp32')
def kernel(inp0, out0, out1):
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 3), block_count=8)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 3), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 3), block_count=7)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 3), block_count=5)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 3), block_count=3)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 3), block_count=2)

    @ttl.datamovement()
    def writer():
        with dst0.wait() as slot2:
            ttl.copy(slot2, out0[0, 0:3])

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        with src0.reserve() as slot0:
            tx0 = ttl.copy(inp0[0, 3:6], slot0)
            tx0.wait()
        for j0 in range(3):
            if j0 == 1:
                slot1 = src1.reserve()
                tx1 = ttl.copy(inp0[0, 1:4], slot1)
                tx1.wait()
                slot1.push()
        for i0 in range(0 - 4, y - 4):
            slot3 = src2.reserve()
            ttl.copy(inp0[0, 4 + y:4 + y + 3], slot3).wait()
            if y <= 0:
                slot3.push()
            else:
                slot3.push()
            slot4 = src3.reserve()
            tx4 = ttl.copy(inp0[1, 10 + i0:10 + i0 + 3], slot4)
            tx4.wait()
            slot5 = dst1.wait()
            tx5 = ttl.copy(slot5, out1[0, 0:3])
            tx5.wait()
            if x != 0:
                slot5.pop()
            else:
                slot5.pop()

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        a0 = src0.wait()
        o0 = dst0.reserve()
        a1 = src1.wait()
        o0.store(ttl.math.relu(ttl.math.ne(a0, a1)))
        o0.push()
        for i0 in range(0 - 4, y - 4):
            a2 = src2.wait()
            o1 = dst1.reserve()
            a3 = src3.wait()
            o1.store(a0 * a1 - a3)
            o1.push()
        a0.pop()


kernel(
    ttnn.from_torch(torch.zeros(32, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
