"""Tests for LLVM's lit, kept only if FileCheck is seen to fail them."""

import sys
from pathlib import Path

from ttfuzz.harness.targets.mlir.tools import Runner

_FILECHECK = "import sys, filecheck.main; sys.exit(filecheck.main.main())"


def failing_test(runner: Runner, command: str, checks: list[str], source: str, output: str) -> str:
    """`command` has {file} for the test, and `output` is what it prints. Empty if that passes."""
    run = f"RUN: {command.replace('{file}', '%s')} | FileCheck %s"
    test = "".join(f"// {line}\n" if line else "\n" for line in (run, "", *checks)) + source
    paths = [runner.folder / name for name in ("test.mlir", "output.mlir")]
    for path, text in zip(paths, (test, output), strict=True):
        path.write_text(text, encoding="utf-8")
    arguments = ["-c", _FILECHECK, str(paths[0]), "--input-file", str(paths[1])]
    outcome = runner.run(Path(sys.executable), arguments)
    return test if outcome.status == 1 and outcome.errors else ""
