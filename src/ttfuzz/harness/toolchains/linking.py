"""Makes copied native libraries load each other, and not the originals.

A path in RPATH or NEEDED wins over LD_LIBRARY_PATH, and CMake writes absolute ones into a build.
"""

import os
from collections.abc import Iterator, Mapping, Set
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import StringTableSection

_ORIGIN = "$ORIGIN"


def relink(copies: Mapping[Path, Path]) -> set[Path]:
    """`copies` has the original of each copy. Returns the copies that had to be edited."""
    entries = {copy: list(_entries(copy)) for copy in copies}
    by_name = {copy.name: copy for copy in copies}
    by_name |= {text: c for c in copies for tag, text, _ in entries[c] if tag == "DT_SONAME"}
    folders, edited = {original.resolve().parent for original in copies.values()}, set()
    folders |= {original.parent.resolve() for original in copies.values()}
    for copy, found in entries.items():
        needs = {Path(text).name for tag, text, _ in found if tag == "DT_NEEDED"} & by_name.keys()
        for name in needs:
            if not os.path.lexists(beside := copy.with_name(name)):
                beside.symlink_to(os.path.relpath(by_name[name], copy.parent))
        for tag, text, offset in found if needs else ():
            new = text
            if tag == "DT_NEEDED" and Path(text).name in needs:
                new = Path(text).name
            elif tag in ("DT_RPATH", "DT_RUNPATH"):
                new = _search_path(text, folders, needs)
            # Other names may share the end of the text, so only its start is overwritten.
            if new != text and len(os.fsencode(new)) <= len(os.fsencode(text)):
                copy.chmod(copy.stat().st_mode | 0o200)
                with copy.open("r+b") as file:
                    file.seek(offset)
                    file.write(os.fsencode(new) + b"\0")
                edited.add(copy)
    return edited


def _search_path(text: str, folders: Set[Path], needs: Set[str]) -> str:
    def leads_back(entry: str) -> bool:
        if not entry.startswith("/"):
            return False
        return Path(entry).resolve() in folders or any(Path(entry, n).exists() for n in needs)

    entries = text.split(":")
    kept = [entry for entry in entries if not leads_back(entry)]
    if kept == entries and _ORIGIN in entries:
        return text
    # Every library that it needs is now beside it, so no other relative place is of use.
    return ":".join([_ORIGIN, *(entry for entry in kept if entry.startswith("/"))])


def _entries(library: Path) -> Iterator[tuple[str, str, int]]:
    """The tag, the text and the text's place in the file, for those that name a file."""
    with library.open("rb") as file:
        try:
            elf = ELFFile(file)
            dynamic, strings = map(elf.get_section_by_name, (".dynamic", ".dynstr"))
        except ELFError:
            return
        if not (isinstance(dynamic, DynamicSection) and isinstance(strings, StringTableSection)):
            return
        for tag in dynamic.iter_tags():
            if tag.entry.d_tag in ("DT_NEEDED", "DT_SONAME", "DT_RPATH", "DT_RUNPATH"):
                text = strings.get_string(tag.entry.d_val)
                yield tag.entry.d_tag, text, strings["sh_offset"] + tag.entry.d_val
