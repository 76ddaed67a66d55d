"""A lowered graph must make the source's accesses, each after those that a rule puts before it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ttfuzz.oracles.mlir.outcome import nothing_to_compare
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import sequencing
from ttfuzz.reference.mlir.accesses import Access
from ttfuzz.reference.mlir.ir import Function, Op, Undefined, types
from ttfuzz.reference.mlir.sequencing import Demand, Effect, Path
from ttfuzz.reference.mlir.tokens import Firing, Network, Trace

_PLAIN_LOAD = Access("load")


class Fault(NamedTuple):
    judgement: Judgement
    # The lowered operations to blame.
    ops: tuple[Op, ...] = ()


def judge(source: Function, lowered: Function) -> Fault:
    paths, network = sequencing.paths(source), Network(lowered)
    if types(source.arguments) != types(lowered.arguments):
        return _wrong("the graph's arguments changed", "arguments changed")
    warnings: tuple[str, ...] = ()
    for path in paths:
        try:
            trace = network.run(path.arguments)
        except (Undefined, ZeroDivisionError) as error:
            return _wrong(f"the lowered graph fails: {error}", "no end", Verdict.HANG)
        if fault := _compare(source, lowered, path, trace):
            detail = f"{fault.judgement.detail} (arguments {_shown(source, path)})"
            return Fault(replace(fault.judgement, detail=detail), fault.ops)
        if trace.finished_at_return != (1 << len(trace.firings)) - 1:
            warnings = ("the graph can return before every access has finished",)
    effects = [effect for path in paths for effect in path.effects]
    if all(e.access == _PLAIN_LOAD for e in effects) and not _data(source, paths[0].results):
        return Fault(nothing_to_compare("it returns no data, and makes no access that has to stay"))
    evidence = (
        "the lowered graph makes the source's accesses, in every order that a rule demands "
        f"(inputs: {len(paths)}, accesses: {len(effects)})"
    )
    return Fault(Judgement(Verdict.PASS, compared=True, warnings=warnings, evidence=evidence))


def _shown(graph: Function, path: Path) -> str:
    return ", ".join(
        "_" if value.type.startswith(("none", "memref")) else str(number)
        for value, number in zip(graph.arguments, path.arguments, strict=True)
    )


def _wrong(detail: str, symptom: str, verdict: Verdict = Verdict.WRONG_VALUE, *ops: Op) -> Fault:
    return Fault(Judgement(verdict, detail, symptom, compared=True), ops)


def _data(graph: Function, results: Sequence[int]) -> list[int]:
    return [n for value, n in zip(graph.returned, results, strict=True) if value.type != "none"]


def _compare(source: Function, lowered: Function, path: Path, trace: Trace) -> Fault | None:
    if trace.results is None:
        return _wrong("the lowered graph never returns", "never returns", Verdict.HANG)
    wanted: dict[Effect, list[int]] = defaultdict(list)
    fired: dict[Effect, list[int]] = defaultdict(list)
    for position, effect in enumerate(path.effects):
        wanted[effect].append(position)
    for position, firing in enumerate(trace.firings):
        fired[firing.effect].append(position)
    for effect in {**wanted, **fired}:
        surplus = len(fired[effect]) - len(wanted[effect])
        # Dropping a plain load does no harm unless something else goes wrong with it.
        if surplus > 0 or (surplus < 0 and effect.access != _PLAIN_LOAD):
            counts = f"{len(fired[effect])} times, not {len(wanted[effect])}"
            ops = [trace.firings[position].op for position in fired[effect]]
            detail = f"the {effect} happens {counts}"
            return _wrong(detail, "accesses changed", Verdict.WRONG_VALUE, *ops)
    if _data(source, path.results) != _data(lowered, trace.results):
        return _wrong("the lowered graph returns other values", "wrong result")
    demands = list(sequencing.required_order(source, path))
    for (earlier, later, rule), places in _broken(demands, wanted, fired, trace.firings):
        detail = (
            f"access {later + 1}, the {path.effects[later]}, does not wait for access "
            f"{earlier + 1}, the {path.effects[earlier]}. Rule {rule}: {sequencing.RULES[rule]}"
        )
        return _wrong(detail, rule, Verdict.RACE, *(trace.firings[k].op for k in places))
    return None


def _broken(
    demands: Sequence[Demand],
    wanted: dict[Effect, list[int]],
    fired: dict[Effect, list[int]],
    firings: Sequence[Firing],
) -> Iterator[tuple[Demand, tuple[int, int]]]:
    """Demands that no pairing of the source's accesses with equal firings can meet.

    Equal accesses other than plain loads must be in order among themselves, so they pair up one
    way only. Equal plain loads need a bipartite matching.
    """

    def unmet(demands: Sequence[Demand], place: dict[int, int]) -> list[Demand]:
        return [d for d in demands if not firings[place[d.later]].after >> place[d.earlier] & 1]

    place: dict[int, int] = {}
    neighbours: set[tuple[int, int]] = set()
    for effect, positions in wanted.items():
        if effect.access != _PLAIN_LOAD:
            place.update(zip(positions, fired[effect], strict=True))
            neighbours.update(pairwise(positions))
    fixed: list[Demand] = []
    of_load: dict[int, list[Demand]] = defaultdict(list)
    for demand in demands:
        if demand.earlier in place and demand.later in place:
            fixed.append(demand)
        else:
            of_load[demand.later if demand.earlier in place else demand.earlier].append(demand)
    # Equal accesses first: while they are out of order, the pairing itself is in doubt.
    for demand in sorted(unmet(fixed, place), key=lambda d: d[:2] not in neighbours):
        yield demand, (place[demand.earlier], place[demand.later])

    for effect, loads in wanted.items():
        if effect.access == _PLAIN_LOAD:
            faults = {
                firing: {load: unmet(of_load[load], place | {load: firing}) for load in loads}
                for firing in fired[effect]
            }
            fits = {f: [load for load in loads if not faults[f][load]] for f in faults}
            owner: dict[int, int] = {}
            for firing in [f for f in faults if not _match(f, fits, owner, set())]:
                free = (load for load in loads if load not in owner)
                load = min(free, key=lambda load: len(faults[firing][load]))
                demand, placed = faults[firing][load][0], place | {load: firing}
                yield demand, (placed[demand.earlier], placed[demand.later])


def _match(firing: int, fits: dict[int, list[int]], owner: dict[int, int], tried: set[int]) -> bool:
    """Give the firing a load, moving others on to their next choice if need be."""
    for load in sorted(fits[firing], key=owner.__contains__):
        if load not in tried:
            tried.add(load)
            if load not in owner or _match(owner[load], fits, owner, tried):
                owner[load] = firing
                return True
    return False
