"""protocol: A buffer made outside the operation gets the index of one made inside

`_reset_cb_counter` starts the count anew. Arguable: the specification makes buffers inside, so a
diagnostic would do.
"""

import torch
import ttl
import ttnn

device = ttnn.open_device(device_id=0)
form = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
inp, out = (ttnn.from_torch(torch.rand(64, 64), **form) for _ in range(2))


def make():
    outer = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.operation(grid=(1, 1))
    def kernel(inp, out):
        src = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
        dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

        @ttl.compute()
        def compute():
            with src.wait() as a, outer.wait() as b, dst.reserve() as o:
                o.store(a - b)

        @ttl.datamovement()
        def reader():
            with src.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with outer.reserve() as slot:
                ttl.copy(inp[0, 1], slot).wait()

        @ttl.datamovement()
        def writer():
            with dst.wait() as slot:
                ttl.copy(slot, out[0, 0]).wait()

    return kernel


make()(inp, out)
