"""How a build of the compiler differs from its baseline, with no source tree for either."""

import ast
from collections.abc import Iterator, Mapping

from ttfuzz.harness.compilers.coverage import front_end, native_difference, python_difference
from ttfuzz.harness.compilers.coverage.library import Library, Unreadable
from ttfuzz.harness.compilers.coverage.sites import Change, SiteMap
from ttfuzz.harness.compilers.inventory import File, Inventory
from ttfuzz.harness.support.phrases import first_few

# When the changed functions hold this share of the sites, most kernels reach most of them.
_SWEEPING_SHARE = 0.5
# These differ with the way in which we start a compiler.
_IDLE_VARIABLES = {"SHLVL", "PYTHONDONTWRITEBYTECODE", "OLDPWD", "_"}


def between(old: Inventory, new: Inventory, site_map: SiteMap) -> Change:
    """`site_map` is the new build's."""
    parts = [*_libraries(old.libraries, new.libraries), *_package(old.package, new.package)]
    functions = tuple(function for part in parts for function in part.functions)
    elsewhere = [sentence for part in parts for sentence in part.elsewhere]
    if modules := _differing(old.modules, new.modules):
        packages = sorted({name.partition(".")[0] for name in modules})
        elsewhere.append(f"Python modules outside tt-lang differ: {first_few(packages)}.")
    if variables := _differing_variables(old.environment, new.environment):
        elsewhere.append(f"Environment variables differ: {first_few(variables)}.")
    touched = sum(len(each.function.offsets) for each in functions)
    is_sweeping = bool(site_map.sites) and touched > _SWEEPING_SHARE * len(site_map.sites)
    return Change(functions, tuple(elsewhere), is_sweeping)


def _differing(old: Mapping[str, File], new: Mapping[str, File]) -> list[str]:
    both = old.keys() & new.keys()
    return sorted(old.keys() ^ new.keys() | {n for n in both if old[n].digest != new[n].digest})


def _differing_variables(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Two builds are in two places, so their paths are no difference."""
    names = (old.keys() | new.keys()) - _IDLE_VARIABLES
    values = {name: (old.get(name, ""), new.get(name, "")) for name in names}
    return sorted(n for n, (a, b) in values.items() if a != b and not ("/" in a and "/" in b))


def _libraries(old: Mapping[str, File], new: Mapping[str, File]) -> Iterator[Change]:
    if lone := sorted(old.keys() ^ new.keys()):
        yield Change(elsewhere=(f"Only one of the builds loads {first_few(lone)}.",))
    unread: dict[str, list[str]] = {}
    for name in _differing(old, new):
        try:
            if name not in lone:
                yield native_difference.between(Library(old[name].path), Library(new[name].path))
        except Unreadable as error:
            unread.setdefault(str(error), []).append(name)
    for cause, libraries in unread.items():
        text = f"These differ, but each {cause}, so no function is named: {first_few(libraries)}."
        yield Change(elsewhere=(text,))


def _package(old: Mapping[str, File], new: Mapping[str, File]) -> Iterator[Change]:
    others = []
    for name in _differing(old, new):
        is_mapped = front_end.is_front_end(name)
        if is_mapped and (before := _module(old, name)) and (after := _module(new, name)):
            yield python_difference.between(before, after, name)
        else:
            others.append(name)
    if others:
        yield Change(elsewhere=(f"Other files of the package differ: {first_few(others)}.",))


def _module(files: Mapping[str, File], name: str) -> ast.Module | None:
    return front_end.parse(files[name].path) if name in files else ast.parse("")
