"""A launch that the chip would refuse is a fault, and one just inside each limit is not."""

from dataclasses import replace

import pytest

from ttfuzz.oracles.compilation import CompiledBuffer, CompiledTensor

TWO_MIB_OF_BUFFERS = """
xs = ttl.make_dataflow_buffer_like(a, shape=(8, 8), block_count=8)
outs = ttl.make_dataflow_buffer_like(out, shape=(8, 8), block_count=8)

@ttl.compute()
def compute():
    with xs.wait() as x, outs.reserve() as o:
        o.store(ttl.math.neg(x))

@ttl.datamovement()
def reader():
    with xs.reserve() as x:
        ttl.copy(a[0:8, 0:8], x).wait()

@ttl.datamovement()
def writer():
    with outs.wait() as o:
        ttl.copy(o, out[0:8, 0:8]).wait()
"""


def pages(*counts, **fields):
    buffers = tuple(CompiledBuffer(i, count, "bfloat16") for i, count in enumerate(counts))
    return {"buffers": buffers, **fields}


def in_l1(tiles):
    return (CompiledTensor(tiles, "bfloat16", "L1"), CompiledTensor(1, "bfloat16", "DRAM"))


WORMHOLE = {"arch": "wormhole"}
SHARING = (CompiledBuffer(0, 716, "bfloat16"), CompiledBuffer(1, 716, "bfloat16", 0))
# The rule, a launch that breaks it, and the nearest one that does not.
LIMITS = [
    ("grid-exceeds-chip", {"grid": (14, 1)}, {"grid": (13, 10)}),
    ("grid-exceeds-chip", {"grid": (1, 11)}, {"grid": (1, 10)}),
    ("too-many-semaphores", {"semaphores": 17}, {"semaphores": 16}),
    ("too-many-buffers", pages(*[1] * 65), pages(*[1] * 64)),
    ("l1-exceeded", pages(700, 17), pages(700, 16)),
    ("l1-exceeded", pages(716, 716), {"buffers": SHARING}),
    ("l1-exceeded", pages(715, scratch_bytes=2052), pages(715, scratch_bytes=2048)),
    ("l1-exceeded", pages(715, tensors=in_l1(131)), pages(715, tensors=in_l1(130))),
    ("grid-exceeds-chip", WORMHOLE | {"grid": (9, 1)}, WORMHOLE | {"grid": (8, 8)}),
    ("too-many-buffers", WORMHOLE | pages(*[1] * 33), WORMHOLE | pages(*[1] * 32)),
    ("l1-exceeded", WORMHOLE | pages(681), WORMHOLE | pages(680)),
    (
        "l1-exceeded",
        WORMHOLE | pages(679, tensors=in_l1(65)),
        WORMHOLE | pages(679, tensors=in_l1(64)),
    ),
]


@pytest.mark.parametrize(("rule", "beyond", "within"), LIMITS)
def test_each_limit(by_hand, run, rule, beyond, within):
    fault = run(replace(by_hand(), **beyond)).fault
    assert (fault.kind, fault.rule) == ("protocol", rule)
    assert run(replace(by_hand(), **within)).fault is None


def test_buffers_that_an_old_release_lets_exceed_l1(old_tt_lang, tt_lang, run):
    assert run(old_tt_lang.of(TWO_MIB_OF_BUFFERS, (256, 256))).fault.rule == "l1-exceeded"
    half = TWO_MIB_OF_BUFFERS.replace("block_count=8", "block_count=4")
    assert run(tt_lang.of(half, (256, 256))).fault is None


def test_a_read_from_l1_needs_less_alignment_than_one_from_dram(by_hand, run):
    reader = (
        "in = TensorAccessor(TensorAccessorArgs<3>(), in.address, 2048); cb_reserve_back(0, 2);"
        "noc_async_read_tile(0, in, get_write_ptr(0) + 32); noc_async_read_barrier();"
    )
    assert run(by_hand(reader=reader)).fault.rule == "misaligned-dram-read"
    assert run(by_hand(reader=reader, tensors=in_l1(8))).fault is None
    assert run(replace(by_hand(reader=reader), **WORMHOLE)).fault is None


@pytest.mark.parametrize(
    "test", ["my_x[0] == 18", "NOC_MAX_BURST_SIZE == 8192", "\n#ifdef ARCH_WORMHOLE\n!\n#endif\n0"]
)
def test_a_thread_sees_its_own_chip(by_hand, run, test):
    kernel = by_hand(reader=f"if ({test}) cb_wait_front(0, 1);")
    assert run(kernel).fault is None
    assert run(replace(kernel, **WORMHOLE)).fault.kind == "hang"


def test_a_launch_shares_its_run_across_chips_only_if_the_chip_cannot_matter(
    by_hand, tt_lang, simulator, contents
):
    def on_both(kernel):
        given = contents(kernel)
        return simulator.run([(replace(kernel, **WORMHOLE), given), (kernel, given)])

    plain = tt_lang.of(TWO_MIB_OF_BUFFERS.replace("count=8", "count=1"), (256, 256))
    here, there = on_both(plain)
    assert here is there
    here, there = on_both(by_hand(reader="if (my_x[0] == 18) cb_wait_front(0, 1);"))
    assert (here.fault.kind, there.fault) == ("hang", None)
    hook = (("HOOK", "if (NOC_MAX_BURST_SIZE == 8192) cb_wait_front(0, 1);"),)
    threads = (
        replace(t, cpp=t.cpp.replace("kernel_main() {", "kernel_main() { HOOK"), defines=hook)
        for t in plain.threads
    )
    here, there = on_both(replace(plain, threads=tuple(threads)))
    assert here.fault and not there.fault
    here, there = on_both(replace(plain, grid=(9, 1)))
    assert (here.fault.rule, there.fault) == ("grid-exceeds-chip", None)
