# REQUIRES: ttnn
# RUN: %python %s > %t.output
# RUN: not FileCheck %s < %t.output
# The calls below are the faulty ones: the test fails while all are emitted.
# Once the compiler is mended, check for the right calls instead.
# CHECK: void kernel_main() {
# CHECK-NEXT: int32_t v1 = 2;
# CHECK-NEXT: int32_t v2 = 1;
# CHECK-NEXT: size_t v3 = 0;
# CHECK-NEXT: CircularBuffer cb_ctarg_0(get_compile_time_arg_val(0));
# CHECK-NEXT: CircularBuffer cb_ctarg_1(get_compile_time_arg_val(1));
# CHECK-NEXT: cb_ctarg_0.reserve_back(v2);
# CHECK-NEXT: cb_ctarg_1.wait_front(v1);
# CHECK-NEXT: binary_op_init_common(get_compile_time_arg_val(1), get_compile_time_arg_val(1), get_compile_time_arg_val(0));
# CHECK-NEXT: tile_regs_acquire();
# CHECK-NEXT: add_tiles_init(get_compile_time_arg_val(1), get_compile_time_arg_val(1));
# CHECK-NEXT: add_tiles(get_compile_time_arg_val(1), get_compile_time_arg_val(1), v3, v3, v3);
# CHECK-NEXT: tile_regs_commit();
# CHECK-NEXT: tile_regs_wait();
# CHECK-NEXT: pack_tile<true>(v3, get_compile_time_arg_val(0), v3);
# CHECK-NEXT: tile_regs_release();
# CHECK-NEXT: cb_ctarg_1.pop_front(v1);
# CHECK-NEXT: cb_ctarg_0.push_back(v2);
# CHECK-NEXT: return;
# CHECK-NEXT: }
# CHECK: void kernel_main() {
# CHECK: void kernel_main() {

# ttfuzz kernel format 1
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(1, 1))
def kernel(inp, out):
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with dst.reserve() as o:
            a = src.wait()
            b = src.wait()
            o.store(a + b)

    @ttl.datamovement()
    def reader():
        for i in range(2):
            with src.reserve() as slot:
                ttl.copy(inp[0, i], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            ttl.copy(slot2, out[0, 0]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
