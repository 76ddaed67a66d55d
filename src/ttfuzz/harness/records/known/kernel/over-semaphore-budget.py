# ttfuzz kernel format 3
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=(6, 3))
def kernel(inp, out):
    net0 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])
    net1 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(2, 0))])
    net2 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(3, 0))])
    net3 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(4, 0))])
    net4 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(5, 0))])
    net5 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(0, 1))])
    net6 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 1))])
    net7 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(2, 1))])
    net8 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(3, 1))])
    net9 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(4, 1))])
    net10 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(5, 1))])
    net11 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(0, 2))])
    net12 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 2))])
    net13 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(2, 2))])
    net14 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(3, 2))])
    net15 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(4, 2))])
    net16 = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(5, 2))])
    src = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=1)
    dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        if x == 0 and y == 0:
            with src.reserve() as slot:
                ttl.copy(inp[0, 0], slot).wait()
            with src.wait() as ready:
                def send_1(pipe):
                    ttl.copy(ready, pipe).wait()
                net0.if_src(send_1)
                def send_2(pipe):
                    ttl.copy(ready, pipe).wait()
                net1.if_src(send_2)
                def send_3(pipe):
                    ttl.copy(ready, pipe).wait()
                net2.if_src(send_3)
                def send_4(pipe):
                    ttl.copy(ready, pipe).wait()
                net3.if_src(send_4)
                def send_5(pipe):
                    ttl.copy(ready, pipe).wait()
                net4.if_src(send_5)
                def send_6(pipe):
                    ttl.copy(ready, pipe).wait()
                net5.if_src(send_6)
                def send_7(pipe):
                    ttl.copy(ready, pipe).wait()
                net6.if_src(send_7)
                def send_8(pipe):
                    ttl.copy(ready, pipe).wait()
                net7.if_src(send_8)
                def send_9(pipe):
                    ttl.copy(ready, pipe).wait()
                net8.if_src(send_9)
                def send_10(pipe):
                    ttl.copy(ready, pipe).wait()
                net9.if_src(send_10)
                def send_11(pipe):
                    ttl.copy(ready, pipe).wait()
                net10.if_src(send_11)
                def send_12(pipe):
                    ttl.copy(ready, pipe).wait()
                net11.if_src(send_12)
                def send_13(pipe):
                    ttl.copy(ready, pipe).wait()
                net12.if_src(send_13)
                def send_14(pipe):
                    ttl.copy(ready, pipe).wait()
                net13.if_src(send_14)
                def send_15(pipe):
                    ttl.copy(ready, pipe).wait()
                net14.if_src(send_15)
                def send_16(pipe):
                    ttl.copy(ready, pipe).wait()
                net15.if_src(send_16)
                def send_17(pipe):
                    ttl.copy(ready, pipe).wait()
                net16.if_src(send_17)
        def receive_18(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net0.if_dst(receive_18)
        def receive_19(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net1.if_dst(receive_19)
        def receive_20(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net2.if_dst(receive_20)
        def receive_21(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net3.if_dst(receive_21)
        def receive_22(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net4.if_dst(receive_22)
        def receive_23(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net5.if_dst(receive_23)
        def receive_24(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net6.if_dst(receive_24)
        def receive_25(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net7.if_dst(receive_25)
        def receive_26(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net8.if_dst(receive_26)
        def receive_27(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net9.if_dst(receive_27)
        def receive_28(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net10.if_dst(receive_28)
        def receive_29(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net11.if_dst(receive_29)
        def receive_30(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net12.if_dst(receive_30)
        def receive_31(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net13.if_dst(receive_31)
        def receive_32(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net14.if_dst(receive_32)
        def receive_33(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net15.if_dst(receive_33)
        def receive_34(pipe):
            with dst.reserve() as landed:
                ttl.copy(pipe, landed).wait()
        net16.if_dst(receive_34)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        if x + y > 0:
            with dst.wait() as done:
                ttl.copy(done, out[y, x]).wait()


kernel(
    ttnn.from_torch(torch.zeros(96, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(96, 192), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
)
print("COMPILED")
