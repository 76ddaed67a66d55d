"""The features of how blocks are acquired, held, copied and released."""

from collections import Counter, defaultdict
from functools import partial
from itertools import permutations
from math import inf, prod
from typing import NamedTuple, TypeAlias

from ttfuzz.reference.kernel.analysis import queries
from ttfuzz.reference.kernel.analysis.outline import (
    Block,
    Event,
    Outline,
    Region,
    Value,
    covers_every_way,
    exclusive,
    within,
)
from ttfuzz.reference.kernel.analysis.proofs import may_reach
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.features.scopes import HOLDING, KERNEL, THREAD, events, threads, values
from ttfuzz.reference.kernel.features.table import RUN, Outlines, Scope, define, feature
from ttfuzz.reference.kernel.language import model as m


class _Released(NamedTuple):
    """A block that the source releases, with those releases, the nested ones and the partial."""

    outline: Outline
    block: Block
    releases: list[Event]
    nested: list[Event]
    parts: list[Event]

    @property
    def in_both_arms(self) -> bool:
        return len(self.nested) > 1 and exclusive(self.nested[0].path, self.nested[-1].path)


def _released(outlines: Outlines) -> list[_Released]:
    return [
        _Released(outline, block, releases, nested, [e for e in releases if e.released_tiles])
        for outline in outlines
        for block in outline.blocks
        if (releases := block.releases)
        for nested in [[event for event in releases if event.path != block.path]]
    ]


def _with_waits(outlines: Outlines) -> list[tuple[Event, list[Event]]]:
    return [
        (copy, [e for e in copy.target.events if e.kind == "await" and e.at > copy.at])
        for outline in outlines
        for copy in outline.of("load", "save")
        if not copy.copy.waited or outline.of("await")
    ]


def _ends(outlines: Outlines) -> set[tuple[str | None, str | None]]:
    """The kinds of thread that fill and drain each buffer."""
    kinds = {(b.buffer.name, b.side): o.thread.kind for o in outlines for b in o.blocks}
    return {(kinds.get((name, "reserve")), kinds.get((name, "wait"))) for name, _ in kinds}


BLOCK = THREAD.each(lambda outline: outline.blocks)
RELEASED, COPY, _ENDS = Scope(_released), Scope(_with_waits), Scope(_ends)
_PARTIAL = threads(lambda outline: any(e.released_tiles for e in outline.of("release")))

# fmt: off
feature("with", BLOCK, lambda block: block.in_with, ordinary=True)
feature("omitted-release", BLOCK, lambda block: block.omits_release, ordinary=True, share=60)
feature("overwrite", events("store"), lambda store: store in store.target.events[2:], share=15)
feature("explicit-release", RELEASED, lambda each: len(each.releases) > len(each.nested),
        ordinary=True, share=65, odds=0.3)
feature("per-branch-release", RELEASED, lambda each: each.in_both_arms,
        share=40, words=("releases", "a block is released in both arms of an `if`"))
feature("release-on-one-branch", RELEASED, lambda each: each.nested and not each.in_both_arms,
        share=20, words=("releases", "a block is released on one branch only"))
feature("partial-pop", RELEASED, lambda each: each.parts and each.block.side == "wait",
        share=10, only_in_threads=True, words=("releases", "part of a block is popped"))
feature("partial-push", RELEASED, lambda each: each.parts and each.block.side == "reserve",
        share=8, only_in_threads=True, words=("releases", "part of a block is pushed"))
feature("remainder", RELEASED,
        lambda each: 0 < sum(e.released_tiles for e in each.parts) < each.block.type.tiles,
        share=40, odds=0.9)
feature("partial-release-in-region", RELEASED,
        lambda each: any(map(Event.regions_since_acquisition, each.parts)), declinable=True,
        odds=0.6, aim="partial-pop partial-push")
feature("remainder-reacquired", RUN, lambda run: run.remainder_reacquired,
        declinable=True, odds=0.8, aim="partial-pop remainder")
