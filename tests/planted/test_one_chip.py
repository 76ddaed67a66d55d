"""A fault in what the compiler does for one chip, from the gate to the list of known bugs."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.generators.kernel.fixed.specimens import storing
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.harness.cli import main
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.reference.kernel.text.printer import script

# `max` is wrong for Wormhole, and `abs` for both.
FAULT = """
from faults.catalogue import FAULTS
from faults.model import Fault

def change(cpp, thread):
    import ttnn
    if ttnn.get_arch_name() == "wormhole_b0":
        cpp = cpp.replace("binary_max_tile", "binary_min_tile")
    return cpp.replace("abs_tile", "negative_tile")

FAULTS["ours"] = Fault("ours", "output", "cpp", "", change)
"""
KNOWN = """
version = 1
[[bug]]
id = "max"
title = "It is listed for any chip"
verdict = "wrong-value"
reproducer = "max.py"
triggers = [["op:max"]]
"""


@pytest.fixture
def ttfuzz(tmp_path, monkeypatch):
    from faults.planting import faulty_compiler

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    python = faulty_compiler(resolve(DEFAULT_RELEASE, print).python, "ours", tmp_path)
    with Path("sitecustomize.py").open("a") as file:
        file.write(FAULT)
    Path("max.py").write_text(script(storing(op("max", "a", "b"))))

    def run(line, status):
        result = CliRunner().invoke(main, [*line.split(), "--compiler", str(python), "--json"])
        assert result.exit_code == status, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_a_finding_says_where_it_fails_and_its_reproducer_fails_by_itself(ttfuzz):
    (found,) = ttfuzz("reduce max.py --arch wormhole --no-known", 1)
    assert found["title"].endswith("(on Wormhole only)")
    assert found["chips"] == {"wormhole": "wrong-value", "blackhole": "pass"}
    assert "arch:wormhole" in found["trigger"]
    stored, own = ttfuzz(f"check max.py {found['reproducer']}", 1)
    assert (stored["arch"], stored["verdict"]) == ("blackhole", "pass")
    assert (own["arch"], own["verdict"]) == ("wormhole", "wrong-value")


def test_a_bug_of_both_chips_is_reduced_for_blackhole(ttfuzz):
    Path("abs.py").write_text(f"# ttfuzz arch: wormhole\n{script(storing(op('abs', 'a')))}")
    (found,) = ttfuzz("reduce abs.py --no-known", 1)
    assert found["fails_on"] == ["blackhole", "wormhole"]
    assert "wormhole" not in Path(found["reproducer"]).read_text() + str(found["trigger"])


def test_a_known_bug_is_live_where_its_reproducer_fails_and_no_further(ttfuzz):
    Path("known.toml").write_text(KNOWN)
    # The entry's reproducer passes on Blackhole, so it excuses no other failure there.
    Path("corpus").mkdir()
    Path("corpus/both.py").write_text(script(storing(op("abs", op("max", "a", "b")))))
    line = "gate --known known.toml --corpus corpus --count 1 --jobs 1 --no-reduce --out gate"
    (run,) = ttfuzz(f"{line} --arch blackhole", 1)
    assert [(entry["state"], entry["hits"]) for entry in run["known"]] == [("live", 0)]
    assert [*run["chips"]] == ["blackhole"]


def test_a_target_with_no_chips_refuses_one(tmp_path):
    result = CliRunner().invoke(main, f"fuzz --target tosa --arch wormhole --out {tmp_path}")
    assert result.exit_code == 2
    assert "compiles for no chip" in result.output
