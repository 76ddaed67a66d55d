"""protocol: Two blocks of one buffer, held through two of its names, are both the front slot

Each name gets a `bind_cb` of its own, and the passes that merge waits compare those.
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
    other = src

    @ttl.compute()
    def compute():
        with src.wait() as a, other.wait() as b, dst.reserve() as o:
            o.store(ttl.math.max(a, b))

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src.reserve() as slot:
            ttl.copy(inp[0, 1], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 0]).wait()


kernel(inp, out)
