"""wrong-value: A pipe that is in two nets belongs only to the last

`_build_operation_pipenets` overwrites the pipe's `pipe_net_id`, so the first net's tests miss it.
"""

import torch
import ttl
import ttnn

device = ttnn.open_device(device_id=0)
form = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
inp, out = (ttnn.from_torch(torch.rand(64, 64), **form) for _ in range(2))


@ttl.operation(grid=(3, 1))
def kernel(inp, out):
    shared = ttl.Pipe(src=(0, 0), dst=(1, 0))
    net = ttl.PipeNet([shared, ttl.Pipe(src=(2, 0), dst=(0, 0))])
    other = ttl.PipeNet([shared])
    src = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        def send(pipe):
            with src.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with src.wait() as slot:
                ttl.copy(slot, pipe).wait()

        net.if_src(send)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)

        def receive(pipe):
            with dst.reserve() as slot:
                ttl.copy(pipe, slot).wait()

        net.if_dst(receive)
        if net.is_dst():
            with dst.wait() as slot:
                ttl.copy(slot, out[x, 0]).wait()
        if other.is_src():
            pass


kernel(inp, out)
