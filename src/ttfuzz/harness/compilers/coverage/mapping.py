"""From the files of a build to its map of sites, which is cached by their content."""

from collections.abc import Callable

from pydantic import BaseModel

from ttfuzz.harness.compilers.coverage import front_end, names
from ttfuzz.harness.compilers.coverage.blocks import blocks_of, function_of
from ttfuzz.harness.compilers.coverage.sites import Function
from ttfuzz.harness.compilers.inventory import File, Inventory
from ttfuzz.harness.compilers.library import Library, Unreadable
from ttfuzz.harness.toolchains.cache import Cache

# Raise it when the same build is to get another map.
_VERSION = 3
# A gate meets a new build on every run, and each map takes half a megabyte.
_KEPT_MAPS = 64


class Mapped(BaseModel):
    functions: list[Function] = []
    gaps: list[str] = []
    # For each library, where it keeps the address of `sigaction`.
    sigaction_slots: dict[str, list[int]] = {}
    # For each module, `front_end.first_lines`.
    first_lines: dict[str, dict[int, int]] = {}


def mapped(inventory: Inventory) -> Mapped:
    """A commit seldom changes both the front end and the libraries, so each has its own entry."""
    python, native = _cached(_front_end, inventory.package), _cached(_native, inventory.libraries)
    functions, gaps = python.functions + native.functions, python.gaps + native.gaps
    return Mapped(
        functions=functions,
        gaps=gaps,
        sigaction_slots=native.sigaction_slots,
        first_lines=python.first_lines,
    )


def _cached(work: Callable[[dict[str, File]], Mapped], files: dict[str, File]) -> Mapped:
    contents = sorted((name, file.digest) for name, file in files.items())
    cache = Cache("coverage", Mapped, (_VERSION, contents), _KEPT_MAPS)
    found = cache.get(work.__name__)
    if found is None:
        found = work(files)
        # The cause of a gap may be this machine's.
        if not found.gaps:
            cache.put(work.__name__, found)
    return found


def _native(files: dict[str, File]) -> Mapped:
    def unmeasured(cause: str) -> Mapped:
        return Mapped(gaps=[f"Native code is not measured: {cause}."])

    found, libraries = Mapped(), {}
    for name, file in files.items():
        try:
            library = libraries[file.path.stat().st_size] = Library(file.path)
            own = names.own_among(library.functions)
        except Unreadable as error:
            return unmeasured(f"{name} {error}")
        found.sigaction_slots[name] = library.slots_of("sigaction")
        found.functions += [function_of(library, s, text, blocks_of(library, s)) for s, text in own]
    # The small libraries of bindings are stripped in every build.
    if not found.functions and libraries and (largest := libraries[max(libraries)]).is_stripped:
        return unmeasured(
            f"{largest.name} is stripped of its symbols. Use a build that was not stripped; "
            "it needs no debug information"
        )
    return found if found.functions else unmeasured("no library has functions in mlir::tt::ttl")


def _front_end(files: dict[str, File]) -> Mapped:
    found = Mapped()
    for name in filter(front_end.is_front_end, files):
        if module := front_end.parse(files[name].path):
            found.functions += [each.function for each in front_end.functions_in(module, name)]
            found.first_lines[name] = front_end.first_lines(module)
        else:
            found.gaps.append(f"{name} is not measured: the Python of ttfuzz cannot parse it.")
    return found
