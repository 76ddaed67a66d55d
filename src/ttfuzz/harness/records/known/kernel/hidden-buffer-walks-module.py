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
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with src.wait() as a0, dst.reserve() as o0:
            o0.store(ttl.math.reduce_max(a0, dims=[0]))
        with src.wait() as a1, dst.reserve() as o1:
            o1.store(ttl.math.reduce_max(a1, dims=[0]))
        with src.wait() as a2, dst.reserve() as o2:
            o2.store(ttl.math.reduce_max(a2, dims=[0]))
        with src.wait() as a3, dst.reserve() as o3:
            o3.store(ttl.math.reduce_max(a3, dims=[0]))
        with src.wait() as a4, dst.reserve() as o4:
            o4.store(ttl.math.reduce_max(a4, dims=[0]))
        with src.wait() as a5, dst.reserve() as o5:
            o5.store(ttl.math.reduce_max(a5, dims=[0]))
        with src.wait() as a6, dst.reserve() as o6:
            o6.store(ttl.math.reduce_max(a6, dims=[0]))
        with src.wait() as a7, dst.reserve() as o7:
            o7.store(ttl.math.reduce_max(a7, dims=[0]))
        with src.wait() as a8, dst.reserve() as o8:
            o8.store(ttl.math.reduce_max(a8, dims=[0]))
        with src.wait() as a9, dst.reserve() as o9:
            o9.store(ttl.math.reduce_max(a9, dims=[0]))
        with src.wait() as a10, dst.reserve() as o10:
            o10.store(ttl.math.reduce_max(a10, dims=[0]))
        with src.wait() as a11, dst.reserve() as o11:
            o11.store(ttl.math.reduce_max(a11, dims=[0]))

    @ttl.datamovement()
    def reader():
        slot0 = src.reserve()
        ttl.copy(inp[0, 0], slot0)
        slot1 = src.reserve()
        ttl.copy(inp[0, 0], slot1)
        slot2 = src.reserve()
        ttl.copy(inp[0, 0], slot2)
        slot3 = src.reserve()
        ttl.copy(inp[0, 0], slot3)
        slot4 = src.reserve()
        ttl.copy(inp[0, 0], slot4)
        slot5 = src.reserve()
        ttl.copy(inp[0, 0], slot5)
        slot6 = src.reserve()
        ttl.copy(inp[0, 0], slot6)
        slot7 = src.reserve()
        ttl.copy(inp[0, 0], slot7)
        slot8 = src.reserve()
        ttl.copy(inp[0, 0], slot8)
        slot9 = src.reserve()
        ttl.copy(inp[0, 0], slot9)
        slot10 = src.reserve()
        ttl.copy(inp[0, 0], slot10)
        slot11 = src.reserve()
        ttl.copy(inp[0, 0], slot11)

    @ttl.datamovement()
    def writer():
        done0 = dst.wait()
        ttl.copy(done0, out[0, 0])
        done1 = dst.wait()
        ttl.copy(done1, out[0, 1])
        done2 = dst.wait()
        ttl.copy(done2, out[0, 2])
        done3 = dst.wait()
        ttl.copy(done3, out[0, 3])
        done4 = dst.wait()
        ttl.copy(done4, out[0, 4])
        done5 = dst.wait()
        ttl.copy(done5, out[0, 5])
        done6 = dst.wait()
        ttl.copy(done6, out[0, 6])
        done7 = dst.wait()
        ttl.copy(done7, out[0, 7])
        done8 = dst.wait()
        ttl.copy(done8, out[0, 8])
        done9 = dst.wait()
        ttl.copy(done9, out[0, 9])
        done10 = dst.wait()
        ttl.copy(done10, out[0, 10])
        done11 = dst.wait()
        ttl.copy(done11, out[0, 11])


kernel(
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 384), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
