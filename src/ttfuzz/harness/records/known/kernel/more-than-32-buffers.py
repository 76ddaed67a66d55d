# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp, out):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    spare0 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare1 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare4 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare5 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare6 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare7 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare8 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare9 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare10 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare11 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare12 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare13 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare14 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare15 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare16 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare17 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare18 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare19 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare20 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare21 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare22 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare23 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare24 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare25 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare26 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare27 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare28 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare29 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare30 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    spare31 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)

    @ttl.compute()
    def compute():
        with spare0.reserve() as o0, spare1.reserve() as o1, spare2.reserve() as o2, spare3.reserve() as o3:
            pass
        with spare4.reserve() as o0, spare5.reserve() as o1, spare6.reserve() as o2, spare7.reserve() as o3:
            pass
        with spare8.reserve() as o0, spare9.reserve() as o1, spare10.reserve() as o2, spare11.reserve() as o3:
            pass
        with spare12.reserve() as o0, spare13.reserve() as o1, spare14.reserve() as o2, spare15.reserve() as o3:
            pass
        with spare16.reserve() as o0, spare17.reserve() as o1, spare18.reserve() as o2, spare19.reserve() as o3:
            pass
        with spare20.reserve() as o0, spare21.reserve() as o1, spare22.reserve() as o2, spare23.reserve() as o3:
            pass
        with spare24.reserve() as o0, spare25.reserve() as o1, spare26.reserve() as o2, spare27.reserve() as o3:
            pass
        with spare28.reserve() as o0, spare29.reserve() as o1, spare30.reserve() as o2, spare31.reserve() as o3:
            pass

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with src.wait() as done:
            ttl.copy(done, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(64, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 256), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
