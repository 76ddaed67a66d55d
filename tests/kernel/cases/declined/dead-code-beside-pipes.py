# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 2))
def kernel(inp):
    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(0, 1))])
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        for i in range(1):
            for j in range(i - 1, i - 1):
                with src.wait() as a:
                    pass
        for k in range(1, 5):
            if net.is_dst():
                with src3.wait() as b:
                    pass

    @ttl.datamovement()
    def reader():
        for j in range(0 - 1, 0 - 1):
            with src.reserve() as slot:
                pass

    @ttl.datamovement()
    def writer():
        for l in range(2, 6):
            def send_1(pipe):
                with src2.reserve() as slot2:
                    ttl.copy(inp[0, 0], slot2).wait()
                with src2.wait() as slot3:
                    ttl.copy(slot3, pipe).wait()
            net.if_src(send_1)
            def receive_2(pipe2):
                with src3.reserve() as slot4:
                    ttl.copy(pipe2, slot4).wait()
            net.if_dst(receive_2)


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
