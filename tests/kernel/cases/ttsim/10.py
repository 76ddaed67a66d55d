# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"

# IR-level: Python has no partial release, so these emit the IR's num_tiles form.
from ttl._src.ttl_ast import syntax
from ttl.dialects import ttl as dialect
from ttl.operators import _get_cb_from_block, _get_constant_int


@syntax("pop_tiles")
def pop_tiles(block, tiles):
    dialect.cb_pop(_get_cb_from_block(block), num_tiles=_get_constant_int(tiles))


@syntax("push_tiles")
def push_tiles(block, tiles):
    dialect.cb_push(_get_cb_from_block(block), num_tiles=_get_constant_int(tiles))


@ttl.operation(grid=(1, 1))
def kernel(inp0, inp1, out0, out1):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=6)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 2), block_count=8)
    src2 = ttl.make_dataflow_buffer_like(inp1, shape=(1, 2), block_count=7)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(1, 2), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        with src0.wait() as a0:
            v0 = a0
            for i0 in range(1):
                a1 = src1.wait()
                v0 = v0 + ttl.math.lt(a1, a0)
                a1.pop()
            o0 = dst0.reserve()
            o0.store(v0)
            push_tiles(o0, 1)
            push_tiles(o0, 1)
        k0 = y * 3 % 3
        if y <= 0:
            k0 = x
        for i1 in range(y):
            k1 = y
            if k0 > 0:
                k1 = x % 3
            for i2 in range(x, x + 2):
                k2 = y
                if i2 // 2 == 0:
                    k2 = i1 << 1
                with src0.wait() as a2, dst0.reserve() as o1:
                    o1.store(ttl.math.exp(ttl.math.lt(a2, a2)))
                k3 = k1
                if k0 << 2 != i2:
                    k3 = i2
                for i3 in range(y + 4, 9):
                    k4 = i1 % 2
                    if k2 != 0:
                        k4 = i1 >> 2
                    k5 = i1
                    if k3 > 0:
                        k5 = k4
                    o2 = dst0.reserve()
                    a3 = src2.wait()
                    o2.store(ttl.math.log(a3))
                    if k5 != 0:
                        a3.pop()
                    for i4 in range(1):
                        a4 = src0.wait()
                        a5 = src0.wait()
                        o2 += ttl.math.exp(ttl.math.log(ttl.math.abs(a4)) + a5)
                        a4.pop()
                        a5.pop()
                    push_tiles(o2, 1)
                    push_tiles(o2, 1)
            o3 = dst1.reserve()
            a6 = src0.wait()
            o3.store(a6)
            if i1 != 0:
                a6.pop()
            push_tiles(o3, 1)
            push_tiles(o3, 1)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        with src0.reserve() as slot0:
            ttl.copy(inp0[0, 0:2], slot0).wait()
        for i0 in range(1):
            slot1 = src1.reserve()
            ttl.copy(inp0[1, 3 + y:3 + y + 2], slot1).wait()
            push_tiles(slot1, 1)
            push_tiles(slot1, 1)
        k0 = y * 3 % 3
        if y <= 0:
            k0 = x
        for i1 in range(y):
            k1 = y
            if k0 > 0:
                k1 = x % 3
            for i2 in range(x, x + 2):
                slot3 = src0.reserve()
                ttl.copy(inp0[0, 0 + y * 3:0 + y * 3 + 2], slot3)
                slot3.push()
                k3 = k1
                if k0 << 2 != i2:
                    k3 = i2
                for i3 in range(y + 4, 9):
                    slot5 = src2.reserve()
                    ttl.copy(inp1[0, 0:2], slot5).wait()
                    push_tiles(slot5, 1)
                    push_tiles(slot5, 1)
                    for i4 in range(1):
                        slot6 = src0.reserve()
                        ttl.copy(inp1[0, 0 + k3 % 3:0 + k3 % 3 + 2], slot6).wait()
                        push_tiles(slot6, 1)
                        push_tiles(slot6, 1)
                        slot7 = src0.reserve()
                        ttl.copy(inp0[1, 5:7], slot7)
                        push_tiles(slot7, 1)
                        push_tiles(slot7, 1)
            slot9 = src0.reserve()
            ttl.copy(inp1[1, 5 + k0:5 + k0 + 2], slot9).wait()
            slot9.push()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        with dst0.wait() as slot2:
            ttl.copy(slot2, out0[0, 0:2])
        for i1 in range(y):
            for i2 in range(x, x + 2):
                slot4 = dst0.wait()
                ttl.copy(slot4, out0[0, 2:4]).wait()
                if y > 0:
                    slot4.pop()
                for i3 in range(y + 4, 9):
                    with dst0.wait() as slot8:
                        ttl.copy(slot8, out0[0, 4:6])
            slot10 = dst1.wait()
            ttl.copy(slot10, out1[0, 0:2])
            slot10.pop()


kernel(
    ttnn.from_torch(torch.zeros(64, 160), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG),
)
print("COMPILED")
