"""A mutant is one conditional jump of a pass, overwritten so that it is always or never taken."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from iced_x86 import FlowControl

from ttfuzz.harness.compilers.coverage import names
from ttfuzz.harness.compilers.coverage.blocks import blocks_of, function_of
from ttfuzz.harness.compilers.coverage.sites import site_at
from ttfuzz.harness.compilers.library import Library
from ttfuzz.harness.toolchains.toolchain import release_environment

RELEASE = "1.1.6"
HALVES = ("tuning", "untouched")
_LIBRARY = "ttl/_mlir_libs/libTTLangPythonCAPI.so"
# Without the conversion to EmitC, where one template has a copy for each of 229 operations.
_PASSES = re.compile("2tt3ttl|2tt8ttkernel12_GLOBAL__N_1")
_NOP, _SHORT_JUMP, _NEAR_JUMP = b"\x90", b"\xeb", b"\xe9"


@dataclass(frozen=True)
class Mutant:
    # Such as "0x1c2d3e4-never".
    name: str
    function: str
    address: int
    code: bytes
    # The block that ends in the jump, and the arm that it no longer takes.
    sites: tuple[int, int]

    @property
    def half(self) -> str:
        """Whatever the seed, so that no seed moves a mutant that was tuned on."""
        return HALVES[hashlib.sha256(self.name.encode()).digest()[0] % 2]


def library_path() -> Path:
    return release_environment(RELEASE).site / _LIBRARY


def shuffled(seed: int) -> list[Mutant]:
    return sorted(_all(), key=lambda m: hashlib.sha256(f"{seed} {m.name}".encode()).digest())


def _all() -> Iterator[Mutant]:
    library = Library(library_path())
    for symbol, name in names.own_among([s for s in library.functions if _PASSES.search(s.name)]):
        blocks = blocks_of(library, symbol)
        function = function_of(library, symbol, name, blocks)
        sites = {
            block.offset: site_at(function.key, block.offset) for block in blocks if block.is_site
        }
        for block in blocks:
            jump = block.instructions[-1]
            ends = [sites.get(offset) for offset in (block.offset, *block.successors)]
            # A jump past an assertion has an arm that is no site.
            if jump.flow_control != FlowControl.CONDITIONAL_BRANCH or None in ends or len(ends) < 3:
                continue
            here, taken, passed = ends
            code = library.read(jump.ip, jump.len)
            always = _SHORT_JUMP + code[1:] if jump.len == 2 else _NOP + _NEAR_JUMP + code[2:]
            yield Mutant(f"{jump.ip:#x}-always", name, jump.ip, always, (here, passed))
            yield Mutant(f"{jump.ip:#x}-never", name, jump.ip, _NOP * jump.len, (here, taken))


def build(mutant: Mutant, folder: Path) -> Path:
    """A copy of the release with the mutant in its library. Returns its interpreter."""
    release, site = release_environment(RELEASE), folder.absolute() / "site"
    if not site.exists():
        shutil.copytree(release.site, site, copy_function=_link)
    (site / _LIBRARY).unlink(missing_ok=True)  # It may be a link to the release's own.
    shutil.copyfile(library_path(), site / _LIBRARY)
    with (site / _LIBRARY).open("r+b") as file:
        section = Library(library_path()).section_at(mutant.address)
        file.seek(section.offset + mutant.address - section.address)
        file.write(mutant.code)
    python = folder.absolute() / "python"
    python.write_text((release.path / "python").read_text().replace(str(release.site), str(site)))
    python.chmod(0o755)
    return python


def _link(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:  # On another disk.
        shutil.copy2(source, destination)