feature("ir-release", _PARTIAL, lambda outline: not outline.kernel.extern_releases)
feature("extern-release", _PARTIAL, lambda outline: outline.kernel.extern_releases,
        helpful="partial-pop partial-push")
feature("reserved-block-copied-out", events("save"), lambda save: save.target.side == "reserve",
        declinable=True, needs="reserved-block-read",
        words=("releases", "a reserved block is copied out"))
feature("reserved-block-read", THREAD, queries.reserved_blocks_read,
        declinable=True, share=2, only_in_threads=True,
        words=("releases", "a reserved block is read"))
feature("store-into-waited-block", events("store", "accumulate"), lambda e: e.target.side == "wait",
        declinable=True, words=("releases", "a waited block is stored into"))
feature("copy-into-waited-block", events("load", "receive"), lambda e: e.target.side == "wait",
        declinable=True)
# One name for the blocks of several acquisitions, after a branch or from trip to trip.
feature("carried-block", THREAD, lambda o: o.names_several_blocks or o.carried_sites,
        declinable=True, share=2, only_in_threads=True,
        words=("releases", "one name carries blocks of several acquisitions"))
feature("omitted-release-of-carried-block", RUN, lambda run: run.drops_carried_block,
        needs="carried-block omitted-release")
feature("held-blocks", HOLDING, bool, share=45, odds=0.7)
feature("held-across-reacquisition", HOLDING,
        lambda o: any(a.path != b.path for a, b in queries.overlapping(o)),
        declinable=True, aim="for if")
feature("two-blocks-in-data-movement", HOLDING,
        lambda o: not o.computes and any(a.path == b.path for a, b in queries.overlapping(o)),
        declinable=True, aim="held-blocks")
feature("copy-waited-in-region", events("await"), lambda event: event.path != event.value.path,
        declinable=True, aim="multi-node", only_in_threads=True,
        words=("copies", "a copy is waited inside a branch or loop"))
feature("copy-handle", COPY, lambda pair: pair[1],
        ordinary=True, share=40, odds=0.6, only_in_threads=True)
feature("copy-never-waited", COPY, lambda pair: not pair[1] and not pair[0].copy.waited,
        share=20, words=("copies", "a copy's wait is left to the compiler"))
feature("copy-waited-late", COPY, lambda pair: pair[1] and pair[1][0].at > pair[0].at + 1,
        words=("copies", "other work comes between a copy and its wait"))
feature("raw-condition", events("if"), lambda event: "raw_element_read" in event.value.ops,
        needs="raw-read", words=("copies", "a branch depends on an element of a block"))
feature("raw-write", events("raw-write"), bool,
        share=9, only_in_threads=True, words=("copies", "single elements of a block are written"))
feature("raw-read", values("raw_element_read"), bool,
        share=9, odds=0.4, only_in_threads=True,
        words=("copies", "single elements of a block are read"))
feature("local-buffer", _ENDS, lambda ends: ends == ("compute", "compute"),
        share=20, odds=0.25,
        words=("buffers", "the compute thread waits on a buffer that it fills"))
feature("transit-buffer", KERNEL,
        lambda each: not each[0].kernel.nets and ("datamovement",) * 2 in _ends(each), share=12,
        words=("buffers", "a buffer passes between the data-movement threads"))
feature("buffer-wraps", RUN, lambda run: any(q.pushed > q.capacity for q in run.queues.values()),
        ordinary=True, words=("buffers", "a buffer wraps around"))
feature("shared-tile", RUN, lambda run: any(state.is_shared for state in run.tensors.values()),
        share=4, only_in_threads=True)
feature("missing-thread", KERNEL, lambda outlines: len(outlines) < 3, declinable=True)
# fmt: on


@define(RUN, ordinary=True, needs="phases multi-node")
def buffer_on_some_nodes(run: Run) -> bool:
    users = Counter(name for (_, name), queue in run.queues.items() if queue.pushed)
    return min(users.values(), default=inf) < prod(run.kernel.grid)


