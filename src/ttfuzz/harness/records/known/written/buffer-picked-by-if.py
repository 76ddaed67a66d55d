"""crash: Choosing a buffer under an `if` aborts the compiler

The buffer becomes a result of `scf.if`, and `ttl-verify-dfb-spsc` asserts that it has an index.
"""

import torch
import ttl
import ttnn

device = ttnn.open_device(device_id=0)
form = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
inp, out = (ttnn.from_torch(torch.rand(64, 64), **form) for _ in range(2))


@ttl.operation(grid=(1, 1))
def kernel(inp, out):
    src = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        picked = src
        if x == 0:
            picked = dst
        with picked.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 0]).wait()


kernel(inp, out)
