import os
import re
import select
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.toolchains.toolchain import RELEASES, resolve
from ttfuzz.oracles.compilation import CompiledBuffer, CompiledKernel, CompiledTensor
from ttfuzz.oracles.refusals import judge_breakdown

REGISTERS_A_CALL = """
from ttl._src.ttl_ast import syntax

@syntax("flip")
def flip(block):
    return ttl.math.neg(block)
"""
USES_THE_CALL = "with src.wait() as a, dst.reserve() as o:\n    o.store(flip(a))"
BODIES = [
    "with src.wait() as a, dst.reserve() as o:\n    o.store(ttl.math.exp(a) * a)",
    "a = src.wait()\n\n# a comment\no = dst.reserve()\no.store(a @ a)\n# and a last one",
    "with (\n    src.wait() as a,\n    dst.reserve() as o,\n):\n    o.store(\n        a + a\n    )",
    "x, y = ttl.node(dims=2)\nfor i in range(x + 1):\n    if i == 0:\n"
    "        with src.wait() as a, dst.reserve() as o:\n            o.store(a - a)",
    "with nonesuch.wait() as a, dst.reserve() as o:\n    o.store(a)",
]


def test_a_kernel_is_described_as_the_chip_would_get_it(published, script):
    kernel = published.compile(
        script(
            tiles=3,
            grid="(2, 3)",
            settings=", dst_full_sync_en=True",
            memory=", memory_config=ttnn.L1_MEMORY_CONFIG",
        )
    )
    assert published.version == "1.1.6"
    assert (kernel.grid, kernel.dst_full_sync_en, kernel.fp32_dest_acc_en) == ((2, 3), True, False)
    assert kernel.buffers == (CompiledBuffer(0, 4, "bfloat16"), CompiledBuffer(1, 2, "bfloat16"))
    assert kernel.tensors == (
        CompiledTensor(3, "bfloat16", "DRAM"),
        CompiledTensor(1, "bfloat16", "L1"),
    )
    assert [(t.name, t.role, t.tensor_indices) for t in kernel.threads] == [
        ("compute", "compute", ()),
        ("reader", "reader", (0,)),
        ("writer", "writer", (1,)),
    ]
    assert kernel.threads[1].compile_args == (0, 1, 2, 2048, 0, 2048)
    assert "negative_tile(" in kernel.threads[0].cpp


def test_the_oldest_release_runs_in_the_same_runtime(script):
    with Compiler(resolve(RELEASES[0], print)) as oldest:
        assert "cb_wait_front(" in oldest.compile(script()).threads[0].cpp
        assert oldest.compile(script(BODIES[-1])).kind == "diagnostic"


def test_the_speed_ups_change_no_output(release, published, script):
    sources = [script(body, grid="(2, 1)") for body in BODIES] * 2
    with Compiler(release) as quick:
        quick.takes_shortcuts = True
        seen = [quick.compile(source) for source in sources]
    expected = [published.compile(source) for source in sources]
    assert [isinstance(result, CompiledKernel) for result in seen] == [*[True] * 4, False] * 2
    assert seen == expected


def test_a_registered_call_does_not_reach_the_next_script(published, script):
    assert isinstance(
        published.compile(script(USES_THE_CALL, prelude=REGISTERS_A_CALL)), CompiledKernel
    )
    assert "flip" in published.compile(script(USES_THE_CALL)).message


def test_a_script_is_not_mixed_up_with_a_failed_one_before_it(published, script):
    expected = published.compile(script())
    assert published.compile(script(USES_THE_CALL)).kind == "traceback"
    assert published.compile(script()) == expected


def test_a_located_error_is_a_diagnostic(published, script):
    failure = published.compile(script(BODIES[-1]))
    assert (failure.kind, failure.message) == ("diagnostic", "'nonesuch' not found in scope")
    assert "--> kernel.py:" in failure.log


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("aborts", "abort", "killed by SIGABRT"),
        ("hangs", "timeout", "no answer within 5 s"),
        ("stumbles", "traceback", "ValueError: not enough values to unpack (expected 2, got 1)"),
        ("refuses", "diagnostic", "blocks of this kind are not supported"),
    ],
)
def test_a_failure_costs_one_case(faulty, script, name, kind, message):
    failure = faulty.compile(script(name=name))
    assert (failure.kind, failure.message) == (kind, message)
    assert isinstance(faulty.compile(script()), CompiledKernel)


@pytest.mark.parametrize("name", ["stumbles", "aborts"])
def test_a_traceback_has_the_compilers_frames_and_no_folder(faulty, script, name):
    """The faulty build lies in a folder with spaces in its name."""
    log = faulty.compile(
        script(name=name, prelude="import faulthandler; faulthandler.enable()")
    ).log
    assert set(re.findall(r'File "(.*?)"', log)) == {"ttl_api.py", "sitecustomize.py"}
    assert "maintainer" not in log and "Extension modules" not in log


