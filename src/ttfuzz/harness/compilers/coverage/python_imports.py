"""The functions that run only while the package is imported, so alike for every program."""

import ast
from collections.abc import Iterable, Iterator

from ttfuzz.harness.compilers.coverage.front_end import Definition


def only_at_import(modules: Iterable[ast.Module]) -> set[str]:
    """By name, those that code outside functions calls, and that nothing else mentions."""
    called, mentioned = set[str](), set[str]()
    for module in modules:
        callees = {*_callees(module)}
        for node in ast.walk(module):
            if isinstance(node, ast.Name | ast.Attribute):
                name = node.id if isinstance(node, ast.Name) else node.attr
                (called if node in callees else mentioned).add(name)
    return called - mentioned


def _callees(node: ast.AST) -> Iterator[ast.expr]:
    decorators = getattr(node, "decorator_list", [])
    yield from (node.func,) if isinstance(node, ast.Call) else decorators
    if not isinstance(node, ast.Lambda):
        for child in decorators if isinstance(node, Definition) else ast.iter_child_nodes(node):
            yield from _callees(child)
