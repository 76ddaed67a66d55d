from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.generators.kernel.editing.data_movement import with_new_data_movement
from ttfuzz.harness.targets.kernel.explaining import wording
from ttfuzz.harness.targets.kernel.explaining.conditions import needed
from ttfuzz.harness.targets.kernel.explaining.titles import title
from ttfuzz.harness.targets.kernel.explaining.wrong_tile import wrong_tile
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.text.reader import from_script

HELD = "a = src.wait()\nb = src.wait()\nwith dst.reserve() as o:\n    o.store({})"
SUM = """
with dst.reserve() as o:
    with src.wait() as a:
        o.store(a)
    with src.wait() as b:
        {}
"""
ONE = "with src.wait() as a, dst.reserve() as o:\n    o.store({})"
LOOP = "for i in range({}):\n    with src.wait() as a, dst.reserve() as o:\n        o.store(a)"


def described(session, kernel, passing=(), edit=lambda cpp: cpp):
    job = session.prepare(kernel)
    threads = tuple(replace(thread, cpp=edit(thread.cpp)) for thread in job.compiled.threads)
    (seen,) = session.simulator.run([(replace(job.compiled, threads=threads), job.inputs)])
    wrong = wrong_tile(job, seen.tensors)
    return title(kernel, job.judge(seen), passing, wrong), wording.actual(kernel, wrong)


def test_a_wrong_operand_is_given_as_an_expression(kernel, session):
    twin = kernel(ONE.format("a - a"))
    assert described(session, kernel(HELD.format("a - b"), reads=2), [twin]) == (
        "[ttl][dfb] `a - b` gives `a - a` when two blocks of one buffer are held at once",
        "Tile `out[0, 0]` got `inp[0, 0] - inp[0, 0]` (all zeros), "
        "expected `inp[0, 0] - inp[0, 1]`.",
    )


def test_a_lost_sum_is_called_an_overwrite(kernel, session):
    wrong, twin = (kernel(SUM.format(line), reads=2) for line in ("o += b", "o.store(b)"))
    assert described(session, wrong, [twin])[0] == "[ttl] `+=` outside a loop overwrites the block"


@pytest.mark.parametrize(
    ("value", "call", "instead", "sentence"),
    [
        ("ttl.math.tanh(a)", "tanh_tile", "sigmoid_tile", "`tanh(a)` gives `sigmoid(a)`"),
        ("ttl.math.abs(a) * a", "mul_binary", "sub_binary", "`abs(a) * a` gives `abs(a) - a`"),
    ],
)
def test_a_fault_of_no_release_gets_its_sentence(kernel, session, value, call, instead, sentence):
    heading, _ = described(
        session, kernel(ONE.format(value)), edit=lambda cpp: cpp.replace(call, instead)
    )
    assert heading == f"[ttl] {sentence}"


def test_no_expression_is_given_that_misses_even_one_value(kernel, session):
    wrong = kernel(HELD.format("a + b"), reads=2)
    job = session.prepare(wrong)
    tensors = [
        np.array(each) for each in session.simulator.run([(job.compiled, job.inputs)])[0].tensors
    ]
    assert wrong_tile(job, tensors).actual
    tensors[1][0, 31, 31] += 1
    assert wrong_tile(job, tensors).actual is None
    assert wording.actual(wrong, wrong_tile(job, tensors)) == ""


def test_only_what_a_passing_neighbour_lacks_is_named(kernel):
    hang = Judgement(Verdict.HANG, symptom="deadlock")
    wrong = kernel(LOOP.format("2, 0, -1"), reads=2, writes=2, width=2)
    upwards = kernel(LOOP.format("2"), reads=2, writes=2, width=2)
    narrow = kernel(LOOP.format("2, 0, -1"), reads=2, writes=2)
    assert title(wrong, hang, [upwards]) == "[ttl] The kernel deadlocks when a loop counts down"
    assert title(wrong, hang, [narrow]).endswith("deadlocks when a block has several tiles")


def test_a_wrong_sum_leads_the_title_before_the_count_of_pops(kernel, session):
    wrong = kernel(HELD.format("a + b"), reads=2)
    job = session.prepare(wrong)
    (seen,) = session.simulator.run([(job.compiled, job.inputs)])
    miscount = Judgement(Verdict.PROTOCOL, symptom="pop-without-wait")
    assert "`a + b` gives `a + a`" in title(wrong, miscount, (), wrong_tile(job, seen.tensors))
    assert "More tiles are popped" in title(wrong, miscount)


@pytest.mark.parametrize(
    ("region", "word"), [("if x == 0:", "a branch"), ("for j in range(1):", "a loop")]
)
def test_a_title_names_only_the_kind_of_region_that_the_kernel_has(kernel, region, word):
    reader = f"""
x, y = ttl.node(dims=2)
with src.reserve() as block:
    tx = ttl.copy(inp[0, 0], block)
    {region}
        tx.wait()
"""
    writer = "with dst.wait() as block: ttl.copy(block, out[0, 0]).wait()"
    wrong = kernel(ONE.format("a"), reader=reader, writer=writer)
    race = Judgement(Verdict.RACE, symptom="read-races-write")
    at_once = reader.replace("        tx.wait()", "        pass\n    tx.wait()")
    twin = kernel(ONE.format("a"), reader=at_once, writer=writer)
    assert title(wrong, race, [twin]).endswith(f"when a copy is waited inside {word}")


def test_a_condition_is_said_only_if_the_failure_goes_with_it(kernel):
    hang = Judgement(Verdict.HANG, symptom="deadlock")
    wrong = kernel(LOOP.format("2, 0, -1"), reads=2, writes=2, width=2)
    upwards = kernel(LOOP.format("2"), reads=2, writes=2, width=2)
    also_narrow = kernel(LOOP.format("2"), reads=2, writes=2)
    assert title(wrong, hang) == "[ttl] The kernel deadlocks"
    assert title(wrong, hang, [upwards], failing=[also_narrow]) == "[ttl] The kernel deadlocks"


def test_a_title_leaves_out_what_only_the_reduction_brought_about(kernel, session):
    reader = "for i in range(-1, -1):\n    with src.reserve() as slot:\n        pass"
    wrong = kernel("pass", reader=reader, writer="pass")
    heading = session.explain(wrong, session.judge([wrong])[0]).title
    assert heading.endswith("raises AttributeError when an index or a bound is a negative literal")


def test_more_statements_around_a_construct_do_not_count_as_taking_it_away(bugs, session):
    name = "name-first-bound-in-both-branches"
    wrong = from_script(next(bug.source for bug in bugs if bug.entry.id == name))
    heading = session.explain(wrong, session.judge([wrong])[0]).title
    assert heading.endswith("when a name is first bound in both arms of an `if`")


def test_a_neighbour_that_loses_tiles_with_an_axis_says_nothing_of_the_axis(kernel):
    def of_shape(*shape):
        return with_blocks_of(kernel(ONE.format("a")), shape)

    clause = "a block has three dimensions"
    assert clause in needed(of_shape(1, 2, 2), [of_shape(2, 2)], ())
    assert clause not in needed(of_shape(2, 1, 2), [of_shape(1, 2)], ())


def with_blocks_of(kernel, shape):
    tensors = tuple(replace(t, shape=(*shape[:-2], 64, 64)) for t in kernel.tensors)
    buffers = tuple(replace(buffer, shape=shape) for buffer in kernel.buffers)
    return next(with_new_data_movement(replace(kernel, tensors=tensors, buffers=buffers), {0}))
