"""A maintainer's build of tt-lang, which is used by having bash source its `env/activate`."""

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import shell_line
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.environments import cache_folder
from ttfuzz.harness.toolchains.variables import SEARCH_PATHS

# From a checkout, from a build folder, and from its `env`.
_PLACES = ("build/env/activate", "env/activate", "activate")
# In the `activate` of a copy, whose place says nothing of its source.
KEPT = "A build of tt-lang that `ttfuzz keep` has copied."
_BARE = {"PATH": "/usr/local/bin:/usr/bin:/bin"}
_SECONDS_TO_SOURCE = 60
# The file reads unset variables and its first argument, and may print or change the folder.
_WRAPPER = """\
#!/usr/bin/env bash
set +eu
_arguments=("$@") _folder=$PWD
set --
source {activate} </dev/null >&2
cd "$_folder"
IFS=: read -ra _places <<<"$PATH"
for _place in "${{_places[@]}}"; do
  for _python in "$_place/python" "$_place/python3"; do
    [[ -f $_python && -x $_python ]] && exec "$_python" "${{_arguments[@]}}"
  done
done
echo "sourcing it puts no Python on PATH" >&2
exit 127
"""


def activate_file(path: Path) -> Path | None:
    """None if the path names no build."""
    candidates = [path] if path.name == "activate" else []
    candidates += [path / place for place in _PLACES]
    return next((file for file in candidates if os.path.isfile(file)), None)  # noqa: PTH113


def interpreter(activate: Path) -> Path:
    """An executable that takes Python's arguments, and runs the build's Python with them."""
    if not shutil.which("bash"):
        raise SetupError(f"{activate} has to be sourced by bash, which is not on PATH")
    if not os.access(activate, os.R_OK):
        raise SetupError(f"{activate} cannot be read")
    text = _WRAPPER.format(activate=shlex.quote(str(activate)))
    wrapper = cache_folder() / "builds" / storage.short_hash(text) / "python"
    if not os.access(wrapper, os.X_OK):
        try:
            # Another process may be about to run it, so it appears whole and executable.
            with storage.drafted(wrapper) as draft:
                draft.write_bytes(os.fsencode(text))
                draft.chmod(0o755)
        except OSError as error:
            raise SetupError(
                f"cannot write {wrapper}: {error.strerror}. Set TTFUZZ_CACHE to use another folder."
            ) from error
    return wrapper


def by_hand(activate: Path, *arguments: str) -> str:
    """In a subshell, so that the user's own shell stays as it was."""
    return f"({shell_line('source', activate)}; {shell_line('python', *arguments)})"


def without_sourced_builds(variables: Mapping[str, str]) -> dict[str, str]:
    """Less all that the caller got by sourcing a build, which would get into any other compiler."""
    left = dict(variables)
    entries = (entry for name in SEARCH_PATHS for entry in left.get(name, "").split(os.pathsep))
    for build in {Path(entry).parent for entry in entries if entry.startswith("/")}:
        activate = build / "env/activate"
        if not (os.path.isdir(build / "python_packages") and activate.is_file()):  # noqa: PTH112
            continue
        for name, value in _set_by(activate).items():
            if name in SEARCH_PATHS:
                added = {*value.split(os.pathsep), ""} - {*_BARE.get(name, "").split(os.pathsep)}
                kept = [e for e in left.pop(name, "").split(os.pathsep) if e and e not in added]
                left |= {name: os.pathsep.join(kept)} if kept else {}
            elif left.get(name) == value:
                del left[name]
    return left


@cache
def _set_by(activate: Path) -> dict[str, str]:
    def exported_after(command: str) -> set[str]:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            result = subprocess.run(
                ["bash", "-c", f"{command} >&2; /usr/bin/env -0"],
                env=_BARE | {"HOME": str(Path.home())},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS_TO_SOURCE,
            )
            return set(os.fsdecode(result.stdout).split("\0")[:-1])
        raise SetupError(f"{activate} was sourced in this shell, and cannot be undone: use another")

    added = exported_after(f"source {shlex.quote(str(activate))}") - exported_after("true")
    return {name: value for name, _, value in (each.partition("=") for each in added)}
