"""The gate on real compilers that refuse more than they did, or that go wrong only at times."""

import json
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner

from ttfuzz.generators.kernel.fixed.specimens import specimens
from ttfuzz.harness.cli import main
from ttfuzz.harness.engine.search import growing
from ttfuzz.harness.records import shipped
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.reference.kernel.text import printer

REGISTER = """
from faults.catalogue import FAULTS
from faults.model import Fault
FAULTS["ours"] = Fault("ours", "output", {stage!r}, "", change)
"""


@pytest.fixture
def gate(tmp_path, monkeypatch):
    from faults.planting import faulty_compiler

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def run(stage, change, count, status, options="", reduces=False):
        python = faulty_compiler(resolve(DEFAULT_RELEASE, print).python, "ours", tmp_path)
        with (tmp_path / "sitecustomize.py").open("a") as file:
            file.write(dedent(change) + REGISTER.format(stage=stage))
        line = f"gate --baseline {DEFAULT_RELEASE} --count {count} --seed 1 --jobs 1 --json"
        line += " --no-reduce" * (not reduces) + f" {options}"
        result = CliRunner().invoke(main, [*line.split(), "--compiler", str(python)])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return run


def test_a_barrier_dropped_one_time_in_ten_is_kept_with_the_output_that_lacks_it(gate):
    change = """
        import re

        def turn():
            # Over all processes, or a script with ten calls would fail in every new one.
            with open(f"{__file__}.turns", "ab") as turns:
                turns.write(b".")
                return turns.tell()

        def change(cpp, thread):
            dropped, found = re.subn(r".*async_read_barrier.*;", "// no barrier", cpp)
            return dropped if found and turn() % 10 == 0 else cpp
    """
    gate("cpp", change, 16, 1, "--no-known")
    flaky = [finding for finding in OutputFolder(Path("ttfuzz-out")).findings() if finding.is_flaky]
    assert any("// no barrier" in each.text for finding in flaky for each in finding.listings)


def test_declining_what_the_baseline_compiles_is_a_regression_until_it_is_accepted(gate):
    change = """
        import re
        from ttl.diagnostics import TTLangCompileError

        def change(pipeline):
            if re.search("strict-f32-acc(?!=(0|false))", pipeline):
                raise TTLangCompileError("'kernel': strict accumulation is no longer offered")
    """
    kernel = replace(specimens()["store"], options=("--ttl-strict-f32-acc",))
    storage.write_file(Path("ttfuzz-out/corpus/strict.py"), printer.script(kernel))
    run = gate("pipeline", change, 4, 1, "--no-known")
    assert run["settings_lines"] == [
        'accepted_refusals = ["strict accumulation is no longer offered"]'
    ]
    Path("ttfuzz.toml").write_text(run["settings_lines"][0])
    assert gate("pipeline", change, 12, 0, "--no-known")["replayed"] > 0


@pytest.mark.gate_scripts
@pytest.mark.parametrize("arch", ["blackhole", "wormhole"])
def test_a_compile_cache_that_ignores_the_tensors_on_one_chip_fails_the_gate(gate, arch):
    change = f"""
        def change(pipeline, sound=[]):
            import ttnn
            from ttl import ttl_api

            sound.append(ttl_api._get_tensor_cache_info)
            is_faulty = ttnn.get_arch_name().startswith({arch!r})
            ttl_api._get_tensor_cache_info = (lambda tensor: ()) if is_faulty else sound[0]
    """
    run = gate("pipeline", change, 1, 1, "--no-known")
    assert run["findings"][0]["fails_on"] == [arch]
    reproducer = Path(run["findings"][0]["reproducer"])
    assert "columns=3" in reproducer.read_text()
    assert "/ttfuzz/" not in reproducer.with_name("issue.md").read_text()


def test_a_wait_that_is_lost_in_an_else_arm_fails_the_gate_beside_its_known_bug(gate, monkeypatch):
    # A whole gate comes to these after some hundreds of cases.
    whole = shipped.load(shipped.path_for("kernel"))
    near = [each for each in whole.programs if "copy-waited-in-region" in each().features]
    monkeypatch.setattr(shipped, "load", lambda _: replace(whole, programs=near))
    change = """
        import ast, re

        def change(tree, thread):
            for node in ast.walk(tree):
                arms = (node.body, node.orelse) if isinstance(node, ast.If) else ()
                if arms and all(re.fullmatch(r"tx\\d*\\.wait\\(\\)", ast.unparse(a)) for a in arms):
                    node.orelse = []
    """
    # Until they are reduced, a lost wait of the reader and one of the writer are two findings.
    assert {each["verdict"] for each in gate("source", change, 8, 1)["findings"]} == {"race"}


def test_a_refusal_of_a_large_motif_fails_the_gate(gate, monkeypatch):
    monkeypatch.setattr(growing, "turn_at", lambda *_: 5)
    change = """
        def change(descriptors, buffers):
            if len(descriptors) > 20:
                raise ValueError("too many buffers")
    """
    (finding,) = gate("buffers", change, 1, 1, "--no-known --arch wormhole")["findings"]
    assert "too many buffers" in finding["title"]


def test_code_that_grows_as_the_square_of_the_pipes_fails_the_gate(gate, monkeypatch):
    # The first case brings the motif of pipes.
    monkeypatch.setattr(growing, "turn_at", lambda *_: 1)
    change = """
        def change(cpp, thread):
            barrier = "noc0.async_read_barrier();"
            count = cpp.count(barrier) * ("semaphore" in cpp)
            return cpp.replace(barrier, barrier * max(count - 2, 1))
    """
    run = gate("cpp", change, 1, 1, "--no-known --arch wormhole", reduces=True)
    (finding,) = (f for f in OutputFolder(Path("ttfuzz-out")).findings() if "grows" in f.symptom)
    assert (finding.verdict, finding.trigger) == ("costlier", ("grown:pipes",))
    assert "on the baseline" in finding.detail
    assert 'accepted_growth = ["code-size grows with pipes in a net"]' in run["settings_lines"]
