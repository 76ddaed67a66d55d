"""Emitted C++ against tt-metal's own headers: 1.1.6's, rightly and with one thing changed."""

import json
import re
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.generators.kernel.fixed.specimens import specimens, storing
from ttfuzz.harness.cli import main
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.metal import MetalHeaders
from ttfuzz.harness.engine.triage.earlier_findings import fate_of
from ttfuzz.harness.engine.triage.jobs import UnderTest, unreduced
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.metal.check import HeaderCheck
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.observation import Observation
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.text.printer import script

A, B = m.Name("a"), m.Name("b")
KERNELS = {
    "sum": storing(m.Op("+", (A, B))),
    **{name: specimens()[f"op:{name}"] for name in ("exp", "transpose")},
}
COMPUTE = "api/compute"
# By the cause that is due: a kernel, a pattern in its C++, and what takes its place.
FAULTS = {
    f"missing-include {COMPUTE}/eltwise_unary/exp.h": ("exp", r".*/exp\.h.*", ""),
    "missing-include api/dataflow/circular_buffer.h": ("sum", r".*circular_buffer\.h.*", ""),
    f"missing-include {COMPUTE}/common.h": ("sum", r".*api/compute/.*", ""),
    f"missing-include {COMPUTE}/transpose_wh.h": ("transpose", r".*/transpose_wh\.h.*", ""),
    "bad-call CircularBuffer": ("sum", r"CircularBuffer cb_ctarg_1\(", r"\g<0>0, "),
    "no-such-header no/such/header.h": ("sum", "<cstdint>", '"no/such/header.h"'),
    "no-such-name add_init": ("sum", "add_tiles_init", "add_init"),
    "no-such-name fetch": ("sum", r"\.async_read_barrier", ".fetch"),
    "bad-call add_tiles": ("sum", r"(add_tiles\(.*), v\d+\)", r"\1)"),
    "bad-call exp_tile": ("exp", r"exp_tile\(", "exp_tile<DataFormat>("),
    "bad-call wait_front": ("sum", r"(\w+)\.wait_front\(\w+", r"\1.wait_front(\1"),
    "bad-call add_int_tile": ("exp", r"(?s)eltwise_unary/exp\.h(.*)exp_tile_init.*?exp_tile\(",
        r"add_int_sfpu.h\1add_int_tile<DataFormat::Float32>(0, 0, "),
    f"wrong-thread {COMPUTE}/reg_api.h": ("sum", r"\w+\.async_read_barrier", "tile_regs_acquire"),
    f"wrong-thread {COMPUTE}/pack.h": ("sum", "api/core_local_mem.h", f"{COMPUTE}/pack.h"),
    "undeclared llk_packer_wait_for_math_done": ("sum", "tile_regs_wait",
        "llk_packer_wait_for_math_done"),
}  # fmt: skip
PATCH = """
import re
from ttl import ttl_api
emit = ttl_api.ttkernel_to_cpp_by_name
ttl_api.ttkernel_to_cpp_by_name = lambda *given: re.sub({!r}, {!r}, emit(*given))
"""


@pytest.fixture(scope="module")
def release():
    with Compiler(resolve(DEFAULT_RELEASE, print)) as compiler:
        yield compiler


@pytest.fixture(scope="module")
def compiled(release):
    return {name: release.compile(script(kernel)) for name, kernel in KERNELS.items()}


@pytest.fixture(scope="module")
def check(release):
    with closing(HeaderCheck(release.headers)) as check:
        yield check


