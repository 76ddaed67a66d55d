"""Kernels as people write them, in forms that the generator never makes."""

import numpy as np
import pytest

from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.errors import Unsupported
from ttfuzz.reference.kernel.meaning import Legality, meaning
from ttfuzz.reference.kernel.text.printer import script as stored_form
from ttfuzz.reference.kernel.text.reader import from_script


def storing(expression, before=""):
    return f"a = src.wait()\nb = src.wait()\no = dst.reserve()\n{before}\no.store({expression})"


def raw_reader(rows):
    return f"""
    with src.reserve() as block:
        for row in range({rows}):
            for column in range(32):
                ttl.raw_element_write(block, row, column, 1.5)
    """


COPY = "with src.wait() as a, dst.reserve() as o:\n    o.store(a)"


@pytest.fixture
def check(session_of, tmp_path):
    def run(text, release="1.1.6"):
        path = tmp_path / "kernel.py"
        path.write_text(text)
        ((_, judgement),) = session_of(release).check(path)
        return judgement

    return run


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (storing("a - b", "a, b = b, a"), lambda a, b: b - a),
        (storing("c - d", "c, d = a * b, a"), lambda a, b: a * b - a),
        (storing("c + d", "c = d = b"), lambda a, b: 2 * b),
        (storing("a * (1 / 4)"), lambda a, b: a / 4),
        (storing("-(1.0 + 1) * 2 * a"), lambda a, b: -4 * a),
        (storing("a * ttl.block.fill(2.0, shape=(r, c))", "r, c = b.shape"), lambda a, b: 2 * a),
        ("dst.reserve().store(src.wait() - src.wait())", lambda a, b: a - b),
        ("src.wait().pop()\na, o = src.wait(), dst.reserve()\no.store(a)", lambda a, b: b),
        (storing("ttl.math.fill(o, 2) - a"), lambda a, b: 2 - a),
        (storing("ttl.math.broadcast(b, o, dims=[0])"), lambda a, b: b[:1] + 0 * a),
    ],
)
def test_what_a_written_form_means(kernel, body, expected):
    program = kernel(body, reads=2)
    inp, out = meaning(program).tensors()
    assert out.bound is None
    assert np.array_equal(out.value[0], expected(*inp.before[:2]))
    assert from_script(stored_form(program)) == program


def test_a_broadcast_into_a_block_of_its_own_size_stays_within_each_tile(kernel):
    program = kernel(storing("ttl.math.broadcast(a, o, dims=[1])"), reads=2, width=2)
    inp, out = meaning(program).tensors()
    assert np.array_equal(out.value, inp.before[:2, :, :1].repeat(32, axis=2))


def test_a_scaler_from_a_tensor_is_given_ones(kernel):
    inp, out = meaning(kernel(storing("ttl.math.reduce_sum(a, b, dims=[1])"), reads=2)).tensors()
    assert (inp.before[1] == 1).all()
    assert inp.before[0].std() > 1
    assert np.array_equal(out.value[0, :, 0], inp.before[0].sum(1))


def test_a_filled_scaler_multiplies_the_sum(kernel):
    body = storing("ttl.math.reduce_sum(a, ttl.math.fill(o, 2.0), dims=[0])")
    inp, out = meaning(kernel(body, reads=2)).tensors()
    assert np.array_equal(out.value[0, 0], 2 * inp.before[0].sum(0))


@pytest.mark.parametrize(
    "expression",
    [
        "ttl.math.fill(o, 2.0)",
        "ttl.math.broadcast(a, o, dims=[1])",
        "ttl.math.reduce_sum(a, ttl.math.fill(o, 2.0), dims=[1])",
    ],
)
def test_an_older_signature_runs_where_it_exists(check, script, expression):
    text = script(storing(expression), reads=2)
    old, new = check(text, "1.1.1"), check(text)
    assert (old.verdict, old.compared) == (Verdict.PASS, True)
    assert (new.verdict, new.symptom) == (Verdict.PASS, "declined")


