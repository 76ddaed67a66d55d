# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(3, 1))
def kernel(inp, out):
    link = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])
    stage = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        cx, cy = ttl.node(dims=2)
        if cx != 0:
            with src.wait() as t, dst.reserve() as o:
                o.store(ttl.math.neg(t))

    @ttl.datamovement()
    def reader():
        def send_1(pipe):
            with stage.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with stage.wait() as ready:
                ttl.copy(ready, pipe).wait()
        link.if_src(send_1)
        def receive_2(pipe):
            with src.reserve() as slot:
                ttl.copy(pipe, slot).wait()
        link.if_dst(receive_2)

    @ttl.datamovement()
    def writer():
        cx, cy = ttl.node(dims=2)
        if cx != 0:
            with dst.wait() as done:
                ttl.copy(done, out[0, cx]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
