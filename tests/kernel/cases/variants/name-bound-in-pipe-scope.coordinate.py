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
    land = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        def send_1(p):
            with stage.reserve() as s:
                ttl.copy(inp[0, 0], s).wait()
            with stage.wait() as s:
                ttl.copy(s, p).wait()
        net.if_src(send_1)

    @ttl.datamovement()
    def writer():
        if net.is_dst():
            with land.reserve() as s:
                cx, cy = ttl.node(dims=2)
                net.if_dst(lambda p: ttl.copy(p, s).wait())
            with land.wait() as s:
                ttl.copy(s, out[cy, cx]).wait()


kernel(
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
