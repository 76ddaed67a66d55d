# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(10, 1))
def kernel(inp, out):
    net1 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])
    net2 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(2, 0))])
    net3 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(3, 0))])
    net4 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(4, 0))])
    net5 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(5, 0))])
    net6 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(6, 0))])
    net7 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(7, 0))])
    net8 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(8, 0))])
    net9 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(9, 0))])
    stage = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    landed = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        def send_1(pipe):
            with stage.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with stage.wait() as ready:
                ttl.copy(ready, pipe).wait()
        net1.if_src(send_1)
        def receive_2(pipe):
            with landed.reserve() as slot2:
                ttl.copy(pipe, slot2).wait()
        net1.if_dst(receive_2)
        def send_3(pipe):
            with stage.reserve() as slot3:
                ttl.copy(inp[0, 0], slot3).wait()
            with stage.wait() as ready2:
                ttl.copy(ready2, pipe).wait()
        net2.if_src(send_3)
        def receive_4(pipe):
            with landed.reserve() as slot4:
                ttl.copy(pipe, slot4).wait()
        net2.if_dst(receive_4)
        def send_5(pipe):
            with stage.reserve() as slot5:
                ttl.copy(inp[0, 0], slot5).wait()
            with stage.wait() as ready3:
                ttl.copy(ready3, pipe).wait()
        net3.if_src(send_5)
        def receive_6(pipe):
            with landed.reserve() as slot6:
                ttl.copy(pipe, slot6).wait()
        net3.if_dst(receive_6)
        def send_7(pipe):
            with stage.reserve() as slot7:
                ttl.copy(inp[0, 0], slot7).wait()
            with stage.wait() as ready4:
                ttl.copy(ready4, pipe).wait()
        net4.if_src(send_7)
        def receive_8(pipe):
            with landed.reserve() as slot8:
                ttl.copy(pipe, slot8).wait()
        net4.if_dst(receive_8)
        def send_9(pipe):
            with stage.reserve() as slot9:
                ttl.copy(inp[0, 0], slot9).wait()
            with stage.wait() as ready5:
                ttl.copy(ready5, pipe).wait()
        net5.if_src(send_9)
        def receive_10(pipe):
            with landed.reserve() as slot10:
                ttl.copy(pipe, slot10).wait()
        net5.if_dst(receive_10)
        def send_11(pipe):
            with stage.reserve() as slot11:
                ttl.copy(inp[0, 0], slot11).wait()
            with stage.wait() as ready6:
                ttl.copy(ready6, pipe).wait()
        net6.if_src(send_11)
        def receive_12(pipe):
            with landed.reserve() as slot12:
                ttl.copy(pipe, slot12).wait()
        net6.if_dst(receive_12)
        def send_13(pipe):
            with stage.reserve() as slot13:
                ttl.copy(inp[0, 0], slot13).wait()
            with stage.wait() as ready7:
                ttl.copy(ready7, pipe).wait()
        net7.if_src(send_13)
        def receive_14(pipe):
            with landed.reserve() as slot14:
                ttl.copy(pipe, slot14).wait()
        net7.if_dst(receive_14)
        def send_15(pipe):
            with stage.reserve() as slot15:
                ttl.copy(inp[0, 0], slot15).wait()
            with stage.wait() as ready8:
                ttl.copy(ready8, pipe).wait()
        net8.if_src(send_15)
        def receive_16(pipe):
            with landed.reserve() as slot16:
                ttl.copy(pipe, slot16).wait()
        net8.if_dst(receive_16)
        def send_17(pipe):
            with stage.reserve() as slot17:
                ttl.copy(inp[0, 0], slot17).wait()
            with stage.wait() as ready9:
                ttl.copy(ready9, pipe).wait()
        net9.if_src(send_17)
        def receive_18(pipe):
            with landed.reserve() as slot18:
                ttl.copy(pipe, slot18).wait()
        net9.if_dst(receive_18)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if x > 0:
            with landed.wait() as done:
                ttl.copy(done, out[0, x - 1]).wait()


kernel(
    ttnn.from_torch(torch.zeros(32, 64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(32, 288), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
