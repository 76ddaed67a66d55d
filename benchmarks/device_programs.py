"""The tt-lang programs that virtual_device.py and commands.py time. Each asserts its own result.

The environment names the program, its size and a log. The log gets a JSON line before and after
each launch, so it says something of a run that was stopped, and a last line if all went well.
"""

# ruff: noqa: B023 - a pipe's callback runs before its loop goes on.

import json
import os
import time
from pathlib import Path

import torch
import ttl
import ttnn

TILE = 32
ELEMENT_BYTES = {"bfloat16": 2, "float32": 4}


def add_on(nodes):
    @ttl.operation(grid=(nodes, nodes))
    def add(a, b, out):
        share = out.shape[0] // TILE // nodes
        block = min(share, 4)
        blocks = share // block
        lefts = ttl.make_dataflow_buffer_like(a, shape=(block, block), block_count=2)
        rights = ttl.make_dataflow_buffer_like(b, shape=(block, block), block_count=2)
        sums = ttl.make_dataflow_buffer_like(out, shape=(block, block), block_count=2)

        @ttl.compute()
        def compute():
            for _ in range(blocks * blocks):
                with lefts.wait() as left, rights.wait() as right, sums.reserve() as total:
                    total.store(left + right)

        @ttl.datamovement()
        def read():
            x, y = ttl.node(dims=2)
            for i in range(blocks):
                for j in range(blocks):
                    row = y * share + i * block
                    col = x * share + j * block
                    with lefts.reserve() as left, rights.reserve() as right:
                        ttl.copy(a[row : row + block, col : col + block], left).wait()
                        ttl.copy(b[row : row + block, col : col + block], right).wait()

        @ttl.datamovement()
        def write():
            x, y = ttl.node(dims=2)
            for i in range(blocks):
                for j in range(blocks):
                    row = y * share + i * block
                    col = x * share + j * block
                    with sums.wait() as total:
                        ttl.copy(total, out[row : row + block, col : col + block]).wait()

    return add


def matmul_on(nodes):
    @ttl.operation(grid=(nodes, nodes))
    def matmul(a, b, out):
        block = out.shape[0] // TILE // nodes
        lefts = ttl.make_dataflow_buffer_like(a, shape=(block, block), block_count=2)
        rights = ttl.make_dataflow_buffer_like(b, shape=(block, block), block_count=2)
        sums = ttl.make_dataflow_buffer_like(out, shape=(block, block), block_count=2)
        # As in tt-lang's tutorial, since ttl.sim refuses `+=` on a reserved block.
        partials = ttl.make_dataflow_buffer_like(out, shape=(block, block), block_count=2)

        @ttl.compute()
        def compute():
            with partials.reserve() as first:
                first.store(ttl.block.fill(0, shape=first.shape))
            for _ in range(nodes):
                with (
                    lefts.wait() as left,
                    rights.wait() as right,
                    partials.wait() as before,
                    partials.reserve() as after,
                ):
                    after.store(before + left @ right)
            with partials.wait() as last, sums.reserve() as total:
                total.store(last)

        @ttl.datamovement()
        def read():
            x, y = ttl.node(dims=2)
            row = y * block
            col = x * block
            for step in range(nodes):
                inner = step * block
                with lefts.reserve() as left, rights.reserve() as right:
                    ttl.copy(a[row : row + block, inner : inner + block], left).wait()
                    ttl.copy(b[inner : inner + block, col : col + block], right).wait()

        @ttl.datamovement()
        def write():
            x, y = ttl.node(dims=2)
            row = y * block
            col = x * block
            with sums.wait() as total:
                ttl.copy(total, out[row : row + block, col : col + block]).wait()

    return matmul


