"""No pass without evidence, and no bug without a fault of the compiler's."""

import json
import shlex
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.unconstructed import unconstructed
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.engine.commands.check_files import status_of, worst_in
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.toolchains.toolchain import resolve
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence
from ttfuzz.reference.kernel.text.reader import from_script

SCRIPTS = Path(__file__).parent / "cases/scripts"
NEGATE = "with src.wait() as a, dst.reserve() as o:\n    o.store(ttl.math.neg(a))"
REBINDS = "x, y = ttl.node(dims=2)\nk = 0\nif x == 1:\n    k = x\n"
TWO_CONSUMERS = "with src.wait() as extra:\n    pass"

# Each fault is asked for by a comment in the kernel's file, so one warm compiler has them all.
FAULTS = """\
import os, random, resource
import ttnn
from ttl import kernel_runner, ttl_api

compile_kernel, emit = ttl_api._compile_kernel, ttl_api.ttkernel_to_cpp_by_name
text = ""


def faulty_compile(function, *arguments, **keywords):
    global text
    text = open(function.__code__.co_filename).read()
    if "# small files" in text:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
    if "ttl.math.abs" in text:
        raise ValueError("absolute values are out of fashion")
    if "--ttl-strict-f32-acc" in text and "ttl.math.relu" in text:
        raise ValueError("strict accumulation cannot be combined with this")
    return compile_kernel(function, *arguments, **keywords)


def faulty_emit(module, name):
    return emit(module, name) + f"// {os.getpid()}\\n" * ("# unstable" in text)


def faulty_buffers(**given):
    if "# buffers on one node" in text:
        first = ttnn.CoreCoord(0, 0)
        given["core_ranges"] = ttnn.CoreRangeSet([ttnn.CoreRange(first, first)])
    return buffers(**given)


def faulty_kernels(**given):
    described = kernels(**given)
    if "# low fidelity" in text:
        described[0].config.math_fidelity = ttnn.MathFidelity.LoFi
    return described


buffers, kernels = kernel_runner.build_cb_descriptors, kernel_runner.build_kernel_descriptors
kernel_runner.build_cb_descriptors = faulty_buffers
kernel_runner.build_kernel_descriptors = faulty_kernels
kernel_runner.normalize_program_hash = lambda given: 1 if "# one hash" in text else given
ttl_api._compile_kernel, ttl_api.ttkernel_to_cpp_by_name = faulty_compile, faulty_emit
"""


@pytest.fixture(scope="module")
def faulty(session, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "sitecustomize.py").write_text(FAULTS)
    python = folder / "python"
    release = shlex.quote(str(session.compiler.toolchain.python))
    python.write_text(f'#!/bin/sh\nexport PYTHONPATH={folder}\nexec {release} "$@"\n')
    python.chmod(0o755)
    with closing(KernelSession(resolve(str(python), print), Setup(str(python)))) as opened:
        yield opened


@pytest.fixture
def check(session, tmp_path):
    def run(text, using=session):
        (path := tmp_path / "kernel.py").write_text(text)
        return worst_in(using, path)[1]

    return run


def test_a_pass_that_names_no_evidence_is_no_pass():
    assert on_evidence(Judgement(Verdict.PASS)).verdict == Verdict.UNSUPPORTED
    assert on_evidence(Judgement(Verdict.PASS, "declined: no", "declined")).verdict == "unsupported"
    assert on_evidence(Judgement(Verdict.PASS, compared=True)).evidence


@pytest.mark.parametrize(
    ("name", "release", "verdict", "status", "words"),
    [
        ("dies_between_calls", "1.1.6", "unsupported", 2, "py:42: KeyError"),
        ("refused_for_another_reason", "1.1.6", "wrong-reject", 1, "arith.xori"),
        ("writes_nothing", "1.1.6", "unsupported", 2, "writes no tensor"),
        ("grid_1024", "1.1.6", "unsupported", 2, "13x10"),
        ("own_race_two_nodes", "1.1.6", "invalid", 2, "a race in the source"),
        ("uint16_add", "1.1.6", "crash", 1, "Unsupported tile type"),
        ("reserved_block_copied_out", "1.1.6", "protocol", 1, "has no page of it acquired"),
        ("cache_after_repeated_argument", "1.1.6", "wrong-value", 1, "tile out"),
        ("cache_after_repeated_argument_control", "1.1.6", "pass", 0, ""),
        ("buffers_exceed_l1", "1.0.4", "protocol", 1, "L1"),
        ("buffers_exceed_l1", "1.1.1", "pass", 0, "exceeds L1 budget"),
        ("pipe_cycle_through_full_buffer", "1.1.6", "wrong-accept", 1, "waits on semaphore"),
        ("pipe_cycle_through_full_buffer_control", "1.1.6", "pass", 0, ""),
        ("block_copied_to_float32_tensor", "1.1.6", "pass", 0, "must match"),
        ("unused_first_buffer", "1.1.6", "wrong-reject", 1, "Missing CB config"),
    ],
)
def test_a_reported_case(session_of, name, release, verdict, status, words):
    _, judgement = worst_in(session_of(release), SCRIPTS / f"{name}.py")
    assert (judgement.verdict, status_of([judgement])) == (verdict, status)
    assert words in judgement.detail
    assert bool(judgement.evidence) == (verdict == "pass")


