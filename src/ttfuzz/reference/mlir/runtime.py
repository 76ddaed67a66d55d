"""What LLVM's passes call in place of an atomic access: libatomic, and a target's intrinsics.

The meanings are those of LLVM's guide to atomics and of its `Intrinsics*.td` for each target.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, TypeAlias

from ttfuzz.reference.mlir import integers
from ttfuzz.reference.mlir.accesses import LLVM_ORDERINGS, Access
from ttfuzz.reference.mlir.ir import Op, Unsupported
from ttfuzz.reference.mlir.machines import Layout

# From what an access finds to what it writes, if anything.
Change: TypeAlias = Callable[[int], int | None]


class Memory(Protocol):
    layout: Layout
    # The address and value of the last load that reserves.
    reserved: tuple[int, int] | None

    def carry_out(
        self, op: Op, access: Access, start: int, size: int, change: Change | None = None
    ) -> tuple[int, bool]:
        """What it found, and whether it wrote."""


Routine: TypeAlias = Callable[[Memory, Op, list[Any]], Sequence[Any]]

# By their numbers in C, where LLVM takes consume for acquire.
_C_ORDERINGS = ("monotonic", "acquire", "acquire", "release", "acq_rel", "seq_cst")
_LIBRARY = re.compile(
    r"__atomic_(load|store|exchange|compare_exchange|fetch_(?:add|sub|and|or|xor|nand)(?=_))"
    r"(?:_(1|2|4|8|16))?"
)
_MASKED = re.compile(
    r"llvm\.riscv\.masked\.(?:atomicrmw\.)?(cmpxchg|xchg|add|sub|nand|u?max|u?min)\..*"
)
_FENCES = {
    "llvm.ppc.sync": "seq_cst",
    "llvm.ppc.lwsync": "acq_rel",
    "llvm.ppc.cfence": "acquire",
    "llvm.x86.sse2.mfence": "seq_cst",
}
# The options of ARM's `dmb` that order all accesses among all processors: ISH, OSH and SY.
_FULL_BARRIERS = (11, 3, 15)
_POWER_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}
_PLAIN_LOAD, _PLAIN_STORE = Access("load"), Access("store")


def routine(name: str) -> Routine | None:
    """None for a function that is just another module's."""
    if match := _LIBRARY.fullmatch(name):
        return partial(_library, match[1], int(match[2] or 0))
    if match := _MASKED.fullmatch(name):
        return partial(_masked, match[1])
    if ordering := _FENCES.get(re.sub(r"\.[if]\d+$|\.p0$", "", name)):
        return partial(_fence, ordering)
    if match := re.fullmatch(r"llvm\.ppc\.(?:l([bhwd])arx|st([bhwd])cx)", name):
        return partial(_reserve if match[1] else _store_if, _POWER_SIZES[match[1] or match[2]])
    if name in ("llvm.arm.ldrexd", "llvm.arm.ldaexd"):
        return partial(_load_pair, "acquire" if "lda" in name else "monotonic")
    if name == "llvm.arm.dmb":
        return _barrier
    if name == "llvm.arm.clrex":
        return lambda *_: ()
    if name.startswith(("llvm.", "__atomic_", "__sync_", "__aarch64_")):
        raise Unsupported(f"a call of {name}")
    return None


def _named(orderings: Sequence[str], number: int) -> str:
    if number >= len(orderings) or orderings[number] in ("", "?"):
        raise Unsupported(f"a call with the ordering {number}")
    return orderings[number]


