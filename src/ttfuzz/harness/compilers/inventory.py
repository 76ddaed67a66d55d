"""What a build of the compiler consists of, as its own interpreter sees it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ttfuzz.harness.compilers.library import Library, Unreadable
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains import variables

_SOURCES = (".py", ".h", ".hpp")
# A file system's clock may be coarse, or another machine's.
_CLOCK_DOUBT_SECONDS = 600

# Compiled to see what a build loads only when it compiles. Its result does not matter.
FIRST_SCRIPT = """\
import torch
import ttl
import ttnn


@ttl.operation(grid=(1, 1))
def double(given, out):
    source = ttl.make_dataflow_buffer_like(given, shape=(1, 1))
    result = ttl.make_dataflow_buffer_like(out, shape=(1, 1))

    @ttl.compute()
    def compute():
        with source.wait() as block, result.reserve() as slot:
            slot.store(block + block)

    @ttl.datamovement()
    def reader():
        with source.reserve() as slot:
            ttl.copy(given[0, 0], slot).wait()

    @ttl.datamovement()
    def writer():
        with result.wait() as block:
            ttl.copy(block, out[0, 0]).wait()


form = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT}
double(*(ttnn.from_torch(torch.zeros(32, 32), **form) for _ in range(2)))
"""


@dataclass(frozen=True)
class File:
    path: Path
    digest: str
    # Its time of modification, in nanoseconds.
    modified: int
    # False for what the compiler only stands on: the system, Python, its packages and tt-metal.
    is_own: bool = True


def differing(old: Mapping[str, File], new: Mapping[str, File]) -> list[str]:
    both = old.keys() & new.keys()
    return sorted(old.keys() ^ new.keys() | {n for n in both if old[n].digest != new[n].digest})


@dataclass(frozen=True)
class Inventory:
    # The native libraries of tt-lang, MLIR and LLVM that are loaded, by name.
    libraries: dict[str, File]
    # The other files of the package, by a path that starts with "ttl/".
    package: dict[str, File]
    # The other modules that are loaded, by name. Any of them could patch the compiler.
    modules: dict[str, File]
    # It may hold secrets, so no value of it is ever shown.
    environment: dict[str, str] = field(repr=False)
    other_libraries: dict[str, File] = field(default_factory=dict)
    # What it reads outside its package, by name.
    data: dict[str, File] = field(default_factory=dict)
    # The variables that its own Python code names.
    named_variables: tuple[str, ...] = ()
    # What starts its Python, without any wrapper, and that Python's `sys.path`.
    command: tuple[str, ...] = ()
    search_path: tuple[Path, ...] = ()

    @property
    def folder(self) -> Path:
        """That of the package."""
        return next(file.path.parent for name, file in self.package.items() if name.count("/") == 1)

    @property
    def files(self) -> dict[tuple[str, str], File]:
        """By group and name."""
        groups = ("libraries", "package", "modules", "other_libraries", "data")
        return {(g, name): file for g in groups for name, file in getattr(self, g).items()}

    @property
    def own_variables(self) -> dict[str, str]:
        """Those by which two builds may differ. A search path counts by what it finds."""
        names = self.environment.keys() - set(variables.SEARCH_PATHS)
        return {name: self.environment[name] for name in names if not variables.is_idle(name)}

    def without_outputs(self, started: float, again: Callable[[], "Inventory"]) -> "Inventory":
        """A file that changes when the compiler is run once more is its log, and no input.

        `again` asks another process, which is spared if all are far older than this one.
        """
        since = (started - _CLOCK_DOUBT_SECONDS) * 1e9
        files = [*self.data.values(), *self.package.values()]
        recent = {f for f in files if f.modified > since and f.path.suffix not in _SOURCES}
        if not recent:
            return self
        outputs = recent.difference(again().files.values())
        data, package = (
            {name: file for name, file in group.items() if file not in outputs}
            for group in (self.data, self.package)
        )
        return replace(self, data=data, package=package)

    def digest(self, given: Mapping[str, str]) -> str:
        """Of its files and the variables that bear on it. `given` is what it was started with."""
        texts = []
        for file in (*self.libraries.values(), *self.other_libraries.values()):
            with suppress(Unreadable):
                if file.is_own or file in self.libraries.values():
                    texts.append(b"\0" + Library(file.path).content(".rodata"))

        def is_read(name: str) -> bool:
            word = name.encode(errors="replace")
            # Among so many zeros, the bare word is much quicker to rule out.
            is_in_library = any(word in text and b"\0%b\0" % word in text for text in texts)
            return name in self.named_variables or is_in_library

        contents = sorted((key, file.digest) for key, file in self.files.items())
        return storage.short_hash(contents, variables.bearing(given, self.environment, is_read))
