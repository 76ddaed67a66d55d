"""One kernel for each rule of types, which it breaks. A compiler must refuse every one.

Only `ttfuzz check` runs this to its end, since it goes on after a refusal.
"""

import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


def tensor(dtype=ttnn.bfloat16):
    return ttnn.from_torch(torch.zeros(64, 64), dtype=dtype, layout=ttnn.TILE_LAYOUT)


def adding(left, right, result):
    @ttl.compute()
    def compute():
        with left.wait() as a, right.wait() as b, result.reserve() as o:
            o.store(a + b)


def saving(result, out):
    rows, columns = result.shape

    @ttl.datamovement()
    def writer():
        with result.wait() as done:
            ttl.copy(done, out[0:rows, 0:columns]).wait()


def call(computing=adding, writing=saving, shapes=((1, 1),) * 3, dtype=ttnn.bfloat16):
    (left_rows, left_columns), (right_rows, right_columns), _ = shapes

    @ttl.operation(grid=(1, 1))
    def ill_formed(lhs, rhs, out):
        left = ttl.make_dataflow_buffer_like(lhs, shape=shapes[0], block_count=2)
        right = ttl.make_dataflow_buffer_like(rhs, shape=shapes[1], block_count=2)
        result = ttl.make_dataflow_buffer_like(out, shape=shapes[2], block_count=2)
        computing(left, right, result)

        @ttl.datamovement()
        def reader():
            with left.reserve() as slot:
                ttl.copy(lhs[0:left_rows, 0:left_columns], slot).wait()
            with right.reserve() as slot:
                ttl.copy(rhs[0:right_rows, 0:right_columns], slot).wait()

        writing(result, out)

    return ill_formed, (tensor(), tensor(dtype), tensor())


def multiplying(left, right, result):
    @ttl.compute()
    def compute():
        with left.wait() as a, right.wait() as b, result.reserve() as o:
            o.store(a @ b)


def reducing_a_third_dimension(left, right, result):
    @ttl.compute()
    def compute():
        with left.wait() as a, right.wait() as b, result.reserve() as o:
            o.store(ttl.math.reduce_sum(a + b, dims=[2]))


def broadcasting_two_columns(left, right, result):
    @ttl.compute()
    def compute():
        with left.wait() as a, right.wait() as b, result.reserve() as o:
            o.store(ttl.block.broadcast(a, dims=[1], shape=(2, 2)) + b)


def reading_an_element(left, right, result):
    @ttl.compute()
    def compute():
        with left.wait() as a, right.wait() as b, result.reserve() as o:
            element = ttl.raw_element_read(a, 0, 0)
            o.store(a + b)


def saving_at_an_index(result, out):
    @ttl.datamovement()
    def writer():
        with result.wait() as done:
            ttl.copy(done, out[0, 0]).wait()


def saving_at_three_indices(result, out):
    @ttl.datamovement()
    def writer():
        with result.wait() as done:
            ttl.copy(done, out[0, 0, 0]).wait()


def saving_a_tensor(result, out):
    @ttl.datamovement()
    def writer():
        with result.wait() as done:
            ttl.copy(out[0, 1], out[0, 0]).wait()


def reading_at_one_coordinate(result, out):
    @ttl.datamovement()
    def writer():
        with result.wait() as done:
            element = ttl.raw_element_read(done, 0)
            ttl.copy(done, out[0, 0]).wait()


for operation, tensors in (
    call(shapes=((2, 2), (2, 1), (2, 2))),
    call(dtype=ttnn.float32),
    call(shapes=((1, 1), (1, 1), (1, 2))),
    call(shapes=((1, 2), (1, 2), (2, 1))),
    call(shapes=((2, 2), (2, 2), (1, 1))),
    call(multiplying, shapes=((2, 1), (1, 2), (1, 1))),
    call(multiplying, shapes=((1, 2), (1, 1), (1, 1))),
    call(reducing_a_third_dimension),
    call(broadcasting_two_columns, shapes=((2, 2),) * 3),
    call(reading_an_element),
    call(writing=saving_at_an_index, shapes=((2, 2),) * 3),
    call(writing=saving_at_three_indices),
    call(writing=saving_a_tensor),
    call(writing=reading_at_one_coordinate),
):
    operation(*tensors)
