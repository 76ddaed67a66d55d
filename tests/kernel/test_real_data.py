"""The reference on a program's own data: no false alarm, and bounds tight enough to matter."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.harness.targets.kernel.reading import Expected, units_of
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.reference.kernel.language.errors import TooLarge, Unsupported
from ttfuzz.reference.kernel.language.formats import RARE_DTYPES
from ttfuzz.reference.kernel.numerics.inputs import numbers
from ttfuzz.reference.kernel.numerics.real_data import Units
from ttfuzz.reference.kernel.text.printer import script as stored
from ttfuzz.reference.kernel.text.reader import from_script

SPECIAL = np.array([np.nan, np.inf, -np.inf, 1e-39, 0, -0.0, 3e38, -1e30, 1e-25, -1e9], np.float32)


def held_as(dtype, values):
    if dtype == "float32":
        return values.astype(np.float32)
    if dtype != "bfloat16":
        # Three bits and one exponent, which both of the other formats can hold.
        values = np.round(values.clip(-1.75, 1.75) * 4) / 4
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def data(compiled, seed, is_wild=False):
    chance, tensors = np.random.default_rng(seed), []
    for tensor in compiled.tensors:
        values = chance.standard_normal((tensor.tiles, 32, 32))
        if is_wild and not tensor.dtype.endswith("_b"):
            values *= 2.0 ** chance.integers(-10, 10, values.shape)
            chosen = chance.random(values.shape) < 0.002
            values[chosen] = chance.choice(SPECIAL, chosen.sum())
        tensors.append(held_as(tensor.dtype, values))
    return tensors


def found(session, kernel, compiled, tensors):
    expected = Expected(kernel, tensors, units_of(compiled))
    (observation,) = session.simulator.run([(compiled, tensors)], in_place=True)
    assert not observation.fault
    return expected.compare(tensors)


def test_generated_kernels_raise_no_false_alarm(session, around_known_bugs):
    # `data` makes floats, in whole tiles, for one call.
    others = {*RARE_DTYPES, "small-tiles", "row-major", "several-calls"}
    steering = replace(around_known_bugs, missing=around_known_bugs.missing | others)
    kernels = [KernelTarget().generate(SeededChoices(i), steering) for i in range(24)]
    for start, dtype in enumerate(["bfloat8_b", "bfloat4_b"]):
        chosen = slice(start, None, 6)
        kernels[chosen] = [
            from_script(stored(k).replace("bfloat16", dtype)) for k in kernels[chosen]
        ]
    jobs = [job for job in map(session.prepare, kernels) if isinstance(job, Job)]
    judgements = session.finish(jobs)
    assert not [each.detail for each in judgements if each.verdict.is_bug]
    compared = 0
    for seed, (job, judgement) in enumerate(zip(jobs, judgements, strict=True)):
        for is_wild in (False, True) * (judgement.verdict == "pass"):
            tensors = data(job.compiled, seed, is_wild)
            result = found(session, job.meaning.run.kernel, job.compiled, tensors)
            assert not result.difference
            compared += bool(result.evidence)
    assert compared > 30


def compiled_with_fault(session, kernel, old, new):
    compiled = session.compiler.compile(stored(kernel))
    threads = tuple(replace(t, cpp=t.cpp.replace(old, new)) for t in compiled.threads)
    assert threads != compiled.threads
    return compiled, replace(compiled, threads=threads)


def test_a_fault_below_a_usual_tolerance_shows_with_its_store(session, script):
    text = script("with src.wait() as a, dst.reserve() as o:\n    o.store(a * 0.5)")
    kernel = from_script(text)
    # 0.5 becomes 0.515625, which is 3% more.
    right, wrong = compiled_with_fault(session, kernel, "1056964608", "1057226752")
    assert found(session, kernel, right, data(right, 0)).difference == ""
    result = found(session, kernel, wrong, data(wrong, 0))
    assert result.difference.startswith("tile out[0, 0] has")
    assert (result.site.node, result.site.thread) == ((0, 0), "compute")
    assert text.splitlines()[result.site.line - 1].strip() == "o.store(a * 0.5)"


def expected_of(kernel, *tensors):
    expected = Expected(kernel, tensors, Units(has_wide_registers=False))
    return lambda *after: expected.compare(after)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_what_is_only_moved_keeps_every_value_and_the_rest_stays(script, dtype):
    writer = "with src.wait() as a:\n    ttl.copy(a, out[0, 0]).wait()"
    kernel = from_script(script("pass", writer=writer).replace("bfloat16", dtype))
    inp = held_as(dtype, np.resize([*SPECIAL, 1.2345678], (16, 32, 32)))
    out = held_as(dtype, np.full((16, 32, 32), np.nan))
    compare, moved = expected_of(kernel, inp, out), out.copy()
    moved[0] = inp[0]
    assert compare(inp, moved)[:2] == ("", "1,024 elements equal the reference")
    for tile, complaint in [(0, "tile out[0, 0] has 0"), (9, "tile out[1, 1] was written")]:
        spoilt = moved.copy()
        spoilt[tile, 0, 3] = 0
        assert compare(inp, spoilt).difference.startswith(complaint)
    assert compare(moved, moved).difference == "tensor inp was written, and should not be"


def test_one_lost_term_of_a_long_matmul_shows(kernel):
    body = """
    with dst.reserve() as o:
        for i in range(32):
            with src.wait() as a:
                o += a @ a
    """
    reader = """
    for i in range(32):
        with src.reserve() as slot:
            ttl.copy(inp[i // 8 % 2, i % 8], slot).wait()
    """
    inp = held_as("bfloat16", np.random.default_rng(0).standard_normal((16, 32, 32)))
    compare = expected_of(kernel(body, reader=reader), inp, np.zeros_like(inp))
    squares, out = (tiles := numbers(inp, "bfloat16")) @ tiles, np.zeros((16, 32, 32))
    out[0] = 2 * squares.sum(0)
    assert not compare(inp, held_as("bfloat16", out)).difference
    out[0] -= squares[5]
    assert compare(inp, held_as("bfloat16", out)).difference


RUNNING_SUMS = {
    "in-buffers": """
    with src.wait() as a, acc.reserve() as s:
        s.store(a * a)
    for i in range(TERMS - 1):
        with src.wait() as a, tmp.reserve() as t:
            t.store(a * a)
        with tmp.wait() as t, acc.wait() as old, acc.reserve() as s:
            s.store(old + t)
    with acc.wait() as s, dst.reserve() as o:
        o.store(s)
    """,
    "of-expressions": """
    with src.wait() as a, acc.reserve() as s:
        s.store(ttl.math.abs(a))
    for i in range(TERMS - 1):
        with src.wait() as a, acc.wait() as old, acc.reserve() as s:
            s.store(old - ttl.math.neg(ttl.math.abs(a)))
    with acc.wait() as s, dst.reserve() as o:
        o.store(s)
    """,
    "packed": """
    with dst.reserve() as o:
        for i in range(TERMS):
            with src.wait() as a:
                o += a * a
    """,
    "of-matmuls": """
    with dst.reserve() as o:
        for i in range(TERMS):
            with src.wait() as a:
                o += a @ a
    """,
}


@pytest.mark.parametrize("form", RUNNING_SUMS)
@pytest.mark.parametrize(("dtype", "terms"), [("bfloat16", 128), ("float32", 1024)])
def test_a_running_sum_follows_the_rounding_and_shows_lost_terms(
    session, script, form, dtype, terms
):
    reader = """
    for i in range(TERMS):
        with src.reserve() as slot:
            ttl.copy(inp[i // 8 % 2, i % 8], slot).wait()
    """
    buffer = "ttl.make_dataflow_buffer_like(inp, shape=(1, 1))"
    names = [name for name in ("acc", "tmp") if name in RUNNING_SUMS[form]]
    more = "".join(f"{name} = {buffer}\n    " for name in names)
    text = script(RUNNING_SUMS[form], reader=reader).replace("dst =", f"{more}dst =")
    whole, short = (
        from_script(text.replace("bfloat16", dtype).replace("TERMS", str(count)))
        for count in (terms, terms - terms // 32)
    )
    right, wrong = (session.compiler.compile(stored(each)) for each in (whole, short))
    for seed in range(3):
        result = found(session, whole, right, data(right, seed, is_wild=seed == 2))
        assert not result.difference
        # To allow each step its worst would give 25% in bfloat16, and over 50% in float32.
        assert seed == 2 or 0 < result.bound < 0.06
    assert found(session, whole, wrong, data(wrong, 0)).difference


def test_bounds_that_anything_would_meet_are_no_evidence(kernel):
    body = "with src.wait() as a, dst.reserve() as o:\n    o.store(a * 0.3 - a * 0.3001)"
    inp = held_as("bfloat16", np.random.default_rng(0).standard_normal((16, 32, 32)))
    result = expected_of(kernel(body), inp, np.zeros_like(inp))(inp, np.zeros_like(inp))
    assert result[:3] == ("", "", "its error bounds are wider than its results")


@pytest.mark.parametrize("masked", [-np.inf, -3.38e38, -1e9])
def test_a_masked_softmax_is_compared(script, masked):
    body = """
    with src.wait() as scores, tmp.reserve() as t:
        t.store(scores * 0.25)
    with tmp.wait() as t, dst.reserve() as o:
        top = ttl.math.max(ttl.block.fill(LEAST, shape=(1, 1)), ttl.math.reduce_max(t, dims=[1]))
        o.store(ttl.math.exp(t - ttl.block.broadcast(top, dims=[1], shape=(1, 1))))
    """
    more = "LEAST = -1e999\n    tmp = ttl.make_dataflow_buffer_like(inp, shape=(1, 1))\n    dst ="
    kernel = from_script(script(body).replace("dst =", more))
    scores = np.random.default_rng(0).standard_normal((16, 32, 32))
    scores[:, ~np.tri(32, dtype=bool)] = masked
    inp = held_as("bfloat16", scores)
    compare = expected_of(kernel, inp, np.zeros_like(inp))
    scaled, out = numbers(inp, "bfloat16")[0] / 4, np.zeros((16, 32, 32))
    out[0] = np.exp(scaled - scaled.max(1, keepdims=True))
    right = compare(inp, held_as("bfloat16", out))
    assert not right.difference
    assert right.evidence.startswith("1,024 elements lie within their error bounds, of ±2.")
    for place in [(0, 3, 2), (0, 3, 20)]:
        wrong = out.copy()
        wrong[place] += 0.1
        assert compare(inp, held_as("bfloat16", wrong)).difference


@pytest.mark.parametrize(("element", "tile"), [(0.5, 0), (-0.5, 1), (0.1001, None), (np.nan, None)])
def test_the_data_steers_control_flow_unless_it_is_too_close_to_call(kernel, element, tile):
    writer = """
    with src.wait() as a:
        if ttl.raw_element_read(a, 0, 0) > 0.1:
            ttl.copy(a, out[0, 0]).wait()
        else:
            ttl.copy(a, out[0, 1]).wait()
    """
    inp = held_as("bfloat16", np.full((16, 32, 32), element))
    out = np.zeros_like(inp)
    if tile is None:
        with pytest.raises(Unsupported, match="too close to call"):
            expected_of(kernel("pass", writer=writer), inp, out)
    else:
        compare = expected_of(kernel("pass", writer=writer), inp, out)
        out[tile] = inp[0]
        assert compare(inp, out)[:2] == ("", "1,024 elements equal the reference")


def test_too_much_work_is_refused_before_it_is_done(kernel):
    tensors = np.zeros((2, 16, 32, 32), np.uint16)
    with pytest.raises(TooLarge, match="limit of 8,000,000 statements"):
        expected_of(kernel("pass", reads=10**9), *tensors)
