"""How two versions of one module of the front end differ. Comments and layout do not count."""

import ast
from collections.abc import Hashable, Iterator
from dataclasses import replace

from ttfuzz.harness.compilers.coverage import front_end
from ttfuzz.harness.compilers.coverage.alignment import align
from ttfuzz.harness.compilers.coverage.front_end import Definition, PythonFunction
from ttfuzz.harness.compilers.coverage.sites import Change, ChangedFunction, Site, site_at


def between(old: ast.Module, new: ast.Module, file: str) -> Change:
    tops = [
        [
            _word(each)
            for each in front_end.statements_in(module)
            if not isinstance(each, Definition)
        ]
        for module in (old, new)
    ]
    elsewhere = () if tops[0] == tops[1] else (f"{file} differs outside its functions.",)
    return Change(tuple(_functions(old, new, file)), elsewhere)


def _functions(old: ast.Module, new: ast.Module, file: str) -> Iterator[ChangedFunction]:
    was = {each.function.key: each for each in front_end.functions_in(old, file)}
    for now in front_end.functions_in(new, file):
        if (before := was.pop(now.function.key, None)) is None:
            yield ChangedFunction(now.function, "added", now.function.sites)
        elif _header(before) != _header(now) or _words(before) != _words(now):
            yield _changes(before, now)
    for each in was.values():
        yield ChangedFunction(replace(each.function, offsets=(), unsteady=()), "removed")


def _changes(old: PythonFunction, new: PythonFunction) -> ChangedFunction:
    def site(statement: ast.stmt) -> Site:
        return site_at(new.function.key, statement.lineno - new.node.lineno)

    changed = [new.statements[i] for i in align(_words(old), _words(new)).changed]
    sites = set(map(site, changed))
    arms = (getattr(each, arm, []) for each in changed for arm in ("body", "orelse"))
    following = {site(arm[0]) for arm in arms if arm}.intersection(new.function.sites) - sites
    return ChangedFunction(
        new.function,
        "changed",
        tuple(sorted(sites)) or new.function.sites,
        tuple(sorted(following)),
    )


def _header(function: PythonFunction) -> Hashable:
    declared = [ast.dump(s) for s in function.node.body if isinstance(s, ast.Global | ast.Nonlocal)]
    return _word(function.node), *declared


def _words(function: PythonFunction) -> list[Hashable]:
    return list(map(_word, function.statements))


def _word(part: object) -> Hashable:
    """A statement without those inside it, of which only the number in each arm is kept."""
    if isinstance(part, list):
        return len(part) if part and isinstance(part[0], ast.stmt) else tuple(map(_word, part))
    if not isinstance(part, ast.AST):
        return repr(part)
    skipped = "body" if isinstance(part, Definition | ast.ClassDef) else None
    return type(part), *(_word(value) for name, value in ast.iter_fields(part) if name != skipped)