@pytest.fixture
def ttfuzz(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def run(status, *words):
        result = CliRunner().invoke(main, list(map(str, words)))
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return run


def edited(kernel, pattern, replacement):
    threads = tuple(replace(t, cpp=re.sub(pattern, replacement, t.cpp)) for t in kernel.threads)
    assert threads != kernel.threads
    return replace(kernel, threads=threads)


def changed_metal(release, folder, header, old, new):
    for name, content in release.headers.files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        is_it = name.endswith(header)
        (folder / name).write_bytes(content.replace(old, new) if is_it else content)
    return folder


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_although_the_right_kernel_is_known(check, compiled, cause):
    name, *edit = FAULTS[cause]
    right = check.onto(compiled[name], Observation())
    assert not right.fault
    assert all(each.startswith("deprecated transpose") for each in right.warnings)
    fault = check.onto(edited(compiled[name], *edit), Observation()).fault
    assert (fault.kind, fault.rule) == ("crash", cause)
    assert "ttnn 0.74.0" in fault.message
    assert fault.places


def test_kernels_that_are_built_together_do_not_lend_each_other_includes(
    release, compiled, tmp_path, monkeypatch
):
    monkeypatch.setenv("TTFUZZ_CACHE", str(tmp_path))
    lacking = edited(compiled["exp"], r".*/exp\.h.*", "")
    lending = edited(compiled["sum"], "pack.h", "eltwise_unary/exp.h")
    with closing(HeaderCheck(release.headers)) as check:
        first, second = check.onto_each([lacking, lending], [Observation()] * 2)
    assert (first.fault.rule, second.fault) == (next(iter(FAULTS)), None)


def test_a_class_that_is_only_announced_lacks_its_include(check, compiled):
    kernel = edited(compiled["sum"], r'.*circular_buffer\.h"(?=\n.*dataflow_api)', "")
    rule = check.onto(kernel, Observation()).fault.rule
    assert rule == "missing-include api/dataflow/circular_buffer.h"


@pytest.mark.parametrize("is_release", [True, False])
def test_meanings_come_from_the_headers_that_are_built_against(
    release, tmp_path, monkeypatch, is_release
):
    (folder := tmp_path / "tt_metal/hw/inc/api/compute").mkdir(parents=True)
    (folder / "reduce.h").write_text("template <bool is_fp32_dest_acc_en>")
    monkeypatch.setenv("TT_METAL_HOME", str(tmp_path))
    spec = DEFAULT_RELEASE if is_release else str(release.toolchain.python)
    with Compiler(resolve(spec, print)) as compiler:
        metal = compiler.compile(script(KERNELS["sum"])).metal
        assert (compiler.headers.root != tmp_path) is is_release
    assert metal.reduce_takes_dst_width is not is_release


def test_an_include_that_another_brings_is_not_needed(check, compiled):
    kernel = edited(compiled["sum"], r".*reg_api\.h.*", "")
    assert check.onto(kernel, Observation()) == Observation()


def test_a_variable_may_be_named_like_a_macro_of_the_host(check, compiled):
    # With a header of its own, a kernel is built whatever is known of its statements.
    kernel = edited(compiled["sum"], r"\bv1\b", "i386")
    kernel = replace(kernel, headers=(("unused.h", ""),))
    assert check.onto(kernel, Observation()) == Observation()


def test_a_call_of_one_chip_fails_on_the_other(check, compiled):
    kernel = edited(
        compiled["sum"], "tile_regs_wait", "\n#ifdef ARCH_WORMHOLE\nno_\n#endif\n\\g<0>"
    )
    assert not check.onto(kernel, Observation()).fault
    assert check.onto(replace(kernel, arch="wormhole"), Observation()).fault


def test_what_is_known_needs_no_front_end_and_damage_changes_nothing(
    release, compiled, tmp_path, monkeypatch
):
    def warnings():
        with closing(HeaderCheck(release.headers)) as check:
            seen = check.onto(compiled["transpose"], Observation())
            assert not seen.fault
            return [each.partition(":")[0] for each in seen.warnings], len(log.read_text().split())

    (log := tmp_path / "log").touch()
    (gxx := tmp_path / "g++").write_text(
        f'#!/bin/sh\n[ "$1" = -v ] || echo built >> {log}\nexec {shutil.which("g++")} "$@"\n'
    )
    gxx.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("TTFUZZ_CACHE", str(tmp_path / "cache"))
    due = ["deprecated transpose_wh_init", "deprecated transpose_wh_tile"]
    assert warnings() == warnings() == (due, 5)
    for path in tmp_path.glob("cache/headers/*/*"):
        path.write_bytes(path.read_bytes()[:50])
    assert warnings() == (due, 10)


def test_headers_that_the_stand_ins_cannot_read_fail_no_kernel(release, compiled, tmp_path):
    new = b"#pragma once\n#include <sfpi_next.h>"
    root = changed_metal(release, tmp_path, "eltwise_unary/exp.h", b"#pragma once", new)
    with closing(HeaderCheck(MetalHeaders(root))) as check:
        seen = check.onto(compiled["exp"], Observation())
    assert not seen.fault
    assert re.match("headers-unchecked: .*sfpi_next.h", *seen.warnings)


def test_an_older_release_is_not_held_to_the_headers_that_we_lend_it(ttfuzz):
    Path("sum.py").write_text(script(KERNELS["sum"]))
    result = ttfuzz(0, "check", "--json", "--compiler", "1.1.5", "sum.py")
    assert re.match("headers-unchecked: .*ttnn 0.72.0", *result["warnings"])


def test_a_gate_does_not_reuse_verdicts_that_other_headers_earned(release, ttfuzz, tmp_path):
    root = changed_metal(release, tmp_path / "metal", "reg_api.h", b"tile_regs_wait", b"await")
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\nexport TT_METAL_HOME={root}\nexec {release.toolchain.python} "$@"\n'
    )
    python.chmod(0o755)
    gate = f"gate --baseline {DEFAULT_RELEASE} --count 4 --seed 1 --jobs 1 --json --no-reduce"
    gate += " --no-known"
    ttfuzz(0, *gate.split(), "--compiler", DEFAULT_RELEASE)
    run = ttfuzz(1, *gate.split(), "--compiler", python)
    assert "no-such-name tile_regs_wait" in run["findings"][0]["title"]
    assert any(each.startswith("absent tile_regs_wait") for each in run["header_warnings"])


