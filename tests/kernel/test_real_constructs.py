"""What people's kernels have and generated ones lack: its meaning, and its stored form."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.generators.kernel.shrink.naming import with_plain_names
from ttfuzz.generators.kernel.shrink.shrinking import smaller
from ttfuzz.reference.kernel.language.captured_call import Sharding
from ttfuzz.reference.kernel.language.errors import Unordered, Unsupported
from ttfuzz.reference.kernel.meaning import Legality, meaning
from ttfuzz.reference.kernel.text.printer import script as stored
from ttfuzz.reference.kernel.text.reader import from_script

NEGATE = "with src.wait() as a, dst.reserve() as o:\n    o.store(ttl.math.neg(a))"
TWO_NODES = (((0, 0), (1, 0)),)
FORMS = {
    "bfloat8_b": {"dtype": "bfloat8_b"},
    "bfloat4_b": {"dtype": "bfloat4_b"},
    "padded": {"shape": (40, 70)},
    "height": {"memory": "L1", "sharding": Sharding("height", (32, 256), TWO_NODES)},
    "width": {"memory": "L1", "sharding": Sharding("width", (64, 128), TWO_NODES, by_rows=False)},
    "nd": {"memory": "L1", "sharding": Sharding("nd", (32, 32), TWO_NODES)},
}


def with_tensors(kernel, **form):
    return replace(kernel, tensors=tuple(replace(tensor, **form) for tensor in kernel.tensors))


def in_place(kernel):
    inp, out = kernel.tensors
    return replace(kernel, tensors=(inp, replace(out, same_as=0)))


def test_each_form_of_tensor_is_stored_and_judged(session, kernel):
    programs = [with_tensors(kernel(NEGATE), **form) for form in FORMS.values()]
    programs.append(in_place(kernel(NEGATE)))
    assert [from_script(stored(program)) for program in programs] == programs
    evidence = [judgement.evidence for judgement in session.judge(programs)]
    assert evidence[:-1] == ["1,024 elements equal the reference"] * len(FORMS)
    assert "equal the reference" in evidence[-1]
    for program in programs:
        assert meaning(with_plain_names(next(smaller(program))[1])).legality == Legality.LEGAL


def test_the_newest_format_is_written_and_the_older_are_read(kernel):
    plain = kernel(NEGATE)
    for older, form in enumerate(({"dtype": "float32"}, {"tile": (16, 32), "dtype": "int32"}), 1):
        text = stored(program := with_tensors(plain, **form))
        assert text.startswith("# ttfuzz kernel format 3\n")
        assert from_script(text.replace("format 3", f"format {older}")) == program
        assert from_script(text) == program


def test_lines_do_not_tell_kernels_apart(script):
    one, other = from_script(script(NEGATE)), from_script("\n" + script(NEGATE))
    assert (one, hash(one)) == (other, hash(other))
    assert one.threads[0].body[0].line + 1 == other.threads[0].body[0].line


@pytest.mark.parametrize(
    ("form", "shape"),
    [({"tile": (16, 32)}, (16, 32)), ({"tile": (1, 1)}, (1, 1)), ({"dtype": "int32"}, (32, 32))],
)
def test_small_tiles_rows_and_integers_are_exact(kernel, form, shape):
    inp, out = meaning(with_tensors(kernel(NEGATE), **form)).tensors()
    assert (out.value.shape, out.bound) == ((1, *shape), None)
    assert np.array_equal(out.value[0], -inp.before[0])


def test_an_integer_that_overflows_is_not_compared_and_an_exponential_has_no_meaning(kernel):
    _, out = meaning(with_tensors(kernel(NEGATE), dtype="uint16")).tensors()
    assert np.isinf(out.bound).all()
    with pytest.raises(Unsupported, match="`exp` on integers"):
        meaning(with_tensors(kernel(NEGATE.replace("neg", "exp")), dtype="int32"))


def test_a_shared_exponent_widens_the_bound_of_its_group_alone(kernel):
    body = "with src.wait() as a, dst.reserve() as o:\n    o.store(ttl.math.exp(a))"
    for dtype, step in [("bfloat8_b", 2**-6), ("bfloat4_b", 2**-2)]:
        _, out = meaning(with_tensors(kernel(body), dtype=dtype)).tensors()
        top = out.value.reshape(-1, 16).max(1, keepdims=True)
        part = out.bound.reshape(-1, 16) / top
        assert step / 5 < part.min() < part.max() < 2 * step + 0.05


DECLINABLE = {
    "reserved-block-read": """
        with src.wait() as a, dst.reserve() as o:
            o.store(a)
            with src.wait() as b:
                o.store(o - b)
    """,
    "carried-block": """
        last = src.wait()
        for i in range(1):
            new = src.wait()
            with dst.reserve() as o:
                o.store(last - new)
            last.pop()
            last = new
        last.pop()
    """,
}


@pytest.mark.parametrize("feature", DECLINABLE)
def test_what_may_be_declined_has_a_meaning(kernel, feature):
    found = meaning(kernel(DECLINABLE[feature], reads=2))
    assert feature in found.excuses
    inp, out = found.tensors()
    assert np.array_equal(out.value[0], inp.before[0] - inp.before[1])


@pytest.mark.parametrize("pop", ["last.pop()", "pass"])
def test_a_sliding_window_frees_each_block(kernel, pop):
    body = DECLINABLE["carried-block"].replace("range(1)", "range(5)").replace("last.pop()", pop)
    found = meaning(kernel(body, reads=6, writes=5, blocks=2))
    inp, out = found.tensors()
    assert np.array_equal(out.value, inp.before[:5] - inp.before[1:6])
    assert not found.leftovers()


def test_fewer_threads_may_be_declined(session, kernel):
    whole = kernel("pass", writer="with src.wait() as a:\n    ttl.copy(a, out[0, 0]).wait()")
    program = replace(whole, buffers=whole.buffers[:1], threads=whole.threads[1:])
    assert meaning(program).excuses == ("missing-thread",)
    assert session.judge([program])[0].symptom == "declined"


def with_pipe(script, reader, writer, compute="pass"):
    text = script(compute, grid=(2, 1), reader=reader, writer=writer)
    net = "net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])\n    pipe = net.pipes[0]\n    "
    return from_script(text.replace("src = ", net + "src = "))


def test_a_pipe_is_used_by_name_and_tells_its_ends(script):
    reader = """
    x, y = ttl.node(dims=2)
    with src.reserve() as a:
        if x == 0:
            ttl.copy(inp[0, 3], a).wait()
            ttl.copy(a, pipe).wait()
        else:
            ttl.copy(pipe, a).wait()
    """
    writer = """
    x, y = ttl.node(dims=2)
    to_x, to_y = pipe.dst
    with src.wait() as a:
        if x == to_x:
            ttl.copy(a, out[0, to_x]).wait()
    """
    program = with_pipe(script, reader, writer)
    assert from_script(stored(program)) == program
    inp, out = meaning(program).tensors()
    assert out.written.tolist() == [1]
    assert np.array_equal(out.value[0], inp.before[3])


@pytest.mark.parametrize(("row", "is_race"), [("0", False), ("x", True)])
def test_two_nodes_may_write_one_value_to_one_tile(kernel, row, is_race):
    reader = f"""
    x, y = ttl.node(dims=2)
    with src.reserve() as a:
        ttl.copy(inp[{row}, 0], a).wait()
    """
    writer = "with dst.wait() as o:\n    ttl.copy(o, out[0, 0]).wait()"
    program = kernel(NEGATE, grid=(2, 1), reader=reader, writer=writer)
    if is_race:
        with pytest.raises(Unordered):
            meaning(program)
    else:
        inp, out = meaning(program).tensors()
        assert np.array_equal(out.value[0], -inp.before[0])


@pytest.mark.parametrize("waits_first", [True, False])
def test_a_buffer_orders_a_write_of_a_tensor_before_its_read(kernel, waits_first):
    token, load = "with dst.wait() as token:\n    pass\n", "ttl.copy(out[0, 0], a).wait()"
    again = f"with src.reserve() as a:\n    {load}\n"
    reader = "with src.reserve() as a:\n    ttl.copy(inp[0, 0], a).wait()\n"
    reader += token + again if waits_first else again + token
    writer = """
    with src.wait() as a:
        ttl.copy(a, out[0, 0]).wait()
    with dst.reserve() as token:
        pass
    with src.wait() as a:
        ttl.copy(a, out[0, 1]).wait()
    """
    program = kernel("pass", reader=reader, writer=writer)
    if waits_first:
        inp, out = meaning(program).tensors()
        assert np.array_equal(out.value, inp.before[[0, 0]])
    else:
        with pytest.raises(Unordered):
            meaning(program)


@pytest.mark.parametrize(
    ("compute", "is_ordered"),
    [
        ("with src.wait() as a, dst.reserve() as o:\n  o.store(a)", True),
        ("with src.wait() as a, dst.reserve() as o:\n  v = a + a\n  o.store(v)", True),
        ("with src.wait() as a, dst.reserve() as o:\n  pass", False),
        (
            "with src.wait() as a, dst.reserve() as o:\n  unused = a + a\n"
            "  o.store(ttl.block.fill(1.0, shape=(1, 1)))",
            False,
        ),
    ],
)
def test_only_a_store_of_a_block_orders_a_wait_of_compute_before_its_push(
    session, script, compute, is_ordered
):
    reader = "with spare.reserve() as a:\n  ttl.copy(inp[0, 0], a).wait()\n"
    reader += "with spare.wait() as a:\n  ttl.copy(a, out[0, 0]).wait()\n"
    reader += "with src.reserve() as a:\n  ttl.copy(inp[0, 1], a).wait()"
    writer = "with dst.wait() as token:\n  pass\n"
    writer += "with other.reserve() as a:\n  ttl.copy(out[0, 0], a).wait()\n"
    writer += "with other.wait() as a:\n  ttl.copy(a, out[0, 1]).wait()"
    more = "".join(
        f"    {n} = ttl.make_dataflow_buffer_like(inp, shape=(1, 1))\n" for n in ("spare", "other")
    )
    text = script(compute, reader=reader, writer=writer).replace("    src = ", f"{more}    src = ")
    (judgement,) = session.judge([from_script(text)])
    assert judgement.verdict == ("pass" if is_ordered else "unsupported"), judgement.detail
