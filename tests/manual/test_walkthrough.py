"""The walk-through's commands are read from the page, and must print what it shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


def fenced(page, language):
    blocks = MarkdownIt().parse((ROOT / page).read_text())
    return [block.content for block in blocks if block.info == language]


def shows(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)


def test_the_walkthrough_and_the_finding_in_the_readme_are_real(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    session = "".join(fenced("docs/walkthrough.md", "console"))
    status = 0
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        done = subprocess.run(
            ["bash", "-c", f"(exit {status}); {command} 2>&1"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert shows(shown, done.stdout), f"$ {command}\n{done.stdout}"
        status = done.returncode

    (finding,) = fenced("README.md", "text")
    report = (tmp_path / "bug/issue.md").read_text()
    assert shows(finding, report), report