def multicast_matmul_on(nodes):
    """The first node of each row and of each column reads a block, and sends it to the others."""

    @ttl.operation(grid=(nodes, nodes))
    def multicast_matmul(a, b, out):
        share = out.shape[0] // TILE // nodes
        block = min(share, 4)
        blocks = share // block
        steps = a.shape[1] // TILE // block
        along_rows = ttl.PipeNet(
            [ttl.Pipe(src=(0, y), dst=(slice(1, nodes), y)) for y in range(nodes)]
        )
        down_columns = ttl.PipeNet(
            [ttl.Pipe(src=(x, 0), dst=(x, slice(1, nodes))) for x in range(nodes)]
        )
        lefts = ttl.make_dataflow_buffer_like(a, shape=(block, block), block_count=2)
        rights = ttl.make_dataflow_buffer_like(b, shape=(block, block), block_count=2)
        sums = ttl.make_dataflow_buffer_like(out, shape=(block, block), block_count=2)

        @ttl.compute()
        def compute():
            for _ in range(blocks * blocks):
                with sums.reserve() as total:
                    total.store(ttl.block.fill(0, shape=total.shape))
                    for _ in range(steps):
                        with lefts.wait() as left, rights.wait() as right:
                            total += left @ right

        @ttl.datamovement()
        def read():
            _, y = ttl.node(dims=2)
            for i in range(blocks):
                row = y * share + i * block
                for _ in range(blocks):
                    for step in range(steps):
                        inner = step * block
                        with lefts.reserve() as left:

                            def send(pipe):
                                ttl.copy(a[row : row + block, inner : inner + block], left).wait()
                                ttl.copy(left, pipe).wait()

                            def receive(pipe):
                                ttl.copy(pipe, left).wait()

                            along_rows.if_src(send)
                            along_rows.if_dst(receive)

        @ttl.datamovement()
        def write():
            x, y = ttl.node(dims=2)
            for i in range(blocks):
                row = y * share + i * block
                for j in range(blocks):
                    col = x * share + j * block
                    for step in range(steps):
                        inner = step * block
                        with rights.reserve() as right:

                            def send(pipe):
                                ttl.copy(b[inner : inner + block, col : col + block], right).wait()
                                ttl.copy(right, pipe).wait()

                            def receive(pipe):
                                ttl.copy(pipe, right).wait()

                            down_columns.if_src(send)
                            down_columns.if_dst(receive)
                    with sums.wait() as total:
                        ttl.copy(total, out[row : row + block, col : col + block]).wait()

    return multicast_matmul


@ttl.operation(grid=(1, 1))
def one_node_matmul(a, b, out):
    blocks = out.shape[0] // TILE // 4
    steps = a.shape[1] // TILE // 4
    lefts = ttl.make_dataflow_buffer_like(a, shape=(4, 4), block_count=2)
    rights = ttl.make_dataflow_buffer_like(b, shape=(4, 4), block_count=2)
    sums = ttl.make_dataflow_buffer_like(out, shape=(4, 4), block_count=2)

    @ttl.compute()
    def compute():
        for _ in range(blocks * blocks):
            with sums.reserve() as total:
                total.store(ttl.block.fill(0, shape=total.shape))
                for _ in range(steps):
                    with lefts.wait() as left, rights.wait() as right:
                        total += left @ right

    @ttl.datamovement()
    def read():
        for i in range(blocks):
            for j in range(blocks):
                for k in range(steps):
                    with lefts.reserve() as left, rights.reserve() as right:
                        ttl.copy(a[4 * i : 4 * i + 4, 4 * k : 4 * k + 4], left).wait()
                        ttl.copy(b[4 * k : 4 * k + 4, 4 * j : 4 * j + 4], right).wait()

    @ttl.datamovement()
    def write():
        for i in range(blocks):
            for j in range(blocks):
                with sums.wait() as total:
                    ttl.copy(total, out[4 * i : 4 * i + 4, 4 * j : 4 * j + 4]).wait()


@ttl.operation(grid=(1, 1))
def distance(a, b, out):
    lefts = ttl.make_dataflow_buffer_like(a, shape=(2, 2), block_count=2)
    rights = ttl.make_dataflow_buffer_like(b, shape=(2, 2), block_count=2)
    results = ttl.make_dataflow_buffer_like(out, shape=(2, 2), block_count=2)

    @ttl.compute()
    def compute():
        with lefts.wait() as left, rights.wait() as right, results.reserve() as result:
            result.store(ttl.math.abs(left - right))

    @ttl.datamovement()
    def read():
        with lefts.reserve() as left, rights.reserve() as right:
            ttl.copy(a[0:2, 0:2], left).wait()
            ttl.copy(b[0:2, 0:2], right).wait()

    @ttl.datamovement()
    def write():
        with results.wait() as result:
            ttl.copy(result, out[0:2, 0:2]).wait()


@ttl.operation(grid=(8, 1))
def row_sums(a, out):
    steps = a.shape[1] // TILE
    terms = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
    partials = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
    sums = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        with terms.wait() as term, partials.reserve() as first:
            first.store(term)
        for _ in range(steps - 1):
            with terms.wait() as term, partials.wait() as before, partials.reserve() as after:
                after.store(before + term)
        with partials.wait() as last, sums.reserve() as total:
            total.store(last)

    @ttl.datamovement()
    def read():
        x, _ = ttl.node(dims=2)
        for step in range(steps):
            with terms.reserve() as term:
                ttl.copy(a[x, step], term).wait()

    @ttl.datamovement()
    def write():
        x, _ = ttl.node(dims=2)
        with sums.wait() as total:
            ttl.copy(total, out[x, 0]).wait()


