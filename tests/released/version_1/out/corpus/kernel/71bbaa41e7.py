# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(2, 1), fp32_dest_acc_en=True, dst_full_sync_en=False)
def kernel(inp0, out0, out1, out2, out3):
    n3 = 3
    n0 = 0
    net0 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(4, 4), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(4, 4), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(4, 4), block_count=2)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(4, 4), block_count=2)
    dst2 = ttl.make_dataflow_buffer_like(out2, shape=(4, 4), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(4, 4), block_count=3)
    src3 = ttl.make_dataflow_buffer_like(out3, shape=(4, 4), block_count=1)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        for i0 in range(0, n3, 2):
            if x == 0:
                with src0.wait() as a2:
                    v1 = ttl.math.trunc(ttl.math.tanh(a2) * 0.25)
                    for i2 in range(n0, 1):
                        v1 = v1 - ttl.math.tanh(v1)
                    o2 = dst2.reserve()
                    o2.store(v1)
                    o2.push()
            else:
                for i1 in range(2):
                    with src1.wait() as a1, src0.wait() as a0:
                        v0 = a0 - a1
                        with dst0.reserve() as o0:
                            o0.store(v0)
                        o1 = dst1.reserve()
                        o1.store(v0)
                        o1.push()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for i0 in range(0, n3, 2):
            if x == 0:
                slot4 = src0.reserve()
                tx4 = ttl.copy(inp0[x:x + 4, (i0 + 3 + i0) % 5:(i0 + 3 + i0) % 5 + 4], slot4)
                tx4.wait()
                slot4.push()
            else:
                for j0 in range(1, 3):
                    i1 = j0 - 1
                    with src0.reserve() as slot1:
                        ttl.copy(inp0[x + 1:x + 1 + 4, (i0 * 2 + i1 + 6) % 7:(i0 * 2 + i1 + 6) % 7 + 4], slot1).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for i0 in range(0, n3, 2):
            if x == 0:
                for j2 in range(3):
                    if j2 == 1:
                        slot5 = dst2.wait()
                        tx5 = ttl.copy(slot5, out2[x * 4:x * 4 + 4, i0 * 4:i0 * 4 + 4])
                        tx5.wait()
            else:
                for j1 in range(2):
                    i1 = j1
                    with src1.reserve() as slot0:
                        ttl.copy(inp0[x:x + 4, i0 * 2 + i1:i0 * 2 + i1 + 4], slot0).wait()
                    slot2 = dst0.wait()
                    ttl.copy(slot2, out0[x * 4:x * 4 + 4, (i0 * 2 + i1) * 4:(i0 * 2 + i1) * 4 + 4]).wait()
                    slot2.pop()
                    slot3 = dst1.wait()
                    ttl.copy(slot3, out1[x * 4:x * 4 + 4, (i0 * 2 + i1) * 4:(i0 * 2 + i1) * 4 + 4]).wait()
                    slot3.pop()
        def send_1(pipe0):
            with src2.reserve() as slot6:
                ttl.copy(inp0[x + 1:x + 1 + 4, 0 + y:0 + y + 4], slot6).wait()
            with src2.wait() as slot7:
                ttl.copy(slot7, pipe0).wait()
        net0.if_src(send_1)
        def receive_2(pipe1):
            with src3.reserve() as slot8:
                ttl.copy(pipe1, slot8).wait()
        net0.if_dst(receive_2)
        if x == 1 and y == 0:
            slot9 = src3.wait()
            tx6 = ttl.copy(slot9, out3[x * 4:x * 4 + 4, 0:4])
            tx6.wait()


kernel(
    ttnn.from_torch(torch.zeros(192, 320), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 768), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 768), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(128, 384), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
