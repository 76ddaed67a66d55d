# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 2))
def kernel(inp0, out0, out1):
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 2), block_count=3)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=1)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 2), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 4), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(4, 2), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 2), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        if y >= 1:
            with src0.wait() as a0, dst0.reserve() as o0:
                o0.store(a0)
        for i0 in range(0 - 51, 0 - 10, 8):
            with dst1.reserve() as o1:
                if i0 <= 0 - 35:
                    a5 = src3.wait()
                    a4 = src0.wait()
                    o1.store(a4 @ a5)
                    if i0 != 0 - 43:
                        a5.pop()
                    else:
                        a5.pop()
                    a4.pop()
                    for i2 in range(0 - 22, i0 + 29, 3):
                        a6 = src0.wait()
                        o1 += a6
                        a6.pop()
                    for i3 in range(i0 + 51, i0 + 52, 2):
                        with src4.wait() as a8, src0.wait() as a7:
                            o1 += a8 * a7
                else:
                    a2 = src2.wait()
                    a1 = src1.wait()
                    o1.store(ttl.math.trunc(a1 * 0.25) @ a2)
                    a2.pop()
                    for i1 in range(2, 4):
                        a3 = src0.wait()
                        o1 += a3

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if y >= 1:
            slot0 = src0.reserve()
            ttl.copy(inp0[y, 7:9], slot0).wait()
            with dst0.wait() as slot1:
                ttl.copy(slot1, out0[y, 0:2]).wait()
        for i0 in range(0 - 51, 0 - 10, 8):
            if i0 <= 0 - 35:
                slot5 = src3.reserve()
                ttl.copy(inp0[y + 1:y + 1 + 2, (i0 + 51 + 10 + y) % 11:(i0 + 51 + 10 + y) % 11 + 2], slot5).wait()
                slot5.push()
                with src0.reserve() as slot6:
                    ttl.copy(inp0[y, (i0 + 51 + 2 + (i0 + 51)) % 5:(i0 + 51 + 2 + (i0 + 51)) % 5 + 2], slot6).wait()
                for i2 in range(0 - 22, i0 + 29, 3):
                    slot7 = src0.reserve()
                    ttl.copy(inp0[y + 1, (i0 * 16 + i2 + 710) % 7:(i0 * 16 + i2 + 710) % 7 + 2], slot7).wait()
                    slot7.push()
                for i3 in range(i0 + 51, i0 + 52, 2):
                    slot8 = src4.reserve()
                    slot9 = src0.reserve()
                    ttl.copy(inp0[y, (i0 * 17 + i3 + 867 + 7) % 11:(i0 * 17 + i3 + 867 + 7) % 11 + 2], slot8).wait()
                    ttl.copy(inp0[y, (i0 * 17 + i3 + 867 + 2 + i3) % 5:(i0 * 17 + i3 + 867 + 2 + i3) % 5 + 2], slot9).wait()
                    slot8.push()
                    if i3 >= 8:
                        slot9.push()
                    else:
                        slot9.push()
            else:
                slot2 = src2.reserve()
                ttl.copy(inp0[y:y + 4, (i0 + 27 + 5 + (i0 + 27)) % 11:(i0 + 27 + 5 + (i0 + 27)) % 11 + 2], slot2).wait()
                if y == 0:
                    slot2.push()
                else:
                    slot2.push()
                with src1.reserve() as slot3:
                    ttl.copy(inp0[y + 1, (i0 + 27 + 2) % 5:(i0 + 27 + 2) % 5 + 4], slot3).wait()
                for i1 in range(2, 4):
                    with src0.reserve() as slot4:
                        ttl.copy(inp0[y, (i0 * 2 + i1 + 52 + 8 + y) % 11:(i0 * 2 + i1 + 52 + 8 + y) % 11 + 2], slot4).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for i0 in range(0 - 51, 0 - 10, 8):
            slot10 = dst1.wait()
            ttl.copy(slot10, out1[y, (i0 + 51) % 7 * 2:(i0 + 51) % 7 * 2 + 2]).wait()


kernel(
    ttnn.from_torch(torch.zeros(160, 384), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 384), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
