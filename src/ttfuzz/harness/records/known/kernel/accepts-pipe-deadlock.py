# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(2, 1))
def kernel(inp, out):
    net = ttl.PipeNet([ttl.Pipe(src=(1, 0), dst=(0, 0))])
    net2 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    src3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        for i in range(2):
            def send_1(pipe):
                with src.reserve() as slot:
                    ttl.copy(inp[0, i], slot).wait()
                with src.wait() as slot2:
                    ttl.copy(slot2, pipe).wait()
            net2.if_src(send_1)
            def receive_2(pipe):
                with src2.reserve() as slot:
                    ttl.copy(pipe, slot).wait()
            net2.if_dst(receive_2)
        for j in range(2):
            def receive_3(pipe):
                with src3.reserve() as slot:
                    ttl.copy(pipe, slot).wait()
            net.if_dst(receive_3)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for i in range(2):
            def send_1(pipe):
                with src2.wait() as slot2:
                    ttl.copy(slot2, pipe).wait()
            net.if_src(send_1)
            if x == 0:
                with src3.wait() as slot3:
                    ttl.copy(slot3, out[0, i]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
