# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(4, 1), options='--no-ttl-reduce-full-fp32 --ttl-strict-f32-acc')
def kernel(inp0, out0, out1):
    net0 = ttl.PipeNet([ttl.Pipe(src=(3, 0), dst=(2, 0)), ttl.Pipe(src=(1, 0), dst=(3, 0)), ttl.Pipe(src=(0, 0), dst=(1, 0)), ttl.Pipe(src=(2, 0), dst=(0, 0))])
    net1 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(2, 0)), ttl.Pipe(src=(3, 0), dst=(2, 0)), ttl.Pipe(src=(1, 0), dst=(2, 0))])
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=1)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 2), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=3)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 2), block_count=1)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        for i0 in range(3):
            if x == 0 and y == 0 or x == 1 and y == 0 or x == 2 and y == 0 or x == 3 and y == 0:
                o0 = dst0.reserve()
                for i1 in range(1):
                    a0 = src1.wait()
                    o0 += a0
                    a0.pop()
                o0.push()
        for i2 in range(2):
            if x == 2 and y == 0:
                o1 = dst1.reserve()
                for i3 in range(3):
                    a1 = src3.wait()
                    a2 = src4.wait()
                    o1 += a1 + ttl.math.asin(ttl.math.asin(a2 * 0.25) * 0.25)
                    a1.pop()
                    a2.pop()
                o1.push()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for i0 in range(3):
            def receive_1(pipe1):
                with src1.reserve() as slot2:
                    tx0 = ttl.copy(pipe1, slot2)
                    def send_2(pipe0):
                        with src0.reserve() as slot0:
                            ttl.copy(inp0[x + 1, (i0 + 6) % 7:(i0 + 6) % 7 + 2], slot0).wait()
                        with src0.wait() as slot1:
                            ttl.copy(slot1, pipe0).wait()
                    net0.if_src(send_2)
                    tx0.wait()
            net0.if_dst(receive_1)
        for i2 in range(2):
            if x == 2 and y == 0:
                for i3 in range(3):
                    with src4.reserve() as slot7:
                        tx2 = ttl.copy(inp0[x, (i2 * 3 + i3 + 5) % 7:(i2 * 3 + i3 + 5) % 7 + 2], slot7)
                        tx2.wait()
                slot8 = dst1.wait()
                tx3 = ttl.copy(slot8, out1[1, x, i2 * 2:i2 * 2 + 2])
                tx3.wait()
                slot8.pop()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for i0 in range(3):
            if x == 0 and y == 0 or x == 1 and y == 0 or x == 2 and y == 0 or x == 3 and y == 0:
                slot3 = dst0.wait()
                tx1 = ttl.copy(slot3, out0[x, i0 * 2:i0 * 2 + 2])
                tx1.wait()
                slot3.pop()
        for i2 in range(2):
            def send_1(pipe2):
                with src2.reserve() as slot4:
                    ttl.copy(inp0[x, (i2 + 4 + i2) % 5:(i2 + 4 + i2) % 5 + 2], slot4).wait()
                with src2.wait() as slot5:
                    ttl.copy(slot5, pipe2).wait()
            net1.if_src(send_1)
            def receive_2(pipe3):
                with src3.reserve() as slot6:
                    ttl.copy(pipe3, slot6).wait()
            net1.if_dst(receive_2)


kernel(
    ttnn.from_torch(torch.zeros(160, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(128, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(2, 96, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