@define(RELEASED, helpful="held-blocks explicit-release omitted-release if for")
def release_before_region(released: _Released) -> bool:
    regions = released.outline.of("if", "for") if (parts := released.parts) else ()
    return any(parts[0].at < region.at < parts[-1].at for region in regions)


@define(HOLDING)
def used_out_of_order(outline: Outline) -> bool:
    reads = [block for write in outline.writes for block in _leaves(write.value)]
    return any(a in reads and b in reads[: reads.index(a)] for a, b in queries.overlapping(outline))


def _leaves(value: Value) -> list[object]:
    if value.op.endswith("merge") or not value.args:
        return [value.block]
    return [leaf for arg in value.args for leaf in _leaves(arg)]


@define(HOLDING, declinable=True, aim="held-blocks")
def unmerged_held_blocks(outline: Outline) -> bool:
    """Only an unbroken run of acquisitions of blocks of shape (1, k) is documented to work."""
    return outline.computes and any(
        older.type.shape[:-1] != (1,)
        or any(
            event.kind in ("if", "for")
            or (event.kind != "acquire" and event.block and event.block.buffer is older.buffer)
            or any(b.buffer is older.buffer for v in event.values for b in v.blocks())
            for event in outline.events[older.at : newer.at]
        )
        for older, newer in queries.overlapping(outline)
        if older.path == newer.path
    )


@define(HOLDING, declinable=True, helpful="held-across-reacquisition for if")
def held_into_reacquiring_region(outline: Outline) -> bool:
    """Unless the source itself releases it on every path, and before each new acquisition."""

    def is_released_first(older: Block, newer: Block) -> bool:
        releases = [e for e in older.events if e.kind == "release" and not e.released_tiles]
        nested = [e for e in releases if e.path != older.path]
        return (
            all(region.kind != "for" for region in newer.path[len(older.path) :])
            and any(e.at < newer.at and within(newer.path, e.path) for e in nested)
            and covers_every_way([e.path for e in nested], len(older.path))
            and not _is_used_after_release(outline, older)
        )

    pairs = (pair for pair in queries.overlapping(outline) if pair[0].path != pair[1].path)
    return not all(is_released_first(*pair) for pair in pairs)


@define(HOLDING, declinable=True, helpful="two-blocks-in-data-movement held-blocks")
def two_blocks_behind_one_pointer(outline: Outline) -> bool:
    """In data movement, unless the two merge into one acquisition and a pipe fills the later."""

    def merge(older: Block, newer: Block) -> bool:
        between = outline.events[older.at : newer.at]
        uses = {event.kind for event in newer.events} - {"acquire", "release", "await"}
        is_run = older.type.shape[:-1] == (1,) and all(e.kind == "acquire" for e in between)
        return is_run and uses == {"receive"}

    pairs = (pair for pair in queries.overlapping(outline) if pair[0].path == pair[1].path)
    return not outline.computes and not all(merge(*pair) for pair in pairs)


@define(THREAD, declinable=True)
def conditional_block_outlived(outline: Outline) -> bool:
    """Acquired under an `if`, and used or released outside its condition, or released too soon."""
    for block in (b for b in outline.blocks if b.path and b.path[-1].kind in ("then", "else")):
        # Omitted releases are the compiler's to place.
        own = [e for e in block.events if not e.is_omitted]
        events = own + queries.readers(outline).get(block, []) if outline.escaped else []
        is_guarded = all(any(_same_arm(block.path[-1], other) for other in e.path) for e in events)
        if not is_guarded or _is_used_after_release(outline, block):
            return True
    return False


def _is_used_after_release(outline: Outline, block: Block) -> bool:
    releases = (e for e in block.events if e.kind == "release" and not e.is_omitted)
    return any(_follow(queries.readers(outline).get(block, []), release) for release in releases)