def test_a_pass_says_which_timings_it_covers(session_of):
    _, judgement = worst_in(session_of("1.1.6"), SCRIPTS.parent / "pipe_unicast_once_control.py")
    assert judgement.evidence.endswith("the reference, under every timing of its signals")


def test_each_call_gets_its_own_verdict_on_the_command_line():
    command = [sys.executable, "-m", "ttfuzz", "check", "--json", "dies_between_calls.py"]
    result = subprocess.run(command, cwd=SCRIPTS, capture_output=True, text=True)
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["verdict"], answer["judged"]) == (2, "unsupported", 1)
    (call,) = answer["calls"]
    assert (call["verdict"], call["evidence"]) == ("pass", "8,192 elements equal the reference")
    assert call["subject"].endswith("dies_between_calls.py:39")


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ("import sys\nsys.exit(0)", "pass"),
        ("def main():\n    raise SystemExit\nif __name__ == '__main__':\n    main()", "pass"),
        ("import sys\nsys.exit(0)\noperation()", "unsupported"),
        ("for i in range(2):\n    raise SystemExit", "unsupported"),
        ("import sys\nsys.exit(3)", "unsupported"),
        ("os._exit(0)", "unsupported"),
        ("os.abort()", "unsupported"),
        ("try:\n    operation(1)\nexcept:\n    pass", "unsupported"),
    ],
)
def test_only_a_script_that_finishes_can_pass(check, script, ending, verdict):
    judgement = check(script(NEGATE) + ending)
    assert (judgement.verdict, judgement.parts[0].verdict) == (verdict, "pass")


@pytest.mark.parametrize(
    "second_call", ["operation(*tensors, scale=2.0)", "Given.bias = 2.0\noperation(*tensors)"]
)
def test_a_stale_kernel_from_the_cache_is_a_wrong_value(check, script, second_call):
    text = script(NEGATE.replace("ttl.math.neg(a)", "a * factor"))
    text = text.replace("(inp, out):", "(inp, out, scale=1.0):\n    factor = scale * Given.bias")
    text = text.replace("\noperation(", "\nclass Given:\n    bias = 1.0\ntensors = (")
    judgement = check(f"{text}operation(*tensors)\noperation(*tensors)\n{second_call}")
    assert [part.verdict for part in judgement.parts] == ["pass", "wrong-value"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("grid=(1, 1)", "grid=(1, 1, 1)"),
        ("grid=(1, 1)", "grid=(1, 1), tiled=False"),
        ("grid=(1, 1)", "grid=(1, 1), options='--ttl-nonesuch'"),
        ("def compute()", "def compute(argument)"),
        ("neg(a)", "reduce_sum(a, dims=[2])"),
        ("neg(a)", "reduce_sum(a, dims=[])"),
        ("inp[x, i]", f"inp[x, i{' + 0' * 400}]"),
        (
            "    src = ",
            "    more = [ttl.make_dataflow_buffer_like(inp, shape=(1, 1)) for _ in range(64)]\n"
            "    src = ",
        ),
    ],
)
def test_a_right_refusal_is_no_bug(check, script, old, new):
    judgement = check(script(NEGATE).replace(old, new))
    assert not judgement.verdict.is_bug
    assert not judgement.compared


def test_a_variable_that_the_compiler_misses_is_no_bug(check, script, monkeypatch):
    text = script(NEGATE).replace(
        "import torch", "os.environ['TTLANG_PERF_SERV'] = '1'\nimport torch"
    )
    text = text.replace("import torch", "os.environ.pop('TT_METAL_HOME', None)\nimport torch")
    judgement = check(text)
    assert judgement.verdict == Verdict.UNSUPPORTED
    assert "TT_METAL_HOME" in judgement.detail


def test_a_limit_on_file_size_is_no_bug(check, script, faulty):
    text = script(NEGATE) + "# small files"
    assert check(text, faulty).verdict == Verdict.UNSUPPORTED
    with pytest.raises(SetupError, match="File too large"):
        faulty.compiler.compile(text)


def test_output_that_changes_between_compilations_is_a_finding(check, script, faulty):
    judgement = check(script(NEGATE) + "# unstable", faulty)
    assert (judgement.verdict, judgement.symptom) == ("crash", "unstable-output")


@pytest.mark.parametrize(
    ("function", "verdict", "words"),
    [("abs", "wrong-reject", "with or without"), ("relu", "pass", "strict accumulation")],
)
def test_a_refusal_is_due_only_if_it_goes_with_the_feature(
    faulty, kernel, function, verdict, words
):
    program = replace(kernel(NEGATE.replace("neg", function)), options=("--ttl-strict-f32-acc",))
    (judgement,) = faulty.judge([program])
    assert judgement.verdict == verdict
    assert words in judgement.detail
    assert judgement.refusal in judgement.detail


