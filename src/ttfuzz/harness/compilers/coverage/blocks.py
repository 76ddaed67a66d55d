"""The basic blocks of a native function."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from iced_x86 import Decoder, FlowControl, Instruction, Mnemonic

from ttfuzz.harness.compilers.coverage.sites import OFFSET_BITS, Function, key_of_name
from ttfuzz.harness.compilers.library import Library, Symbol

_JUMPS = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)
_ENDS = (
    *(FlowControl.UNCONDITIONAL_BRANCH, FlowControl.INDIRECT_BRANCH),
    *(FlowControl.RETURN, FlowControl.EXCEPTION, FlowControl.INTERRUPT),
)
_PADDING = (Mnemonic.NOP, Mnemonic.INT3)
FATAL = re.compile(r"__assert_fail|llvm_unreachable|__throw_|stack_chk|report_fatal|_Unwind_")
_UPKEEP = re.compile(r"grow_pod|4growE|__cxa_guard|__cxa_atexit|registerImplicitTypeID")
# Allocation, copying and containers: all that a hash table calls.
_PLUMBING = re.compile(r"mem|free|.?alloc|_Z(nw|na|dl|da)|_ZN?K?St|_ZN?K?4llvm(?!.*raw_ostream)")


@dataclass(frozen=True)
class Block:
    offset: int
    instructions: list[Instruction]
    # The offsets of the blocks that it can go on to, but for those in a jump table.
    successors: tuple[int, ...]
    # The mangled name of the first function that it calls.
    callee: str
    is_padding: bool

    @property
    def is_fatal(self) -> bool:
        return bool(FATAL.search(self.callee))

    @property
    def is_site(self) -> bool:
        """Not one that fails an assertion, grows a container or sets up a static variable."""
        is_dull = self.is_fatal or _UPKEEP.search(self.callee) or self.is_padding
        return (self.offset == 0 or not is_dull) and self.offset < 1 << OFFSET_BITS

    @property
    def is_steady(self) -> bool:
        return self.offset == 0 or bool(self.callee and not _PLUMBING.match(self.callee))


def blocks_of(library: Library, symbol: Symbol) -> list[Block]:
    start, end = symbol.address, symbol.address + symbol.size
    code = list(Decoder(64, library.read(start, symbol.size), ip=start))
    entered, following = {start}, set()
    for instruction in code:
        flow = instruction.flow_control
        if flow in _JUMPS:
            entered.add(instruction.near_branch_target)
        if flow == FlowControl.CONDITIONAL_BRANCH:
            entered.add(instruction.next_ip)
        elif flow in _ENDS or (instruction.ip in following and instruction.mnemonic in _PADDING):
            # Past any padding comes an arm of a switch, if no jump leads there.
            following.add(instruction.next_ip)
    leaders = entered | following
    starts = {instruction.ip for instruction in code if not instruction.is_invalid}
    if len(starts) < len(code) or any(start <= to < end and to not in starts for to in entered):
        # There is data among the code, and a breakpoint inside an instruction would change it.
        leaders = {start}
    cuts = [index for index, instruction in enumerate(code) if instruction.ip in leaders]
    blocks = []
    for first, last in pairwise([*cuts, len(code)]):
        body = code[first:last]
        successors = tuple(to - start for to in successors_of(body[-1]) if start <= to < end)
        call = next((each for each in body if each.flow_control == FlowControl.CALL), None)
        callee = library.referent(call.near_branch_target) if call is not None else ""
        is_padding = body[0].ip not in entered and body[0].mnemonic in _PADDING
        blocks.append(Block(body[0].ip - start, body, successors, callee or "", is_padding))
    return blocks


def successors_of(last: Instruction) -> Iterator[int]:
    if last.flow_control in _JUMPS:
        yield last.near_branch_target
    if last.flow_control not in _ENDS:
        yield last.next_ip


def function_of(library: Library, symbol: Symbol, name: str, blocks: list[Block]) -> Function:
    key = key_of_name(f"{library.name}:{symbol.name}")
    offsets = tuple(block.offset for block in blocks if block.is_site)
    unsteady = tuple(block.offset for block in blocks if block.is_site and not block.is_steady)
    return Function(key, name, "native", library.name, symbol.address, offsets, unsteady)
