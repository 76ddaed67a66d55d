"""How a build of the compiler differs from its baseline, with no source tree for either."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ttfuzz.harness.compilers.coverage import (
    front_end,
    native_difference,
    parts,
    python_difference,
    python_imports,
    python_values,
)
from ttfuzz.harness.compilers.coverage.sites import Change, ChangedFunction, SiteMap
from ttfuzz.harness.compilers.inventory import File, Inventory, differing
from ttfuzz.harness.compilers.library import Library, Unreadable
from ttfuzz.harness.support.phrases import first_few

# When the changed functions hold this share of the sites, most kernels reach most of them.
_SWEEPING_SHARE = 0.5


def between(old: Inventory, new: Inventory, site_map: SiteMap) -> Change:
    """`site_map` is the new build's."""
    pieces = [*_libraries(old.libraries, new.libraries), *_package(old.package, new.package)]
    functions = _joined(function for piece in pieces for function in piece.functions)
    elsewhere = [sentence for piece in pieces for sentence in piece.elsewhere]
    if modules := differing(old.modules, new.modules):
        # ttnn loads some of its modules under bare names.
        of_ttnn = {
            n for n, file in (old.modules | new.modules).items() if "ttnn" in file.path.parts
        }
        packages = sorted({"ttnn" if n in of_ttnn else n.partition(".")[0] for n in modules})
        elsewhere.append(f"Python modules outside tt-lang differ: {first_few(packages)}.")
    if files := differing(old.other_libraries | old.data, new.other_libraries | new.data):
        elsewhere.append(f"Other files that it loads differ: {first_few(files)}.")
    if variables := _differing_variables(old.own_variables, new.own_variables):
        elsewhere.append(f"Environment variables differ: {first_few(variables)}.")
    touched = sum(len(each.function.offsets) for each in functions if each.how != "affected")
    measured = {function.kind for function in site_map.functions.values()}
    unwatchable = {file for piece in pieces for file in piece.unwatchable}
    unwatchable |= {f.function.file for f in functions if f.function.kind not in measured}
    return Change(
        functions,
        tuple(elsewhere),
        is_sweeping=bool(site_map.sites) and touched > _SWEEPING_SHARE * len(site_map.sites),
        has_other_base=any(piece.has_other_base for piece in pieces),
        unwatchable=tuple(sorted(filter(parts.compiles, unwatchable))),
        aside=tuple(sentence for piece in pieces for sentence in piece.aside),
    )


def _joined(functions: Iterable[ChangedFunction]) -> tuple[ChangedFunction, ...]:
    """A function may have changed, and also use a changed value."""
    by_key: dict[int, ChangedFunction] = {}
    for each in functions:
        if (first := by_key.setdefault(each.function.key, each)) is not each:
            by_key[each.function.key] = replace(
                first, sites=(*sorted({*first.sites, *each.sites}),)
            )
    return tuple(by_key.values())


def _differing_variables(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Two builds are in two places, so their paths are no difference."""
    values = {name: (old.get(name, ""), new.get(name, "")) for name in {*old, *new}}
    return sorted(n for n, (a, b) in values.items() if a != b and not ("/" in a and "/" in b))


def _libraries(old: Mapping[str, File], new: Mapping[str, File]) -> Iterator[Change]:
    if lone := sorted(old.keys() ^ new.keys()):
        yield Change(elsewhere=(f"Only one of the builds loads {first_few(lone)}.",))
    unread: dict[str, list[str]] = {}
    for name in differing(old, new):
        try:
            if name not in lone:
                yield native_difference.between(Library(old[name].path), Library(new[name].path))
        except Unreadable as error:
            unread.setdefault(str(error), []).append(name)
    for cause, libraries in unread.items():
        text = f"These differ, but each {cause}, so no function is named: {first_few(libraries)}."
        # The small libraries of bindings are stripped in every build, and every program uses them.
        largest = max(new, key=lambda name: new[name].path.stat().st_size)
        yield Change(elsewhere=(text,), unwatchable=(largest,) if largest in libraries else ())


def _package(old: Mapping[str, File], new: Mapping[str, File]) -> Iterator[Change]:
    changed, others, values, edits = differing(old, new), [], [], []
    if idle := [name for name in changed if not parts.compiles(name)]:
        yield Change(aside=(f"Files that do no compiling differ: {first_few(idle)}.",))
    for name in filter(parts.compiles, changed):
        is_mapped = front_end.is_front_end(name)
        if is_mapped and (before := _module(old, name)) and (after := _module(new, name)):
            edits.append(python_difference.between(before, after, name))
            values.append(python_values.changed(before, after, name))
        else:
            others.append(name)
    if others:
        text = f"Other files of the package differ: {first_few(others)}."
        yield Change(elsewhere=(text,), unwatchable=(*filter(front_end.is_front_end, others),))
    if not any(edits):
        return
    names = (name for name in new if front_end.is_front_end(name) and parts.compiles(name))
    modules = {name: module for name in names if (module := _module(new, name))}
    early = python_imports.only_at_import(modules.values())
    for edit in (*edits, Change(tuple(python_values.uses(values, modules)))):
        late = tuple(each for each in edit.functions if each.function.name not in early)
        said = [
            f"`{each.function.name}` differs, and runs only at import."
            for each in edit.functions
            if each.function.name in early and each.how != "affected"
        ]
        yield Change(late, (*edit.elsewhere, *said))


def _module(files: Mapping[str, File], name: str) -> ast.Module | None:
    return front_end.parse(files[name].path) if name in files else ast.parse("")
