# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(2, 2))
def kernel(inp, out):
    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0)), ttl.Pipe(src=(0, 1), dst=(1, 1))])
    back = ttl.PipeNet([ttl.Pipe(src=(1, 0), dst=(0, 0)), ttl.Pipe(src=(1, 1), dst=(0, 1))])
    left = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    right = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    spare = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        def send_1(pipe):
            with left.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with left.wait() as sent:
                ttl.copy(sent, pipe).wait()
            def receive_2(reply):
                with right.reserve() as got:
                    ttl.copy(reply, got).wait()
                with right.wait() as slot:
                    ttl.copy(slot, out[y, 1]).wait()
            back.if_dst(receive_2)
        net.if_src(send_1)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        def receive_1(pipe):
            with dst.reserve() as got:
                ttl.copy(pipe, got).wait()
            with dst.wait() as slot:
                ttl.copy(slot, out[y, 0]).wait()
        net.if_dst(receive_1)
        def send_2(reply):
            with spare.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with spare.wait() as sent:
                ttl.copy(sent, reply).wait()
        back.if_src(send_2)


kernel(
    ttnn.from_torch(torch.zeros(64, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
