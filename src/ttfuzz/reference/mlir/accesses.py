"""Memory accesses and fences, the same whether the LLVM or the dataflow dialect spells them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ttfuzz.reference.mlir import ir, machines
from ttfuzz.reference.mlir.ir import Attributes, Function, Invalid, Op, attributes, walk

# By their numbers in the LLVM dialect. The empty ordering is that of a non-atomic access.
LLVM_ORDERINGS = ("", "unordered", "monotonic", "?", "acquire", "release", "acq_rel", "seq_cst")
LLVM_UPDATES = ("xchg", "add", "sub", "_and", "nand", "_or", "_xor", "max", "min", "umax", "umin")
UPDATES = tuple(name.lstrip("_") for name in LLVM_UPDATES)

# The orderings that each kind may have, weakest first.
ORDERINGS = {
    "load": ("", "unordered", "monotonic", "acquire", "seq_cst"),
    "store": ("", "unordered", "monotonic", "release", "seq_cst"),
    "rmw": ("monotonic", "acquire", "release", "acq_rel", "seq_cst"),
    "cmpxchg": ("monotonic", "acquire", "release", "acq_rel", "seq_cst"),
    "fence": ("acquire", "release", "acq_rel", "seq_cst"),
}
FAILURE_ORDERINGS = ("monotonic", "acquire", "seq_cst")
OP_NAMES = {
    "llvm": {kind: f"llvm.{kind}" for kind in ORDERINGS} | {"rmw": "llvm.atomicrmw"},
    "dataflow": {kind: f"dataflow.{kind}" for kind in ORDERINGS} | {"rmw": "dataflow.atomic_rmw"},
    "memref": {"load": "memref.load", "store": "memref.store"},
}
KINDS = {name: kind for names in OP_NAMES.values() for kind, name in names.items()}
_ON_ELEMENTS = frozenset(OP_NAMES["llvm"].values()) - {"llvm.fence"}
_SYMBOLS = {ir.Global: "global", ir.Declaration: "external-call", Function: "call"}
_QUALITIES = {
    "read": ("plain", "volatile", "atomic", "monotonic", "acquire", "seq_cst"),
    "write": ("plain", "volatile", "atomic", "monotonic", "release", "seq_cst"),
    "fence": ("acquire", "release", "seq_cst"),
}
_CONTROL = {"scf.if": "if", "scf.for": "for", "scf.while": "while"}


class Access(NamedTuple):
    kind: str
    ordering: str = ""
    volatile: bool = False
    # What a read-modify-write does, and the ordering of a compare-exchange that fails.
    update: str = ""
    failure: str = ""
    single_thread: bool = False
    # Whether a compare-exchange may fail for no reason.
    weak: bool = False

    @property
    def reads(self) -> bool:
        return self.kind in ("load", "rmw", "cmpxchg")

    @property
    def may_write(self) -> bool:
        return self.kind in ("store", "rmw", "cmpxchg")

    def has(self, *orderings: str) -> bool:
        return self.ordering in orderings or self.failure in orderings

    def __str__(self) -> str:
        words = ["volatile"] * self.volatile + [self.ordering] * bool(self.ordering)
        return " ".join([*(words or ["plain"]), self.kind])


# A function of another module may synchronise in any way, and every call of it has to stay.
CALL = Access("call", "seq_cst", volatile=True)


def access_of(op: Op) -> Access | None:
    return _access(op.name, op.attributes) if op.name in KINDS else None


def accesses_in(function: Function) -> list[Access]:
    """In the order of the text, and then those of its callees."""
    return [access for op in _all_ops(function) if (access := access_of(op))]


def _all_ops(function: Function) -> Iterator[Op]:
    return (op for each in function.with_callees for op in each.all_ops)


@lru_cache(maxsize=4096)
def _access(name: str, texts: Attributes) -> Access:
    op, kind = Op(name, attributes=texts), KINDS[name]
    if name.startswith("llvm."):
        number = op.integer("bin_op")
        access = Access(
            kind,
            LLVM_ORDERINGS[op.integer("ordering", op.integer("success_ordering")) % 8],
            bool(op.attribute("volatile_")),
            "" if kind != "rmw" else UPDATES[number] if number < len(UPDATES) else f"#{number}",
            LLVM_ORDERINGS[op.integer("failure_ordering") % 8],
            op.attribute("syncscope") == '"singlethread"',
            bool(op.attribute("weak")),
        )
    else:
        fields = dict(re.findall(r"(\w+)\s*=\s*<?(\w+)\s*(?=[,>])", op.attribute("contract")))
        access = Access(
            kind,
            fields.get("ordering", fields.get("success_ordering", "")),
            fields.get("is_volatile") == "true",
            fields.get("kind", ""),
            fields.get("failure_ordering", ""),
            fields.get("sync_scope") == "single_thread",
        )
    if access.ordering not in ORDERINGS[kind]:
        raise Invalid(f"{name} cannot have the ordering '{access.ordering}'")
    return access


def llvm_attributes(access: Access, alignment: int) -> Attributes:
    def ordering(name: str) -> str:
        return f"{LLVM_ORDERINGS.index(name)} : i64" if name else ""

    return attributes(
        alignment=f"{alignment} : i64" if access.ordering and access.kind != "fence" else "",
        bin_op=f"{UPDATES.index(access.update)} : i64" if access.update else "",
        syncscope='"singlethread"' * access.single_thread,
        volatile_="unit" * access.volatile,
        weak="unit" * access.weak,
        failure_ordering=ordering(access.failure),
        **{"success_ordering" if access.failure else "ordering": ordering(access.ordering)},
    )


def dataflow_attributes(access: Access, alignment: int) -> Attributes:
    if not access.ordering:
        return attributes(contract="#dataflow.plain_access<is_volatile = true>" * access.volatile)
    fields = f"ordering = {access.ordering}"
    if access.failure:
        fields = f"success_{fields}, failure_ordering = {access.failure}"
    fields += f", sync_scope = <{'single_thread' if access.single_thread else 'system'}>"
    if access.kind != "fence":
        fields += f", source_alignment_bytes = {alignment}"
    fields += ", is_volatile = true" * access.volatile
    if access.kind == "rmw":
        fields = f"kind = {access.update}, access = <{fields}>"
    name = "atomic_access" if access.kind in ("load", "store") else f"{access.kind}_contract"
    return attributes(contract=f"#dataflow.{name}<{fields}>")


@lru_cache(maxsize=4096)
def _features_of(access: Access) -> frozenset[str]:
    return frozenset(_access_features(access))


def _access_features(access: Access) -> Iterator[str]:
    """A stronger access has the features of a weaker one, and so the triggers of its bugs."""
    sides = ["read"] * access.reads + ["write"] * access.may_write or ["fence"]
    for side in sides:
        qualities = {
            "plain": not (access.volatile or access.ordering),
            "volatile": access.volatile,
            "atomic": access.ordering,
            "monotonic": access.ordering not in ("", "unordered"),
            "acquire": access.has("acquire", "acq_rel", "seq_cst"),
            "release": access.has("release", "acq_rel", "seq_cst"),
            "seq_cst": access.has("seq_cst"),
        }
        yield from (f"{name}-{side}" for name in _QUALITIES[side] if qualities[name])
    if len(sides) == 2:
        yield from ("rmw", access.kind)
    if access.ordering == "unordered":
        yield "unordered"
    if access.volatile and access.ordering:
        yield "volatile-atomic"
    if access.failure == "seq_cst":
        yield "seq_cst-failure"
    if access.single_thread:
        yield "single-thread"


def element_of(op: Op) -> str:
    """The type that an access of the LLVM dialect reads or writes."""
    kind = KINDS[op.name]
    return (op.results[0] if kind == "load" else op.operands[kind != "store"]).type


def elements(function: Function) -> list[str]:
    return [element_of(op) for op in _all_ops(function) if op.name in _ON_ELEMENTS]


def features(function: Function) -> frozenset[str]:
    found = {"noalias"} if function.noalias else set()
    if len(set(elements(function))) > 1:
        found.add("mixed-widths")
    found.update(_SYMBOLS[type(symbol)] for symbol in function.symbols)
    if function.machine:
        found |= machines.features(function)
    for op in _all_ops(function):
        if access := access_of(op):
            found |= _features_of(access)
        elif op.name in ("arith.bitcast", "llvm.bitcast"):
            found.add("float-bits")
        elif op.name in ("arith.shli", "llvm.shl"):
            found.add("packed-halves")
        elif op.name in _CONTROL:
            found.add(_CONTROL[op.name])
            if any(inner.regions for inner in walk(*op.regions)):
                found.add("nested")
    return frozenset(found)


ALL_FEATURES = frozenset(
    {"noalias", "nested", "single-thread", "unordered", "rmw", "cmpxchg", *_CONTROL.values()}
    | {"volatile-atomic", "seq_cst-failure"}
    | {f"{name}-{side}" for side, names in _QUALITIES.items() for name in names}
)
# Those that a graph cannot have.
LLVM_FEATURES = frozenset(
    {"mixed-widths", "float-bits", "packed-halves", *_SYMBOLS.values(), *machines.MACHINES}
)
