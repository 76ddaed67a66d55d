"""Main's language: it is generated, it passes where it is right, and a wrong variant fails."""

import subprocess
import sys
from contextlib import closing
from itertools import islice

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import specimens
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.features.catalogue import UNRELEASED
from ttfuzz.reference.kernel.meaning import Legality, meaning

TARGET = KernelTarget()
LIVE = [bug.entry for bug in known_bugs.load("kernel", None) if not bug.entry.fixed_in]
AVOID = tuple(trigger for entry in LIVE for trigger in entry.triggers)

COMPOSED = """\
import torch, ttl, ttnn

WIDTH = 2


def make(factor):
    @ttl.operation()
    def load(tensor, into: ttl.DFB, column):
        with into.reserve() as blk:
            ttl.copy(tensor[0, column], blk).wait()

    @ttl.operation()
    def subtract(left: ttl.DFB, right: ttl.DFB, out):
        result = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)
        for i in range(WIDTH):
            with left.wait() as a, right.wait() as b, result.reserve() as blk:
                blk.store(a - b * factor)
            with result.wait() as done:
                ttl.copy(done, out[0, i]).wait()

    @ttl.operation(grid=(1, 1))
    def outer(x, y, z):
        p = ttl.make_dataflow_buffer_like(x, shape=(1, 1), block_count=2)
        q = ttl.make_dataflow_buffer_like(y, shape=(1, 1), block_count=2)
        for i in range(WIDTH):
            load(x, p, i)
            load(y, column=1 - i, into=q)
        subtract(p, q, z)

    return outer


device = ttnn.open_device(device_id=0)
data = [torch.randn(32, 64).bfloat16() for _ in range(3)]
make(2.0)(*(ttnn.from_torch(each, layout=ttnn.TILE_LAYOUT, device=device) for each in data))
"""


def legal_kernels(feature, count):
    steering = Steering(avoid=AVOID, wanted=frozenset({feature}))
    kernels = (TARGET.generate(SeededChoices(feature, seed), steering) for seed in range(99))
    return list(islice((k for k in kernels if meaning(k).legality == Legality.LEGAL), count))


@pytest.fixture(scope="module")
def release():
    with closing(KernelSession(resolve(DEFAULT_RELEASE, print), Setup(DEFAULT_RELEASE))) as opened:
        yield opened


def test_probing_tells_who_has_the_new_language(session, release):
    assert release.missing_features() >= UNRELEASED
    assert not session.missing_features() & UNRELEASED
    assert TARGET.optional_features >= UNRELEASED


@pytest.mark.parametrize(
    ("feature", "variant"),
    [
        ("reduction-shape", "shape-changes-reduction"),
        ("exp-options", "scale-dropped"),
        ("op:squeeze", "view-changes-values"),
        ("single-body", "copies-out-of-order"),
        ("composition", "arguments-swapped"),
    ],
)
def test_generated_kernels_pass_and_catch_a_wrong_variant(session, imitation, feature, variant):
    kernels = legal_kernels(feature, 6)
    assert [TARGET.loads(TARGET.dumps(kernel)) for kernel in kernels] == kernels
    judgements = session.judge(kernels)
    assert [judgement.detail for judgement in judgements if judgement.verdict.is_bug] == []
    assert sum(judgement.compared for judgement in judgements) >= 5
    imitation.go_wrong(variant)
    assert any(judgement.verdict.is_bug for judgement in session.judge(kernels))


@pytest.mark.parametrize("feature", sorted(UNRELEASED - {"op:unsqueeze"}))
def test_check_judges_it_or_says_that_the_compiler_lacks_it(session, release, tmp_path, feature):
    (path := tmp_path / "kernel.py").write_text(TARGET.dumps(specimens()[feature]))
    ((kernel, judgement),) = session.check(path)
    assert judgement.verdict == Verdict.PASS and judgement.compared
    assert feature in TARGET.features(kernel)
    ((_, judgement),) = release.check(path)
    assert judgement.verdict == Verdict.UNSUPPORTED
    assert "lacks" in judgement.detail and feature in judgement.detail


def test_a_written_composition_is_checked_and_reduced(session, imitation, tmp_path):
    (path := tmp_path / "composed.py").write_text(COMPOSED)
    ((kernel, judgement),) = session.check(path)
    assert judgement.verdict == Verdict.PASS and judgement.compared
    assert "ttl.DFB" in TARGET.dumps(kernel)
    imitation.go_wrong("arguments-swapped")
    assert session.check(path)[0][1].verdict == Verdict.WRONG_VALUE


def test_run_blames_the_line_in_the_called_operation(imitation, tmp_path):
    (path := tmp_path / "composed.py").write_text(COMPOSED)
    command = [
        sys.executable,
        "-m",
        "ttfuzz",
        "run",
        "--compiler",
        str(imitation.python),
        str(path),
    ]
    imitation.go_wrong("arguments-swapped")
    wrong = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert wrong.returncode == 1
    assert "composed.py:17" in wrong.stdout + wrong.stderr


def test_a_wrong_split_is_reduced_in_its_own_form(session, imitation):
    kernels = legal_kernels("single-body", 6)
    imitation.go_wrong("copies-out-of-order")
    judged = zip(kernels, session.judge(kernels), strict=True)
    kernel = min((k for k, j in judged if j.verdict.is_miscompile), key=TARGET.size)
    fails = (k for k in TARGET.smaller(kernel) if session.judge([k])[0].verdict.is_miscompile)
    smaller = TARGET.tidy(next(fails))
    assert smaller.form != "threads"
    assert session.judge([smaller])[0].verdict.is_miscompile
