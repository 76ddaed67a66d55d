"""Whether a compiler and its baseline are two compilers.

A fault in a file that both load is in both, and the gate would excuse it as the baseline's too.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.coverage import parts
from ttfuzz.harness.compilers.inventory import File, Inventory, differing
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import shell_line
from ttfuzz.harness.support.phrases import counted
from ttfuzz.harness.toolchains.toolchain import RELEASES, release_environment, release_named

# Builds of two checkouts link these to the one LLVM that both are built with.
_MLIR_BINDINGS = re.compile(
    r"ttl/(dialects/(?!_?tt)|(extras|runtime|_mlir_libs)/|(ir|passmanager|rewrite|execution_engine)\.)"
)


def require_two(compiler: Compiler, baseline: Compiler) -> None:
    new, old = compiler.toolchain.spec, baseline.toolchain.spec
    if release_named(new) and release_named(old):
        return  # One release twice is plain to see, and shows a gate when nothing has changed.
    if cause := _stray(baseline) or _stray(compiler) or _shared(compiler, baseline):
        raise no_baseline(cause, new, old)


def no_baseline(cause: str, compiler: str, baseline: str) -> SetupError:
    build = shell_line(compiler) if os.path.exists(compiler) else "BUILD"  # noqa: PTH110
    return SetupError(
        f"{cause} So a gate of {compiler} against {baseline} could miss any fault. Build the code "
        f"that you trust, and run `ttfuzz keep {build} DIR` before you change it. That copy is a "
        "true baseline."
    )


def _stray(compiler: Compiler) -> str:
    """A build folder that has a compiler in it and loads another, as a plain copy does."""
    toolchain = compiler.toolchain
    if not toolchain.activate:
        return ""
    held, used = toolchain.activate.parent.parent / "python_packages/ttl", compiler.inventory.folder
    if not os.path.lexists(held / "__init__.py") or held.resolve() == used.resolve():
        return ""
    return f"{toolchain.spec} does not load its own files: its env/activate leads to {used}."


def _shared(compiler: Compiler, baseline: Compiler) -> str:
    new, old = compiler.inventory, baseline.inventory
    names = f"{compiler.toolchain.spec} and {baseline.toolchain.spec}"
    ours, theirs = _own_code(new), _own_code(old)
    shared = _in_both(ours, theirs)
    changeable = [path for path in shared if not _is_of_a_release(path)]
    is_all = 0 < len(shared) == len(ours) == len(theirs)
    is_one_build = is_all and new.folder.resolve() == old.folder.resolve()
    if spoilt := [
        *_modules_of_one_checkout(new, old, is_one_build),
        *([] if is_one_build else changeable),
    ]:
        part, count = "" if is_all else " in part", counted(len(spoilt), "file")
        return f"{names} load the same files{part}: they share {count}, such as {spoilt[-1]}."
    # One build may be held against itself under a patch, or with other variables.
    ours, theirs = _beside(new), _beside(old)
    if not is_all or differing(ours, theirs) or _variables_differ(compiler, baseline):
        return ""
    patches = {name: file for name, file in ours.items() if file.is_own}
    if not changeable and len(_in_both(patches, theirs)) < len(patches):
        return ""  # Each has its own copy of a patch to a release.
    return (
        f"{names} load the same files, those of {new.folder.resolve()}, and set the same variables."
    )


def _modules_of_one_checkout(new: Inventory, old: Inventory, is_one_build: bool) -> Iterator[Path]:
    """Those that each links to, or that lie beside the package's sources. Others are tools."""
    sources = {(each.folder / "__init__.py").resolve().parents[1] for each in (new, old)}
    for name in sorted(new.modules.keys() & old.modules.keys()):
        ours, theirs = new.modules[name], old.modules[name]
        if ours.is_own and is_one_file(ours.path, theirs.path):
            path = ours.path.resolve()
            is_linked = ours.path.parent.resolve() != theirs.path.parent.resolve()
            is_source = not is_one_build and any(map(path.is_relative_to, sources))
            if (is_linked or is_source) and not _is_of_a_release(path):
                yield path


def _in_both(ours: dict[str, File], theirs: dict[str, File]) -> list[Path]:
    pairs = ((file.path, theirs[name].path) for name, file in ours.items() if name in theirs)
    return [path.resolve() for path, other in pairs if is_one_file(path, other)]


def _own_code(inventory: Inventory) -> dict[str, File]:
    libraries = {n: file for n, file in inventory.libraries.items() if "ttl" in n.lower()}
    package = inventory.package.items()
    return libraries | {
        n: f for n, f in package if parts.compiles(n) and not _MLIR_BINDINGS.match(n)
    }


def is_one_file(path: Path, other: Path) -> bool:
    """A hard link is as good as a copy until someone writes through it.

    Making the link sets the file's time of change, and only a write sets both times alike.
    """
    if path.resolve() == other.resolve():
        return True
    status = path.stat()
    return path.samefile(other) and status.st_mtime_ns == status.st_ctime_ns


def _is_of_a_release(path: Path) -> bool:
    """Those never change."""
    folders = (release_environment(release).path.resolve() for release in RELEASES)
    return any(map(path.resolve().is_relative_to, folders))


def _beside(inventory: Inventory) -> dict[str, File]:
    return inventory.libraries | inventory.other_libraries | inventory.modules | inventory.data


def _variables_differ(*compilers: Compiler) -> bool:
    """A build's own place is no difference."""
    toolchains = [each.toolchain for each in compilers]
    folders = [t.activate.parent.parent if t.activate else t.python.parent for t in toolchains]
    places = sorted({str(p) for each in folders for p in (each, each.resolve())}, key=len)
    pattern = re.compile("|".join(map(re.escape, reversed(places))))
    new, old = (
        {name: pattern.sub("", value) for name, value in each.inventory.own_variables.items()}
        for each in compilers
    )
    return new != old
