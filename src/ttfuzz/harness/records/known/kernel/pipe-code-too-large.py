# ttfuzz kernel format 4
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "wormhole_b0"


@ttl.operation(grid=(6, 5))
def kernel(inp, out):
    cols = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(slice(0, 1), slice(0, 5))), ttl.Pipe(src=(1, 0), dst=(slice(1, 2), slice(0, 5))), ttl.Pipe(src=(2, 0), dst=(slice(2, 3), slice(0, 5))), ttl.Pipe(src=(3, 0), dst=(slice(3, 4), slice(0, 5))), ttl.Pipe(src=(4, 0), dst=(slice(4, 5), slice(0, 5))), ttl.Pipe(src=(5, 0), dst=(slice(5, 6), slice(0, 5))), ttl.Pipe(src=(0, 1), dst=(slice(0, 1), slice(0, 5))), ttl.Pipe(src=(1, 1), dst=(slice(1, 2), slice(0, 5))), ttl.Pipe(src=(2, 1), dst=(slice(2, 3), slice(0, 5))), ttl.Pipe(src=(3, 1), dst=(slice(3, 4), slice(0, 5))), ttl.Pipe(src=(4, 1), dst=(slice(4, 5), slice(0, 5))), ttl.Pipe(src=(5, 1), dst=(slice(5, 6), slice(0, 5))), ttl.Pipe(src=(0, 2), dst=(slice(0, 1), slice(0, 5))), ttl.Pipe(src=(1, 2), dst=(slice(1, 2), slice(0, 5))), ttl.Pipe(src=(2, 2), dst=(slice(2, 3), slice(0, 5))), ttl.Pipe(src=(3, 2), dst=(slice(3, 4), slice(0, 5))), ttl.Pipe(src=(4, 2), dst=(slice(4, 5), slice(0, 5))), ttl.Pipe(src=(5, 2), dst=(slice(5, 6), slice(0, 5))), ttl.Pipe(src=(0, 3), dst=(slice(0, 1), slice(0, 5))), ttl.Pipe(src=(1, 3), dst=(slice(1, 2), slice(0, 5))), ttl.Pipe(src=(2, 3), dst=(slice(2, 3), slice(0, 5))), ttl.Pipe(src=(3, 3), dst=(slice(3, 4), slice(0, 5))), ttl.Pipe(src=(4, 3), dst=(slice(4, 5), slice(0, 5))), ttl.Pipe(src=(5, 3), dst=(slice(5, 6), slice(0, 5))), ttl.Pipe(src=(0, 4), dst=(slice(0, 1), slice(0, 5))), ttl.Pipe(src=(1, 4), dst=(slice(1, 2), slice(0, 5))), ttl.Pipe(src=(2, 4), dst=(slice(2, 3), slice(0, 5))), ttl.Pipe(src=(3, 4), dst=(slice(3, 4), slice(0, 5))), ttl.Pipe(src=(4, 4), dst=(slice(4, 5), slice(0, 5))), ttl.Pipe(src=(5, 4), dst=(slice(5, 6), slice(0, 5)))])
    rows = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(slice(0, 6), slice(0, 1))), ttl.Pipe(src=(1, 0), dst=(slice(0, 6), slice(0, 1))), ttl.Pipe(src=(2, 0), dst=(slice(0, 6), slice(0, 1))), ttl.Pipe(src=(3, 0), dst=(slice(0, 6), slice(0, 1))), ttl.Pipe(src=(4, 0), dst=(slice(0, 6), slice(0, 1))), ttl.Pipe(src=(5, 0), dst=(slice(0, 6), slice(0, 1))), ttl.Pipe(src=(0, 1), dst=(slice(0, 6), slice(1, 2))), ttl.Pipe(src=(1, 1), dst=(slice(0, 6), slice(1, 2))), ttl.Pipe(src=(2, 1), dst=(slice(0, 6), slice(1, 2))), ttl.Pipe(src=(3, 1), dst=(slice(0, 6), slice(1, 2))), ttl.Pipe(src=(4, 1), dst=(slice(0, 6), slice(1, 2))), ttl.Pipe(src=(5, 1), dst=(slice(0, 6), slice(1, 2))), ttl.Pipe(src=(0, 2), dst=(slice(0, 6), slice(2, 3))), ttl.Pipe(src=(1, 2), dst=(slice(0, 6), slice(2, 3))), ttl.Pipe(src=(2, 2), dst=(slice(0, 6), slice(2, 3))), ttl.Pipe(src=(3, 2), dst=(slice(0, 6), slice(2, 3))), ttl.Pipe(src=(4, 2), dst=(slice(0, 6), slice(2, 3))), ttl.Pipe(src=(5, 2), dst=(slice(0, 6), slice(2, 3))), ttl.Pipe(src=(0, 3), dst=(slice(0, 6), slice(3, 4))), ttl.Pipe(src=(1, 3), dst=(slice(0, 6), slice(3, 4))), ttl.Pipe(src=(2, 3), dst=(slice(0, 6), slice(3, 4))), ttl.Pipe(src=(3, 3), dst=(slice(0, 6), slice(3, 4))), ttl.Pipe(src=(4, 3), dst=(slice(0, 6), slice(3, 4))), ttl.Pipe(src=(5, 3), dst=(slice(0, 6), slice(3, 4))), ttl.Pipe(src=(0, 4), dst=(slice(0, 6), slice(4, 5))), ttl.Pipe(src=(1, 4), dst=(slice(0, 6), slice(4, 5))), ttl.Pipe(src=(2, 4), dst=(slice(0, 6), slice(4, 5))), ttl.Pipe(src=(3, 4), dst=(slice(0, 6), slice(4, 5))), ttl.Pipe(src=(4, 4), dst=(slice(0, 6), slice(4, 5))), ttl.Pipe(src=(5, 4), dst=(slice(0, 6), slice(4, 5)))])
    stage = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    landed = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=11)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        cx, cy = ttl.node(dims=2)
        def send_1(pipe):
            with stage.reserve() as slot:
                ttl.copy(inp[cy, cx], slot).wait()
            with stage.wait() as ready:
                ttl.copy(ready, pipe).wait()
        rows.if_src(send_1)
        def send_2(pipe):
            with stage.reserve() as slot:
                ttl.copy(inp[cy, cx], slot).wait()
            with stage.wait() as ready:
                ttl.copy(ready, pipe).wait()
        cols.if_src(send_2)

    @ttl.datamovement()
    def writer():
        cx, cy = ttl.node(dims=2)
        def receive_1(pipe):
            with landed.reserve() as slot:
                ttl.copy(pipe, slot).wait()
        rows.if_dst(receive_1)
        def receive_2(pipe):
            with landed.reserve() as slot:
                ttl.copy(pipe, slot).wait()
        cols.if_dst(receive_2)
        for turn in range(11):
            with landed.wait() as done:
                ttl.copy(done, out[cy, 11 * cx + turn]).wait()


kernel(
    ttnn.from_torch(torch.zeros(160, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(160, 2112), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
