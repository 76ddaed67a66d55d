# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), options='--no-ttl-maximize-dst')
def kernel(inp0, out0, out1, out2):
    dst0 = ttl.make_dataflow_buffer_like(out2, shape=(1, 1), block_count=6)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 1), block_count=4)
    dst2 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src5 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 1), block_count=2)
    src6 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=8)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        a0 = src0.wait()
        o0 = dst0.reserve()
        a1 = src1.wait()
        o0.store(a0 * a1)
        with src3.wait() as a3, src2.wait() as a2:
            o1 = dst1.reserve()
            if not y >= 0:
                if y != 0:
                    o2 = dst2.reserve()
                    a4 = src4.wait()
                    o2.store(a0 / a3 / a4)
                    o1.store(ttl.math.floor(a4 * 0.25))
                    a4.pop()
                    o2.push()
                else:
                    a5 = src5.wait()
                    o1.store(ttl.math.reduce_sum(a5, dims=[0]))
                for i0 in range(2, y + 3):
                    a6 = src4.wait()
                    a7 = src6.wait()
                    o3 = dst2.reserve()
                    o3.store(a7)
                    o3.push()
                    if y < i0:
                        a7.pop()
                    else:
                        a7.pop()
                    a6.pop()
            else:
                o1.store(2.0 * a1)
            if x == 0:
                o1.push()
            else:
                o1.push()
        o0.push()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        slot0 = src0.reserve()
        slot1 = src1.reserve()
        ttl.copy(inp0[1, 1], slot0).wait()
        ttl.copy(inp0[1, 0], slot1).wait()
        slot0.push()
        if x > 0 or x <= 0:
            slot2 = src3.reserve()
            slot3 = src2.reserve()
            ttl.copy(inp0[0, 2], slot2).wait()
            ttl.copy(inp0[1, 3], slot3).wait()
            if y >= 0:
                if y == 0 or y != 0:
                    slot3.push()
                else:
                    slot3.push()
            else:
                slot3.push()
        if not y >= 0:
            if y != 0:
                slot4 = src4.reserve()
                ttl.copy(inp0[1, 4], slot4).wait()
                if x == 0:
                    slot4.push()
                else:
                    slot4.push()
            else:
                slot6 = src5.reserve()
                ttl.copy(inp0[0:2, 9], slot6).wait()
            for i0 in range(2, y + 3):
                slot7 = src4.reserve()
                ttl.copy(inp0[1, 3 + i0], slot7).wait()
                if i0 < 0:
                    slot7.push()
                else:
                    slot7.push()
                slot8 = src6.reserve()
                if y <= i0:
                    ttl.copy(inp0[0, 0 + y], slot8).wait()
                else:
                    ttl.copy(inp0[1, 7 + i0], slot8).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if not y >= 0:
            if y != 0:
                with dst2.wait() as slot5:
                    ttl.copy(slot5, out0[0, 0]).wait()
            for i0 in range(2, y + 3):
                slot9 = dst2.wait()
                ttl.copy(slot9, out0[0, 1]).wait()
        slot10 = dst1.wait()
        ttl.copy(slot10, out1[0, 0]).wait()
        slot10.pop()
        if x < 0 or x == 0:
            slot11 = dst0.wait()
            ttl.copy(slot11, out2[0, 0]).wait()
            if x >= 0:
                slot11.pop()
            else:
                slot11.pop()


kernel(
    ttnn.from_torch(torch.zeros(64, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
