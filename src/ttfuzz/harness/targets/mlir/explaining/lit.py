"""Tests for LLVM's lit, kept only if FileCheck is seen to fail them."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ttfuzz.harness.targets.mlir.tools import Tool

_FILECHECK = "import sys, filecheck.main; sys.exit(filecheck.main.main())"


def failing_test(
    tool: Tool, command: str, checks: Sequence[str], source: str, output: str, mark: str = "//"
) -> str:
    """`command` has {file} for the test, and `output` is what it prints. Empty if that passes.

    `mark` begins a comment in the source's language.
    """
    run = f"RUN: {command.replace('{file}', '%s')} | FileCheck %s"
    test = "".join(f"{mark} {line}\n" if line else "\n" for line in (run, "", *checks)) + source
    (checks_file := tool.folder / "test.mlir").write_text(test, encoding="utf-8")
    arguments = ["-c", _FILECHECK, str(checks_file), "--input-file"]
    outcome = tool.at(Path(sys.executable))(arguments, output)
    return test if outcome.status == 1 and outcome.errors else ""
