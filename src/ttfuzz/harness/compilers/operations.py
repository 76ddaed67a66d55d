"""The operations of a build's TTKernel dialect that a kernel can be lowered to.

The dialect has twice as many. One counts if the front end names it, or if any function of the
build's libraries calls one of its builders.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ttfuzz.harness.compilers.inventory import Inventory
from ttfuzz.harness.compilers.library import Library, Unreadable

_BINDINGS = "ttl/dialects/_ttkernel_ops_gen.py"
_DEFINITION = re.compile(
    r'^class (\w+)\([\w.]*OpView\):.*?OPERATION_NAME = "ttkernel\.([^"]+)"', re.M | re.S
)
_BUILDER = re.compile(r"_ZN4mlir(?:\d+[a-z]+)*?8ttkernel\d+(\w+?Op)(?:6create|5build)E")
# The next opcode is a jump, as a function's last call may be.
_CALL_OPCODE = 0xE8


class Operations(NamedTuple):
    # Without the dialect's prefix. Empty if the build does not say what its dialect has.
    names: frozenset[str]
    # False if its libraries do not show which it makes, and so these are all of the dialect's.
    are_sifted: bool


def lowered_to(inventory: Inventory) -> Operations:
    bindings = inventory.package.get(_BINDINGS)
    by_class = dict(_DEFINITION.findall(bindings.path.read_text("latin-1"))) if bindings else {}
    defined, made = set[str](), set[str]()
    for file in inventory.libraries.values():
        with suppress(Unreadable):
            builders, called = _builders(Library(file.path))
            defined, made = defined | builders, made | called
    unused = {by_class[name] for name in (defined - made) & by_class.keys()} if made else set()
    for name, file in inventory.package.items():
        if name.endswith(".py") and not name.endswith("_gen.py"):
            unused -= {*re.findall(r"\bttkernel\.(\w+)\(", file.path.read_text("latin-1"))}
    return Operations(frozenset(by_class.values()) - unused, bool(made))


def _builders(library: Library) -> tuple[set[str], set[str]]:
    """The classes that have builders in it, and those whose builders it calls."""
    if library.is_stripped or b"8ttkernel" not in library.content(".strtab"):
        return set(), set()
    symbols = (*library.functions, *library.stubs())
    builders = {each.address: name for each in symbols if (name := _class_built_by(each.name))}
    text = library.sections[".text"]
    code = np.frombuffer(text.data, np.uint8)
    # Bytes that only look like a call would have to hit a builder's very address.
    sites = np.flatnonzero(code[:-4] & 0xFE == _CALL_OPCODE)
    distances = np.ndarray(len(code) - 3, "<i4", text.data, strides=(1,))[sites + 1]
    targets = text.address + sites + 5 + distances
    hits = np.isin(targets, list(builders))
    called = set()
    for site, target in zip(sites[hits].tolist(), targets[hits].tolist(), strict=True):
        caller = library.function_at(text.address + site)
        if caller and _class_built_by(caller.name) != builders[target]:
            called.add(builders[target])
    return {*builders.values()}, called


def _class_built_by(symbol: str) -> str | None:
    return match[1] if (match := _BUILDER.match(symbol)) else None
