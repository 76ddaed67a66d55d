"""Launches whose nodes have threads, arguments, defines or settings of their own."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.simulator.fast import launch as fast
from ttfuzz.harness.simulator.host.statements import split
from ttfuzz.harness.simulator.host.units import unit_of
from ttfuzz.oracles.compilation import Address, CompiledThread, ComputeSettings

NODES = [(x, 0) for x in range(8)]
READ = (
    "cb_reserve_back(0, 1); noc_async_read_tile({}, in, get_write_ptr(0)); "
    "noc_async_read_barrier(); cb_push_back(0, 1);"
)
WRITE = (
    "cb_wait_front({0}, 1); noc_async_write_tile(x, out, get_read_ptr({0})); "
    "noc_async_write_barrier(); cb_pop_front({0}, 1);"
)
WORDS = (0, 1, 2, 2, 2048, 2, 2048)
# Ways to tell node x to read tile 7 - x: what its reader asks, and what it is launched with.
TOLD = {
    "text": (lambda x: 7 - x, lambda x: {}),
    "define": (lambda x: "TILE", lambda x: {"defines": (("TILE", f"(7 - {x})"),)}),
    "compile-time": (
        lambda x: "get_compile_time_arg_val(7)",
        lambda x: {"compile_args": (*WORDS, 7 - x)},
    ),
    "common": (
        lambda x: "get_common_arg_val<uint32_t>(2)",
        lambda x: {"common_arguments": (Address("tensor", 0), Address("tensor", 1), 7 - x)},
    ),
    "own": (
        lambda x: "get_arg_val<uint32_t>(1)",
        lambda x: {"node_arguments": (((x, 0), (0, 7 - x)),)},
    ),
}


@pytest.fixture(params=["fast path", "lockstep", "model"])
def run_each_way(request, run, monkeypatch):
    monkeypatch.setattr(fast, "MIN_TILES", 0 if request.param == "fast path" else 1 << 30)
    return lambda kernel: run(kernel, timeline=request.param == "model")


@pytest.fixture
def reversing(by_hand):
    def make(how="own"):
        asked, given = TOLD[how]
        kernel = by_hand(writer=WRITE.format(0), grid=(8, 1), semaphores=0)
        readers = (
            replace(by_hand(READ.format(asked(x))).threads[1], nodes=((x, 0),), **given(x))
            for x, _ in NODES
        )
        return replace(kernel, threads=(*readers, kernel.threads[2]))

    return make


def changed(kernel, at, **fields):
    threads = (replace(t, **fields) if n == at else t for n, t in enumerate(kernel.threads))
    return replace(kernel, threads=tuple(threads))


@pytest.mark.parametrize("how", TOLD)
def test_each_node_does_as_it_is_told(reversing, run_each_way, how):
    given, result = run_each_way(reversing(how)).tensors
    assert np.array_equal(result, given[::-1])


def test_a_node_may_have_no_thread(reversing, run_each_way, contents):
    kernel = changed(changed(reversing(), 3, nodes=()), 8, nodes=(*NODES[:3], *NODES[4:]))
    given, result = run_each_way(kernel).tensors
    assert np.array_equal(result[3], contents(kernel)[1][3])
    assert np.array_equal(result[4:], given[3::-1])


@pytest.mark.parametrize(
    ("fields", "rule", "node"),
    [
        ({"nodes": ((4, 0), (5, 0))}, "two-threads-on-processor", (4, 0)),
        ({"nodes": ()}, "deadlock", (5, 0)),
        ({"node_arguments": ()}, "missing-argument", (5, 0)),
        ({"node_arguments": (((5, 0), (0,)),)}, "missing-argument", (5, 0)),
        ({"node_arguments": (((5, 0), (2,) * 340),)}, "too-many-arguments", (5, 0)),
        ({"compile_args": (0, 1, 2, 0, 2048, 2, 2048)}, "accessor-arguments", (5, 0)),
    ],
)
def test_one_nodes_mistake_is_a_fault_there(reversing, run_each_way, fields, rule, node):
    fault = run_each_way(changed(reversing(), 5, **fields)).fault
    assert (fault.rule, fault.node) == (rule, node)


def test_as_many_arguments_as_tt_metal_takes_are_passed(reversing, run):
    for most in (341, 4096):
        kernel = changed(reversing(), 5, node_arguments=(((5, 0), (2,) * (most - 2)),))
        given, result = run(replace(kernel, max_arguments=most)).tensors
        assert np.array_equal(result, given[::-1])


def test_a_compute_thread_keeps_its_own_settings(by_hand, run_each_way):
    compute = (
        "init_sfpu(0, 1); cb_wait_front(0, 1); cb_reserve_back(1, 1); tile_regs_acquire(); "
        "copy_tile_init(0); copy_tile(0, 0, 7); tile_regs_commit(); tile_regs_wait(); "
        "pack_tile(7, 1); tile_regs_release(); cb_push_back(1, 1); cb_pop_front(0, 1);"
    )
    kernel = by_hand(READ.format("x"), compute, WRITE.format(1), grid=(8, 1), semaphores=0)
    kernel = changed(kernel, 0, nodes=tuple(NODES[:7]))

    def with_last(**settings):
        last = replace(kernel.threads[0], nodes=(NODES[7],), settings=ComputeSettings(**settings))
        return run_each_way(replace(kernel, threads=(*kernel.threads, last)))

    assert np.array_equal(*with_last(fp32_dest_acc_en=True, dst_full_sync_en=True).tensors)
    fault = with_last(fp32_dest_acc_en=True).fault
    assert (fault.rule, fault.node) == ("dst-capacity", (7, 0))
    assert with_last(math_fidelity="LoFi").fault.rule == "math-mode"


def test_only_the_node_that_is_signalled_needs_the_semaphore(by_hand, run_each_way):
    kernel = by_hand(
        "if (x == 0) { noc_semaphore_inc(at(1, get_semaphore(0)), 1); noc_async_atomic_barrier(); }"
        " else noc_semaphore_wait(flag, 1);",
        grid=(2, 1),
    )
    assert run_each_way(replace(kernel, absent_semaphores=((0, (0, 0)),))).fault is None
    fault = run_each_way(replace(kernel, absent_semaphores=((0, (1, 0)),))).fault
    assert fault.rule == "unallocated-semaphore"


def test_threads_that_differ_in_numbers_are_built_once(by_hand, run):
    cpp = (
        "\nvoid kernel_main() {{\n  int32_t v1 = {};\n  int32_t v2 = PAGES;\n"
        "  CircularBuffer cb_ctarg_0(get_compile_time_arg_val(0));\n"
        "  cb_ctarg_0.reserve_back(v2);\n  cb_ctarg_0.push_back(v2);\n"
        "  cb_ctarg_0.wait_front(v2);\n  return;\n}}\n"
    )
    nodes = [(x, y) for y in range(10) for x in range(13)]
    threads = tuple(
        CompiledThread(
            *("read", "reader", cpp.format(at), ()),
            compile_args=(1 + at % 2,),
            nodes=(node,),
            defines=(("PAGES", str(1 + at % 4)), ("UNUSED", f"f({at})")),
        )
        for at, node in enumerate(nodes)
    )
    kernel = by_hand(grid=(13, 10), threads=threads)
    assert len({split(unit_of(thread, kernel)).units for thread in threads}) == 1
    due = {(node, 1 + at % 2): 1 + at % 4 for at, node in enumerate(nodes)}
    assert run(kernel).leftovers == due
