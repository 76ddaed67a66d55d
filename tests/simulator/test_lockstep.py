"""Nodes that run in lockstep give what they give one by one, as they do for a timeline."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.simulator import simulator as module

EACH_NODE_ITS_ROWS = """
xs = ttl.make_dataflow_buffer_like(a, shape=(2, 2), block_count=2)
ys = ttl.make_dataflow_buffer_like(b, shape=(2, 2), block_count=2)
outs = ttl.make_dataflow_buffer_like(out, shape=(2, 2), block_count=2)

@ttl.compute()
def compute():
    with xs.wait() as x, ys.wait() as y, outs.reserve() as o:
        {}

@ttl.datamovement()
def reader():
    node, _ = ttl.node(dims=2)
    with xs.reserve() as x, ys.reserve() as y:
        ttl.copy(a[2 * node : 2 * node + 2, 0:2], x).wait()
        ttl.copy(b[2 * node : 2 * node + 2, 0:2], y).wait()

@ttl.datamovement()
def writer():
    node, _ = ttl.node(dims=2)
    with outs.wait() as o:
        ttl.copy(o, out[2 * node : 2 * node + 2, 0:2]).wait()
"""
SPREAD = "o.store(ttl.block.broadcast(ttl.math.reduce_{0}(x, dims={1}), dims={1}, shape=(2, 2)))"
STATEMENTS = (
    ("bfloat16", "o.store((x + y) * (x - y))"),
    ("bfloat16", "o.store(x @ y + x)"),
    ("bfloat16", "o.store(ttl.math.gelu(x) * ttl.block.fill(0.3, shape=(2, 2)))"),
    ("bfloat16", "o.store(ttl.block.transpose(x))"),
    ("bfloat16", SPREAD.format("max", [1])),
    ("float32", SPREAD.format("sum", [0])),
    ("float32", SPREAD.format("sum", [0, 1])),
    ("float32", "o.store(x @ y)"),
    ("bfloat8_b", "o.store(x * y)"),
)


def copying(source, target, size=2048):
    return (
        f"cb_reserve_back(0, 1); noc_async_read_tile({source}, get_write_ptr(0)); "
        "noc_async_read_barrier(); cb_push_back(0, 1); cb_wait_front(0, 1); "
        f"noc_async_write_tile({target}, get_read_ptr(0), {size}); noc_async_write_barrier(); "
        "cb_pop_front(0, 1);"
    )


OWN = copying("x, in", "x, out")
LONG = "for (int i = 0; i < 4100; i++) noc_async_read_barrier();"
# Whether four nodes run it in lockstep, and the rule that it breaks.
BY_HAND = {
    OWN: (True, None),
    copying("0, in", "x, out"): (True, None),
    copying("x, in", "x, in") + OWN: (True, None),
    f"if (x < 2) {{ {OWN} }}": (True, None),
    f"{LONG} if (x < 2) {{ {OWN} }}": (True, None),
    f"{OWN} cb_reserve_back(0, 1); cb_push_back(0, 1);": (True, None),
    copying("0, in", "0, out"): (False, None),
    copying("x, in", "x, out", 1024): (False, None),
    f'{OWN} DPRINT("{{}}", 1);': (False, None),
    copying("x, in", "x / 3 * 2 + x % 3, out"): (False, "write-races-write"),
    copying("x, in", "x + 1, in"): (False, "read-races-write"),
    copying("3 * x, in", "x, out"): (False, "tile-outside-tensor"),
    OWN.replace("noc_async_read_barrier();", ""): (False, "read-races-write"),
}


@pytest.fixture
def both_ways(simulator, monkeypatch):
    """Checks that the two agree on each job. Gives whether it ran in lockstep, and its fault."""
    outcomes, in_lockstep = [], module.in_lockstep
    # A large launch would never come to it.
    monkeypatch.setattr(module.FastPath, "run", lambda *_: None)
    monkeypatch.setattr(
        module, "in_lockstep", lambda *a: outcomes.append(in_lockstep(*a)) or outcomes[-1]
    )

    def compare(jobs):
        runs = simulator.run(jobs)
        for seen, expected in zip(runs, simulator.run(jobs, timeline=True), strict=True):
            assert replace(seen, tensors=()) == replace(expected, tensors=(), timeline=())
            assert [t.tobytes() for t in seen.tensors] == [t.tobytes() for t in expected.tensors]
        return [(bool(o), s.fault and s.fault.rule) for o, s in zip(outcomes, runs, strict=True)]

    return compare


def test_values_are_the_same_bit_for_bit(tt_lang, contents, both_ways):
    chance, jobs = np.random.default_rng(0), []
    for dtype, statement in STATEMENTS:
        kernel = tt_lang.of(EACH_NODE_ITS_ROWS.format(statement), (192, 64), (3, 1), (dtype,) * 3)
        a, b, out = contents(kernel)
        if dtype == "float32":
            a, b = chance.standard_normal((2, *a.shape), np.float32)
        # One node meets 0 * inf, and the others must not notice.
        a[0, 0], b[0, :2] = np.inf, 0
        jobs.append((kernel, [a * 4.625, b, out]))
    assert both_ways(jobs) == [(True, None)] * len(jobs)


def test_it_hides_nothing_that_one_node_does_to_another(by_hand, contents, both_ways):
    kernels = [by_hand(reader=body, grid=(4, 1)) for body in BY_HAND]
    assert both_ways([(k, contents(k)) for k in kernels]) == list(BY_HAND.values())


def test_generated_kernels(tt_lang, patterns, both_ways):
    outcomes = both_ways([(kernel, patterns(kernel)) for kernel in tt_lang.generated])
    assert outcomes.count((True, None)) > 1
