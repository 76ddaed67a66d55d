"""From the files of a build to its map of sites, which is cached by their content."""

import contextlib

from pydantic import BaseModel

from ttfuzz.harness.compilers.coverage import front_end, names
from ttfuzz.harness.compilers.coverage.blocks import blocks_of, function_of
from ttfuzz.harness.compilers.coverage.library import Library, Unreadable
from ttfuzz.harness.compilers.coverage.sites import Function
from ttfuzz.harness.compilers.inventory import Inventory
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.environments import cache_folder

# Raise it when the same build is to get another map.
_VERSION = 1
# A gate meets a new build on every run, and each map takes half a megabyte.
_KEPT_MAPS = 32


class Mapped(BaseModel):
    functions: list[Function] = []
    gaps: list[str] = []
    # For each library, where it keeps the address of `sigaction`.
    sigaction_slots: dict[str, list[int]] = {}
    # For each module, `front_end.first_lines`.
    first_lines: dict[str, dict[int, int]] = {}


def mapped(inventory: Inventory) -> Mapped:
    files = {**inventory.libraries, **inventory.package}
    key = storage.short_hash(_VERSION, sorted((name, file.digest) for name, file in files.items()))
    path = cache_folder() / "coverage" / f"{key}.json"
    with contextlib.suppress(SetupError, OSError):
        found = storage.read_json(path, Mapped)
        path.touch()
        return found
    found = Mapped()
    _map_front_end(inventory, found)
    if cause := _map_libraries(inventory, found):
        found.gaps.append(f"Native code is not measured: {cause}.")
        return found  # The cause may be this machine's, and the rest was quick.
    with contextlib.suppress(OSError):  # A cache may be read-only, or shared with other runs.
        storage.write_file(path, found.model_dump_json())
        by_age = sorted(path.parent.glob("*.json"), key=lambda each: -each.stat().st_mtime)
        for old in by_age[_KEPT_MAPS:]:
            old.unlink()
    return found


def _map_libraries(inventory: Inventory, found: Mapped) -> str:
    """Returns why no native code can be measured, if none can."""
    libraries, functions = {}, []
    for name, file in inventory.libraries.items():
        try:
            library = libraries[file.path.stat().st_size] = Library(file.path)
            own = names.own_among(library.functions)
        except Unreadable as error:
            return f"{name} {error}"
        found.sigaction_slots[name] = library.slots_of("sigaction")
        functions += [function_of(library, s, text, blocks_of(library, s)) for s, text in own]
    found.functions += functions
    # The small libraries of bindings are stripped in every build.
    if not functions and libraries and (largest := libraries[max(libraries)]).is_stripped:
        return (
            f"{largest.name} is stripped of its symbols. Use a build that was not stripped; "
            "it needs no debug information"
        )
    return "" if functions else "no library has functions in mlir::tt::ttl"


def _map_front_end(inventory: Inventory, found: Mapped) -> None:
    for name in filter(front_end.is_front_end, inventory.package):
        if module := front_end.parse(inventory.package[name].path):
            found.functions += [each.function for each in front_end.functions_in(module, name)]
            found.first_lines[name] = front_end.first_lines(module)
        else:
            found.gaps.append(f"{name} is not measured: the Python of ttfuzz cannot parse it.")
