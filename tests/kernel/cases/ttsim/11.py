# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), fp32_dest_acc_en=True)
def kernel(inp0, out0):
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 2), block_count=2)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=7)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=8)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        k0 = y
        if x != y:
            if x > 0:
                if y != 0:
                    slot7 = dst0.wait()
                    ttl.copy(slot7, out0[0, 2:4]).wait()
                    if k0 - 1 > x:
                        slot7.pop()
                    else:
                        slot7.pop()
        else:
            slot3 = dst0.wait()
            ttl.copy(slot3, out0[0, 0:2]).wait()
            slot3.pop()
        if x <= k0:
            slot11 = dst0.wait()
            ttl.copy(slot11, out0[0, 4:6]).wait()
            slot11.pop()

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        k0 = y
        if x == y:
            a0 = src0.wait()
            o0 = dst0.reserve()
            o0.store(ttl.math.frac(a0 * 0.25))
            a0.pop()
        else:
            if x > 0:
                if y != 0:
                    o1 = dst0.reserve()
                    a1 = src0.wait()
                    o1.store(ttl.math.exp2(ttl.math.exp2(a1)))
                    if (k0 % 3 + x - 2) // 3 == 0:
                        o1.push()
                    else:
                        o1.push()
        a2 = src0.wait()
        o2 = dst0.reserve()
        o2.store(ttl.math.tanh(ttl.math.tanh(a2)))

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if x == y:
            slot0 = src0.reserve()
            ttl.copy(inp0[0, 1:3], slot0).wait()
            with src1.reserve() as slot1:
                ttl.copy(inp0[0, 2:4], slot1).wait()
            with src1.wait() as slot2:
                element0 = ttl.raw_element_read(slot2, 7, 8)
                ttl.raw_element_write(slot0, (0 + 6) % 32, (0 + 17) % 64, element0)
            slot0.push()
        else:
            if x > 0:
                if y != 0:
                    slot4 = src0.reserve()
                    ttl.copy(inp0[1, 0 + x:0 + x + 2], slot4).wait()
                    with src2.reserve() as slot5:
                        ttl.copy(inp0[1, 4 + y:4 + y + 2], slot5).wait()
                    with src2.wait() as slot6:
                        element1 = ttl.raw_element_read(slot6, 18, 25)
                        if element1 < ttl.raw_element_read(slot6, (0 + 21) % 32, (0 + 48) % 64):
                            ttl.raw_element_write(slot4, (0 + 26) % 32, 26, element1)
                    if x - 2 == 0:
                        slot4.push()
                    else:
                        slot4.push()
        slot8 = src0.reserve()
        ttl.copy(inp0[1, 7:9], slot8).wait()
        with src3.reserve() as slot9:
            ttl.copy(inp0[1, 3:5], slot9).wait()
        with src3.wait() as slot10:
            element2 = ttl.raw_element_read(slot10, 30, 61)
            if element2 > ttl.raw_element_read(slot10, (0 + 3) % 32, (0 + 29) % 64):
                ttl.raw_element_write(slot8, 8, 25, element2)
            else:
                ttl.raw_element_write(slot8, 5, 61, 0.5)


kernel(
    ttnn.from_torch(torch.zeros(64, 288), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
