"""Reads the types, attributes and affine maps that MLIR prints."""

import re
import struct

from ttfuzz.harness.compilers.dumps import Operation
from ttfuzz.harness.simulator.numerics.formats import FORMATS, Format
from ttfuzz.harness.targets.kernel.explaining.ir.rules import UnsureError

_DTYPES = {
    "f32": "float32",
    "bf16": "bfloat16",
    "bfp_bf8": "bfloat8_b",
    "bfp_bf4": "bfloat4_b",
    "si32": "int32",
    "i32": "int32",
    "u32": "uint32",
    "u16": "uint16",
    "u8": "uint8",
}
_TILE = re.compile(r"tile<(\d+)x(\d+), (\w+)>")
_SUM_OF_PRODUCTS = re.compile(r"-?(?:[ds]?\d+)(?: [-+*] -?[ds]?\d+)*")


def numbers(text: str) -> list[int]:
    """Not those that end a name, such as i64."""
    return [int(digits) for digits in re.findall(r"(?<!\w)-?\d+", text)]


def attribute(op: Operation, name: str) -> int:
    return numbers(op.attributes[name])[0]


def name_of(function: Operation) -> str:
    return function.attributes["sym_name"].strip('"')


def dictionaries(text: str) -> list[dict[str, int]]:
    """The integers of each."""
    entries = (re.findall(r"(\w+) = (\d+)", entry) for entry in re.findall(r"\{.*?\}", text))
    return [{name: int(digits) for name, digits in entry} for entry in entries]


def constant(op: Operation) -> int | float:
    text, _, kind = op.attributes["value"].partition(" : ")
    if text in ("true", "false"):
        return int(text == "true")
    if not re.fullmatch(r"b?f\d+", kind):
        return int(text)
    if text.startswith("0x"):
        return float(struct.unpack(">f", bytes.fromhex(text[2:].ljust(8, "0")))[0])
    return float(text)


def shape(type_: str) -> tuple[int, ...]:
    """Of a tensor or of a buffer's block, in tiles."""
    if not _TILE.search(type_.partition("#")[0]):
        raise UnsureError("a block that is not made of tiles")
    return tuple(map(int, re.findall(r"\d+", type_.partition("!ttcore")[0])))


def named_format(name: str) -> Format:
    return FORMATS[_DTYPES[name]]


def tile_type(type_: str) -> tuple[tuple[int, int], Format]:
    if not (found := _TILE.search(type_)):
        raise UnsureError("a block that is not made of tiles")
    return (int(found[1]), int(found[2])), named_format(found[3])


def enumerator(text: str) -> str:
    """From "#ttkernel.reduce_dim<reduce_dim_col>" comes "col"."""
    return re.split(r"[<_]", text.rstrip(">"))[-1]


def affine_maps(op: Operation, name: str) -> list[list[str]]:
    """The results of each map."""
    return [results.split(", ") for results in re.findall(r"-> \((.*?)\)>", op.attributes[name])]


def affine_sum(op: Operation, operands: list[str]) -> str:
    """An `affine.apply` as an expression of C++."""
    text, ((result,),) = op.attributes["map"], affine_maps(op, "map")
    if not _SUM_OF_PRODUCTS.fullmatch(result):
        raise UnsureError(f"the affine map {text}")
    names = dict(zip(re.findall(r"[ds]\d+", text.partition("->")[0]), operands, strict=True))
    return re.sub(r"[ds]\d+", lambda found: names[found[0]], result)
