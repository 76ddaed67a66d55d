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
    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])
    stage = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    landed = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        def send_1(pipe):
            with stage.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with stage.wait() as ready:
                ttl.copy(ready, pipe).wait()
        net.if_src(send_1)
        def receive_2(pipe):
            with landed.reserve() as slot2:
                ttl.copy(pipe, slot2).wait()
        net.if_dst(receive_2)
        def send_3(pipe):
            with stage.reserve() as slot3:
                ttl.copy(inp[0, 1], slot3).wait()
            with stage.wait() as ready2:
                ttl.copy(ready2, pipe).wait()
        net.if_src(send_3)
        def receive_4(pipe):
            with landed.reserve() as slot4:
                ttl.copy(pipe, slot4).wait()
        net.if_dst(receive_4)

    @ttl.datamovement()
    def writer():
        if net.is_dst():
            with landed.wait() as done:
                ttl.copy(done, out[0, 0]).wait()
            with landed.wait() as done2:
                ttl.copy(done2, out[0, 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
