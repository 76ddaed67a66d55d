"""The compiler keeps the sum in a hidden buffer, and cuts it to tf32 when it copies it out."""

import torch
import ttl
import ttnn


@ttl.operation(grid=(1, 1), fp32_dest_acc_en=True)
def total(inp, out):
    steps = inp.shape[1] // 32
    terms = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    sums = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with sums.reserve() as result:
            partial = ttl.block.fill(0, shape=result.shape, dtype=torch.float32)
            for _ in range(steps):
                with terms.wait() as term:
                    partial = partial + term
            result.store(partial)

    @ttl.datamovement()
    def read():
        for step in range(steps):
            with terms.reserve() as slot:
                ttl.copy(inp[0, step], slot).wait()

    @ttl.datamovement()
    def write():
        with sums.wait() as slot:
            ttl.copy(slot, out[0, 0]).wait()


torch.manual_seed(0)
form = {"dtype": ttnn.float32, "layout": ttnn.TILE_LAYOUT, "device": ttnn.open_device(device_id=0)}
for tiles in (2, 8, 64):
    values = torch.randn(32, 32 * tiles), torch.zeros(32, 32)
    total(*(ttnn.from_torch(each, **form) for each in values))
