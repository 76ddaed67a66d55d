"""The order that Loom's memory lowering owes a `dataflow.graph`: alias hazards, and six rules.

Order does not depend on data, so loads here read a fixed table that stores do not change. A
wrongly ordered graph then still computes the same values, and its accesses can be told apart.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, product
from typing import Any, NamedTuple

from ttfuzz.reference.mlir import accesses, execution, ir
from ttfuzz.reference.mlir.accesses import Access, access_of
from ttfuzz.reference.mlir.ir import Function, Op, Undefined, Unsupported, Value

RULES = {
    "read-after-write": "a read waits for earlier writes to memory that may alias",
    "write-after-read": "a write waits for earlier reads of memory that may alias",
    "write-after-write": "a write waits for earlier writes to memory that may alias",
    "atomic-order": "atomic accesses and fences keep their order",
    "volatile-order": "volatile accesses keep their order",
    "atomic-volatile": "an atomic volatile access is ordered with both atomic and volatile ones",
    "release": "a release waits for all earlier memory effects",
    "acquire": "all later memory effects wait for an acquire",
    "both-directions": "acq_rel and seq_cst are both a release and an acquire",
}
# Whether any alias hazard applies, and any of the six rules.
GROUPS = frozenset({"needs-hazards", "needs-sequencing"})
ALL_FEATURES = accesses.ALL_FEATURES | GROUPS | {f"needs-{rule}" for rule in RULES}
MAX_EFFECTS = 300


@lru_cache(maxsize=65536)
def rule_for(earlier: Access, later: Access, may_alias: bool) -> str | None:
    """The first of the rules that make the later access wait for the earlier one."""
    if may_alias and earlier.may_write:
        return "write-after-write" if later.may_write else "read-after-write"
    if may_alias and later.may_write:
        return "write-after-read"
    both_atomic = bool(earlier.ordering and later.ordering)
    if both_atomic or (earlier.volatile and later.volatile):
        if any(access.ordering and access.volatile for access in (earlier, later)):
            return "atomic-volatile"
        return "atomic-order" if both_atomic else "volatile-order"
    if later.has("release"):
        return "release"
    if earlier.has("acquire"):
        return "acquire"
    if any(access.has("acq_rel", "seq_cst") for access in (earlier, later)):
        return "both-directions"
    return None


class Effect(NamedTuple):
    """One execution of an access, without the place in the text that it came from."""

    access: Access
    # The position of the graph's argument; None for a fence.
    memory: int | None
    # The index, and then any data.
    operands: tuple[int, ...]

    def __str__(self) -> str:
        if self.memory is None:
            return str(self.access)
        return f"{self.access} of argument {self.memory} at index {self.operands[0]}"


def carry_out(op: Op, access: Access, inputs: Sequence[Any]) -> tuple[Effect, list[int]]:
    """The effect of an access, and its results."""
    if op.name.startswith("llvm."):
        raise Unsupported(f"{op.name} in a graph")
    if op.name == "memref.store":
        inputs = [*inputs[1:], inputs[0]]
    elif op.name != "memref.load":
        inputs = inputs[:-1]
    effect = Effect(access, inputs[0] if inputs else None, tuple(inputs[1:]))
    if access.kind != "fence" and len(inputs) != {"load": 2, "cmpxchg": 4}.get(access.kind, 3):
        raise Unsupported(f"{op.name} with a mask or without exactly one index")
    old = zlib.crc32(repr(inputs[:2]).encode()) % 4
    data = [old, int(old == inputs[2])] if access.kind == "cmpxchg" else [old] * access.reads
    return effect, [*data, 0][: len(op.results)]


class Path(NamedTuple):
    arguments: list[int]
    effects: list[Effect]
    ops: list[Op]
    results: list[int]


def paths(graph: Function) -> list[Path]:
    """A few runs of the graph in program order, which differ in their conditions or accesses."""
    executable = execution.Executable(graph, uninterpreted=True)
    if any(map(execution.is_memory, ir.defined(graph.body) - set(graph.arguments))):
        raise Unsupported("memory that is not an argument of the graph")
    found: dict[tuple[int, ...], Path] = {}
    for arguments in execution.scalar_arguments(graph):
        for position, value in enumerate(graph.arguments):
            if execution.is_memory(value):
                arguments[position] = position
        path = _path(executable, arguments)
        if path and len(path.effects) <= MAX_EFFECTS:
            conditions = (arguments[k] for k, v in enumerate(graph.arguments) if v.type == "i1")
            places = [effect.operands[:1] for effect in path.effects]
            found.setdefault((*conditions, *map(id, path.ops), *map(places.index, places)), path)
    if not found:
        raise Unsupported(f"no input that we tried ends it within {MAX_EFFECTS} accesses")
    return execution.representative_runs([*found.values()], lambda path: len(path.effects))


def _path(executable: execution.Executable, arguments: list[int]) -> Path | None:
    path = Path(arguments, [], [], [])

    def perform(op: Op, access: Access, inputs: list[Any]) -> list[int]:
        effect, results = carry_out(op, access, inputs)
        path.effects.append(effect)
        path.ops.append(op)
        return results

    try:
        return path._replace(results=executable.run(arguments, perform))
    except Undefined:
        return None


def may_alias(graph: Function, one: Value | None, other: Value | None) -> bool:
    if one is None or other is None:
        return False
    return one == other or graph.noalias.isdisjoint((one, other))


class Demand(NamedTuple):
    earlier: int
    later: int
    rule: str


def required_order(graph: Function, path: Path) -> Iterator[Demand]:
    """Each pair of a path's effects that must stay in order, with its rule; nearest pairs first."""
    memories = [None if e.memory is None else graph.arguments[e.memory] for e in path.effects]
    aliases = {pair: may_alias(graph, *pair) for pair in product(set(memories), repeat=2)}
    for later, effect in enumerate(path.effects):
        for earlier in reversed(range(later)):
            other, alias = path.effects[earlier], aliases[memories[earlier], memories[later]]
            # Loom lets independent iterations overlap, so distinct elements are no hazard.
            if other.memory == effect.memory and other.operands[:1] != effect.operands[:1]:
                alias = False
            if rule := rule_for(other.access, effect.access, alias):
                yield Demand(earlier, later, rule)


def features(graph: Function) -> frozenset[str]:
    def sites(ops: Iterable[Op]) -> list[tuple[Access, Value | None]]:
        return [
            (access, next(filter(execution.is_memory, op.operands), None))
            for op in ops
            if (access := access_of(op))
        ]

    pairs = set(combinations(sites(graph.all_ops), 2))
    for loop in graph.all_ops:
        if loop.name in ("scf.for", "scf.while"):
            repeated = sites(ir.walk(*loop.regions))
            pairs.update(product(repeated, repeated))
    rules = {rule_for(a, b, may_alias(graph, one, other)) for (a, one), (b, other) in pairs}
    groups = {"hazards" if "-after-" in rule else "sequencing" for rule in rules if rule}
    return accesses.features(graph) | {f"needs-{name}" for name in rules | groups if name}
