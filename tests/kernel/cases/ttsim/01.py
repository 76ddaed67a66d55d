# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(2, 1))
def kernel(inp0, inp1, inp2, out0, out1, out2):
    n1 = 1
    n0 = 0
    net0 = ttl.PipeNet([ttl.Pipe(src=(1, 0), dst=(0, 0))])
    net1 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=1)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 1), block_count=1)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(out1, shape=(1, 1), block_count=3)
    dst1 = ttl.make_dataflow_buffer_like(out2, shape=(1, 1), block_count=3)
    src5 = ttl.make_dataflow_buffer_like(inp2, shape=(1, 1), block_count=3)
    src6 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        if n1 < n1:
            for i0 in range(2):
                for i1 in range(1, 3):
                    if net0.is_dst():
                        with dst0.reserve() as o0:
                            for i2 in range(1):
                                with src1.wait() as a0, src3.wait() as a2, src2.wait() as a1:
                                    o0 += a0 - ttl.math.add(a1, a2)
        else:
            if 1 >= 1:
                if 1 < 1:
                    if n1 <= 0:
                        with dst1.reserve() as o1, src3.wait() as a3:
                            o1.store(ttl.math.sqrt(a3))
                    else:
                        with src3.wait() as a4:
                            with dst1.reserve() as o2:
                                o2.store(ttl.math.sqrt(ttl.math.abs(a4)))
            else:
                for i3 in range(n0, 1):
                    if i3 >= n0:
                        with dst1.reserve() as o3, src3.wait() as a5:
                            o3.store(ttl.math.signbit(a5))
                    else:
                        with src2.wait() as a6, dst1.reserve() as o4, src3.wait() as a7:
                            o4.store(ttl.math.eq(ttl.math.sqrt(ttl.math.abs(a7)), a6))
        if net1.is_dst():
            with src6.wait() as a8, dst0.reserve() as o5:
                o5.store(a8)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if n1 < n1:
            for i0 in range(2):
                for i1 in range(1, 3):
                    def send_1(pipe0):
                        with src0.reserve() as slot0:
                            ttl.copy(inp0[x, 3], slot0).wait()
                        with src0.wait() as slot1:
                            ttl.copy(slot1, pipe0).wait()
                    net0.if_src(send_1)
                    if net0.is_dst():
                        for i2 in range(1):
                            with src3.reserve() as slot3, src2.reserve() as slot4:
                                ttl.copy(inp0[x, 4 + i2], slot3).wait()
                                ttl.copy(inp0[x + 1, 3], slot4).wait()
                        with dst0.wait() as slot5:
                            ttl.copy(slot5, out0[x, 0]).wait()
                if i0 - i0 < n0:
                    with src4.reserve() as slot6:
                        ttl.copy(inp0[x, 1], slot6).wait()
        else:
            if 1 >= 1:
                if 1 < 1:
                    if n1 <= 0:
                        with src3.reserve() as slot8:
                            ttl.copy(inp0[x + 1, 4], slot8).wait()
                    else:
                        with src3.reserve() as slot10:
                            ttl.copy(inp0[x, 6], slot10).wait()
            else:
                for i3 in range(n0, 1):
                    if i3 >= n0:
                        with src3.reserve() as slot12:
                            ttl.copy(inp1[x + 1, 3 + y * 2 % 2], slot12).wait()
                    else:
                        with src2.reserve() as slot14, src3.reserve() as slot15:
                            ttl.copy(inp0[x + 1, 2], slot14).wait()
                            ttl.copy(inp0[x, 4], slot15).wait()
        def receive_2(pipe3):
            with src6.reserve() as slot19:
                ttl.copy(pipe3, slot19).wait()
        net1.if_dst(receive_2)
        if net1.is_dst():
            with dst0.wait() as slot20:
                ttl.copy(slot20, out0[x, 1]).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if n1 < n1:
            for i0 in range(2):
                for i1 in range(1, 3):
                    def receive_1(pipe1):
                        with src1.reserve() as slot2:
                            ttl.copy(pipe1, slot2).wait()
                    net0.if_dst(receive_1)
                if i0 - i0 < n0:
                    with src4.wait() as slot7:
                        ttl.copy(slot7, out1[x, 0]).wait()
        else:
            if 1 >= 1:
                if 1 < 1:
                    if n1 <= 0:
                        with dst1.wait() as slot9:
                            ttl.copy(slot9, out2[x, 0]).wait()
                    else:
                        with dst1.wait() as slot11:
                            ttl.copy(slot11, out2[x, 1]).wait()
            else:
                for i3 in range(n0, 1):
                    if i3 >= n0:
                        with dst1.wait() as slot13:
                            ttl.copy(slot13, out2[x, 2]).wait()
                    else:
                        with dst1.wait() as slot16:
                            ttl.copy(slot16, out2[x, 3]).wait()
        def send_2(pipe2):
            with src5.reserve() as slot17:
                ttl.copy(inp2[x, 8], slot17).wait()
            with src5.wait() as slot18:
                ttl.copy(slot18, pipe2).wait()
        net1.if_src(send_2)


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(64, 288), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(64, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
)
print("COMPILED")
