# ttfuzz kernel format 3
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
def kernel(inp, out):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 2), block_count=2)
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 2), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 2), block_count=2)

    @ttl.compute()
    def compute():
        a = src.wait()
        x, y = ttl.node(dims=2)
        if x == 0:
            pop_tiles(a, 1)
        with src2.wait() as b, dst.reserve() as o:
            o.store(b)

    @ttl.datamovement()
    def reader():
        with src.reserve() as slot:
            pass
        with src2.reserve() as slot:
            ttl.copy(inp[0, 0:2], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            ttl.copy(slot2, out[0, 0:2]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
