"""The statements that use a value which is set outside any function, and which has changed.

Setting it runs at every import, so only its uses can tell whether a program met the change.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import PurePath

from ttfuzz.harness.compilers.coverage import front_end
from ttfuzz.harness.compilers.coverage.front_end import Definition
from ttfuzz.harness.compilers.coverage.sites import ChangedFunction, site_at


@dataclass(frozen=True)
class Values:
    file: str
    # A class's attribute has a dot before its name.
    names: frozenset[str]


def changed(old: ast.Module, new: ast.Module, file: str) -> Values:
    """Only changed code can use a name that is new or gone, so those are left out."""
    was, now = _settings(old), _settings(new)
    names = {
        n for n in was.keys() & now.keys() if [*map(ast.dump, was[n])] != [*map(ast.dump, now[n])]
    }
    while derived := {n for n in now.keys() - names if any(_mentions(s, names) for s in now[n])}:
        names |= derived
    return Values(file, frozenset(names))


def uses(values: list[Values], modules: Mapping[str, ast.Module]) -> Iterator[ChangedFunction]:
    for file, module in modules.items():
        names = {name for each in values for name in _as_known_in(module, file, each)}
        for each in front_end.functions_in(module, file) if names else ():
            function, node = each.function, each.node
            lines = {s.lineno for s in each.statements if _mentions(s, names)}
            sites = tuple(site_at(function.key, line - node.lineno) for line in sorted(lines))
            if sites := function.sites if _mentions(node, names) else sites:
                yield ChangedFunction(function, "affected", sites)


def _settings(scope: ast.AST, dot: str = "") -> dict[str, list[ast.AST]]:
    """For each name, what gives it its value."""
    found = defaultdict[str, list[ast.AST]](list)
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name in _names_set(target):
                    found[dot + name].append(node)
        elif not isinstance(node, Definition | ast.expr):
            for name, nodes in _settings(
                node, "." if isinstance(node, ast.ClassDef) else dot
            ).items():
                found[name] += nodes
    return found


def _names_set(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for part in target.elts for name in _names_set(part)]
    if isinstance(target, ast.Subscript | ast.Starred):
        return _names_set(target.value)
    return [target.id] if isinstance(target, ast.Name) else []


def _as_known_in(module: ast.Module, file: str, values: Values) -> Iterator[str]:
    if file == values.file or not values.names:
        yield from values.names
        return
    stem = PurePath(values.file.removesuffix("/__init__.py")).stem
    yield from (name if name[0] == "." else f"{stem}.{name}" for name in values.names)
    for node in ast.walk(module):
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            if alias.name in values.names:
                yield alias.asname or alias.name
            elif alias.name == "*":
                yield from values.names


def _mentions(node: ast.AST, names: Set[str]) -> bool:
    """Without the statements inside it."""
    if isinstance(node, ast.Name):
        return node.id in names and isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.Attribute):
        owner = getattr(node.value, "id", None) or getattr(node.value, "attr", "")
        if f".{node.attr}" in names or f"{owner}.{node.attr}" in names:
            return True
    children = ast.iter_child_nodes(node)
    return any(_mentions(child, names) for child in children if not isinstance(child, ast.stmt))
