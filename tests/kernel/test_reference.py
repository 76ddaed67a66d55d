"""The executor against results worked out here with numpy, and the three classes of kernel."""

import numpy as np
import pytest

from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.meaning import Legality, meaning

TARGET = KernelTarget()


def results(kernel):
    """The input tiles by row and column, and the tiles written, in order."""
    inp, out = meaning(kernel).tensors()
    return inp.before.reshape(2, 8, 32, 32), out


def stored(expression):
    return f"a = src.wait()\nb = src.wait()\nwith dst.reserve() as o:\n    o.store({expression})"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a - b", lambda a, b: a - b),
        ("b * a + a", lambda a, b: b * a + a),
        ("a @ b", lambda a, b: a @ b),
        ("ttl.matmul(a, b, transpose_rhs=True)", lambda a, b: a @ b.T),
        ("ttl.math.transpose(a) + b", lambda a, b: a.T + b),
        ("ttl.math.gt(a, b)", lambda a, b: a > b),
        ("ttl.math.floor(a * 0.25) * b", lambda a, b: np.floor(a / 4) * b),
        ("ttl.block.broadcast(a, dims=[0], shape=b.shape)", lambda a, b: a[:1] + 0 * b),
        ("ttl.block.broadcast(a, dims=[-1], shape=(1, 1))", lambda a, b: a[:, :1] + 0 * b),
        ("ttl.block.fill(2, shape=(1, 1)) - b", lambda a, b: 2 - b),
    ],
)
def test_exact_functions_are_compared_exactly(kernel, expression, expected):
    inp, out = results(kernel(stored(expression), reads=2))
    assert out.bound is None
    assert np.array_equal(out.value[0], expected(inp[0, 0], inp[0, 1]))


def test_a_reduction_defines_only_its_first_column(kernel):
    inp, out = results(kernel(stored("ttl.math.reduce_sum(a, dims=[1])"), reads=2))
    assert np.array_equal(out.value[0, :, 0], inp[0, 0].sum(1))
    assert not out.bound[0, :, 0].any()
    assert np.isinf(out.bound[0, :, 1:]).all()


def test_a_bound_is_a_few_ulps_and_grows_with_each_inexact_step(kernel):
    inp, once = results(kernel(stored("ttl.math.exp(a)"), reads=2))
    _, twice = results(kernel(stored("ttl.math.exp(a) * ttl.math.exp(b)"), reads=2))
    assert np.allclose(once.value[0], np.exp(inp[0, 0]))
    relative = once.bound / once.value
    assert 2**-8 < relative.min() <= relative.max() < 2**-5
    assert (twice.bound / twice.value > 2 * relative).all()


def test_elements_outside_a_domain_are_not_compared(kernel):
    inp, out = results(kernel(stored("ttl.math.log(a)"), reads=2))
    assert np.array_equal(np.isinf(out.bound[0]), inp[0, 0] < 0)


def test_input_tiles_differ_from_each_other_and_from_their_transposes(kernel):
    tiles = results(kernel(stored("a"), reads=2))[0].reshape(-1, 32, 32)
    assert len({tile.tobytes() for tile in (*tiles, *tiles.swapaxes(1, 2))}) == 2 * len(tiles)


def test_accumulation_assigns_first_and_then_adds(kernel):
    body = """
    with dst.reserve() as o:
        for i in range(3):
            with src.wait() as a:
                o += a
    """
    inp, out = results(kernel(body, reads=3))
    assert np.array_equal(out.value[0], inp[0, :3].sum(0))


def test_a_value_outlives_the_release_of_its_source(kernel):
    body = """
    with src.wait() as a:
        v = ttl.math.neg(a)
    with src.wait() as a, dst.reserve() as o:
        o.store(v + a)
    """
    inp, out = results(kernel(body, reads=2, blocks=1))
    assert np.array_equal(out.value[0], inp[0, 1] - inp[0, 0])


def test_nodes_take_their_own_paths(kernel):
    body = """
    x, y = ttl.node(dims=2)
    with src.wait() as a, dst.reserve() as o:
        if x == 0:
            o.store(a)
        else:
            o.store(a * a)
    """
    found = meaning(kernel(body, grid=(2, 1)))
    written = found.run.tensors["out"].written
    assert [written[x, 0][0].function for x in (0, 1)] == ["copy", "mul"]


def test_an_omitted_pop_follows_the_last_use_and_so_frees_a_buffer_of_one_block(kernel):
    body = """
    o = dst.reserve()
    a = src.wait()
    o.store(a)
    b = src.wait()
    o.store(b)
    """
    inp, out = results(kernel(body, reads=2, blocks=1))
    assert np.array_equal(out.value[0], inp[0, 1])
    held_too_long = meaning(kernel(body + "o.store(a)", reads=2, blocks=1))
    assert held_too_long.violation == "thread-blocks-itself"


