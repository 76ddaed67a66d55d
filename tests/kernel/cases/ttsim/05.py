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


@ttl.operation(grid=(1, 1), fp32_dest_acc_en=True, dst_full_sync_en=False, options='--no-ttl-combine-pack-tiles')
def kernel(inp0, out0):
    n0 = 0
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(1, 2), block_count=2)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(1, 2), block_count=1)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        a0 = src0.wait()
        a1 = src1.wait()
        v0 = ttl.math.gt(ttl.math.exp(a0), a1)
        with dst0.reserve() as o0:
            o0.store(ttl.math.exp(a0))
        with dst0.reserve() as o1:
            o1.store(v0)
        pop_tiles(a1, 1)
        if x <= 0:
            pop_tiles(a1, 1)
        else:
            pop_tiles(a1, 1)
        if x != 0:
            a0.pop()
        else:
            a0.pop()

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        slot1 = src1.reserve()
        ttl.copy(inp0[1, 5:7], slot1).wait()
        push_tiles(slot1, 1)
        if y == 0:
            push_tiles(slot1, 1)
        else:
            push_tiles(slot1, 1)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        with src0.reserve() as slot0:
            ttl.copy(inp0[0, 10:12], slot0).wait()
        slot2 = dst0.wait()
        ttl.copy(slot2, out0[0, 0:2]).wait()
        if y >= 0:
            slot2.pop()
        else:
            slot2.pop()
        slot3 = dst0.wait()
        ttl.copy(slot3, out0[0, 2:4]).wait()
        pop_tiles(slot3, 1)
        if x >= n0:
            pop_tiles(slot3, 1)
        else:
            pop_tiles(slot3, 1)


kernel(
    ttnn.from_torch(torch.zeros(64, 384), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 128), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
