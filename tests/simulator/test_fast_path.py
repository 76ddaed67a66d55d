"""The fast path gives what the model gives for a timeline, or leaves the launch to the model."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.simulator.fast import launch

STATEMENTS = (
    "o.store((x + y) * (x - y))",
    "o.store(x @ y + x)",
    "o.store(ttl.math.exp(x) * ttl.block.fill(0.3, shape=(2, 2), dtype=ttnn.DTYPE))",
    "o.store(ttl.block.transpose(x))",
    "o.store(x)\nfor k in range(3):\n    o += y",
    "o.store(ttl.block.broadcast(ttl.math.reduce_max(x, dims=[1]), dims=[1], shape=(2, 2)) + y)",
)
CALL = re.compile(r"^ +[\w.<>:]+\(.*\);$", re.MULTILINE)


def summary(seen):
    """Which of several like events a warning names depends on the schedule."""
    warnings = [re.sub(r"\d+", "N", warning) for warning in seen.warnings]
    tensors = [tensor.tobytes() for tensor in seen.tensors]
    return replace(seen, tensors=tensors, warnings=warnings, timeline=())


@pytest.fixture
def finishes(monkeypatch):
    """Whether the fast path finished each launch so far."""
    finished, run = [], launch.FastPath.run

    def noting(*arguments):
        finished.append(bool(outcome := run(*arguments)))
        return outcome

    monkeypatch.setattr(launch.FastPath, "run", noting)
    return finished


@pytest.fixture
def both_ways(simulator, finishes, monkeypatch):
    """Checks that the two agree on each job, however small it is."""
    monkeypatch.setattr(launch, "MIN_TILES", 0)

    def compare(jobs):
        by_model = simulator.run(jobs, timeline=True)
        for seen, expected in zip(simulator.run(jobs), by_model, strict=True):
            assert summary(seen) == summary(expected)
        return finishes

    return compare


def compiled(tt_lang, dtype, statements=STATEMENTS):
    return [tt_lang.streaming(s.replace("DTYPE", dtype), dtypes=(dtype,) * 3) for s in statements]


def test_it_takes_only_large_launches(tt_lang, run, finishes):
    small = tt_lang.pipe(2)
    tensors = tuple(replace(tensor, tiles=launch.MIN_TILES // 2) for tensor in small.tensors)
    assert [run(k).timing for k in (small, replace(small, tensors=tensors))] == ["proved"] * 2
    assert finishes == [False, True]


def test_correct_kernels_finish_on_it(tt_lang, contents, both_ways):
    kernels = [*compiled(tt_lang, "bfloat16"), *compiled(tt_lang, "float32", STATEMENTS[:5])]
    kernels += compiled(tt_lang, "bfloat8_b", STATEMENTS[:2])
    kernels += [tt_lang.pipe(1), tt_lang.pipe(2)]
    # Products of these need rounding, and their sums do not depend on the order.
    jobs = [(kernel, [tensor * 4.625 for tensor in contents(kernel)]) for kernel in kernels]
    for kernel in kernels[:2]:
        a, b, out = contents(kernel)
        a[:, 0], b[:, :2] = np.inf, 0
        jobs.append((kernel, [a, b, out]))
    assert both_ways(jobs) == [True] * len(jobs)


def test_generated_kernels(tt_lang, patterns, both_ways):
    assert both_ways([(kernel, patterns(kernel)) for kernel in tt_lang.generated]).count(True) > 4


def test_it_hides_no_fault_of_a_call_that_is_dropped_doubled_or_moved(tt_lang, contents, both_ways):
    chance, kernels = random.Random(0), []
    for kernel in compiled(tt_lang, "bfloat16") * 8 + [tt_lang.pipe(1), tt_lang.pipe(2)] * 24:
        threads = list(kernel.threads)
        at = 1 if kernel.semaphores else chance.randrange(3)
        cpp = threads[at].cpp
        call, other = chance.sample(CALL.findall(cpp[cpp.index("kernel_main") :]), 2)
        dropped = cpp.replace(call, "", 1)
        edits = (dropped, cpp.replace(call, call * 2, 1), dropped.replace(other, other + call, 1))
        threads[at] = replace(threads[at], cpp=chance.choice(edits))
        kernels.append(replace(kernel, threads=tuple(threads)))
    finished = both_ways([(kernel, contents(kernel)) for kernel in kernels])
    assert finished.count(False) > 40
    assert finished.count(True) > 5


def test_it_sees_who_else_touches_a_tensor(tt_lang, contents, both_ways):
    kernel = tt_lang.streaming("o.store(x + y)")
    aliased = replace(kernel, tensors=(*kernel.tensors[:2], replace(kernel.tensors[2], same_as=0)))
    compute, reader, writer = aliased.threads
    ahead = re.sub(r"(\.page_id = )(.*?)}", r"\1(\2 + 4) % 12}", writer.cpp)
    kernels = [
        aliased,
        replace(aliased, threads=(compute, reader, replace(writer, cpp=ahead))),
        replace(aliased, grid=(2, 1)),
        replace(kernel, grid=(2, 1)),
    ]
    assert both_ways([(k, contents(k)) for k in kernels]) == [True, False, False, False]


def test_it_trusts_no_wait_that_another_timing_could_change(by_hand, contents, both_ways):
    signal = "noc_semaphore_inc(at(1, get_semaphore(0)), 1); noc_async_atomic_barrier();"
    receivers = (
        "noc_semaphore_wait(flag, 2);",
        "noc_semaphore_wait(flag, 1); noc_semaphore_wait(flag, 2);",
        "noc_semaphore_set(flag, 0); noc_semaphore_wait(flag, 2);",
    )
    kernels = [
        by_hand(grid=(2, 1), reader=f"if (x == 0) {{ {signal * 2} }} else {{ {receiver} }}")
        for receiver in receivers
    ]
    assert both_ways([(k, contents(k)) for k in kernels]) == [True, False, False]
