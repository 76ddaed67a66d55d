"""Which environment variables can change what a compiler does. Their values may be secrets."""

import os
import re
from collections.abc import Callable, Mapping

SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
# Set by the shell, the terminal or ttfuzz, and different from one process to the next.
_OF_THE_PROCESS = re.compile(
    r"_|(OLD)?PWD|SHLVL|SHELL|TMPDIR|USER|LOGNAME|HOME|HOSTNAME|PS\d|(COLOR)?TERM|COLUMNS|LINES"
    r"|PYTHON(HASHSEED|DONTWRITEBYTECODE|UNBUFFERED)|(OMP|MKL|OPENBLAS)_NUM_THREADS"
    r"|TTFUZZ_CACHE|VIRTUAL_ENV_PROMPT|PYTEST_(CURRENT_TEST|VERSION|XDIST_.*)|(__KMP|BASH_FUNC)_.*"
)
_OF_THE_JOB = re.compile(
    r"(CI|GITHUB|RUNNER|ACTIONS|GITLAB|BUILDKITE|JENKINS|BUILD|JOB|SLURM|TOX|SSH|TMUX|TERM|XDG"
    r"|DBUS|VSCODE|SYSTEMD)(_.*)?|INVOCATION_ID|JOURNAL_STREAM|WINDOWID|DISPLAY|STY"
)
_OF_A_COMPILER = re.compile(r"(TT|MLIR|LLVM|PYTHON|LD_).*")
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|PASS$|CREDENTIAL|AUTH|KEY|COOKIE|PRIVATE", re.IGNORECASE)
_LOGIN = re.compile(r"://[^/\s]+@")
_SHORTEST_SECRET = 6


def is_idle(name: str) -> bool:
    return bool(_OF_THE_PROCESS.fullmatch(name))


def set_up(given: Mapping[str, str], seen: Mapping[str, str]) -> dict[str, str]:
    """What a build's `activate` or a wrapper set. Of a search path, only the entries it added."""
    found = {n: value for n, value in seen.items() if given.get(n) != value and not is_idle(n)}
    for name in found.keys() & set(SEARCH_PATHS):
        inherited = {"", *given.get(name, "").split(os.pathsep)}
        entries = dict.fromkeys(found[name].split(os.pathsep))
        found[name] = os.pathsep.join(entry for entry in entries if entry not in inherited)
    return found


def bearing(
    given: Mapping[str, str], seen: Mapping[str, str], is_read: Callable[[str], bool]
) -> list[tuple[str, str]]:
    """Those that are part of a build, on any machine. A search path counts by what it finds."""
    names = (name for name in seen if not is_idle(name) and name not in SEARCH_PATHS)
    read = {name: seen[name] for name in names if _OF_A_COMPILER.fullmatch(name) or is_read(name)}
    unset = {f"unset {name}": "" for name in given.keys() - seen.keys() if not is_idle(name)}
    return sorted((read | unset | set_up(given, seen)).items())


def ambient(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    """All that a compiler might read under a name that it works out, less the sure noise."""
    return sorted(
        (name, value)
        for name, value in variables.items()
        if not (is_idle(name) or _OF_THE_JOB.fullmatch(name) or _SECRET.search(name))
    )


def secrets_among(variables: Mapping[str, str]) -> set[str]:
    """The names of those that look like one, or that hold the value of one."""
    names = {n for n, value in variables.items() if _SECRET.search(n) or _LOGIN.search(value)}
    values = [variables[n] for n in names if len(variables[n]) >= _SHORTEST_SECRET]
    values = [value for value in values if not value.startswith("/")]
    return names | {n for n, value in variables.items() if any(each in value for each in values)}
