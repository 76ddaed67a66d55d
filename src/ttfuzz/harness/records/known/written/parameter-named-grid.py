"""wrong-reject: A tensor parameter named `grid` raises TypeError

`_compile_kernel` passes its own grid to any parameter of that name.
"""

import torch
import ttl
import ttnn

device = ttnn.open_device(device_id=0)
form = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
inp, out = (ttnn.from_torch(torch.rand(64, 64), **form) for _ in range(2))


@ttl.operation(grid=(1, 1))
def kernel(grid, out):
    src = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with src.wait() as a, dst.reserve() as o:
            o.store(a)

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            ttl.copy(grid[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 0]).wait()


kernel(inp, out)
