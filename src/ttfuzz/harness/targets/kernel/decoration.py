"""A script that ended because the compiler refused an operation as it was being defined."""

import ast
import re
from dataclasses import replace
from pathlib import Path

from ttfuzz.oracles.diagnostics import is_documented
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.rules.signatures import declinable_in_definition


def with_refusal(unfinished: Judgement, path: Path) -> Judgement:
    """It stays unjudged, but a baseline or an acceptance can now say more."""
    place = re.escape(str(path))
    raised = re.match(rf"{place}:(\d+): (?:ValueError|TypeError): (.*)", unfinished.detail)
    if not raised or not (definition := _operation_decorated_at(path, int(raised[1]))):
        return unfinished
    found = declinable_in_definition(definition)
    return replace(
        unfinished,
        symptom="an operation was refused at its definition",
        refusal=raised[2],
        declined_for=tuple(feature for feature in found if is_documented(feature, raised[2])),
    )


def _operation_decorated_at(path: Path, line: int) -> ast.FunctionDef | None:
    for node in ast.walk(ast.parse(path.read_bytes())):
        for decorator in node.decorator_list if isinstance(node, ast.FunctionDef) else ():
            is_there = decorator.lineno <= line <= (decorator.end_lineno or 0)
            if is_there and re.search(r"\boperation\(", ast.unparse(decorator)):
                assert isinstance(node, ast.FunctionDef)
                return node
    return None