def test_a_net_that_is_tested_and_has_no_callback_is_declined_in_known_words(faulty):
    (judgement,) = faulty.judge([unconstructed(SeededChoices(0))["net-without-callback"]])
    assert judgement.declined_for == ("net-without-callback",)


def test_an_illegal_kernel_that_is_refused_for_another_reason_is_no_pass(faulty, script):
    def judged(function):
        text = script(NEGATE.replace("neg", function), reads=2)
        intruder = "\n" + "".join(f"        {line}\n" for line in TWO_CONSUMERS.splitlines())
        return faulty.judge(
            [from_script(text.replace("def writer():\n", "def writer():" + intruder))]
        )

    assert [j.verdict for j in (*judged("neg"), *judged("abs"))] == ["pass", "unsupported"]


@pytest.mark.parametrize(
    ("compute", "reader", "words"),
    [
        (NEGATE.replace("neg", "abs"), "pass", "out of fashion"),
        ("pass", REBINDS + "if k == 0:\n    with src.wait() as a:\n        pass", "changes type"),
    ],
)
def test_a_refusal_is_not_due_to_an_excuse_that_only_goes_with_its_cause(
    faulty, kernel, compute, reader, words
):
    """Nothing fills `src`, and whatever removes the wait for it also removes the real cause."""
    (judgement,) = faulty.judge([kernel(compute, reader=reader, writer="pass")])
    assert judgement.verdict == "unsupported" and words in judgement.refusal


def test_a_build_is_known_by_its_content(session, session_of, faulty):
    assert len({session.build, session_of("1.1.1").build, faulty.build}) == 3
    assert session.compiler.identify() == session.compiler.identify()


@pytest.mark.parametrize(
    "ending",
    [
        "import threading\nthreading.Thread(target=lambda: 1 / 0).start()",
        "import atexit\natexit.register(lambda: 1 / 0)",
        "try:\n    raise SystemExit\nexcept ValueError:\n    pass\nelse:\n    operation()",
    ],
)
def test_work_that_is_lost_beside_the_main_line_is_no_pass(check, script, ending):
    assert check(script(NEGATE) + ending).verdict == Verdict.UNSUPPORTED


def test_a_body_may_draw_random_numbers(check, script):
    text = script(NEGATE.replace("ttl.math.neg(a)", "a * factor"))
    drawing = "(inp, out):\n    factor = float(random.randrange(1, 200))"
    text = text.replace("(inp, out):", drawing).replace("import os", "import os, random")
    assert check(text).verdict == Verdict.PASS


def test_inherited_options_are_the_kernels_own(kernel, monkeypatch):
    monkeypatch.setenv("TTLANG_COMPILER_OPTIONS", "--no-ttl-compiler-dfbs")
    needs_a_buffer = kernel(NEGATE.replace("neg(a)", "transpose(a + a)"))
    with closing(KernelSession(resolve("1.1.6", print), Setup("1.1.6"))) as inheriting:
        (judgement,) = inheriting.judge([needs_a_buffer])
    assert (judgement.verdict, judgement.symptom) == ("pass", "declined")


def test_a_file_that_a_variable_names_wrongly_is_no_bug(check, script):
    setting = "os.environ['TTLANG_FINAL_MLIR'] = '/nonesuch/final.mlir'\nimport torch"
    assert check(script(NEGATE).replace("import torch", setting)).verdict == Verdict.UNSUPPORTED


@pytest.mark.parametrize(
    ("fault", "verdict", "words"),
    [
        ("# buffers on one node", "protocol", "not allocated on node (1, 0)"),
        ("# low fidelity", "unsupported", "fidelity"),
        ("# one hash", "unsupported", "two programs with one hash"),
    ],
)
def test_a_fault_of_the_runner_is_no_pass(check, script, faulty, fault, verdict, words):
    two_operations = script(NEGATE, grid=(2, 1)) + script(NEGATE.replace("neg", "square"))
    judgement = check(two_operations + fault, faulty)
    assert judgement.verdict == verdict
    assert words in judgement.detail


def test_the_compiler_does_not_inherit_a_fixed_hash_seed(session, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    (path := tmp_path / "seed.py").write_text("import sys\nassert sys.flags.hash_randomization")
    with Compiler(session.compiler.toolchain) as compiler:
        assert compiler.capture(path).error == ""


def test_the_runner_is_told_of_the_l1_that_tensors_take(check, script):
    text = script(NEGATE, width=22, blocks=30).replace("zeros(64, 256)", "zeros(1024, 1024)")
    text = text.replace("TILE_LAYOUT", "TILE_LAYOUT, memory_config=ttnn.L1_MEMORY_CONFIG")
    judgement = check(text)
    assert (judgement.verdict, judgement.symptom) == ("pass", "declined")
    assert f"({1432 * 1024 - 2 * 8 * 2048} bytes)" in judgement.refusal
