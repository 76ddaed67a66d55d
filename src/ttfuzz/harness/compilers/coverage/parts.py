"""Naming parts of a compiler by pattern, and the parts of tt-lang that do no compiling."""

import glob
from collections.abc import Iterable
from fnmatch import fnmatchcase

_NOT_COMPILING = (
    *("ttl/sim/*", "ttl/tutorials/*", "ttl/utils/*", "ttl/_setup/*", "*.pyi", "*.md"),
    # Each commit changes these.
    *("ttl/config.py", "ttl/version.py"),
    *("ttl/_src/*_profile.py", "ttl/_src/perf_*.py", "*.py:_run_*profil*", "*.py:_run_perf_dump"),
    *("*.py:emit_runner_*", "*.py:_dtype_to_ttnn_str", "*DumpCBFlowGraph*"),
)


def matches(patterns: Iterable[str], file: str, function: str = "") -> bool:
    """A pattern is a shell's, for the file, the function, or both as `file:function`."""
    texts = (file, function, f"{file}:{function}") if function else (file,)
    return any(fnmatchcase(text, pattern) for pattern in patterns for text in texts)


def pattern_for(file: str, function: str = "") -> str:
    return glob.escape(f"{file}:{function}" if function else file)


def compiles(file: str, function: str = "") -> bool:
    return not matches(_NOT_COMPILING, file, function)
