"""How two versions of one module of the front end differ. Comments and layout do not count."""

import ast
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ttfuzz.harness.compilers.coverage import front_end
from ttfuzz.harness.compilers.coverage.alignment import align
from ttfuzz.harness.compilers.coverage.front_end import Definition, PythonFunction
from ttfuzz.harness.compilers.coverage.sites import Change, ChangedFunction, Site, site_at


class _Arm(NamedTuple):
    """The list of statements that one is in."""

    # The fields that lead to it from the function or the module.
    path: tuple[str, ...]
    statements: list[ast.stmt]
    parent: ast.stmt | None


def between(old: ast.Module, new: ast.Module, file: str) -> Change:
    is_same = _words(old, leaving=Definition) == _words(new, leaving=Definition)
    elsewhere = () if is_same else (f"{file} differs outside its functions.",)
    return Change(tuple(_functions(old, new, file)), elsewhere)


def _functions(old: ast.Module, new: ast.Module, file: str) -> Iterator[ChangedFunction]:
    was = {each.function.key: each for each in front_end.functions_in(old, file)}
    for now in front_end.functions_in(new, file):
        if (before := was.pop(now.function.key, None)) is None:
            yield ChangedFunction(now.function, "added", now.function.sites)
        elif _header(before) != _header(now) or _words(before.node) != _words(now.node):
            yield _changes(before, now)
    for each in was.values():
        yield ChangedFunction(replace(each.function, offsets=(), unsteady=()), "removed")


def _changes(old: PythonFunction, new: PythonFunction) -> ChangedFunction:
    def site(statement: ast.stmt) -> Site:
        return site_at(new.function.key, statement.lineno - new.node.lineno)

    pairs = align(_words(old.node), _words(new.node)).kept.items()
    kept = {old.statements[before]: new.statements[after] for before, after in pairs}
    changed = {*new.statements} - {*kept.values()}
    was, now = _arms(old.node), _arms(new.node)
    edited = {now[each].path for each in changed}
    lost = (each for each in old.statements if each not in kept and was[each].path not in edited)
    sites = set(map(site, [*changed, *filter(None, (_nearest(s, was, kept) for s in lost))]))
    arms = (getattr(each, arm, []) for each in changed for arm in ("body", "orelse"))
    following = {site(arm[0]) for arm in arms if arm}.intersection(new.function.sites) - sites
    own = tuple(sorted(sites)) or new.function.sites
    return ChangedFunction(new.function, "changed", own, tuple(sorted(following)))


def _nearest(
    lost: ast.stmt, arms: dict[ast.stmt, _Arm], kept: dict[ast.stmt, ast.stmt]
) -> ast.stmt | None:
    """What now runs when a statement that is gone would have: one of its arm, if any is left."""
    _, statements, parent = arms[lost]
    position = statements.index(lost)
    if parent and parent not in kept:
        return None
    near = (*statements[position:], *reversed(statements[:position]), parent)
    return next((kept[each] for each in near if each in kept), None)


def _arms(scope: ast.AST) -> dict[ast.stmt, _Arm]:
    def within(node: ast.AST, path: tuple[str, ...], parent: ast.stmt | None) -> None:
        for name, value in ast.iter_fields(node):
            for position, child in enumerate(value) if isinstance(value, list) else ():
                if isinstance(child, ast.ExceptHandler | ast.match_case):
                    within(child, (*path, f"{name} {position}"), parent)
                elif isinstance(child, ast.stmt):
                    found[child] = _Arm((*path, name), value, parent)
                    within(child, (*path, name), child)

    found: dict[ast.stmt, _Arm] = {}
    within(scope, (), None)
    return {each: found[each] for each in front_end.statements_in(scope)}


def _header(function: PythonFunction) -> Hashable:
    declared = [ast.dump(s) for s in function.node.body if isinstance(s, ast.Global | ast.Nonlocal)]
    return _word(function.node), *declared


def _words(scope: ast.AST, leaving: Any = ()) -> list[Hashable]:
    return [(_word(s), arm.path) for s, arm in _arms(scope).items() if not isinstance(s, leaving)]


def _word(part: object) -> Hashable:
    """A statement without those inside it: to run an `if` is not to reach what was put under it."""
    if isinstance(part, list):
        return tuple(_word(each) for each in part if not isinstance(each, ast.stmt))
    if not isinstance(part, ast.AST):
        return repr(part)
    return type(part), *(_word(value) for _, value in ast.iter_fields(part))
