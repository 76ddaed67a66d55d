"""Whether a script that raised had finished its work, and if not, where it stopped."""

import ast
import traceback
from pathlib import Path

from .failures import Unreadable


def why_unfinished(error: BaseException, path: Path) -> str:
    """Returns "" for a successful exit that left nothing of the script undone."""
    if isinstance(error, SyntaxError):
        return f"{error.filename or path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
    steps = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in steps if frame.f_code.co_filename == str(path)]
    place = f"{path}:{lines[-1]}" if lines else path
    if isinstance(error, SystemExit):
        if error.code:
            return f"{place}: the script exited with {error.code!r}"
        module = ast.parse(path.read_bytes())
        if all(_nothing_follows(module, line) for line in lines):
            return ""
        return f"{place}: the script exited before its end"
    text = str(error).strip().partition("\n")[0]
    if isinstance(error, Unreadable):
        return f"{place}: the stand-in device does not support {text}"
    return f"{place}: {type(error).__name__}: {text}".removesuffix(": ")


def _nothing_follows(node: ast.AST, line: int, so_far: bool = True) -> bool:
    """Whether the line is the last that its function, or the module, would run."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        so_far = True
    elif isinstance(node, (ast.For, ast.While)):
        so_far = False
    for part in ("body", "handlers", "orelse", "finalbody"):
        body = getattr(node, part, [])
        for statement in body:
            if statement.lineno <= line <= statement.end_lineno:
                last = statement is body[-1] or part == "handlers"
                return _nothing_follows(statement, line, so_far and last)
    return so_far
