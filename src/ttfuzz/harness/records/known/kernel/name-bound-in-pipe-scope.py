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
    left = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        def send_1(pipe):
            with left.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with left.wait() as sent:
                ttl.copy(sent, pipe).wait()
        net.if_src(send_1)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if net.is_dst():
            with dst.reserve() as got:
                k = x - 1
                def receive_1(pipe):
                    ttl.copy(pipe, got).wait()
                net.if_dst(receive_1)
            with dst.wait() as slot:
                ttl.copy(slot, out[0, k]).wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