@ttl.operation(grid=(8, 8))
def normalise_rows(a, out):
    """Each row of each tile comes to sum to 1."""
    share = a.shape[0] // TILE // 8
    tiles = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
    ones = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
    sums = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
    results = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        # ttl.sim and the compiler disagree on the arguments of `reduce_sum`.
        with ones.reserve() as filled:
            filled.store(ttl.block.fill(1, shape=filled.shape))
        with ones.wait() as one:
            for _ in range(share * share):
                with tiles.wait() as tile:
                    with sums.reserve() as total:
                        total.store(tile @ one)
                    with sums.wait() as total, results.reserve() as result:
                        result.store(tile * ttl.math.recip(total))

    @ttl.datamovement()
    def read():
        x, y = ttl.node(dims=2)
        for i in range(share * share):
            with tiles.reserve() as tile:
                ttl.copy(a[y * share + i // share, x * share + i % share], tile).wait()

    @ttl.datamovement()
    def write():
        x, y = ttl.node(dims=2)
        for i in range(share * share):
            with results.wait() as result:
                ttl.copy(result, out[y * share + i // share, x * share + i % share]).wait()


def log(**entry):
    with Path(os.environ["BENCHMARK_LOG"]).open("a") as file:
        print(json.dumps(entry), file=file)


def check(device, operation, expect, size, dtype="bfloat16", limit=100, inner=None):
    """The inputs are integers up to `limit`, so that sums and products are exact.

    A long matmul gives its `inner` size, and only 1,024 terms of each of its sums are not zero.
    """
    shapes, kind = ((size, inner or size), (inner or size, size)), getattr(torch, dtype)
    a, b = (torch.randint(-limit, limit + 1, shape, dtype=kind) for shape in shapes)
    if inner:
        a[:, torch.arange(inner) % (inner // 1024) > 0] = 0
    tensors = [
        ttnn.from_torch(values, dtype=getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT, device=device)
        for values in (a, b, torch.zeros(size, size, dtype=kind))
    ]
    log(started=time.monotonic(), tensor_bytes=(2 * a.numel() + size**2) * ELEMENT_BYTES[dtype])
    operation(*tensors)
    ttnn.synchronize_device(device)
    log(ended=time.monotonic())
    # In strips, so that the comparison adds little to the peak of memory.
    for strip, got in enumerate(ttnn.to_torch(tensors[2]).split(256)):
        rows = slice(256 * strip, 256 * strip + 256)
        assert torch.equal(got.float(), expect(a, b, rows))


def launched(device, operation, values, shape, dtype):
    tensors = [
        ttnn.from_torch(each, dtype=getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT, device=device)
        for each in (values, torch.zeros(shape))
    ]
    elements = values.numel() + shape[0] * shape[1]
    log(started=time.monotonic(), tensor_bytes=elements * ELEMENT_BYTES[dtype])
    operation(*tensors)
    ttnn.synchronize_device(device)
    log(ended=time.monotonic())
    return ttnn.to_torch(tensors[1]).float()


def check_reduction(device, terms):
    values = torch.rand(8 * TILE, terms * TILE)
    got = launched(device, row_sums, values, (8 * TILE, TILE), "float32")
    # The matrix unit cuts each partial sum to tf32.
    assert torch.allclose(got, values.view(-1, terms, TILE).sum(1), rtol=terms * 2**-10)


def check_normalisation(device, rounds):
    """Sinkhorn's iteration: rows and columns by turns, with a launch for each."""
    values = torch.rand(512, 512) + 0.5
    for _ in range(rounds):
        values = launched(device, normalise_rows, values.T.contiguous(), values.shape, "bfloat16")
    for each in (values, values.T):
        assert torch.allclose(each.reshape(-1, TILE).sum(1), torch.tensor(1.0), atol=0.05)


def added(a, b, rows):
    return a[rows].float() + b[rows].float()


def multiplied(a, b, rows):
    return a[rows].float() @ b.float()


def distances(a, b, rows):
    return (a[rows].float() - b[rows].float()).abs()


def main():
    program, size = os.environ["BENCHMARK_PROGRAM"], int(os.environ["BENCHMARK_SIZE"])
    torch.manual_seed(0)
    device = ttnn.open_device(device_id=0)
    if program == "small":
        check(device, add_on(1), added, 32)
        check(device, add_on(2), added, 128, "float32")
        check(device, matmul_on(1), multiplied, 64, limit=1)
        check(device, matmul_on(2), multiplied, 128, limit=1)
        check(device, distance, distances, 64)
    elif program == "add":
        check(device, add_on(8), added, size)
    elif program == "matmul":
        check(device, matmul_on(8), multiplied, size, limit=1)
    elif program == "multicast_matmul":
        check(device, multicast_matmul_on(8), multiplied, size, limit=1, inner=size)
    elif program == "one_node_add":
        check(device, add_on(1), added, size)
    elif program == "one_node_matmul":
        check(device, one_node_matmul, multiplied, 256, limit=1, inner=size)
    elif program == "reduction":
        check_reduction(device, size)
    elif program == "normalisation":
        check_normalisation(device, size)
    ttnn.close_device(device)
    log(passed=True)


if __name__ == "__main__":
    main()
