"""Compares two builds of one native function, instruction by instruction."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property

from iced_x86 import FlowControl, Instruction, MemorySizeExt, Mnemonic, OpKind, Register

from ttfuzz.harness.compilers.coverage.alignment import align
from ttfuzz.harness.compilers.coverage.blocks import (
    FATAL,
    Block,
    blocks_of,
    function_of,
    successors_of,
)
from ttfuzz.harness.compilers.coverage.constants import Constants, Text
from ttfuzz.harness.compilers.coverage.sites import ChangedFunction, site_at
from ttfuzz.harness.compilers.library import Symbol

_NEVER_RETURNS = re.compile(rf"{FATAL.pattern}|^abort$|glibcxx_assert|reportFatal")
# For the register of each argument, that of the next if it is an int.
_NEXT_ARGUMENT = {
    Register.RDI: Register.ESI,
    Register.RSI: Register.EDX,
    Register.RDX: Register.ECX,
    Register.RCX: Register.R8D,
    Register.R8: Register.R9D,
}
_NEARBY_STEPS = 8


class NativeCode:
    """The code that only fails an assertion is left out, since it varies with the file's path."""

    def __init__(
        self, constants: Constants, symbol: Symbol, known_as: Callable[[str], str] = str
    ) -> None:
        """`known_as` gives the name by which a function that it refers to is compared."""
        self.library, self.symbol = constants.library, symbol
        self._constants, self._known_as = constants, known_as
        self.blocks = blocks_of(self.library, symbol)
        everything = [(each, block) for block in self.blocks for each in block.instructions]
        returning = self._returning([each for each, _ in everything])
        self._failing = [each for each, _ in everything if each.ip not in returning]
        # Each instruction, and the block that it is in. Padding counts as what follows it.
        self.steps, self._positions = list[tuple[Instruction, Block]](), dict[int, int]()
        for each, block in everything:
            if each.ip in returning:
                self._positions[each.ip] = len(self.steps)
                if each.mnemonic not in (Mnemonic.NOP, Mnemonic.INT3):
                    self.steps.append((each, block))
        self._positions = {ip: at for ip, at in self._positions.items() if at < len(self.steps)}

    def is_like(self, other: "NativeCode") -> bool:
        is_alike = self.words == other.words and self.jumps == other.jumps
        return is_alike and self._last_words() == other._last_words()

    @cached_property
    def words(self) -> list[Hashable]:
        """Each instruction, in a form that has no address in it."""
        words = [self._word(position) for position in range(len(self.steps))]
        for position, word in enumerate(words):
            if isinstance(word, tuple) and isinstance(word[1], Text) and word[1].is_file_name:
                near = self._run_around(position)
                words[near] = [None if _is_line_for(w, word[0]) else w for w in words[near]]
        return words

    @cached_property
    def jumps(self) -> list[list[int]]:
        """For each instruction, the positions of those that can follow it."""
        return [
            [self._positions[to] for to in successors_of(each) if to in self._positions]
            for each, _ in self.steps
        ]

    def _run_around(self, position: int) -> slice:
        """The steps that have no call or jump between it and them."""

        def end(positions: range) -> int:
            breaks = (at for at in positions if self.steps[at][0].flow_control != FlowControl.NEXT)
            return next(breaks, positions.stop)

        return slice(end(range(position, -1, -1)) + 1, end(range(position, len(self.steps))))

    def _returning(self, code: list[Instruction]) -> set[int]:
        """The addresses of the instructions from which the function can still be left alive."""
        inside, sources, found = {each.ip for each in code}, defaultdict[int, list[int]](list), []
        for each in code:
            is_call = each.flow_control == FlowControl.CALL
            if is_call and _NEVER_RETURNS.search(self._name(each.near_branch_target)):
                continue
            successors = [*successors_of(each)]
            for to in successors:
                sources[to].append(each.ip)
            if not (successors and inside.issuperset(successors)):
                found.append(each.ip)
        for address in found:
            found += sources.pop(address, ())
        return set(found)

    def _last_words(self) -> set[Hashable]:
        """What its assertions say. A long path may be copied in pieces, which are left out."""
        leas = (each for each in self._failing if each.mnemonic == Mnemonic.LEA)
        places = (each.ip_rel_memory_address for each in leas if each.is_ip_rel_memory_operand)
        return {text for text in map(self._constants.at, places) if isinstance(text, Text)}

    def _word(self, position: int) -> Hashable:
        instruction = self.steps[position][0]
        if instruction.op0_kind == OpKind.NEAR_BRANCH64:
            target = instruction.near_branch_target
            return instruction.mnemonic, None if target in self._positions else self._name(target)
        if not instruction.is_ip_rel_memory_operand:
            return instruction
        bare = instruction.copy()
        bare.memory_displacement = 0
        return bare, self._datum(instruction, position)

    def _name(self, address: int) -> str:
        """Of other code. It is empty for the function's own."""
        if 0 < address - self.symbol.address < self.symbol.size:
            return ""
        return self._known_as((self.library.referent(address) or "").partition("+")[0])

    def _datum(self, instruction: Instruction, position: int) -> Hashable:
        address, constants = instruction.ip_rel_memory_address, self._constants
        if self.library.function_at(address):
            return self._name(address)
        if not constants.is_unnamed(address):
            return constants.at(address)
        if instruction.mnemonic != Mnemonic.LEA:
            size = MemorySizeExt.size(instruction.memory_size)
            return constants.content(Symbol(address, size, ""))
        reader = self._reader(instruction.op0_register, position)
        guess = None if reader else constants.at(address)
        if isinstance(guess, Text):
            return guess
        if cases := constants.jump_table(address, self.symbol):
            return tuple(map(self._positions.get, cases))
        return constants.table(address, reader == Mnemonic.MOVSXD) if reader else guess

    def _reader(self, register: int, position: int) -> int | None:
        """The mnemonic of the next instruction to read entries of a table that the register has."""
        for each, _ in self.steps[position + 1 : position + _NEARBY_STEPS]:
            is_indexed = each.memory_index != Register.NONE and each.mnemonic != Mnemonic.LEA
            if is_indexed and register in (each.memory_base, each.memory_index):
                return int(each.mnemonic)
            if each.op0_register == register or each.flow_control != FlowControl.NEXT:
                break
        return None


def _is_line_for(word: Hashable, file: Instruction) -> bool:
    """Whether it is the number that a call is given right after the name of a source file."""
    if not isinstance(word, Instruction) or word.op1_kind != OpKind.IMMEDIATE32:
        return False
    return word.op0_register == _NEXT_ARGUMENT.get(file.op0_register)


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
