"""A thread as parts that have labels and relations: the words that patterns are written in."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias, get_args

from ttfuzz.reference.kernel.analysis.outline import (
    Block,
    Event,
    EventKind,
    Outline,
    Value,
    exclusive,
)
from ttfuzz.reference.kernel.analysis.queries import is_negative, needs_hidden_buffer, overlapping
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language.formats import FORMATS

Part: TypeAlias = Event | Block | Value

_REGIONS = ("for", "if", "pipes")
_MERGES = ("if-merge", "loop-merge", "first-merge")
_INDICES = ("literal", "captured", "index", "node", "grid_size", "net-test", "raw_element_read")
# Each part is of exactly one of these kinds. A block stands for its acquisition and its value too.
_KINDS = (
    *("wait", "reserve", *(kind for kind in get_args(EventKind) if kind != "acquire")),
    *(*ops.FUNCTIONS, *_MERGES, *_INDICES, *ops.SCALAR_OPERATORS),
)
_FAMILIES = {
    "block": ("wait", "reserve"),
    "write": ("store", "accumulate"),
    "copy": ("load", "save", "send", "receive"),
    "region": _REGIONS,
    "unary": ops.UNARY,
    "binary": ops.BINARY,
    "arithmetic": ("add", "sub", "mul"),
    "comparison": ("eq", "ne", "gt", "lt"),
    "reduction": ops.REDUCTIONS,
    "product": ops.MATMULS,
    "rearrangement": ("transpose", "broadcast"),
    "buffer-function": ops.BUFFER_FUNCTIONS,
    "bitwise": ("&", "|", "^"),
    "merge": _MERGES,
}


class Structure:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._by_label: dict[str, Collection[Part]] = {}
        self._by_kind: dict[str, Sequence[Part]] = {**outline.by_op}
        for side in ("wait", "reserve"):
            self._by_kind[side] = [block for block in outline.blocks if block.side == side]
        for (kind, *others), events in outline.by_kinds.items():
            if not others:
                # A copy's handle is of the copy's kind.
                self._by_kind[kind] = [*events, *outline.by_op.get(kind, ())]
        self._by_kind["acquire"] = self._by_kind["block"] = ()

    @cached_property
    def parts(self) -> list[Part]:
        return [part for parts in self._by_kind.values() for part in parts]

    def having(self, label: str) -> Collection[Part]:
        if label not in self._by_label:
            if label in _SELECTIONS:
                found = _SELECTIONS[label](self)
            else:
                found = self.of(*_FAMILIES.get(label, (label,)))
            self._by_label[label] = dict.fromkeys(found)
        return self._by_label[label]

    def of(self, *kinds: str) -> list[Any]:
        return [part for kind in kinds for part in self._by_kind.get(kind, ())]


def _computed(structure: Structure) -> list[Value]:
    return [v for v in structure.outline.typed_values if v.kind == "tiles" and v.op != "block"]


def _blocks_and_values(structure: Structure) -> list[Block | Value]:
    return [*structure.outline.blocks, *_computed(structure)]


def _typed(holds: Callable[..., object]) -> Callable[[Structure], Iterable[Part]]:
    return lambda s: (p for p in _blocks_and_values(s) if p.type and holds(p.type))


def _placed(holds: Callable[[set[str]], object]) -> Callable[[Structure], Iterable[Part]]:
    return lambda s: (part for part in s.parts if holds({region.kind for region in part.path}))


def _unstored(structure: Structure) -> Iterable[Part]:
    """What no write stores into, or computes its value from."""
    writes = structure.outline.writes
    used = {_part(value) for write in writes for value in write.value.graph()}
    used.update(write.target for write in writes)
    return (part for part in _blocks_and_values(structure) if part not in used)


_SELECTIONS: dict[str, Callable[[Structure], Iterable[Part]]] = {
    "computed": _computed,
    "in-registers": lambda s: (v for v in _computed(s) if v.op not in ops.BUFFER_FUNCTIONS),
    "through-hidden-buffer": lambda s: filter(needs_hidden_buffer, _computed(s)),
    "of-one-operand-twice": lambda s: (v for v in _computed(s) if len({*v.args}) < len(v.args)),
    "unstored": _unstored,
    "integer": lambda s: (value for value in s.outline.values if value.kind == "int"),
    "negative": lambda s: filter(is_negative, s.of("literal")),
    "multi-tile": _typed(lambda block_type: block_type.tiles > 1),
    "several-rows": _typed(lambda block_type: block_type.tiles > block_type.shape[-1]),
    "several-columns": _typed(lambda block_type: block_type.shape[-1] > 1),
    **{name: _typed(lambda block_type, name=name: block_type.dtype == name) for name in FORMATS},
    "in-with": lambda s: (block for block in s.outline.blocks if block.in_with),
    "ahead": lambda s: (older for older, _ in overlapping(s.outline)),
    "behind": lambda s: (newer for _, newer in overlapping(s.outline)),
    "explicit": lambda s: (e for e in s.of("release") if isinstance(e.statement, m.Release)),
    "omitted": lambda s: (e for e in s.of("release") if e.is_omitted),
    "partial": lambda s: (event for event in s.of("release") if event.released_tiles),
    "looped": _placed(lambda kinds: "for" in kinds),
    "unlooped": _placed(lambda kinds: "for" not in kinds),
    "conditional": _placed(lambda kinds: kinds & {"then", "else"}),
    "in-compute": lambda s: s.parts if s.outline.computes else (),
    "in-data-movement": lambda s: () if s.outline.computes else s.parts,
}
# What a pattern may call a part, from the general to the particular.
NOUNS = ("computed", *_FAMILIES, *_KINDS)
LABELS = (*NOUNS, *(label for label in _SELECTIONS if label not in NOUNS))


def _part(value: Value) -> Part:
    return value.block if value.op == "block" and value.block else value


def _operands(part: Part) -> tuple[Value, ...]:
    return part.values if isinstance(part, Event) else part.args if isinstance(part, Value) else ()


def _inside(part: Part, other: Part) -> bool:
    return any(region.opening is other for region in part.path)


def _shares_buffer(part: Part, other: Part) -> bool:
    return isinstance(part, Block) and isinstance(other, Block) and part.buffer is other.buffer


def _held_at(part: Part, other: Part) -> bool:
    spans = isinstance(part, Block) and part.at < other.at < part.end
    return spans and not exclusive(part.path, other.path)


# For some relations, all that a part can be related to. They spare a search of every part.
FOLLOWED: dict[str, Callable[[Part], Iterable[Part | None]]] = {
    "reads": lambda part: dict.fromkeys(map(_part, _operands(part))),
    "on": lambda part: [part.block] if isinstance(part, Event) else [],
}
RELATIONS: dict[str, Callable[[Part, Part], bool]] = {
    "reads": lambda part, other: other in map(_part, _operands(part)),
    "on": lambda part, other: isinstance(part, Event) and part.block is other,
    "in": _inside,
    "directly-in": lambda part, other: bool(part.path) and part.path[-1].opening is other,
    "outside": lambda part, other: (
        getattr(other, "kind", "") in _REGIONS and not _inside(part, other)
    ),
    "shares-buffer": _shares_buffer,
    "uses": lambda part, other: any(other in map(_part, v.graph()) for v in _operands(part)),
    "held-at": _held_at,
    "released-before": lambda part, other: isinstance(part, Block) and part.end < other.at,
    "beside": lambda part, other: part.path == other.path,
    "apart-from": lambda part, other: part.path != other.path,
    "opposite": lambda part, other: exclusive(part.path, other.path),
    "before": lambda part, other: part.at < other.at,
    "leads-to": lambda part, other: part.at < other.at and not exclusive(part.path, other.path),
}
