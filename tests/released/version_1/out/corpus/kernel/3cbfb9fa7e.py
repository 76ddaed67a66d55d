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


@ttl.operation(grid=(1, 4))
def kernel(inp0, out0, out1):
    net0 = ttl.PipeNet([ttl.Pipe(src=(0, 2), dst=(0, 0))])
    src0 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 1), block_count=2)
    src1 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 1), block_count=8)
    dst0 = ttl.make_dataflow_buffer_like(out0, shape=(2, 1), block_count=1)
    src2 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp0, shape=(2, 1), block_count=6)
    dst1 = ttl.make_dataflow_buffer_like(out1, shape=(2, 1), block_count=8)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        if x == 0 and y == 0:
            with dst0.reserve() as o0:
                for i0 in range(1):
                    with src1.wait() as a0, src2.wait() as a1:
                        o0 += a0 + a1
        a2 = src3.wait()
        with dst0.reserve() as o1:
            o1.store(a2)
        pop_tiles(a2, 1)
        a3 = src3.wait()
        o2 = dst1.reserve()
        o2.store(a3)
        o2.push()
        pop_tiles(a3, 2)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        def send_1(pipe0):
            with src0.reserve() as slot0:
                ttl.copy(inp0[y:y + 2, 2], slot0).wait()
            with src0.wait() as slot0:
                ttl.copy(slot0, pipe0).wait()
        net0.if_src(send_1)
        def receive_2(pipe1):
            with src1.reserve() as slot2:
                ttl.copy(pipe1, slot2).wait()
        net0.if_dst(receive_2)
        if x == 0 and y == 0:
            for i0 in range(1):
                slot3 = src2.reserve()
                tx0 = ttl.copy(inp0[y + 1:y + 1 + 2, 2], slot3)
                tx0.wait()
                ttl.raw_element_write(slot3, (0 + 23) % 64, 17, 0.5)
                slot3.push()
        slot5 = src3.reserve()
        ttl.copy(inp0[y:y + 2, 5], slot5).wait()
        ttl.raw_element_write(slot5, 0, 20, -5.0)
        slot5.push()
        slot7 = src3.reserve()
        ttl.copy(inp0[y:y + 2, 3], slot7).wait()
        ttl.raw_element_write(slot7, (0 + 57) % 64, (0 + 17) % 32, -5.0)
        slot7.push()

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if x == 0 and y == 0:
            with dst0.wait() as slot4:
                ttl.copy(slot4, out0[y * 2:y * 2 + 2, 0]).wait()
        with dst0.wait() as slot6:
            tx3 = ttl.copy(slot6, out0[y * 2:y * 2 + 2, 1])
            tx3.wait()
        slot8 = dst1.wait()
        tx5 = ttl.copy(slot8, out1[y * 2:y * 2 + 2, 0])
        tx5.wait()
        pop_tiles(slot8, 1)
        pop_tiles(slot8, 1)


kernel(
    ttnn.from_torch(torch.zeros(160, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(256, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
