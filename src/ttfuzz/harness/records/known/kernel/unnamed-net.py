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
    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(2, 0))])
    net2 = ttl.PipeNet([ttl.Pipe(src=(1, 0), dst=(2, 0))])
    first = net.pipes[0]
    second = net2.pipes[0]
    stage = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    landed = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    other = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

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
            with stage.reserve() as slot2:
                ttl.copy(inp[0, 1], slot2).wait()
            with stage.wait() as ready2:
                ttl.copy(ready2, second).wait()
        if x == 2:
            with landed.reserve() as slot3:
                ttl.copy(first, slot3).wait()
            with landed.wait() as done:
                ttl.copy(done, out[0, 0]).wait()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if x == 2:
            with other.reserve() as slot4:
                ttl.copy(second, slot4).wait()
            with other.wait() as done2:
                ttl.copy(done2, out[0, 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
