# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 2))
def kernel(inp, out, inp_2):
    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(slice(0, 1), slice(0, 2))), ttl.Pipe(src=(0, 1), dst=(slice(0, 1), slice(0, 2)))])
    net0_pipe0 = net.pipes[0]
    net0_pipe1 = net.pipes[1]
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with src.wait() as a:
            for i in range(4):
                with src3.wait() as b, dst.reserve() as o:
                    o.store(b)
                with dst.reserve() as o2, src4.wait() as c:
                    o2.store(c)
                if i != 0:
                    pass
                else:
                    with dst.reserve() as o3:
                        o3.store(a)
            with dst.reserve() as o4:
                o4.store(a)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        with src.reserve() as slot:
            ttl.copy(inp[y, 0], slot).wait()
        for j in range(1, 5):
            if y == 0:
                with src2.reserve() as slot2:
                    ttl.copy(inp[0, 0], slot2).wait()
                with src2.wait() as slot3:
                    ttl.copy(slot3, net0_pipe0).wait()
            if y != 0:
                with src2.reserve() as slot4:
                    ttl.copy(inp_2[0, 0], slot4).wait()
                with src2.wait() as slot5:
                    ttl.copy(slot5, net0_pipe1).wait()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for k in range(1, 5):
            slot6 = src3.reserve()
            with src4.reserve() as slot7:
                tx = ttl.copy(net0_pipe0, slot6)
                tx2 = ttl.copy(net0_pipe1, slot7)
                tx.wait()
                tx2.wait()
                x2, y2 = ttl.node(dims=2)
                if x2 == 0:
                    slot6.push()
            with dst.wait() as slot8:
                ttl.copy(slot8, out[y, 0]).wait()
            with dst.wait() as slot9:
                ttl.copy(slot9, out[y, 0]).wait()
            if k == 1:
                with dst.wait() as slot10:
                    ttl.copy(slot10, out[y, 0]).wait()
        with dst.wait() as slot11:
            ttl.copy(slot11, out[y, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
