"""An opt-style program is no baseline for itself, under any name."""

import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.harness.cli import main
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets import registry
from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR, locate


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


def ttfuzz(line, status):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == status, result.output
    return result.output


def session(program):
    return registry.load("ordering").open(Setup(str(program)))


def test_a_wrapper_that_only_runs_the_baseline_is_no_other_compiler(script):
    wrapper = script(f'exec {locate(NEWEST_MLIR)} "$@"')
    line = f"gate --target ordering --baseline {NEWEST_MLIR} --no-known --count 4 --jobs 1"
    assert "run the same program" in ttfuzz(f"{line} --compiler {wrapper}", 2)


def test_a_plain_copy_loads_the_originals_library_and_a_kept_one_its_own(tmp_path):
    from ttfuzz.harness.errors import SetupError

    def compile_c(path, source, *flags):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["gcc", "-xc", "-", "-o", path, *flags], input=source, text=True, check=True)

    compile_c("build/lib/libMLIRPass.so", "int pass() { return 3; }", "-shared")
    linking = "-Lbuild/lib", "-lMLIRPass", f"-Wl,-rpath,{tmp_path}/build/lib"
    compile_c("build/bin/my-opt", "int pass(); int main() { return pass(); }", *linking)
    subprocess.run(["cp", "-a", "build", "base"], check=True)
    ttfuzz("keep build/bin/my-opt kept", 0)
    compile_c("build/lib/libMLIRPass.so", "int pass() { return 4; }", "-shared")
    assert [subprocess.call(f"{each}/bin/my-opt") for each in ("base", "kept")] == [4, 3]
    session("build/bin/my-opt").require_other_than(session("kept/bin/my-opt"))
    with pytest.raises(SetupError, match="does not load its own"):
        session("build/bin/my-opt").require_other_than(session("base/bin/my-opt"))


def test_a_file_that_a_wrapper_sources_is_part_of_the_build(script, tmp_path):
    (local := tmp_path / "local.sh").write_text("export SWITCH=0")
    wrapper = script(f'. {local}\nexec true "$@"')
    before = session(wrapper).build
    local.write_text("export SWITCH=1")
    assert session(wrapper).build != before
