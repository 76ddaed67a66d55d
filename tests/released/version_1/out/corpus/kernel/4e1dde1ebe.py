# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(2, 1), options='--ttl-subblock-sync')
def kernel(inp0, out0):
    net0 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0)), ttl.Pipe(src=(1, 0), dst=(0, 0))])
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=8)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(2, 3), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=5)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=1)
    src5 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=2)
    src6 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 3), block_count=8)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        if 1 == 1:
            if x == 0 and y == 0 or x == 1 and y == 0:
                o0 = dst0.reserve()
                for i0 in range(1):
                    a3 = src4.wait()
                    a0 = src1.wait()
                    a1 = src2.wait()
                    a2 = src3.wait()
                    o0 += a0 - (a2 - a1 - a3)
                    a0.pop()
                    a3.pop()
                    a1.pop()
                    a2.pop()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if 1 == 1:
            def receive_1(pipe1):
                with src1.reserve() as slot2:
                    ttl.copy(pipe1, slot2).wait()
            net0.if_dst(receive_1)
            if x == 0 and y == 0 or x == 1 and y == 0:
                for i0 in range(1):
                    slot3 = src4.reserve()
                    if i0 == 0:
                        ttl.copy(inp0[x + 1:x + 1 + 2, 9:12], slot3).wait()
                    else:
                        ttl.copy(inp0[x + 1:x + 1 + 2, 5:8], slot3).wait()
                    with src5.reserve() as slot4:
                        ttl.copy(inp0[x:x + 2, 6:9], slot4).wait()
                    with src5.wait() as slot5:
                        element0 = ttl.raw_element_read(slot5, (0 + 35) % 64, 35)
                        if element0 > ttl.raw_element_read(slot5, 47, 50):
                            ttl.raw_element_write(slot3, 23, 22, element0)
                    slot6 = src2.reserve()
                    ttl.copy(inp0[x + 1:x + 1 + 2, 4 + x:4 + x + 3], slot6).wait()
                    if i0 <= 0:
                        with src3.reserve() as slot7:
                            ttl.copy(inp0[x + 1:x + 1 + 2, 3 + x:3 + x + 3], slot7).wait()
                            with src6.reserve() as slot8:
                                ttl.copy(inp0[x:x + 2, 0:3], slot8).wait()
                            with src6.wait() as slot9:
                                element1 = ttl.raw_element_read(slot9, 23, 48)
                                ttl.raw_element_write(slot7, (0 + 26) % 64, 65, element1)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if 1 == 1:
            def send_1(pipe0):
                with src0.reserve() as slot0:
                    ttl.copy(inp0[x:x + 2, 1:4], slot0).wait()
                with src0.wait() as slot1:
                    ttl.copy(slot1, pipe0).wait()
            net0.if_src(send_1)
            if x == 0 and y == 0 or x == 1 and y == 0:
                slot10 = dst0.wait()
                ttl.copy(slot10, out0[x * 2:x * 2 + 2, 0:3])
                slot10.pop()


kernel(
    ttnn.from_torch(torch.zeros(128, 384), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(128, 96), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
