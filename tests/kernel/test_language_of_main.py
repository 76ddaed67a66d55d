"""What the reference makes of constructs that no release has. No compiler is needed."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.generators.kernel.fixed.specimens import specimens, storing
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.language.single_body import in_nearest_form
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script


def storing_text(value):
    return from_script(script(storing()).replace("o.store(a)", f"o.store({value})"))


def result(kernel):
    out = meaning(kernel).tensors()[1]
    return out.value[0], None if out.bound is None else out.bound[0]


def test_a_scale_multiplies_the_argument_of_exp():
    operand, _ = result(storing())
    value, bound = result(storing_text("ttl.math.exp(a, scale=1 / 2, iterations=8)"))
    assert np.allclose(value, np.exp(operand / 2))
    assert (bound < 0.04 * value).all()


def test_the_bound_of_exp_allows_for_a_cut_scale_and_for_the_fast_form():
    operand, _ = result(storing())
    value, bound = result(storing_text("ttl.math.exp(a, scale=2.015)"))
    assert (abs(np.exp(operand * 2.0) - value) <= bound).all()
    value, bound = result(storing_text("ttl.math.exp(a, approx=True, scale=None)"))
    assert (bound > 0.062 * value).all() and (bound < 0.15 * value).all()


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("ttl.math.exp(a, iterations=4)", Unsupported),
        ("ttl.math.reduce_sum(a, dims=[0], shape=(1, 2))", Undefined),
        ("ttl.block.squeeze(a, dims=[0])", Unsupported),
        ("ttl.block.unsqueeze(a, dims=[3])", Undefined),
        ("ttl.block.unsqueeze(a, dims=[0])", Undefined),
    ],
)
def test_what_has_no_meaning(value, error):
    with pytest.raises(error):
        meaning(storing_text(value))


def test_views_keep_the_order_of_tiles():
    plain = storing(shape=(1, 2))
    text = script(plain).replace(
        "o.store(a)",
        "o.store(ttl.block.squeeze(ttl.math.neg(ttl.block.unsqueeze(a, [-1, 0])), [0, 3]))",
    )
    viewed, expected = (meaning(each).tensors()[1].value for each in (from_script(text), plain))
    assert np.array_equal(viewed, -expected)


def test_a_block_that_two_threads_use_cannot_be_split():
    text = script(specimens()["single-body"]).replace("as o:", "as slot:").replace(" o.", " slot.")
    with pytest.raises(ValueError, match="`slot`, which several threads use"):
        from_script(text)


def test_what_main_would_refuse_in_one_body_is_written_as_threads():
    kernel = specimens()["single-body"]
    compute, *moving = kernel.threads
    (block,) = compute.body
    steps = (*block.items, m.Assign("v", block.body[0].value), m.Store("o", m.Name("v")))
    unanchored = replace(kernel, threads=(replace(compute, body=steps), *moving))
    assert in_nearest_form(kernel, "single-body").form == "single-body"
    assert in_nearest_form(unanchored, "single-body").form == "threads"
