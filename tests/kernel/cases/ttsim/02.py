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
def kernel(inp0, inp1, inp2, out0, out1):
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 1), block_count=3)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(2, 1), block_count=1)
    src1 = ttl.make_dataflow_buffer_like(inp1, shape=(2, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp1, shape=(2, 1), block_count=1)
    src3 = ttl.make_dataflow_buffer_like(inp1, shape=(2, 1), block_count=2)
    src4 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 1), block_count=2)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(2, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        a0 = src0.wait()
        with dst0.reserve() as o0:
            o0.store(a0)
        pop_tiles(a0, 1)
        for i0 in range(y, y):
            a1 = src1.wait()
            a3 = src3.wait()
            a2 = src2.wait()
            o1 = dst0.reserve()
            o1.store(ttl.math.sigmoid(a3))
            o1.push()
            o2 = dst0.reserve()
            o2.store(ttl.math.floor(a2 * 0.25))
            for i1 in range(y, 4):
                with src4.wait() as a4:
                    o2 += a4
            with dst1.reserve() as o3:
                for i2 in range(0):
                    o3 += a3
            o2.push()
            o4 = dst0.reserve()
            for i3 in range(x, 3):
                o4 += ttl.math.silu(a3)
            pop_tiles(a2, 1)
            pop_tiles(a2, 1)
            pop_tiles(a3, 1)
            pop_tiles(a3, 1)
            o4.push()
            pop_tiles(a1, 1)
            pop_tiles(a1, 1)
            o5 = dst1.reserve()
            for i4 in range(y, y):
                a5 = src1.wait()
                o5 += ttl.math.silu(ttl.block.fill(-2.0, shape=(2, 1))) * a5
                pop_tiles(a5, 1)
                pop_tiles(a5, 1)
            o5.push()
        pop_tiles(a0, 1)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        with src0.reserve() as slot0:
            ttl.copy(inp0[0:2, 5], slot0).wait()
        for i0 in range(y, y):
            slot2 = src1.reserve()
            ttl.copy(inp1[1:3, 5], slot2).wait()
            slot2.push()
            with src2.reserve() as slot4:
                ttl.copy(inp1[0:2, 0], slot4).wait()
            for i1 in range(y, 4):
                slot6 = src4.reserve()
                ttl.copy(inp0[0:2, 5], slot6).wait()
                slot6.push()
            for i4 in range(y, y):
                slot10 = src1.reserve()
                ttl.copy(inp2[0:2, 3 + (i4 - y)], slot10).wait()
                slot10.push()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        with dst0.wait() as slot1:
            ttl.copy(slot1, out0[0:2, 0]).wait()
        for i0 in range(y, y):
            slot3 = src3.reserve()
            ttl.copy(inp1[0:2, 6 + i0], slot3).wait()
            slot3.push()
            with dst0.wait() as slot5:
                ttl.copy(slot5, out0[0:2, 1]).wait()
            with dst1.wait() as slot7:
                ttl.copy(slot7, out1[0:2, 0]).wait()
            slot8 = dst0.wait()
            ttl.copy(slot8, out0[0:2, 2]).wait()
            slot8.pop()
            with dst0.wait() as slot9:
                ttl.copy(slot9, out0[0:2, 3]).wait()
            slot11 = dst1.wait()
            ttl.copy(slot11, out1[0:2, 1]).wait()
            pop_tiles(slot11, 1)
            pop_tiles(slot11, 1)


kernel(
    ttnn.from_torch(torch.zeros(64, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(64, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
