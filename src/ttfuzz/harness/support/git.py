"""Running git on the folder that is named, whatever repository the caller is in, with no hooks."""

import os
import subprocess
from pathlib import Path

from ttfuzz.harness.errors import SetupError

# A hook, or `git rebase --exec`, has these set for its own repository.
_OF_THE_CALLER = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _OF_THE_CALLER}


def attempt(folder: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["git", "-c", f"core.hooksPath={os.devnull}", "-C", *map(str, (folder, *arguments))],
            env=environment() | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise SetupError("This needs git, which is not on PATH.") from None


def output(folder: Path, *arguments: object) -> str:
    if (done := attempt(folder, *arguments)).returncode:
        said = (done.stderr or done.stdout).strip().splitlines()
        raise SetupError(f"`git {arguments[0]}` failed in {folder}:", *said)
    return done.stdout.strip()
