"""What an optimiser owes volatile and atomic accesses, and no more than that.

Source and output run on the same inputs. They must give the same results and memory, and the same
volatile accesses in order. Atomic accesses and fences may merge or grow stronger, but not vanish,
weaken or cross. Plain accesses may move up to a synchronisation, which `interference` tests.
Calls of other modules count as volatile, and `expansions` reads what a target's passes leave.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, zip_longest

from ttfuzz.oracles.mlir import expansions, interference
from ttfuzz.oracles.mlir.outcome import nothing_to_compare
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import execution, machines
from ttfuzz.reference.mlir.accesses import CALL, accesses_in
from ttfuzz.reference.mlir.ir import Function, Undefined, Unsupported, types
from ttfuzz.reference.mlir.shared_memory import (
    BUFFER,
    Environment,
    Event,
    Events,
    Inputs,
    Program,
    Run,
    World,
)

_HANDOVERS_A_PATH = 3
# Every pair of accesses is looked at.
MAX_ACCESSES = 600


def judge(source: Function, optimised: Function) -> Judgement:
    world = World(source, optimised)
    original, changed = Program(source, world), Program(optimised, world)
    if types(source.arguments) != types(optimised.arguments):
        raise Unsupported("the passes changed the function's arguments")
    has_plain = any(not access.ordering for access in accesses_in(source))
    trial = _Trial(original, changed, machines.triple_of(optimised), has_plain)
    paths = _paths(original)
    for turn, (inputs, expected) in enumerate(paths):
        for fault in trial.faults(inputs, expected, turn):
            arguments = ", ".join(
                f"%{number // BUFFER}" if execution.is_memory(value) else str(number)
                for value, number in zip(source.arguments, inputs.arguments, strict=True)
            )
            detail = f"{fault.detail} (arguments {arguments or 'none'})"
            return replace(fault, detail=detail, compared=True)
    if trial.doubt:
        raise Unsupported(trial.doubt)
    runs = [run for _, run in paths]
    if not any(map(_is_observable, runs)):
        return nothing_to_compare("it returns nothing, and makes no access that has to stay")
    evidence = (
        "results, memory and the order of accesses agree before and after the passes "
        f"(inputs: {len(runs)}, accesses: {sum(len(run.events) for run in runs)})"
    )
    if trial.contended:
        evidence += f", also with another thread in the way of {len(trial.contended)} expanded"
    return Judgement(Verdict.PASS, compared=True, evidence=evidence)


def require_understood(source: Function) -> None:
    """Only a function that we can run is surely one that the passes must accept."""
    _paths(Program(source, World(source, source)))


def _is_observable(run: Run) -> bool:
    """Whether it would be a fault to put an empty function in its place."""
    return bool(run.results) or any(
        e.written is not None or e.access.volatile or e.acquires or e.releases for e in run.events
    )


def _paths(program: Program) -> list[tuple[Inputs, Run]]:
    """A few runs that differ in their accesses."""
    found: dict[object, tuple[Inputs, Run]] = {}
    for attempt, inputs in enumerate(program.world.inputs()):
        with suppress(Undefined):
            run = program.run(inputs)
            if len(run.events) <= MAX_ACCESSES:
                shape = tuple((id(e.op), e.cells.start, e.written is None) for e in run.events)
                found.setdefault((shape, attempt == 0), (inputs, run))
    if not found:
        raise Unsupported(
            f"no input that we tried gives it a defined end within {MAX_ACCESSES} accesses"
        )
    return execution.representative_runs([*found.values()], lambda pair: len(pair[1].events))


def _run_output(output: Program, inputs: Inputs, others: Environment | None = None) -> Run:
    # Optimised code may take more steps than its source.
    return output.run(inputs, others, 10 * execution.MAX_STEPS)


@dataclass
class _Trial:
    original: Program
    changed: Program
    triple: str
    has_plain: bool
    # Why some path could not be judged.
    doubt: str = ""
    # The source's operations whose expansions have met another thread, and whether they wrote.
    contended: set[tuple[int, bool]] = field(default_factory=set)

    def faults(self, inputs: Inputs, expected: Run, turn: int) -> Iterator[Judgement]:
        try:
            observed = _run_output(self.changed, inputs)
        except Undefined as error:
            yield Judgement(Verdict.HANG, f"after the passes {error}", "no defined result")
            return
        world, before = self.original.world, expected.events
        after, expanded, doubt = expansions.read_back(
            before, observed.events, self.triple, world.layout
        )
        if not doubt:
            yield from _changed_sequence(before, after)
        yield from _differences(expected, observed, world)
        if doubt:
            self.doubt = doubt
            return
        place: dict[int, int] = {}
        yield from _pair_atomics(before, after, world.private, place)
        yield from _made_plain(before, after, world.private, self.has_plain)
        yield from _crossings(before, after, place)
        yield from _lost_fences(before, after, place)

        handovers = []
        # An expanded weak exchange may rightly fail for a write to the rest of its word.
        if not any(before[k].access.weak for k in expanded):
            handovers = list(interference.handovers(before, after, place, world.private))
        stride = max(1, -(-len(handovers) // _HANDOVERS_A_PATH))
        handovers = handovers[turn % stride :: stride]
        for old, new in expanded.items():
            key = id(before[old].op), before[old].written is None
            if key not in self.contended and before[old].cells.start // BUFFER not in world.private:
                self.contended.add(key)
                handovers[:0] = interference.contentions(before, observed.events, old, new)
        # A loop that has to try again makes more accesses, volatile or not.
        is_as_written = after == observed.events
        for handover in handovers:
            if self._tells_apart(inputs, handover, is_as_written):
                yield Judgement(Verdict.RACE, handover.detail, handover.symptom)

    def _tells_apart(self, inputs: Inputs, others: interference.Handover, strictly: bool) -> bool:
        try:
            wanted = self.original.run(inputs, others.in_source)
        except Undefined:
            return False
        try:
            seen = _run_output(self.changed, inputs, others.in_output)
        except Undefined:
            return True
        if any(_differences(wanted, seen, self.original.world)):
            return True
        if others.in_source.saw != others.in_output.saw and not others.in_source.contends:
            return True
        before, after = wanted.events, seen.events
        if strictly:
            if not any(_changed_sequence(before, after)):
                return False
            # The other thread may have led it to a path that does have expansions.
            reading = expansions.read_back(before, after, self.triple, self.original.world.layout)
            return not reading.doubt and any(_changed_sequence(before, reading.events))
        calls = ([e for e in run if e.access is CALL] for run in (before, after))
        return any(_changed_sequence(*calls))


def _changed_sequence(*runs: Events) -> Iterator[Judgement]:
    before, after = ([e for e in run if e.access.volatile] for run in runs)
    for position, (old, new) in enumerate(zip_longest(before, after), 1):
        if not (old and new and _is_same_access(old, new)):
            was, now = (f"the {event}" if event else "absent" for event in (old, new))
            detail = f"volatile access {position} is {was} in the source and {now} after the passes"
            if (old or new).access is not CALL:
                yield Judgement(Verdict.WRONG_VALUE, detail, "volatile accesses changed")
            else:
                deed = "finds other values in memory" if was == now else f"is {now}"
                detail = f"where the source has {was}, after the passes it {deed}"
                yield Judgement(Verdict.WRONG_VALUE, detail, "calls changed")


def _differences(expected: Run, observed: Run, world: World) -> Iterator[Judgement]:
    if expected.results != observed.results:
        detail = f"it returns {observed.results}; expected {expected.results}"
        yield Judgement(Verdict.WRONG_VALUE, detail, "wrong result")
    if expected.memory != observed.memory:
        pairs = enumerate(zip(expected.memory, observed.memory, strict=True))
        cell, (want, got) = next(item for item in pairs if item[1][0] != item[1][1])
        detail = f"the byte at {world.place(cell)} ends as {got}; expected {want}"
        yield Judgement(Verdict.WRONG_VALUE, detail, "wrong memory")


def _is_same_access(old: Event, new: Event) -> bool:
    if CALL in (old.access, new.access):
        return (old.label, old.found) == (new.label, new.found)
    same_effect = (old.cells, old.written) == (new.cells, new.written)
    return same_effect and old.access.reads == new.access.reads


def _is_as_strong(new: Event, old: Event) -> bool:
    return (
        new.acquires >= old.acquires
        and new.releases >= old.releases
        and new.is_atomic >= old.is_atomic
        and (old.access.ordering != "seq_cst" or new.access.ordering == "seq_cst")
        and (not old.is_atomic or new.access.single_thread <= old.access.single_thread)
    )


def _by_location(events: Events, private: set[int]) -> dict[range, list[int]]:
    groups = defaultdict(list)
    for position, event in enumerate(events):
        if event.is_atomic and event.cells and event.cells.start // BUFFER not in private:
            groups[event.cells].append(position)
    return groups


def _pair_atomics(
    before: Events, after: Events, private: set[int], place: dict[int, int]
) -> Iterator[Judgement]:
    """Fill `place` with where each access went, for those that cannot be mistaken for another."""
    volatile = ([k for k, e in enumerate(run) if e.access.volatile] for run in (before, after))
    for old, new in zip(*volatile, strict=True):
        if not before[old].cells or before[old].cells.start // BUFFER not in private:
            place[old] = new
    plain = [Counter(e.cells for e in run if not e.is_atomic) for run in (before, after)]
    kept = _by_location(after, private)
    for cells, group in _by_location(before, private).items():
        if len(group) == len(kept[cells]):
            place.update(zip(group, kept[cells], strict=True))
            continue
        if expansions.is_split(before, after, group, kept[cells]):
            update = next(before[k] for k in group if before[k].access.kind in ("rmw", "cmpxchg"))
            yield Judgement(Verdict.RACE, f"the {update} became two accesses", "atomic access lost")
        needed = [k for k in group if not _may_go(before, group, k)]
        remaining = (after[k] for k in kept[cells])
        lost = [k for k in needed if not any(_is_as_strong(new, before[k]) for new in remaining)]
        made_plain = len(kept[cells]) < len(group) and plain[1][cells] > plain[0][cells]
        if lost or made_plain:
            is_torn = any(part[0] in cells for part in plain[1] - plain[0] if part)
            what = "is no longer atomic" if made_plain or is_torn else "is gone"
            detail = f"the {before[(lost or group)[0]]} {what}"
            yield Judgement(Verdict.RACE, detail, "atomic access lost")
    for old, new in place.items():
        was, now = before[old], after[new]
        if not _is_as_strong(now, was):
            yield Judgement(Verdict.RACE, f"the {was} became the {now}", "ordering weakened")
        if None not in (was.written, now.written) and was.written != now.written:
            yield Judgement(
                Verdict.WRONG_VALUE, f"the {was} became the {now}", "wrong atomic write"
            )


def _made_plain(
    before: Events, after: Events, private: set[int], has_plain: bool
) -> Iterator[Judgement]:
    """Another thread may race with an unordered access, and with a plain one it may not.

    An idle plain load may be added: beside the atomic one, or from a path that was not taken if the
    source `has_plain` accesses.
    """
    plain = {(e.cells, e.written is not None): e for e in after if not e.access.ordering}
    atomic = interference.touched([event for event in before if event.access.ordering])
    for (cells, writes), new in plain.items():
        if new.cells.start // BUFFER in private:
            continue
        if not writes and (
            has_plain or any(e.access.ordering and e.cells == new.cells for e in after)
        ):
            continue
        for cell in sorted(atomic.intersection(cells)):
            alike = [e for e in before if cell in e.cells and (e.written is not None) == writes]
            if alike and all(event.access.ordering for event in alike):
                detail = f"the {alike[-1]} became the {new}"
                yield Judgement(Verdict.RACE, detail, "atomic access lost")


def _may_go(events: Events, group: list[int], position: int) -> bool:
    """Whether an atomic access can be unused, or be merged with a neighbour at its location."""
    event, rank = events[position], group.index(position)
    if event.access.kind == "load":
        if not event.acquires:
            return True
        others = group[:rank][-1:]
    elif event.access.kind == "store":
        others = group[rank + 1 :][:1]
    else:
        return False
    for other in others:
        between = events[min(position, other) + 1 : max(position, other)]
        if not any(e.acquires or e.releases for e in between):
            forwards = other < position and events[other].written is not None
            overwrites = other < position or events[other].access.kind == "store"
            return forwards or (overwrites and _is_as_strong(events[other], event))
    return False


def _must_precede(earlier: Event, later: Event) -> bool:
    if earlier.acquires or later.releases:
        return True
    if earlier.access.ordering == later.access.ordering == "seq_cst":
        return True
    # A fence synchronises through the atomic accesses on its other side.
    if later.access.kind == "fence" and later.acquires:
        return earlier.is_atomic and earlier.access.reads
    is_release_fence = earlier.access.kind == "fence" and earlier.releases
    return is_release_fence and later.is_atomic and later.written is not None


def _crossings(before: Events, after: Events, place: dict[int, int]) -> Iterator[Judgement]:
    if (moved := [place[k] for k in sorted(place)]) == sorted(moved):
        return
    for first, second in combinations(sorted(place), 2):
        if place[first] > place[second] and _must_precede(before[first], before[second]):
            detail = f"the {before[second]} moved above the {before[first]}"
            yield Judgement(Verdict.RACE, detail, "accesses crossed")


def _lost_fences(before: Events, after: Events, place: dict[int, int]) -> Iterator[Judgement]:
    """Each fence needs one as strong between the same accesses; several may share it."""
    fences = [k for k, event in enumerate(after) if event.access.kind == "fence"]
    for position, fence in enumerate(before):
        if fence.access.kind == "fence":
            above = [place[k] for k in place if k < position and _must_precede(before[k], fence)]
            below = [place[k] for k in place if k > position and _must_precede(fence, before[k])]
            span = range(max(above, default=0), min(below, default=len(after)))
            if not any(k in span and _is_as_strong(after[k], fence) for k in fences):
                yield Judgement(Verdict.RACE, f"the {fence} is gone, weaker or moved", "fence lost")
