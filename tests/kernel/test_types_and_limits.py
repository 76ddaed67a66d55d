"""Ranks, formats, layouts and declarations, and kernels at the chip's limits.

type_reports.json lists scripts that were written from public reports. It is model-labelled.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import storing
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.refusals import judge_failure
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.errors import Undefined
from ttfuzz.reference.kernel.language.formats import RARE_DTYPES
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import operation, script
from ttfuzz.reference.kernel.text.reader import from_script

TARGET = KernelTarget()
CASES = Path(__file__).parent / "cases" / "scripts"
REPORTS = json.loads((CASES / "type_reports.json").read_text())
WORKING = (
    *RARE_DTYPES,
    *("block-floats-in-compute", "integers-in-compute", "same-dtype-cast", "shared-tile"),
    *("rank-3-block", "rank-4-block", "rank-4-tensor", "ragged-tensor", "sharded-tensor"),
    *("tensor-passed-twice", "unused-tensor", "unused-buffer"),
    *("full-l1", "all-buffers", "all-blocks", "all-registers", "all-nodes"),
    *("value-used-twice", "several-carried-values", "broadcast-of-reduction"),
    "matmul-added-to-product",
)


@pytest.fixture(scope="module")
def having(bugs):
    """A kernel with these features, which meets no other known bug of the newest release."""
    live = [trigger for bug in bugs if not bug.entry.fixed_in for trigger in bug.entry.triggers]

    def generate(*features, seed=0, missing=frozenset()):
        wanted = frozenset(features)
        avoid = tuple(trigger for trigger in live if not trigger <= wanted)
        return TARGET.generate(SeededChoices(*features, seed), Steering(missing, avoid, wanted))

    return generate


def reduced(kernel, fails):
    start = 0
    while True:
        smaller = (each for each in TARGET.smaller_from(kernel, start) if fails(each[1]))
        if step := next(smaller, None):
            start, kernel = step
        elif start:
            start = 0
        else:
            return kernel


@pytest.mark.parametrize("release", ["1.0.1", "1.1.1", "1.1.6"])
def test_check_agrees_with_the_reports(session_of, release):
    for name, report in REPORTS.items():
        if release in report["bug_on"] + report["right_on"]:
            ((_, judgement),) = session_of(release).check(CASES / name)
            assert judgement.verdict.is_bug if release in report["bug_on"] else judgement.is_sound


@pytest.mark.parametrize(
    ("features", "release", "symptom"),
    [
        ("over-memory-budget", "1.0.1", "l1-exceeded"),
        ("illegal:copy-between-dtypes", "1.0.1", "copy-between-dtypes"),
        ("tiles-past-second-dimension", "1.0.1", "deadlock"),
        ("same-dtype-cast", "1.1.1", "tile data types must differ"),
        ("uint16 integers-in-compute", "1.1.6", "ssertion"),
        ("small-tiles", "1.1.6", "page-size"),
        ("reserved-block-read reserved-block-copied-out", "1.1.6", "outside-window"),
        ("unused-buffer-before-used", "1.1.6", "Missing CB config"),
    ],
)
def test_generation_finds_what_was_reported(session_of, having, features, release, symptom):
    session = session_of(release)
    missing = session.missing_features()
    kernels = (having(*features.split(), seed=seed, missing=missing) for seed in range(30))
    # To find the cause of a refusal among several excuses takes seconds.
    plain = (kernel for kernel in kernels if set(meaning(kernel).excuses) <= set(features.split()))
    judgements = (session.judge([kernel])[0] for kernel in plain)
    assert any(each.verdict.is_bug and symptom in each.symptom for each in judgements)


def test_each_construct_is_compared_and_reads_back(session, having):
    kernels = [having(feature, seed=seed) for feature in WORKING for seed in range(2)]
    assert [from_script(script(kernel)) for kernel in kernels] == kernels
    judged = list(zip(kernels, session.judge(kernels), strict=True))
    assert [(operation(k), j.detail) for k, j in judged if j.verdict.is_bug] == []
    assert set(WORKING) <= set().union(*(TARGET.features(k) for k, j in judged if j.compared))


@pytest.mark.parametrize(
    "features",
    [
        "rank-4-block tiles-past-second-dimension ragged-tensor sharded-tensor",
        "small-tiles unused-buffer unused-tensor tensor-passed-twice rank-4-tensor",
        "full-l1 bfloat8_b",
        "all-nodes all-blocks same-dtype-cast",
        "all-buffers uint8",
    ],
)
def test_what_does_not_matter_is_reduced_away(having, features):
    kernel = reduced(having(*features.split()), lambda each: "store" in TARGET.features(each))
    assert TARGET.features(kernel).isdisjoint(features.split()), operation(kernel)


@pytest.mark.parametrize(
    "feature",
    ["unused-buffer-before-used", "unused-tensor", "tiles-past-second-dimension", "small-tiles"],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_the_rest_is_reduced_around_what_matters(having, feature, seed):
    kernel = having(feature, "op:add", seed=seed)
    kernel = reduced(kernel, lambda each: {feature, "store"} <= TARGET.features(each))
    assert len(list(tree.all_statements(kernel))) <= 7, operation(kernel)


@pytest.mark.parametrize(
    ("value", "tiles", "verdict"),
    [
        (op("+", "a", "b"), 713, "wrong-reject"),
        (op("+", "a", "b"), 714, "pass"),
        # The compiler needs buffers of its own for this one.
        (m.Op("reduce_sum", (op("+", "a", "b"),), dims=(0,)), 713, "pass"),
    ],
)
def test_a_kernel_that_just_fits_l1_may_not_be_refused(value, tiles, verdict):
    plain = storing(value)
    ballast = m.Buffer("ballast", "inp", (1, tiles - 6), 1)
    found = meaning(replace(plain, buffers=(*plain.buffers, ballast)))
    refusal = CompileFailure("diagnostic", "total allocation exceeds L1 budget")
    assert judge_failure(found, refusal).verdict == verdict


@pytest.mark.parametrize(
    "feature",
    [
        *("over-memory-budget", "too-many-buffers", "too-many-blocks"),
        "expression-exceeds-registers",
        *("grid-exceeds-chip", "rank-1-tensor", "rank-1-block", "row-major", "missing-thread"),
    ],
)
def test_a_kernel_just_over_a_limit_is_declined(session, having, feature):
    judgements = (session.judge([having(feature, seed=seed)])[0] for seed in range(12))
    assert any(feature in judgement.declined_for for judgement in judgements)


@pytest.mark.parametrize("feature", ["rank-1-tensor", "rank-1-block"])
def test_rank_1_means_a_row_of_tiles(having, feature):
    kernel = having(feature)
    rows = replace(
        kernel,
        tensors=tuple(replace(t, shape=(32, t.shape[-1])) for t in kernel.tensors),
        buffers=tuple(replace(buffer, shape=(1, 1)) for buffer in kernel.buffers),
    )
    (*_, result), (*_, expected) = meaning(kernel).tensors(), meaning(rows).tensors()
    assert len(result.value) == 1
    assert np.array_equal(result.value, expected.value)


def test_values_that_feed_each_other_through_a_loop_are_worked_out(kernel):
    body = """
        with src.wait() as a:
            v = a * a
            w = a + a
            for i in range(6):
                v = v + w
                w = w - v
                with dst.reserve() as o:
                    o.store(ttl.math.neg(w))
        """
    inp, out = meaning(kernel(body, writes=6)).tensors()
    a = inp.before[0]
    v, w = a * a, a + a
    for tile in out.value:
        v = v + w
        w = w - v
        assert np.array_equal(tile, -w)
    assert len(out.value) == 6


def test_block_floats_that_are_not_tiled_have_no_meaning():
    tensor = m.Tensor("inp", (32, 32), "bfloat8_b", tile=m.ROW_MAJOR)
    with pytest.raises(Undefined, match="not tiled"):
        meaning(m.Kernel((1, 1), (tensor,), (), ()))
