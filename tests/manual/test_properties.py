"""The manual's properties hold on the real compiler, and rest on fields that vary."""

import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

PAGE = Path(__file__).parents[2] / "docs/properties.md"
FEW = """
from hypothesis import settings
settings.register_profile("few", max_examples=6, derandomize=True)
settings.load_profile("few")
"""
VARYING = """
from hypothesis import Phase, settings

@settings(phases=[Phase.generate], deadline=None, max_examples=1)
@given(kernels(having=["op:exp"], without=["pipe"]))
def test_another_function_changes_the_result_and_the_code(compiler, kernel):
    plain = compiler.assert_correct(kernel)
    assert plain.costs["l1"] > 0
    assert "exp_tile" in "".join(plain.cpp.values())
    *_, (_, other) = (each for each in kernel.smaller_from(0) if "op:exp" not in each[1].features)
    assert compiler.judge(other).result not in ("", plain.result)
"""


def test_the_properties_in_the_manual_pass(tmp_path):
    (code,) = (b.content for b in MarkdownIt().parse(PAGE.read_text()) if b.info == "python")
    (tmp_path / "conftest.py").write_text(FEW)
    (tmp_path / "test_manual.py").write_text(code + VARYING)
    command = [sys.executable, "-m", "pytest", "--hypothesis-show-statistics"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "4 passed" in output, output
    assert re.search(r"[\d.]+%, compared: op:matmul", output)
