"""wrong-reject: A comment at the margin of a thread raises IndentationError

`textwrap.dedent` then finds no indentation that all lines share.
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
# It is left of the `def`.
        with src.wait() as a, dst.reserve() as o:
            o.store(a)

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot:
            ttl.copy(slot, out[0, 0]).wait()


kernel(inp, out)