def test_queues_count_tiles(kernel):
    body = """
    a = src.wait()
    pop_tiles(a, 1)
    with src.wait() as b, dst.reserve() as o:
        o.store(b)
    """
    program = kernel(body, reads=2, width=2)
    inp, out = results(program)
    assert np.array_equal(out.value, inp[0, 1:3])
    assert meaning(program).leftovers() == {((0, 0), "src"): 1}


USE = "with dst.reserve() as o:\n    o.store(a)\n"


@pytest.mark.parametrize(
    ("body", "violation"),
    [
        (f"a = src.wait()\n{USE}a.pop()\na.pop()", "double-release"),
        (f"a = src.wait()\na.pop()\n{USE}", "read-after-release"),
        (f"a = src.wait()\n{USE}o.store(a)", "write-after-release"),
        (f"a = src.wait()\n{USE}a.push()", "wrong-release-kind"),
        (f"a = src.wait()\n{USE}a.pop()\nb = dst.wait()", "two-consumers"),
        (f"a = src.wait()\n{USE}a.pop()\nb = src.wait()\nb.pop()\nc = src.wait()", "more-waits"),
        (
            f"a = src.wait()\npop_tiles(a, 1)\nfor i in range(1):\n    b = src.wait()\n{USE}",
            "read-after-partial-pop",
        ),
    ],
)
def test_illegal_kernels(kernel, body, violation):
    found = meaning(kernel(body, reads=2, width=2))
    assert found.legality == Legality.ILLEGAL
    assert found.violation.startswith(violation)


@pytest.mark.parametrize(
    ("body", "legality"),
    [
        (f"a = src.wait()\nb = src.wait()\n{USE}", Legality.LEGAL),
        (f"a = src.wait()\nfor i in range(1):\n    b = src.wait()\n{USE}", Legality.DECLINABLE),
        (
            f"x, y = ttl.node(dims=2)\nif x == 0:\n    a = src.wait()\nif x == 0:\n"
            f"    {USE.replace('    ', '        ')}",
            Legality.DECLINABLE,
        ),
    ],
)
def test_kernels_that_have_a_meaning(kernel, body, legality):
    program = kernel(body, reads=2)
    inp, out = results(program)
    assert meaning(program).legality == legality
    assert np.array_equal(out.value[0], inp[0, 0])


@pytest.mark.parametrize(
    ("body", "reads", "reason"),
    [
        ("a = src.wait()\nwith dst.reserve() as o:\n    pass", 1, "nothing wrote"),
        (f"a = src.wait()\nb = src.wait()\nb.pop()\n{USE}", 2, "freed its slot"),
        (f"for i in range(9):\n    a = src.wait()\n{USE}", 9, "outside its tensor"),
    ],
)
def test_undefined_kernels_have_no_meaning(kernel, body, reads, reason):
    with pytest.raises(Undefined, match=reason):
        meaning(kernel(body, reads=reads))


def test_two_nodes_writing_one_tile_are_not_judged(kernel):
    writer = "with dst.wait() as done:\n    ttl.copy(done, out[0, 0]).wait()"
    with pytest.raises(Unsupported, match="another thread"):
        meaning(kernel(f"a = src.wait()\n{USE}", grid=(2, 1), writer=writer))


def test_endless_work_is_refused(kernel):
    with pytest.raises(Unsupported, match="limit"):
        meaning(kernel("for i in range(2000000000):\n    pass"))


def test_an_omitted_pop_waits_for_a_value_that_the_block_was_added_to(kernel):
    body = "a = src.wait()\nb = src.wait()\nv = a * a\nv += b\n" + USE.replace("(a)", "(v)")
    assert "value-used-after-release" not in TARGET.features(kernel(body, reads=2))


def test_a_product_with_a_carried_value_may_meet_a_dirty_register(kernel):
    body = "a = src.wait()\nv = ttl.math.neg(a)\nfor i in range(1):\n"
    body += "    v += v + ttl.math.neg(v) + a * v\n" + USE.replace("(a)", "(v)")
    assert "product-after-register-operation" in TARGET.features(kernel(body))


def test_a_kernel_that_needs_one_of_two_held_blocks_freed_early_is_at_fault(kernel):
    body = "o = dst.reserve()\np = dst.reserve()\na = src.wait()\no.store(a)\np.store(a)\n"
    body += "a.pop()\no.push()\nb = src.wait()\np.push()"
    reader = """
    with src.reserve() as first:
        ttl.copy(inp[0, 0], first).wait()
    with dst.wait() as done:
        ttl.copy(done, out[0, 0]).wait()
    with src.reserve() as second:
        ttl.copy(inp[0, 1], second).wait()
    """
    with pytest.raises(Undefined, match="released together"):
        meaning(kernel(body, reader=reader, writer="pass"))
