"""The machine that a module names: its triple, its byte order and how it lays types out."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

from ttfuzz.reference.mlir import ir
from ttfuzz.reference.mlir.ir import Attributes, Function, Unsupported

TRIPLE, DATA_LAYOUT, LAYOUT_SPEC = "llvm.target_triple", "llvm.data_layout", "dlti.dl_spec"


class Machine(NamedTuple):
    triple: str
    extensions: str = ""


# Those that programs are generated for, by feature. Each has LLVM's passes do other work.
MACHINES = {
    # Compare-exchange loops, fenced loads for updates that change nothing, and split stores.
    "for-x86-64": Machine("x86_64-unknown-linux-gnu"),
    # The same, with accesses that are wider than a register.
    "for-i686": Machine("i686-unknown-linux-gnu"),
    # A loop for every update.
    "for-aarch64": Machine("aarch64-unknown-linux-gnu"),
    # Barriers in place of orderings, and loops for wide stores.
    "for-armv7": Machine("armv7-unknown-linux-gnueabihf"),
    # Barriers of two strengths, and loads that reserve.
    "for-ppc64le": Machine("powerpc64le-unknown-linux-gnu"),
    # No atomic instructions, so calls of `__atomic_*`.
    "for-riscv32": Machine("riscv32-unknown-elf"),
    # Fences, and masked operations on the word around a narrow access.
    "for-riscv64": Machine("riscv64-unknown-linux-gnu", "+a"),
    # Loops on that word, with the high byte first.
    "for-sparcv9": Machine("sparcv9-unknown-linux-gnu"),
}
USUAL = MACHINES["for-x86-64"]


def placed_on(function: Function, machine: Machine) -> Function:
    extensions = f'[["target-features", "{machine.extensions}"]]' * bool(machine.extensions)
    return replace(
        function,
        machine=((TRIPLE, f'"{machine.triple}"'),),
        processor=ir.attributes(passthrough=extensions),
    )


def triple_of(function: Function) -> str:
    return dict(function.machine).get(TRIPLE, "").strip('"')


def features(function: Function) -> set[str]:
    architecture = triple_of(function).partition("-")[0]
    return {name for name, each in MACHINES.items() if each.triple.startswith(f"{architecture}-")}


class Layout(NamedTuple):
    order: Literal["little", "big"] = "little"
    pointer_bytes: int = 8


@lru_cache(maxsize=64)
def layout_of(machine: Attributes) -> Layout | None:
    texts = dict(machine)
    if text := texts.get(DATA_LAYOUT, "").strip('"'):
        is_big, pointer = "E" in text.split("-"), re.search(r"(?:^|-)p0?:(\d+)", text)
    elif text := texts.get(LAYOUT_SPEC, ""):
        is_big, pointer = '"big"' in text, re.search(r"!llvm\.ptr(?: =|,) dense<\[?(\d+)", text)
    else:
        return None
    return Layout("big" if is_big else "little", int(pointer[1]) // 8 if pointer else 8)


class Shape(NamedTuple):
    size: int
    alignment: int
    # The element of an array, or the fields of a struct.
    parts: tuple["Shape", ...] = ()
    is_struct: bool = False


@lru_cache(maxsize=256)
def shape_of(type_: str, pointer_bytes: int) -> Shape:
    """Only where no data layout would pad it."""
    name = type_.removeprefix("!llvm.")
    if name == "ptr":
        return Shape(pointer_bytes, pointer_bytes)
    if match := re.fullmatch(r"(?:i|f|bf)(1|8|16|32|64|128)", name):
        return Shape(size := -(-int(match[1]) // 8), size)
    if match := re.fullmatch(r"array<(\d+) x (.*)>", name):
        element = shape_of(match[2], pointer_bytes)
        return Shape(int(match[1]) * element.size, element.alignment, (element,))
    if match := re.fullmatch(r'struct<(?:"[^"]*", )?\((.+)\)>', name):
        fields = tuple(shape_of(field, pointer_bytes) for field in _fields(match[1]))
        size, alignment = sum(f.size for f in fields), max(f.alignment for f in fields)
        starts = (sum(f.size for f in fields[:k]) % each.alignment for k, each in enumerate(fields))
        if not any(starts) and not size % alignment:
            return Shape(size, alignment, fields, is_struct=True)
    raise Unsupported(f"the layout of {type_}")


def _fields(text: str) -> list[str]:
    fields: list[str] = []
    for piece in text.split(", "):
        if fields and fields[-1].count("<") > fields[-1].count(">"):
            fields[-1] += f", {piece}"
        else:
            fields.append(piece)
    return fields