def _library(name: str, size: int, memory: Memory, op: Op, operands: list[int]) -> Sequence[Any]:
    """With no size in its name it takes one first, and passes each value through memory."""
    is_generic = not size
    size, address, *rest = operands if is_generic else (size, *operands)

    def read(pointer: int) -> int:
        return memory.carry_out(op, _PLAIN_LOAD, pointer, size)[0]

    def write(pointer: int, value: int) -> None:
        memory.carry_out(op, _PLAIN_STORE, pointer, size, lambda _: value)

    if name == "compare_exchange":
        expected, new = read(rest[0]), read(rest[1]) if is_generic else rest[1]
        success, failure = (_named(_C_ORDERINGS, number) for number in rest[2:])
        access = Access("cmpxchg", success, failure=failure)
        old, wrote = memory.carry_out(op, access, address, size, exchange_if(expected, new))
        if not wrote:
            write(rest[0], old)
        return (int(wrote),)
    kind, change = name if name in ("load", "store") else "rmw", None
    if kind != "load":
        update = name.removeprefix("fetch_") if name.startswith("fetch_") else "xchg"
        change = updating(update, 8 * size, read(rest[0]) if is_generic else rest[0])
    access = Access(kind, _named(_C_ORDERINGS, rest[-1]))
    old, _ = memory.carry_out(op, access, address, size, change)
    if is_generic and kind != "store":
        write(rest[-2], old)
    return (old,) * len(op.results)


def exchange_if(expected: int, new: int) -> Change:
    return lambda old: new if old == expected else None


def updating(name: str, bits: int, operand: int) -> Change:
    if not (update := integers.arithmetic(name, bits, bits)):
        raise Unsupported(f"llvm.atomicrmw with the operation {name}")
    return lambda old: update(old, operand)


def _masked(name: str, memory: Memory, op: Op, operands: list[int]) -> Sequence[Any]:
    """On some bits of a word, in registers that may be wider and then hold its sign."""
    address, value, *rest, number = operands
    bits, ordering = integers.width(op.results[0].type), _named(LLVM_ORDERINGS, number)
    mask = rest[name == "cmpxchg"]

    def in_register(word: int) -> int:
        return integers.signed(word, 32) % (1 << bits)

    def change(word: int) -> int | None:
        old = in_register(word)
        field = old & mask if name.endswith(("max", "min", "cmpxchg")) else old
        if name in ("max", "min"):
            # The last operand says how far the field's sign is from the register's.
            at_top = (field << rest[1]) % (1 << bits)
            field = (integers.signed(at_top, bits) >> rest[1]) % (1 << bits)
        is_exchange = name == "cmpxchg"
        new = (exchange_if(value, rest[0]) if is_exchange else updating(name, bits, value))(field)
        return None if new is None else old & ~mask | new & mask

    failure = {"release": "monotonic", "acq_rel": "acquire"}.get(ordering, ordering)
    access = Access("cmpxchg" if name == "cmpxchg" else "rmw", ordering, failure=failure)
    return (in_register(memory.carry_out(op, access, address, 4, change)[0]),)


def _fence(ordering: str, memory: Memory, op: Op, _: list[int]) -> Sequence[Any]:
    memory.carry_out(op, Access("fence", ordering), 0, 0)
    return ()


def _barrier(memory: Memory, op: Op, operands: list[int]) -> Sequence[Any]:
    if operands[0] not in _FULL_BARRIERS:
        raise Unsupported(f"llvm.arm.dmb with the option {operands[0]}")
    return _fence("seq_cst", memory, op, operands)


def _reserve(size: int, memory: Memory, op: Op, operands: list[int]) -> Sequence[Any]:
    old, _ = memory.carry_out(op, Access("load", "monotonic"), operands[0], size)
    memory.reserved = operands[0], old
    return (old,)


def _store_if(size: int, memory: Memory, op: Op, operands: list[int]) -> Sequence[Any]:
    (address, new), reserved, memory.reserved = operands, memory.reserved, None
    access = Access("cmpxchg", "monotonic", failure="monotonic", weak=True)
    expected = reserved[1] if reserved and reserved[0] == address else -1
    return (int(memory.carry_out(op, access, address, size, exchange_if(expected, new))[1]),)


def _load_pair(ordering: str, memory: Memory, op: Op, operands: list[int]) -> Sequence[Any]:
    high, low = divmod(memory.carry_out(op, Access("load", ordering), operands[0], 8)[0], 1 << 32)
    return ((low, high) if memory.layout.order == "little" else (high, low),)
