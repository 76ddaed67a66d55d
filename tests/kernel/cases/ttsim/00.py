# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1), options='--no-ttl-maximize-dst --no-ttl-compiler-dfbs')
def kernel(inp0, out0, out1, out2):
    dst0 = ttl.make_dataflow_buffer_like(out1, shape=(1, 1), block_count=3)
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=3)
    dst1 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src5 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src6 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=3)
    src7 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src8 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=3)
    src9 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=1)
    src10 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    dst2 = ttl.make_dataflow_buffer_like(out2, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        if x == 0:
            with dst0.reserve() as o0:
                for i0 in range(x + 4, 7):
                    a0 = src0.wait()
                    v0 = ttl.math.max(a0, a0)
                    o1 = dst1.reserve()
                    o1.store(v0)
                a1 = src0.wait()
                o0.store(ttl.math.neg(a1))
                if y <= 0:
                    a1.pop()
        a3 = src3.wait()
        a2 = src0.wait()
        o2 = dst1.reserve()
        with dst0.reserve() as o3:
            o3.store(ttl.math.neg(ttl.math.neg(a3)))
            for i1 in range(y, 3):
                a4 = src6.wait()
                a5 = src7.wait()
                o3 += ttl.math.gt(a5, ttl.math.ne(a4, a2))
                if i1 == 2:
                    a4.pop()
        for i2 in range(0 - 6, 0 - 3):
            a6 = src6.wait()
            a7 = src7.wait()
            o2 += ttl.math.ne(a6, a7)
            if ((i2 + 6) % 3 >> 1) * 2 <= 0:
                a6.pop()
            else:
                a6.pop()
        o2.push()
        k0 = y
        if y != 0:
            k0 = x // 2
        o4 = dst2.reserve()
        o4.store(ttl.math.ne(a3, a3))
        a3.pop()
        if k0 != 0:
            o4.push()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if x == 0:
            for i0 in range(x + 4, 7):
                for j0 in range(3):
                    if j0 == 2:
                        slot0 = src0.reserve()
                        tx0 = ttl.copy(inp0[0, (i0 - 4 + 7 + (i0 - 4)) % 11], slot0)
                        tx0.wait()
                        with src1.reserve() as slot1:
                            ttl.copy(inp0[0, (i0 - 4 + 4 + (i0 - 4)) % 5], slot1).wait()
                        with src1.wait() as slot2:
                            element0 = ttl.raw_element_read(slot2, ((i0 - 4) * 7 + 10) % 32, 0)
                            ttl.raw_element_write(slot0, 6, ((i0 - 4) * 7 + 1) % 32, element0)
                        slot0.push()
            with src0.reserve() as slot4:
                if x == 0:
                    ttl.copy(inp0[1, 0], slot4).wait()
                else:
                    ttl.copy(inp0[0, 0], slot4).wait()
                with src2.reserve() as slot5:
                    ttl.copy(inp0[0, 0], slot5).wait()
                with src2.wait() as slot6:
                    element1 = ttl.raw_element_read(slot6, (0 + 20) % 32, (0 + 8) % 32)
                    if element1 < ttl.raw_element_read(slot6, 30, 14):
                        ttl.raw_element_write(slot4, 30, 16, element1)
                    else:
                        ttl.raw_element_write(slot4, (0 + 8) % 32, 11, 4.0)
        slot8 = src3.reserve()
        ttl.copy(inp0[0, 2], slot8).wait()
        with src4.reserve() as slot9:
            ttl.copy(inp0[0, 0], slot9).wait()
        with src4.wait() as slot10:
            element2 = ttl.raw_element_read(slot10, 12, (0 + 16) % 32)
            if element2 > ttl.raw_element_read(slot10, 20, 6):
                ttl.raw_element_write(slot8, 20, (0 + 6) % 32, element2)
        if x % 3 - x >= 0:
            slot8.push()
        else:
            slot8.push()
        with src0.reserve() as slot11:
            ttl.copy(inp0[0, 3], slot11).wait()
            with src5.reserve() as slot12:
                ttl.copy(inp0[0, 0], slot12).wait()
            with src5.wait() as slot13:
                element3 = ttl.raw_element_read(slot13, 31, (0 + 30) % 32)
                ttl.raw_element_write(slot11, 29, 20, element3)
        for i1 in range(y, 3):
            with src6.reserve() as slot14:
                if i1 == 2:
                    ttl.copy(inp0[1, (i1 + 5) % 7], slot14).wait()
                else:
                    ttl.copy(inp0[0, i1 + 5 + i1], slot14).wait()
            slot15 = src7.reserve()
            tx5 = ttl.copy(inp0[0, i1 + 3 + i1], slot15)
            tx5.wait()
            with src8.reserve() as slot16:
                ttl.copy(inp0[0, (i1 + 6 + i1) % 7], slot16).wait()
            with src8.wait() as slot17:
                element4 = ttl.raw_element_read(slot17, 6, (i1 * 7 + 21) % 32)
                if element4 < ttl.raw_element_read(slot17, 27, 2):
                    ttl.raw_element_write(slot15, 20, 7, element4)
        for i2 in range(0 - 6, 0 - 3):
            for j1 in range(3):
                if j1 == 2:
                    slot19 = src6.reserve()
                    ttl.copy(inp0[0, i2 + 6], slot19).wait()
                    with src9.reserve() as slot20:
                        ttl.copy(inp0[1, (i2 + 6 + 6 + (i2 + 6)) % 7], slot20).wait()
                    with src9.wait() as slot21:
                        element5 = ttl.raw_element_read(slot21, 3, 13)
                        ttl.raw_element_write(slot19, 14, ((i2 + 6) * 7 + 16) % 32, element5)
                    if i2 > 0 - 5:
                        slot19.push()
            with src7.reserve() as slot22:
                tx8 = ttl.copy(inp0[0, i2 + 6 + 3 + (i2 + 6) % 2 % 2], slot22)
                tx8.wait()
                with src10.reserve() as slot23:
                    ttl.copy(inp0[0, (i2 + 6 + 3) % 5], slot23).wait()
                with src10.wait() as slot24:
                    element6 = ttl.raw_element_read(slot24, 22, 10)
                    if element6 > ttl.raw_element_read(slot24, ((i2 + 6) * 7 + 16) % 32, 4):
                        ttl.raw_element_write(slot22, ((i2 + 6) * 7 + 8) % 32, 31, element6)
                    else:
                        ttl.raw_element_write(slot22, ((i2 + 6) * 7 + 26) % 32, 16, -5.0)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if x == 0:
            for i0 in range(x + 4, 7):
                with dst1.wait() as slot3:
                    ttl.copy(slot3, out0[0, i0 - 4])
            with dst0.wait() as slot7:
                ttl.copy(slot7, out1[0, 0])
        slot18 = dst0.wait()
        ttl.copy(slot18, out1[0, 1])
        slot25 = dst1.wait()
        ttl.copy(slot25, out0[0, 3])
        with dst2.wait() as slot26:
            tx10 = ttl.copy(slot26, out2[0, 0])
            tx10.wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 320), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
