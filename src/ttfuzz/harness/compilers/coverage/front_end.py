"""The functions of a Python module, and their statements."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ttfuzz.harness.compilers.coverage.sites import Function, key_of_name

Definition = ast.FunctionDef | ast.AsyncFunctionDef
# MLIR's own bindings, and what is in the package but takes no part in compiling.
_NOT_THE_FRONT_END = re.compile(
    r"ttl/(dialects/(?!ttl\.py)|(sim|tutorials|extras|runtime|utils|_setup|_mlir_libs)/|ir\.py)"
)


@dataclass(frozen=True)
class PythonFunction:
    function: Function
    node: Definition
    # In source order, without those of the functions inside it.
    statements: list[ast.stmt]


def is_front_end(file: str) -> bool:
    return file.endswith(".py") and not _NOT_THE_FRONT_END.match(file)


def parse(path: Path) -> ast.Module | None:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # The compiler's Python may be newer than ours.
        return None


def functions_in(module: ast.Module, file: str) -> list[PythonFunction]:
    found, seen = [], Counter[str]()
    for name, node in _definitions(module, ""):
        seen[name] += 1
        statements = list(statements_in(node))
        offsets = tuple(sorted({statement.lineno - node.lineno for statement in statements}))
        unsteady = offsets if _remembers(node) else ()
        key = key_of_name(f"{file}:{name}#{seen[name]}")
        function = Function(key, name, "python", file, node.lineno, offsets, unsteady)
        found.append(PythonFunction(function, node, statements))
    return found


def statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    """Those that run when a function or a module does. A docstring is none of them."""
    for child in ast.iter_child_nodes(node):
        is_constant = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
        if is_constant or isinstance(child, ast.expr | ast.Global | ast.Nonlocal):
            continue
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, Definition):
            yield from statements_in(child)


def first_lines(module: ast.Module) -> dict[int, int]:
    """For each line in a function, the line where its innermost statement starts."""
    lines = {}
    for _, node in _definitions(module, ""):
        for statement in statements_in(node):
            for line in range(statement.lineno, (statement.end_lineno or 0) + 1):
                lines[line] = statement.lineno
    return lines


def _remembers(node: Definition) -> bool:
    """Whether it is likely to do its work only the first time that it is called."""
    is_cached = any("cache" in ast.unparse(decorator) for decorator in node.decorator_list)
    return is_cached or any(isinstance(statement, ast.Global) for statement in node.body)


def _definitions(node: ast.AST, prefix: str) -> Iterator[tuple[str, Definition]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield prefix + child.name, child
        if isinstance(child, Definition | ast.ClassDef):
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)
