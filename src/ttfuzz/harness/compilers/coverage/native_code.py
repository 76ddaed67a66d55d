"""Compares two builds of one native function, instruction by instruction."""

import struct
from collections.abc import Hashable, Iterator
from functools import cached_property

from iced_x86 import Instruction, MemorySizeExt, Mnemonic, OpKind

from ttfuzz.harness.compilers.coverage.alignment import align
from ttfuzz.harness.compilers.coverage.blocks import blocks_of, function_of, successors_of
from ttfuzz.harness.compilers.coverage.sites import ChangedFunction, site_at
from ttfuzz.harness.compilers.library import Library, Symbol

_LONGEST_TEXT = 1 << 14
_TABLE_ENTRY = struct.Struct("<i")


class NativeCode:
    def __init__(self, library: Library, symbol: Symbol) -> None:
        self.library, self.symbol = library, symbol
        self.blocks = blocks_of(library, symbol)
        # Each instruction, and the block that it is in.
        self.steps = [(each, b) for b in self.blocks if not b.is_padding for each in b.instructions]
        self._positions = {each.ip: position for position, (each, _) in enumerate(self.steps)}

    def is_like(self, other: "NativeCode") -> bool:
        return self.words == other.words and self.jumps == other.jumps

    @cached_property
    def words(self) -> list[Hashable]:
        """Each instruction, in a form that has no address in it."""
        # An assertion names its file and line, which move with every edit above it.
        return [None if block.is_fatal else self._word(each) for each, block in self.steps]

    @cached_property
    def jumps(self) -> list[list[int]]:
        """For each instruction, the positions of those that can follow it."""
        return [
            [self._positions[to] for to in successors_of(each) if to in self._positions]
            for each, _ in self.steps
        ]

    def _word(self, instruction: Instruction) -> Hashable:
        if instruction.op0_kind == OpKind.NEAR_BRANCH64:
            target = instruction.near_branch_target
            is_local = target in self._positions
            return instruction.mnemonic, None if is_local else self.library.referent(target)
        if not instruction.is_ip_rel_memory_operand:
            return instruction
        bare = instruction.copy()
        bare.memory_displacement = 0
        return bare, self._datum(instruction)

    def _datum(self, instruction: Instruction) -> Hashable:
        address, library = instruction.ip_rel_memory_address, self.library
        name = library.referent(address)
        if library.section_at(address).name != ".rodata":
            return name
        if constant := library.object_at(address):
            return name, library.read(constant.address, constant.size)
        if instruction.mnemonic != Mnemonic.LEA:
            return library.read(address, MemorySizeExt.size(instruction.memory_size))
        data = library.read(address, _LONGEST_TEXT)
        return tuple(self._jump_table(address, data)) or data.partition(b"\0")[0]

    def _jump_table(self, address: int, data: bytes) -> Iterator[int]:
        for (distance,) in _TABLE_ENTRY.iter_unpack(data[: len(data) & -_TABLE_ENTRY.size]):
            if address + distance not in self._positions:
                return
            yield self._positions[address + distance]


def changes(old: NativeCode, new: NativeCode, name: str) -> ChangedFunction:
    kept, changed = align(old.words, new.words)
    altered = {position for position in range(len(old.steps)) if position not in kept}
    for before, after in kept.items():
        pairs = zip(old.jumps[before][:1], new.jumps[after][:1], strict=False)
        is_jump = old.steps[before][0].op0_kind == OpKind.NEAR_BRANCH64
        if is_jump and any(kept.get(was, now) != now for was, now in pairs):
            altered.add(before)
            changed.add(after)
    function = function_of(new.library, new.symbol, name, new.blocks)
    blocks = [new.steps[position][1] for position in changed]
    offsets = {block.offset for block in blocks}
    following = {offset for block in blocks for offset in block.successors}
    still_led_to = {to for position in changed for to in new.jumps[position]}
    branches = (old.jumps[position] for position in altered if len(old.jumps[position]) > 1)
    lost = (to for arms in branches for to in arms if to in kept and kept[to] not in still_led_to)
    cut_off = {block.offset for to in lost if (block := old.steps[to][1]).is_site}

    def sites(chosen: set[int]) -> tuple[int, ...]:
        return tuple(site_at(function.key, offset) for offset in sorted(chosen))

    present = set(function.offsets)
    own, led_to = sites(offsets & present) or function.sites, sites(following & present - offsets)
    return ChangedFunction(function, "changed", own, led_to, sites(cut_off))
