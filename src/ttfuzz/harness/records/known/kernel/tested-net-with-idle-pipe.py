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
    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0)), ttl.Pipe(src=(1, 0), dst=(0, 0))])
    first = net.pipes[0]
    stage = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    landed = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    own = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if x == 0:
            with stage.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with stage.wait() as ready:
                ttl.copy(ready, first).wait()
        if x == 1:
            with landed.reserve() as slot2:
                ttl.copy(first, slot2).wait()
            with landed.wait() as done:
                ttl.copy(done, out[0, 2]).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if net.is_src():
            with own.reserve() as slot3:
                ttl.copy(inp[0, 1], slot3).wait()
            with own.wait() as done2:
                ttl.copy(done2, out[0, x]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