def patched(release, folder, pattern, replacement):
    """A wrapper of the release whose C++ is edited."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(PATCH.format(pattern, replacement))
    (python := folder / "python").write_text(
        f'#!/bin/sh\nexport PYTHONPATH={folder}\nexec {release.toolchain.python} "$@"\n'
    )
    python.chmod(0o755)
    return str(python)


@pytest.fixture(scope="module")
def lacking_exp(release, tmp_path_factory):
    return patched(release, tmp_path_factory.mktemp("exp") / "copy", r".*/exp\.h.*", "")


@pytest.mark.parametrize(
    ("symptom", "baseline", "is_failure"),
    [
        ("missing-include exp.h", "no-such-header profiler.h", True),
        ("no-such-name copy_init", "no-such-name add_init", True),
        ("Assertion `tile` failed", "no-such-name add_init", True),
        ("missing-include exp.h", "missing-include exp.h", False),
        ("no-such-name sub_init", "no-such-name add_init", False),
    ],
)
def test_a_baseline_that_does_not_build_excuses_only_its_own_causes(symptom, baseline, is_failure):
    old = Judgement(Verdict.CRASH, "", baseline, warnings=("absent sub_init: it is not there",))
    new = Judgement(Verdict.CRASH, "", symptom)
    assert WorkerContext(Settings()).assessment_of(None, new, old).is_failure is is_failure


@pytest.mark.parametrize("accepted", [(), ("is no longer offered",)])
def test_a_refusal_of_what_a_baseline_compiled_but_could_not_build_counts(accepted):
    old = Judgement(Verdict.CRASH, "", "no-such-name add_init")
    new = Judgement(Verdict.WRONG_REJECT, "fill is no longer offered", "no longer offered")
    seen = WorkerContext(Settings(accepted_refusals=accepted)).assessment_of(None, new, old)
    assert seen.is_failure is not bool(accepted)


def test_a_baseline_that_was_not_checked_is_not_said_to_pass(lacking_exp):
    with closing(WorkerContext(Settings(compiler=lacking_exp), baseline="1.1.5")) as context:
        (seen,) = context.assess([KERNELS["exp"]])
    assert (seen.is_failure, seen.baseline) == (True, None)
    assert "headers" in seen.baseline_lacks[0]


def test_an_earlier_finding_is_not_retired_by_a_pass_that_was_not_checked():
    unbuilt = Case("seed 1", Assessment(Judgement(Verdict.CRASH, "", "no-such-name add_init")))
    finding = unreduced(UnderTest("kernel", ".py", "build", "1"), unbuilt)
    now = unbuilt.with_judgement(Judgement(Verdict.PASS, warnings=("headers-unchecked: none",)))
    assert "not checked" in fate_of(finding, now, None, Settings(), None, None).text


def test_bisect_does_not_clear_a_release_that_was_not_checked(lacking_exp, tmp_path):
    (path := tmp_path / "exp.py").write_text(script(KERNELS["exp"]))
    words = ["bisect", str(path), "--release", "1.1.5", "--release", lacking_exp, "--jobs", "1"]
    said = CliRunner().invoke(main, words).stdout
    assert re.search(r"(?s)1\.1\.5 +unsupported .*not checked.*missing-include", said)


def test_run_stops_at_a_kernel_that_does_not_build(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (Path(__file__).parents[1] / "kernel/cases/accumulate_without_loop.py").read_text()
    patch = PATCH.format("<cstdint>", '"no/such/header.h"')
    source = source.replace('os.environ["TTLANG_COMPILE_ONLY"] = "1"', patch)
    source = source.replace("TILE_LAYOUT", "TILE_LAYOUT, device=device")
    Path("script.py").write_text(f"import ttnn\ndevice = ttnn.open_device(device_id=0)\n{source}")
    result = CliRunner().invoke(main, ["run", "script.py"])
    assert result.exit_code == 1
    assert re.search("blame: compiler.*no-such-header no/such/header.h", capfd.readouterr().err)
