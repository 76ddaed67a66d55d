# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


def make_kernel(sizes, block_shape):
    @ttl.operation(grid=(2, 2))
    def kernel(inp0, inp1, out0, out0_again):
        size0 = sizes[0]
        src0 = ttl.make_dataflow_buffer_like(inp0, shape=block_shape, block_count=2)
        src1 = ttl.make_dataflow_buffer_like(inp0, shape=block_shape, block_count=2)
        src2 = ttl.make_dataflow_buffer_like(inp1, shape=(1, 2), block_count=2)
        dst0 = ttl.make_dataflow_buffer_like(out0, shape=block_shape, block_count=2)

        @ttl.compute()
        def compute():
            x, y = ttl.node(dims=2)
            k4 = y
            k5 = k4 + 2
            k4 = k4 + 1
            k3 = k5 + (k4 + 2)
            with src0.wait() as a0:
                for i0 in range(1):
                    a1 = src0.wait()
                    o0 = dst0.reserve()
                    o0.store(ttl.math.tan(a1))
                    a1.pop()
                    o0.push()
                o1 = dst0.reserve()
                o1.store(a0)
                o1.push()
            for i1 in range(x, x + 2):
                a2 = src2.wait()
                o2 = dst0.reserve()
                o2.store(ttl.math.reduce_sum(a2, dims=[-1]))
                o2.push()
                if k3 <= 5:
                    a2.pop()

        @ttl.datamovement()
        def reader():
            x, y = ttl.node(dims=2)
            k4 = y
            k5 = k4 + 2
            k4 = k4 + 1
            k3 = k5 + (k4 + 2)
            slot0 = src0.reserve()
            tx0 = ttl.copy(inp0[y * 2 + x + 1, 1 + (k3 - 5)], slot0)
            tx0.wait()
            slot0.push()
            for i0 in range(1):
                slot1 = src0.reserve()
                tx1 = ttl.copy(inp0[y * 2 + x + 1, size0], slot1)
                tx1.wait()
                with src1.reserve() as slot2:
                    ttl.copy(inp0[y * 2 + x + 1, 1], slot2).wait()
                with src1.wait() as slot3:
                    element0 = ttl.raw_element_read(slot3, 5, 12)
                    ttl.raw_element_write(slot1, 3, (0 + 28) % 32, element0)
                slot1.push()
            for i1 in range(x, x + 2):
                slot6 = src2.reserve()
                tx4 = ttl.copy(inp1[y * 2 + x, i1:i1 + 2], slot6)
                tx4.wait()
                slot6.push()

        @ttl.datamovement()
        def writer():
            x, y = ttl.node(dims=2)
            for i0 in range(1):
                with dst0.wait() as slot4:
                    tx2 = ttl.copy(slot4, out0[y * 2 + x, 0])
                    tx2.wait()
            slot5 = dst0.wait()
            tx3 = ttl.copy(slot5, out0[y * 2 + x, 1])
            tx3.wait()
            slot5.pop()
            for i1 in range(x, x + 2):
                slot7 = dst0.wait()
                tx5 = ttl.copy(slot7, out0_again[y * 2 + x, i1 % 2 + 2])
                tx5.wait()
                if x == 0:
                    slot7.pop()

    return kernel


kernel = make_kernel(sizes=[6], block_shape=(1, 1))
kernel(
    ttnn.from_torch(torch.zeros(160, 224), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(128, 128), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    tensor_2 := ttnn.from_torch(torch.zeros(128, 128), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    tensor_2,
)
print("COMPILED")
