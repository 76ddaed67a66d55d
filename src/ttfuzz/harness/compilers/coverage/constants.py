"""What a library's code finds at an address, in words that hold no address, path or line number.

Texts, and the tables that a compiler makes of a switch, have no symbol and so no size. Such a table
is taken to end where the next thing starts that anything refers to.
"""

import re
from bisect import bisect_right
from collections.abc import Hashable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.compilers.coverage.names import unnumbered
from ttfuzz.harness.compilers.library import Library, Symbol

_CONSTANT, _TYPE_INFORMATION = (".rodata", ".data.rel.ro"), "_ZT"
_LONGEST_TABLE, _POINTERS_FOLLOWED = 1 << 16, 2
# A few letters before more zeros are likelier a number.
_TEXT = re.compile(rb"[^\0-\6\x7f\xf8-\xff]{4,}(?=\0)|[\t\n\r -~]{0,3}(?=\0[\t\n\r -~])")
_PLAIN_TEXT = re.compile(rb"[\t\n -~]{4,}\0")
# `__FILE__`, and clang's name for a lambda. A relative path may be an include that is emitted.
_PLACE = re.compile(
    rb"^(\.\.)?/.*\.(c|cc|cpp|h|hpp|inc|def)(:\d+)*$|(?<= at )[^()]*(:\d+){2}(?=\))"
)
_ANY_PLACE = b"file.cpp"
# The bytes before the distance of an operand that is relative to the instruction pointer.
MODE_MASK, RELATIVE_MODE = 0xC7, 0x05
_WIDE_MASK, _WIDE, _ESCAPE, _LEA, _MOV = 0xFB, 0x48, 0x0F, 0x8D, 0x8B


class Text(bytes):
    @property
    def is_file_name(self) -> bool:
        return self.endswith(b".cpp")


class Constants:
    def __init__(self, library: Library) -> None:
        self.library = library
        self._described: dict[tuple[int, int], Hashable] = {}

    def at(self, address: int, depth: int = _POINTERS_FOLLOWED) -> Hashable:
        """A guess, where it has no symbol, at whether it is a text or which kind of table."""
        if (address, depth) not in self._described:
            self._described[address, depth] = self._describe(address, depth)
        return self._described[address, depth]

    def plain_text(self, address: int) -> bytes | None:
        """A quick first look, which settles most addresses."""
        section = self.library.sections.get(".rodata")
        if not (section and 0 <= address - section.address < len(section.data)):
            return None
        found = _PLAIN_TEXT.match(section.data, address - section.address)
        return found and found[0]

    def is_unnamed(self, address: int) -> bool:
        library = self.library
        return library.section_name(address) in _CONSTANT and not library.object_at(address)

    def table(
        self, address: int, may_be_relative: bool, depth: int = _POINTERS_FOLLOWED
    ) -> Hashable:
        """clang's tables of texts hold distances from the table's start, as jump tables do."""
        if may_be_relative and (targets := self._targets(address)):
            if function := self.library.function_at(targets[0]):
                return tuple(target - function.address for target in targets)
            end = address + self._size(address)
            if all(not address <= to < end and self._text(to) is not None for to in targets):
                return tuple(map(self._text, targets))
        data, pointers = self.content(Symbol(address, self._size(address), ""), depth)
        # Bare, so that a short text is equal to itself whichever it is taken for.
        return (data.rstrip(b"\0"), pointers) if pointers else data.rstrip(b"\0")

    def jump_table(self, address: int, function: Symbol) -> list[int]:
        """The addresses in it, if it is one of that function."""
        targets = self._targets(address)
        # A case that cannot arise may lead to the function's end.
        return targets if any(0 <= to - function.address < function.size for to in targets) else []

    def content(
        self, symbol: Symbol, depth: int = _POINTERS_FOLLOWED
    ) -> tuple[bytes, tuple[Hashable, ...]]:
        data, pointers = bytearray(self.library.view(symbol.address, symbol.size)), []
        for slot in self.library.slots_in(symbol.address, symbol.size):
            offset = slot - symbol.address
            data[offset : offset + 8] = bytes(8)
            pointers.append((offset, self._pointed_to(slot, depth - 1) if depth else None))
        return bytes(data), tuple(pointers)

    @cached_property
    def operands(self) -> NDArray[np.int64]:
        """The addresses of the distances in the code's `lea`s and loads, found without decoding."""
        text = self.library.sections[".text"]
        code = np.asarray(text.data)
        modes = np.flatnonzero(code[2:-4] & MODE_MASK == RELATIVE_MODE) + 2
        prefixes, opcodes = code[modes - 2], code[modes - 1]
        is_wide = (prefixes & _WIDE_MASK == _WIDE) & ((opcodes == _LEA) | (opcodes == _MOV))
        # After an escape byte, these would be conditional jumps.
        is_vector = (prefixes == _ESCAPE) & (opcodes >> 4 != 8)
        return np.asarray(modes[is_wide | is_vector] + 1 + text.address, np.int64)

    def ends_of(self, fields: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where the distances lead that are at these addresses of the code."""
        text = self.library.sections[".text"]
        words = np.ndarray((len(text.data) - 3,), "<i4", text.data, strides=(1,))
        return np.asarray(fields + 4 + words[np.clip(fields - text.address, 0, len(words) - 1)])

    def _describe(self, address: int, depth: int) -> Hashable:
        library = self.library
        section, name = library.section_name(address), unnumbered(library.referent(address) or "")
        if section.startswith(".got"):
            return self._pointed_to(address, depth)
        if section not in _CONSTANT or name.startswith(_TYPE_INFORMATION):
            return name
        if symbol := library.object_at(address):
            return name, self.content(symbol, depth)
        text = None if library.slots_in(address, 1) else self._text(address)
        return self.table(address, True, depth) if text is None else text

    def _pointed_to(self, slot: int, depth: int) -> Hashable:
        name, address = self.library.pointer_in(slot)
        if function := self._functions.get(address):
            return unnumbered(name or function)
        is_constant = self.library.section_name(address) in _CONSTANT
        return self.at(address, depth) if is_constant or not name else unnumbered(name)

    @cached_property
    def _functions(self) -> dict[int, str]:
        return {address: name for address, _, name in self.library.functions}

    def _text(self, address: int) -> Text | None:
        if self.library.section_name(address) != ".rodata":
            return None
        found = _TEXT.match(self.library.view(address, _LONGEST_TABLE << 4))
        return found and Text(_PLACE.sub(_ANY_PLACE, found[0]))

    def _targets(self, address: int) -> list[int]:
        entries = np.frombuffer(self.library.view(address, self._size(address) & -4), "<i4")
        return [address + entry for entry in entries.tolist() if entry]

    def _size(self, address: int) -> int:
        return min(self._starts[bisect_right(self._starts, address)] - address, _LONGEST_TABLE)

    @cached_property
    def _starts(self) -> list[int]:
        library = self.library
        known = [each.address for each in library.objects]
        known += [section.address + len(section.data) for section in library.loaded]
        return sorted({*known, *self.ends_of(self.operands).tolist(), *library.pointers.tolist()})