def _same_arm(one: Region, other: Region) -> bool:
    return one.kind == other.kind and one.opening.value.expr == other.opening.value.expr


@define(THREAD, declinable=True)
def raw_access_on_the_other_side(outline: Outline) -> bool:
    """A read of a reserved block, or a write into a waited one."""
    read = (value.args[0].block for value in outline.applying("raw_element_read"))
    written = (event.target.side for event in outline.of("raw-write"))
    return any(block and block.side == "reserve" for block in read) or "wait" in written


@define(KERNEL, declinable=True)
def misuse_in_dead_code(outlines: Outlines) -> bool:
    """What would be illegal if it ran: a compiler may reject it without knowing that it won't."""
    return any(filler is None for filler, _ in _ends(outlines)) or any(map(_misuses, outlines))


def _misuses(outline: Outline) -> bool:
    read = [(value.block, e) for e in outline.events for value in e.values if value.block]
    for release in outline.of("release"):
        if isinstance(statement := release.statement, m.Release) and not statement.tiles:
            block = release.target
            uses = [e for e in block.events if not e.is_omitted]
            uses += [event for each, event in read if each is block]
            if statement.action != m.RELEASE_OF[block.side] or _follow(uses, release):
                return True
    return False


def _follow(uses: list[Event], release: Event) -> bool:
    return any(release.at < use.at and not exclusive(release.path, use.path) for use in uses)


@define(KERNEL, declinable=True)
def threads_not_kept_apart(outlines: Outlines) -> bool:
    """Two threads have one side of a buffer, and no plain guards put them on different nodes."""
    reach = partial(may_reach, outlines[0].kernel)
    return any(
        reach(one.path) & reach(other.path) for one, other in queries.in_two_threads(outlines)
    )


class _Use(NamedTuple):
    """From one thread's first acquisition on one side of a buffer to its last release."""

    outline: Outline
    first: Block
    last: Block

    def precedes(self, other: "_Use") -> bool:
        if self.outline is not other.outline or self.last.end >= other.first.at:
            return False
        around = zip(self.last.path, other.first.path, strict=False)
        return not any(one is two and one.kind == "for" for one, two in around)


_Lifetime: TypeAlias = dict[m.Side, _Use]


def _lifetimes(outlines: Outlines) -> list[list[_Lifetime]]:
    uses: dict[str, _Lifetime] = defaultdict(dict)
    for outline in outlines:
        for block in outline.blocks:
            sides = uses[block.buffer.name]
            first = sides[block.side].first if block.side in sides else block
            sides[block.side] = _Use(outline, first, block)
    return [[sides for sides in uses.values() if len(sides) == 2]]


# These decide where a compiler may put a kernel's buffers.
_LIFETIMES = Scope(_lifetimes)


@define(_LIFETIMES, ordinary=True, share=14)
def phases(buffers: list[_Lifetime]) -> bool:
    return any(old["wait"].precedes(new["reserve"]) for old, new in permutations(buffers, 2))


@define(_LIFETIMES, share=60, needs="phases")
def phase_of_another_dtype(buffers: list[_Lifetime]) -> bool:
    return len({sides["wait"].first.type.dtype for sides in buffers}) > 1 and any(
        old["wait"].first.type.dtype != new["wait"].first.type.dtype
        and old["wait"].precedes(new["reserve"])
        for old, new in permutations(buffers, 2)
    )


@define(_LIFETIMES, ordinary=True, needs="phases")
def overlapping_phases(buffers: list[_Lifetime]) -> bool:
    return any(
        old["wait"].precedes(new["wait"])
        and not old["wait"].precedes(new["reserve"])
        and _runs_on(old["reserve"], new["reserve"])
        for old, new in permutations(buffers, 2)
    )


def _runs_on(one: _Use, other: _Use) -> bool:
    waits = (block for block in one.outline.blocks if block.side == "wait")
    return one.precedes(other) and not any(one.last.at < b.at < other.first.at for b in waits)