@pytest.mark.parametrize(
    "body",
    [
        storing("a", "x, y = ttl.node(dims=2)\nif x % 2:\n    o.store(b)"),
        storing("a", "columns, rows = ttl.grid_size(dims=2)"),
        storing("ttl.math.typecast(a, ttnn.float32)"),
    ],
)
def test_what_the_front_end_refuses_on_purpose_is_no_bug(check, script, body):
    text = script(body, reads=2)
    assert meaning(from_script(text)).legality == Legality.DECLINABLE
    assert from_script(stored_form(from_script(text))) == from_script(text)
    judgement = check(text)
    assert (judgement.verdict, judgement.symptom) == (Verdict.PASS, "declined")


@pytest.mark.parametrize(
    "expression",
    [
        "ttl.math.fill(1.0, shape=(1, 1))",
        "ttl.math.reduce_sum(a, dims=(1,))",
        "ttl.math.reduce_sum(a, dims=[n])",
        "ttl.block.fill(n + 1, shape=(1, 1))",
        "a * (n * 2)",
    ],
)
def test_a_spelling_that_the_language_lacks_is_not_blamed_on_the_compiler(kernel, expression):
    with pytest.raises(Unsupported):
        meaning(kernel(storing(expression, "n = 1"), reads=2))


def test_raw_writes_may_fill_a_block(check, script):
    text = script(COPY, reader=raw_reader(32))
    assert (meaning(from_script(text)).tensors()[1].value == 1.5).all()
    judgement = check(text)
    assert (judgement.verdict, judgement.compared) == (Verdict.PASS, True)


def test_a_block_that_raw_writes_fill_in_part_is_no_finding(check, script):
    assert check(script(COPY, reader=raw_reader(1))).verdict == Verdict.UNSUPPORTED


def test_a_huge_seed_of_a_maximum_excuses_nothing(kernel):
    body = storing("ttl.math.max(ttl.block.fill(-1e30, shape=a.shape), a)")
    inp, out = meaning(kernel(body, reads=2)).tensors()
    assert np.array_equal(out.value[0], inp.before[0])
    assert not out.bound.any()


def test_a_named_trip_count_proves_too_many_waits(kernel):
    program = kernel("n = 2\nfor i in range(n + 1):\n    src.wait().pop()", reads=2, writes=0)
    assert meaning(program).violation == "more-waits-than-pushes"


@pytest.mark.parametrize(
    ("send", "violation"),
    [
        ("net.if_src(lambda pipe: ttl.copy(block, pipe).wait())", "pipe-deadlock"),
        ("", "pipe-count-mismatch"),
    ],
)
def test_a_node_that_waits_for_itself_is_in_a_cycle_only_if_it_sends(script, send, violation):
    reader = f"""
    with src.reserve() as block:
        ttl.copy(inp[0, 0], block).wait()
        {send}
        net.if_dst(lambda pipe: ttl.copy(pipe, block).wait())
    """
    net = "    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(slice(0, 2), 0))])\n"
    text = script(COPY, reader=reader, grid=(2, 1)).replace("    src = ", net + "    src = ")
    assert meaning(from_script(text)).violation == violation


def test_a_release_without_dtype_on_blocks_may_decline_it(check, script):
    text = script(storing("ttl.math.typecast(a, o.dtype)"), reads=2)
    assert "dtype=o.dtype" in stored_form(from_script(text))
    old, new = check(text, "1.1.1"), check(text)
    assert (old.verdict, old.symptom) == (Verdict.PASS, "declined")
    assert (new.verdict, new.compared) == (Verdict.PASS, True)


def test_an_update_of_a_value_is_a_feature_of_its_own(kernel):
    updated, rebound = (
        meaning(kernel(storing("t", f"t = a * a\n{line}"), reads=2)).features
        for line in ("t += b", "t = t + b")
    )
    assert "value-updated-in-place" in updated - rebound
