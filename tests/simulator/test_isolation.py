"""Whatever emitted code does is its own job's fault, and costs nothing else."""

import resource
import tempfile
from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.simulator.execution import traces
from ttfuzz.harness.simulator.host import build
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.oracles.compilation import CompiledBuffer
from ttfuzz.oracles.observation import Place

CYCLE = "cb_reserve_back(0, 1); cb_push_back(0, 1); cb_wait_front(0, 1); cb_pop_front(0, 1);"
HOSTILE = {
    "for (size_t i = 0; i < x - 1; i++) {}": ("hang", "runaway-loop"),
    f"for (size_t i = 0; i < x - 1; i++) {{ {CYCLE} }}": ("hang", "runaway-loop"),
    "while (true) {}": ("hang", "runaway-loop"),
    "again: goto again;": ("hang", "runaway-loop"),
    "*reinterpret_cast<volatile int*>(8) = 1;": ("crash", "wild-pointer"),
    "kernel_main();": ("crash", "wild-pointer"),
    "cb_reserve_back(0, 4 / x);": ("crash", "division-by-zero"),
    "__builtin_trap();": ("crash", "trap"),
    "cb_reserve_back(0, v12);": ("crash", "invalid-cpp"),
    "int v1; int v1;": ("crash", "invalid-cpp"),
    "if (x) {": ("crash", "invalid-cpp"),
    "tile_regs_acquire();": ("crash", "wrong-thread"),
    "*reinterpret_cast<int*>(get_write_ptr(0)) = 1;": ("unsupported", "plain-l1-pointer"),
    "NewThing v3; v3.use();": ("unsupported", "unbuildable"),
    "void elsewhere(); elsewhere();": ("unsupported", "runner-lost"),
    "extern int elsewhere; cb_reserve_back(0, elsewhere);": ("unsupported", "unbuildable"),
}


def test_each_bad_job_costs_only_itself(simulator, by_hand, contents):
    kernels = [by_hand(reader=body) for bad in HOSTILE for body in (bad, CYCLE)]
    faults = [seen.fault for seen in simulator.run([(k, contents(k)) for k in kernels])]
    assert [(fault.kind, fault.rule) for fault in faults[::2]] == list(HOSTILE.values())
    assert faults[1::2] == [None] * len(HOSTILE)


@pytest.mark.parametrize(
    "before",
    [
        "for (int i = 0; i < 4100; i++) noc_async_read_barrier();",
        "noc_semaphore_inc(at(x, get_semaphore(0)), 1); noc_semaphore_wait(flag, 1);",
    ],
    ids=["in lockstep", "in a proof"],
)
def test_a_runner_that_is_lost_halfway_is_started_again(by_hand, run, before):
    kernel = by_hand(reader=f"{before} void elsewhere(); elsewhere();", grid=(2, 1))
    assert run(kernel).fault.rule == "runner-lost"


def test_every_unmodelled_call_is_named(by_hand, run):
    kernel = by_hand(
        compute="topk_init();\ntopk<true>(0);\ntopk_init();\nexperimental::tilize(0);",
        reader="Noc noc0(0); noc0.async_teleport(1);",
    )
    fault = run(kernel).fault
    assert (fault.kind, fault.rule) == ("unsupported", "unmodelled-call")
    assert fault.message == "topk_init, topk, tilize, async_teleport"
    assert fault.places[0] == Place("compute", 2)


def test_a_long_loop_that_ends_is_no_hang(by_hand, run, monkeypatch):
    kernel = by_hand(reader=f"for (int i = 0; i < 5000; i++) {{ {CYCLE} }}")
    assert run(kernel).fault is None
    monkeypatch.setattr(traces, "MAX_CALLS", 15_000)
    assert (run(kernel).fault.kind, run(kernel).fault.rule) == ("unsupported", "step-limit")


def test_what_is_not_modelled_is_unsupported(by_hand, run):
    kernel = by_hand()
    for rule, changed in {
        "dtype": replace(kernel, buffers=(CompiledBuffer(0, 2, "float8_e4m3"),)),
        "fabric": by_hand(prelude='#include "tt_metal/fabric/hw/inc/tt_fabric_api.h"\n'),
        "per-stream-code": by_hand(compute="#ifdef TRISC_PACK\n#endif"),
        "simulator-error": by_hand(compute="reduce_init<SUM, 9>(0, 0, 0);"),
        "pack-in-place": by_hand(compute="init_sfpu(0, 0); cb_wait_front(0, 4); pack_tile(0, 0);"),
    }.items():
        fault = run(changed).fault
        assert (fault.kind, fault.rule) == ("unsupported", rule)


def test_libraries_are_reused_then_deleted(by_hand, contents, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(build, "KEPT_UNITS", 3)
    simulator, libraries = Simulator(), []
    for pages in (1, 1, 2, 3, 4, 1):
        pushes = f"cb_reserve_back(0, {pages}); cb_push_back(0, {pages});"
        kernel = by_hand(reader=pushes, writer="cb_wait_front(0, 1);")
        assert simulator.run([(kernel, contents(kernel))])[0].leftovers == {((0, 0), 0): pages}
        libraries.append(sorted(tmp_path.rglob("*.so")))
    simulator.close()
    assert libraries[0] == libraries[1]
    assert not set(libraries[0]) & set(libraries[-1])
    assert not list(tmp_path.iterdir())


def test_identical_jobs_run_once(simulator, by_hand, contents):
    first, second = (by_hand(reader=CYCLE) for _ in range(2))
    zeros = [np.zeros_like(tensor) for tensor in contents(first)]
    jobs = [(first, zeros), (second, [*map(np.copy, zeros)]), (first, [-each for each in zeros])]
    seen, again, on_negative_zeros = simulator.run(jobs)
    assert again is seen
    assert np.signbit(on_negative_zeros.tensors[0]).all()


def test_no_gxx_is_a_setup_error(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="needs g"):
        Simulator()


def test_a_file_size_limit_is_the_machines_fault(by_hand, run):
    run(by_hand())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="This machine stopped g"):
            run(by_hand(reader="// Built nowhere else."))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_signal_that_is_sent_is_no_crash(by_hand, run):
    kernel = by_hand(prelude='extern "C" int raise(int);', reader="raise(11);")
    assert run(kernel).fault.rule == "runner-lost"
