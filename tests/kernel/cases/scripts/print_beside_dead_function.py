# ttfuzz kernel format 3
import os

import torch
import ttl
import ttnn


@ttl.operation(grid=(1, 1))
def kernel(inp):
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    dst2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src2 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    src3 = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        if 1 < 1:
            with dst2.reserve() as o, src.wait() as a:
                o.store(ttl.math.silu(a))
        with src3.wait() as b, src2.wait() as c, src.wait() as d, dst.reserve() as o2:
            o2.store(b + c + d)
            print(_dump_dst_registers=True)

    @ttl.datamovement()
    def reader():
        with src3.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src2.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()
        with src.reserve() as slot:
            ttl.copy(inp[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with dst.wait() as slot2:
            pass


def draw(*shape):
    values = torch.tensor([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0])
    return values[torch.randint(len(values), shape)]


try:
    device = ttnn.open_device(device_id=0)
except RuntimeError as error:
    print("No device, so this only compiles and prints the C++:", str(error).splitlines()[0])
    device = None
    os.environ["TTLANG_COMPILE_ONLY"] = "1"
    ttl.ttl_api._device_target_arch = lambda _: "blackhole"

torch.manual_seed(0)
inp = draw(32, 32)
expected = inp.clone()

inp_tt = ttnn.from_torch(inp, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
kernel(inp_tt)

if os.environ.get("TTLANG_COMPILE_ONLY") != "1":
    result = ttnn.to_torch(inp_tt).float()
    torch.testing.assert_close(result, expected, rtol=0, atol=0)
    ttnn.close_device(device)
    print("The result is right.")