def test_a_full_disk_is_not_the_compilers_fault(faulty, script):
    with pytest.raises(SetupError, match="No space left"):
        faulty.compile(script(name="fills_disk"))


def test_faults_in_the_file_and_in_the_runner_reach_the_description(faulty, script):
    assert faulty.compile(script(name="rewrites")).threads[0].cpp.endswith("// planted\n")
    assert faulty.compile(script(name="shrinks")).buffers[0].pages == 2
    shared = faulty.compile(script(name="shares")).allocations
    assert [allocation.buffers for allocation in shared] == [(0, 1)]


def test_a_newer_runners_launch_is_described_or_called_unreadable(faulty, script):
    backed = faulty.compile(script(name="backs"))
    assert (backed.threads[1].buffer_addresses, backed.scratch_bytes) == ((1,), 0)
    unused = faulty.compile(script(name="backs_nothing"))
    assert (unused.threads[1].buffer_addresses, unused.scratch_bytes) == ((None,), 0)
    assert faulty.compile(script(name="adds_argument")).threads[1].common_arguments[-1] == 7
    assert faulty.compile(script(name="asks_device")).kind == "unreadable"


def test_a_runners_own_slip_is_a_traceback_and_what_ttnn_lacks_is_named(faulty, script):
    assert faulty.compile(script(name="asserts")).kind == "traceback"
    assert faulty.compile(script(name="misspells")).kind == "traceback"
    lacking = judge_breakdown(faulty.compile(script(name="asks_ttnn")))
    assert lacking.verdict == "unsupported"
    assert "get_something_new" in lacking.symptom


def test_the_runner_refuses_a_grid_too_big_for_the_chip(published, script):
    failure = published.compile(script(grid="(20, 1)"))
    assert failure.kind == "diagnostic"
    assert "exceeds device compute grid" in failure.message


def test_a_python_without_the_compiler_is_a_setup_error():
    with pytest.raises(SetupError, match="No module named"):
        Compiler(resolve(sys.executable, print))


def test_nothing_outlives_a_killed_harness(release, script, tmp_path):
    # The case opens a pipe and hangs; the pipe ends when the last process that holds it does.
    os.mkfifo(pipe := tmp_path / "pipe")
    source = script(prelude=f"held = open({str(pipe)!r}, 'w')\nwhile True: pass")
    (temporary := tmp_path / "temporary").mkdir()
    code = (
        "import sys\n"
        "from ttfuzz.harness.compilers import compiler\n"
        "from ttfuzz.harness.toolchains import toolchain\n"
        "compiler.Compiler(toolchain.resolve(sys.argv[1], print), 600).compile(sys.argv[2])"
    )
    environment = os.environ | {"TMPDIR": str(temporary)}
    harness = subprocess.Popen([sys.executable, "-c", code, release.spec, source], env=environment)
    with pipe.open() as held:
        (server,) = Path(f"/proc/{harness.pid}/task/{harness.pid}/children").read_text().split()
        (child,) = Path(f"/proc/{server}/task/{server}/children").read_text().split()
        ended = os.pidfd_open(int(server))
        harness.kill()
        harness.wait()
        assert select.select([ended], [], [], 60)[0]
        assert held.read() == ""
    os.close(ended)
    assert list(temporary.iterdir()) == []
    assert not [file for pid in (server, child) for file in Path("/dev/shm").glob(f"*_{pid}_*")]


def test_the_python_simulator_gives_tensors_or_its_reason(release, script, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from yardsticks import PythonSimulator

    tiles = np.arange(2048, dtype=np.float32).reshape(2, 32, 32) % 97
    inputs = [tiles, np.zeros((1, 32, 32), np.float32)]
    second = "with src.wait() as a, dst.reserve() as o:\n    o.store(a)"
    held = "a = src.wait()\nb = src.wait()\nwith dst.reserve() as o:\n    o.store(a - b)"
    with PythonSimulator(release) as simulator:
        outputs, refusal = (simulator.run(script(body, tiles=2), inputs) for body in (second, held))
    assert np.array_equal(outputs[0], tiles)
    assert np.array_equal(outputs[1], tiles[:1])
    assert "Cannot perform" in refusal


def test_a_build_is_asked_whether_it_checks_assertions(published, release, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from ttl import ir\nir.AffineMap.get_minor_identity = staticmethod(lambda *_: None)"
    )
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {release.python} "$@"\n')
    python.chmod(0o755)
    with Compiler(resolve(str(python), print)) as without:
        assert (published.checks_assertions, without.checks_assertions) == (True, False)
