"""A shared library on disk: its symbols, its bytes, and what its addresses stand for."""

import mmap
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from iced_x86 import Decoder
from numpy.typing import NDArray

# pyelftools takes half a minute over LLVM's symbols and relocations, so numpy reads those tables.
_SYMBOL = np.dtype("<u4, u1, u1, <u2, <u8, <u8")
_SYMBOL.names = ("name", "info", "other", "section", "address", "size")
_RELOCATION = np.dtype([("address", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_OBJECT, _FUNCTION = 1, 2


class Unreadable(Exception):
    """Its text ends a sentence that begins with the library's name."""


class Section(NamedTuple):
    name: str
    address: int
    # In the file.
    offset: int
    data: memoryview


class Symbol(NamedTuple):
    address: int
    size: int
    # Mangled. Static functions of one name are numbered, as in "name#2".
    name: str


class Library:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        with path.open("rb") as file:
            try:
                elf = ELFFile(file)
                headers = [(section.name, section.header) for section in elf.iter_sections()]
            except ELFError as error:
                raise Unreadable(f"cannot be read as a library ({error})") from error
            if (machine := elf.get_machine_arch()) != "x64":
                raise Unreadable(f"is built for {machine}, and ttfuzz reads only x86-64 code")
            self._image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        whole = memoryview(self._image)
        self.sections = {
            name: Section(name, h.sh_addr, h.sh_offset, whole[h.sh_offset :][: h.sh_size])
            for name, h in headers
            if h.sh_type != "SHT_NOBITS"
        }
        self.loaded = sorted(
            (
                self.sections[name]
                for name, header in headers
                if name in self.sections and header.sh_flags & SH_FLAGS.SHF_ALLOC
            ),
            key=lambda section: section.address,
        )
        self._starts = [section.address for section in self.loaded]
        self._referents: dict[int, str | None] = {}

    @property
    def is_stripped(self) -> bool:
        return ".symtab" not in self.sections

    @cached_property
    def functions(self) -> list[Symbol]:
        """In order of address, one for each address."""
        return self._symbols(_FUNCTION)

    def adopt_symbols(self, other: "Library") -> bool:
        """Spares reading them again, if the two libraries have the same ones at the same places."""
        sizes = ([(s.address, len(s.data)) for s in each.loaded] for each in (self, other))
        tables = (".symtab", ".strtab")
        if next(sizes) != next(sizes) or any(self.content(t) != other.content(t) for t in tables):
            return False
        self.functions, self.objects = other.functions, other.objects
        return True

    def section_at(self, address: int) -> Section:
        return self.loaded[max(bisect_right(self._starts, address) - 1, 0)]

    def section_name(self, address: int) -> str:
        """Empty where the file has no bytes for it, as for a variable that starts at zero."""
        section = self.section_at(address)
        return section.name if 0 <= address - section.address < len(section.data) else ""

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.view(address, size))

    def view(self, address: int, size: int) -> memoryview:
        section = self.section_at(address)
        return section.data[address - section.address :][:size]

    def content(self, section: str) -> bytes:
        return bytes(self.sections[section].data) if section in self.sections else b""

    @cached_property
    def imports(self) -> dict[int, str]:
        """By their numbers among the dynamic symbols."""
        symbols = self._table(".dynsym", _SYMBOL)
        imported = np.flatnonzero(symbols["section"] == 0).tolist()
        return {i: self._string(".dynstr", symbols["name"][i]) for i in imported}

    def slots_of(self, name: str) -> list[int]:
        """The addresses where the loader puts the address of an imported function."""
        wanted = [number for number, imported in self.imports.items() if imported == name]
        slots = self._relocations["address"][np.isin(self._relocations["symbol"], wanted)]
        return [int(slot) for slot in slots]

    def slots_in(self, address: int, size: int) -> list[int]:
        """The addresses there at which the loader puts a pointer."""
        slots = self._slots
        return slots[bisect_left(slots, address) : bisect_left(slots, address + size)]

    def pointer_in(self, slot: int) -> tuple[str, int]:
        """The symbol that the loader looks up for it, if any, and its target in this library."""
        name, target = self._rows.get(slot, (0, 0))
        return self._string(".dynstr", name) if name else "", target

    @property
    def pointers(self) -> NDArray[np.int64]:
        """The targets of those pointers that need no symbol."""
        return self._relocations["addend"]

    def referent(self, address: int) -> str | None:
        """What an address stands for, in words that stay the same when the code around it moves."""
        if address not in self._referents:
            self._referents[address] = self._find_referent(address)
        return self._referents[address]

    def stubs(self) -> list[Symbol]:
        """The entries of the procedure linkage table, each under the name of what it calls."""
        found = []
        for section in self.loaded:
            if section.name.startswith(".plt"):
                step = 8 if section.name == ".plt.got" else 16
                for address in range(section.address, section.address + len(section.data), step):
                    found.append(Symbol(address, step, self.referent(address) or ""))
        return found

    def function_at(self, address: int) -> Symbol | None:
        return _around(self.functions, address)

    def object_at(self, address: int) -> Symbol | None:
        return _around(self.objects, address)

    def _find_referent(self, address: int) -> str | None:
        section = self.section_name(address)
        if section.startswith(".plt"):
            jumps = Decoder(64, self.read(address, 16), ip=address)
            slots = (i.ip_rel_memory_address for i in jumps if i.is_ip_rel_memory_operand)
            return self._held_in(next(slots, 0))
        if section.startswith(".got"):
            return self._held_in(address)
        if symbol := self.function_at(address) or self.object_at(address):
            offset = address - symbol.address
            return f"{symbol.name}+{offset}" if offset else symbol.name
        return None

    def _held_in(self, slot: int) -> str | None:
        name, address = self.pointer_in(slot)
        return name or (self.referent(address) if address else None)

    @cached_property
    def objects(self) -> list[Symbol]:
        return self._symbols(_OBJECT)

    @cached_property
    def _relocations(self) -> NDArray[Any]:
        return np.concatenate([self._table(n, _RELOCATION) for n in (".rela.dyn", ".rela.plt")])

    @cached_property
    def _rows(self) -> dict[int, tuple[int, int]]:
        """For each slot, where its symbol's name is, and its target."""
        relocations = self._relocations
        symbols = self._table(".dynsym", _SYMBOL)[relocations["symbol"]]
        targets = symbols["address"].astype(np.int64) + relocations["addend"]
        rows = zip(symbols["name"].tolist(), targets.tolist(), strict=True)
        return dict(zip(relocations["address"].tolist(), rows, strict=True))

    @cached_property
    def _slots(self) -> list[int]:
        return sorted(self._rows)

    def _table(self, section: str, row: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(self.sections[section].data if section in self.sections else b"", row)

    def _string(self, section: str, offset: int) -> str:
        start = self.sections[section].offset + int(offset)
        return self._image[start : self._image.find(b"\0", start)].decode("latin-1")

    def _symbols(self, kind: int) -> list[Symbol]:
        table = self._table(".symtab", _SYMBOL)
        table = table[(table["info"] & 15 == kind) & (table["section"] > 0) & (table["size"] > 0)]
        table = table[np.argsort(table["address"], kind="stable")]
        text = self.content(".strtab").decode("latin-1")
        names = [text[start : text.find("\0", start)] for start in table["name"].tolist()]
        named = map(Symbol, table["address"].tolist(), table["size"].tolist(), names)
        symbols = [min(aliases) for _, aliases in groupby(named, attrgetter("address"))]
        seen: dict[str, int] = {}
        for index, (address, size, name) in enumerate(symbols):
            seen[name] = number = seen.get(name, 0) + 1
            if number > 1:
                symbols[index] = Symbol(address, size, f"{name}#{number}")
        return symbols


def _around(symbols: list[Symbol], address: int) -> Symbol | None:
    index = bisect_left(symbols, (address + 1,)) - 1
    is_inside = index >= 0 and address < symbols[index].address + symbols[index].size
    return symbols[index] if is_inside else None
