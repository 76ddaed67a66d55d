"""Makes copied native libraries load each other, and not the originals.

A path in RPATH or NEEDED wins over LD_LIBRARY_PATH, and CMake writes absolute ones into a build.
"""

import os
from collections.abc import Collection, Iterator, Set
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import StringTableSection

_ORIGIN = "$ORIGIN"
_SEARCH_TAGS = ("DT_RPATH", "DT_RUNPATH")


def relink(copies: Collection[Path]) -> set[Path]:
    """Returns those that had to be edited."""
    entries = {copy: list(_entries(copy)) for copy in copies}
    by_name = {copy.name: copy for copy in copies}
    by_name |= {text: c for c in copies for tag, text, _ in entries[c] if tag == "DT_SONAME"}
    needs = {
        copy: {Path(text).name for tag, text, _ in found if tag == "DT_NEEDED"} & by_name.keys()
        for copy, found in entries.items()
    }

    def link_beside(copy: Path, names: Set[str]) -> None:
        """A library that is found through a link seeks its own needs beside that link."""
        for name in names:
            if not os.path.lexists(beside := copy.with_name(name)):
                beside.symlink_to(os.path.relpath(by_name[name], copy.parent))
                link_beside(copy, needs[by_name[name]])

    edited = set()
    for copy in filter(needs.get, copies):
        places = [text for tag, text, _ in entries[copy] if tag in _SEARCH_TAGS]
        if is_lost := not _finds(copy, ":".join(places), needs[copy]):
            link_beside(copy, needs[copy])
        for tag, text, offset in entries[copy]:
            new = text
            if tag == "DT_NEEDED" and Path(text).name in needs[copy]:
                new = Path(text).name
            elif tag in _SEARCH_TAGS and is_lost and text.split(":")[0] != _ORIGIN:
                new = _origin_first(text, needs[copy])
            # Other names may share the end of the text, so only its start is overwritten.
            if new != text and len(os.fsencode(new)) <= len(os.fsencode(text)):
                copy.chmod(copy.stat().st_mode | 0o200)
                with copy.open("r+b") as file:
                    file.seek(offset)
                    file.write(os.fsencode(new) + b"\0")
                edited.add(copy)
    return edited


def _finds(copy: Path, search_path: str, names: Set[str]) -> bool:
    """Whether the first place that has each is within the copy."""

    def has(place: str, name: str) -> bool:
        return os.path.exists(f"{place.replace(_ORIGIN, str(copy.parent))}/{name}")  # noqa: PTH110

    places = search_path.split(":")
    firsts = (next((place for place in places if has(place, name)), "") for name in names)
    return all(place.startswith(_ORIGIN) for place in firsts)


def _origin_first(search_path: str, names: Set[str]) -> str:
    """To make room, without the places that led to the libraries which are now beside it."""
    places = (Path(place) for place in search_path.split(":") if place.startswith("/"))
    others = (place for place in places if not any((place / name).exists() for name in names))
    return ":".join([_ORIGIN, *map(str, others)])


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
            if tag.entry.d_tag in ("DT_NEEDED", "DT_SONAME", *_SEARCH_TAGS):
                text = strings.get_string(tag.entry.d_val)
                yield tag.entry.d_tag, text, strings["sh_offset"] + tag.entry.d_val
