"""The compute thread, step by step, with the data movement that each step needs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from ttfuzz.generators.kernel import control, movement, releasing
from ttfuzz.generators.kernel.draft import COMPUTE, READER, WRITER, BufferDraft, Build, Draft, op
from ttfuzz.generators.kernel.expressions import Expressions, Operand
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import tree
from ttfuzz.reference.kernel.shapes import BlockType

_MOST_HELD = 3
_LEASES_A_STEP = 2


@dataclass(eq=False)
class Lease:
    """A block that compute holds, or is about to."""

    name: str
    buffer: BufferDraft
    side: m.Side
    # Whether another block of its buffer is held at the same time.
    shared: bool = False
    written: bool = False
    # The number of regions around its acquisition.
    depth: int = 0


@dataclass(eq=False)
class Named:
    operand: Operand
    type: BlockType
    sources: set[Lease] = field(default_factory=set)
    depth: int = 0
    stores: int = 0
    # False for another name of a block, where `+=` would store into it.
    computed: bool = True


class Compute:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.type = BlockType(draft.policy.shape, draft.policy.dtype)
        self._choices = draft.choices
        self._policy = draft.policy
        self._steps_left = draft.policy.steps
        self._leases = 0
        self._live: list[Lease] = []
        self._named: list[Named] = []
        # The blocks that the present list of statements has yet to release.
        self._open: list[Lease] = []
        self._accumulating = False
        # Further kinds of step, each with a function that gives its weight here.
        self.extra_steps: dict[Build, Callable[[], int]] = {}

    def body(self, *required: Build, steps: int | None = None) -> None:
        """One list of statements: the required parts, in order, among some random steps."""
        outer, self._open, known = self._open, [], list(self._named)
        if steps is None:
            steps = self._choices.integer(0, 1) + (not required)
        parts = list(required)
        for _ in range(steps):
            if (self._steps_left > 0 and not self._is_full()) or not parts:
                self._steps_left -= 1
                parts.insert(self._choices.integer(0, len(parts)), self._step)
        for part in parts:
            if part == self._step and self._is_full() and (required or part is not parts[0]):
                continue
            part()
            while self._open and not self._choices.chance(0.4):
                self._close(self._choices.pick(self._open))
        for named in [n for n in self._named if n not in known and not n.stores]:
            self._store_named(named)
        while self._open:
            self._close(self._choices.pick(self._open))
        self._open, self._named = outer, [named for named in self._named if named in known]

    def _is_full(self) -> bool:
        """Small kernels find more in a minute, and a bug in one has less to hide behind."""
        return self._leases >= _LEASES_A_STEP * self._policy.steps

    def _may_nest(self) -> bool:
        return len(self.draft.regions) < self._policy.depth and not self._is_full()

    def _may_overwrite(self) -> bool:
        fits = self.type.tiles == 1 or "multi-tile-overwrite" in self._policy
        return fits and "overwrite" in self._policy

    def _may_store(self) -> bool:
        return not self._accumulating or "store-in-accumulation-loop" in self._policy

    def _step(self) -> None:
        policy, stores = self._policy, self._may_store()
        nesting = self._may_nest() * stores * (16 if "nested-4" in policy else 4)
        filled = [lease for lease in self._live if lease.written and lease.side == "reserve"]
        outer = [n for n in self._named if n.depth < len(self.draft.regions)]
        inside = self.draft.regions[-1] if self.draft.regions else ""
        rebinds = f"value-rebound-in-{'loop' if inside == 'for' else 'if'}" in policy
        steps: dict[Build, int] = {
            self.produce: 6 * stores,
            self._branch: nesting * ("if" in policy),
            self._loop: nesting * ("for" in policy),
            self._hold_inputs: (3 + 4 * ("held-blocks" in policy)) * stores * (not self._is_full()),
            self._name: 4 * ("named-value" in policy) * stores,
            self._carry_value: 5 * ("value-rebound-in-loop" in policy) * bool(nesting),
            self._carry_in_buffer: 2 * ("local-buffer" in policy) * bool(nesting),
            lambda: self._rebind(self._choices.pick(outer)): 12
            * bool(outer and rebinds and stores),
            lambda: self.write(self._choices.pick(filled)): 4
            * bool(filled and stores and self._may_overwrite()),
            lambda: self._add_into(self._choices.pick(filled)): 4
            * bool(filled and "accumulate" in policy and self._may_add_here()),
            self._transit: 1 + 4 * ("transit-buffer" in policy)
            if not stores or "transit-buffer" in policy
            else 0,
            self._index: 1 + 3 * any(f"index-rebound-in-{r}" in policy for r in ("if", "loop")),
        }
        steps.update((step, weight() * stores) for step, weight in self.extra_steps.items())
        self._choices.weighted(steps)()

    def _may_add_here(self) -> bool:
        hard = ("accumulation-outside-loop", "conditional-accumulation", "seed-outside-branch")
        return any(shape in self._policy for shape in hard)

    def _index(self) -> None:
        control.define_index(self.draft)
        if self._may_store():
            self._step()

    def _branch(self) -> None:
        test = control.condition(self.draft, "pipe" in self._policy and self._choices.chance(0.7))
        otherwise = self.body if self._choices.chance(0.45) else lambda: None
        control.branch(self.draft, test, self.body, otherwise)

    def _loop(self) -> None:
        control.loop(self.draft, control.bounds(self.draft, "pipe" in self._policy), self.body)

    def _transit(self) -> None:
        """A block that goes from one data-movement thread to the other, past compute."""
        buffer = self._buffer(self.type, READER, WRITER)
        movement.transfer(self.draft, [buffer], "reserve")
        movement.transfer(self.draft, [buffer], "wait")

    def _buffer(self, wanted: BlockType, producer: int, consumer: int) -> BufferDraft:
        idle = [
            buffer
            for buffer in self.draft.buffers
            if buffer.type == wanted
            and not (buffer.outstanding or buffer.private)
            and (buffer.needed == 1 or "held-blocks-straddle-end" in self._policy)
            and (buffer.producer == COMPUTE, buffer.consumer == COMPUTE)
            == (producer == COMPUTE, consumer == COMPUTE)
        ]
        if (
            idle
            and self._may_share(wanted, consumer)
            and not self._choices.chance(0.25 / len(idle))
        ):
            return self._choices.pick(idle)
        ends = (end if end == COMPUTE else self.draft.mover(end) for end in (producer, consumer))
        return self.draft.buffer(wanted, *ends)

    def _may_share(self, wanted: BlockType, consumer: int = COMPUTE) -> bool:
        """Most kernels that use a float32 buffer in two places are declined, and test little."""
        free = wanted.dtype != "float32" or consumer != COMPUTE
        return free or "float32-buffer-read-two-ways" in self._policy or self._choices.chance(0.15)

    def lease(self, buffer: BufferDraft, side: m.Side) -> Lease:
        buffer.take()
        self._leases += 1
        name = self.draft.name("a" if side == "wait" else "o")
        return Lease(name, buffer, side, depth=len(self.draft.regions))

    def _new_lease(
        self, wanted: BlockType, side: m.Side, group: list[Lease], apart: str = ""
    ) -> Lease:
        """From a buffer that is idle, or from one that compute already holds blocks of."""
        policy, partners = self._policy, list(group)
        if "unmerged-held-blocks" in policy:
            partners += self._open
        elif wanted.shape[0] > 1:
            partners = []
        if "held-across-reacquisition" in policy:
            partners += [lease for lease in self._live if lease.depth < len(self.draft.regions)]
        partners = [
            lease
            for lease in partners
            if (lease.buffer.type, lease.side) == (wanted, side)
            and lease.buffer.outstanding < _MOST_HELD
            and lease.buffer.producer != lease.buffer.consumer
            and not lease.buffer.private
            and (
                lease.buffer.taken == lease.buffer.outstanding
                or "held-blocks-straddle-end" in policy
            )
            and lease.buffer.name != apart
        ]
        if partners and (
            "held-across-reacquisition" in policy or self.draft.may("held-blocks", 0.7)
        ):
            partner = self._choices.pick(partners)
            group.append(self.lease(partner.buffer, side))
            partner.shared = group[-1].shared = True
        else:
            ends = (READER, COMPUTE) if side == "wait" else (COMPUTE, WRITER)
            group.append(self.lease(self._buffer(wanted, *ends), side))
        return group[-1]

    def holding(self, group: list[Lease], build: Build) -> None:
        """Acquire the blocks, build, and release them now or before the present list ends."""
        draft, group = self.draft, self._choices.shuffled(group)
        fed = [lease.buffer for lease in group if lease.side == "wait"]
        movement.transfer(
            draft, [b for b in fed if b.producer != COMPUTE and not b.private], "reserve"
        )
        items = tuple(m.Acquire(lease.name, lease.buffer.name, lease.side) for lease in group)
        behind_older = any(old.buffer is new.buffer for old in self._open for new in group)
        self._live += group
        if group and not behind_older and releasing.prefers_with(draft):
            own, *others = draft.collect(partial(self.body, build, steps=0))
            draft.emit(COMPUTE, m.With(items, own))
            for thread, statements in zip((READER, WRITER), others, strict=True):
                draft.emit(thread, *statements)
            self._retire(group)
        else:
            draft.emit(COMPUTE, *items)
            build()
            self._open += group

    def _close(self, lease: Lease) -> None:
        # A release frees the oldest slot, whichever block it names.
        oldest = next(
            old for old in self._open if (old.buffer, old.side) == (lease.buffer, lease.side)
        )
        self._store_values_of([oldest])
        if oldest in self._open:
            self._open.remove(oldest)
            statements = releasing.release(
                self.draft, oldest.name, oldest.buffer, oldest.side, oldest.shared
            )
            self.draft.emit(COMPUTE, *statements)
            self._retire([oldest])

    def _store_values_of(self, leases: list[Lease]) -> None:
        if "value-used-after-release" not in self._policy:
            for named in [
                n for n in self._named if n.sources.intersection(leases) and not n.stores
            ]:
                self._store_named(named)

    def _retire(self, leases: list[Lease]) -> None:
        for lease in leases:
            self._live.remove(lease)
            lease.buffer.outstanding -= 1
        if "value-used-after-release" not in self._policy:
            self._named = [named for named in self._named if not named.sources.intersection(leases)]
        pushed = [lease.buffer for lease in leases if lease.side == "reserve"]
        drained = [b for b in pushed if b.consumer != COMPUTE and not b.private]
        movement.transfer(self.draft, drained, "wait")

    def _leaf(self, group: list[Lease], wanted: BlockType, apart: Operand | None) -> Operand:
        held = [lease for lease in (*self._live, *group) if lease.side == "wait"]
        beside = next((h for h in held if apart and apart.expr == m.Name(h.name)), None)
        barred = ""
        if beside and "operation-on-held-blocks" not in self._policy:
            barred = beside.buffer.name
        named = [n for n in self._named if n.type == wanted]
        if named and self._choices.chance(0.5):
            return self._choices.pick(named).operand
        fitting = [h for h in held if h.buffer.type == wanted and h.buffer.name != barred]
        fitting = [h for h in fitting if h not in group or self._choices.chance(0.25)]
        if (
            fitting
            and self._may_share(wanted)
            and self._choices.chance(0.6 if len(group) < 3 else 0.95)
        ):
            return Operand(m.Name(self._choices.pick(fitting).name))
        if self._may_store() and not group and self.draft.may("local-buffer", 0.25):
            buffer = self._buffer(wanted, COMPUTE, COMPUTE)
            self.body(lambda: self.produce_into(buffer), steps=0)
            group.append(self.lease(buffer, "wait"))
            return Operand(m.Name(group[-1].name), 9)
        return Operand(m.Name(self._new_lease(wanted, "wait", group, barred).name))

    def _expression(self, wanted: BlockType, group: list[Lease], least_depth: int = 0) -> Operand:
        depth = max(self._choices.pick((0, 1, 1, 1, 2, 2, 3)), least_depth)
        return Expressions(self.draft, partial(self._leaf, group), self._accumulating).draw(
            wanted, depth
        )

    def _put(self, target: Lease, value: m.Expr, accumulate: bool = False) -> None:
        statement = m.Update(target.name, "+", value) if accumulate else m.Store(target.name, value)
        self.draft.emit(COMPUTE, statement)
        for named in self._named:
            named.stores += named.operand.expr in tree.subexpressions(value)

    def write(self, target: Lease, accumulate: bool = False, acquiring: bool = False) -> None:
        group: list[Lease] = []
        value = self._expression(target.buffer.type, group).expr
        self.holding(group + [target] * acquiring, lambda: self._put(target, value, accumulate))

    def _output_type(self) -> BlockType:
        shape, dtype = self.type.shape, self.type.dtype
        if shape != (1, 1) and self._choices.chance(0.15):
            shape = self._choices.pick(((1, 1), (shape[0], 1), (1, shape[1]), shape[::-1]))
        if self.draft.may("mixed-dtypes", 0.4):
            dtype = "float32" if dtype == "bfloat16" else "bfloat16"
        return BlockType(shape, dtype)

    def produce(self) -> None:
        wanted, group = self._output_type(), list[Lease]()
        self._new_lease(wanted, "reserve", group)
        summed = "accumulate" in self._policy
        if self.draft.may("accumulation-into-held-blocks" if summed else "held-blocks", 0.3):
            self._new_lease(wanted, "reserve", group)
        self._produce(group)

    def produce_into(self, buffer: BufferDraft) -> None:
        self._produce([self.lease(buffer, "reserve")])

    def _produce(self, targets: list[Lease]) -> None:
        if len(targets) == 1 and not self._choices.chance(
            0.6 if "accumulate" in self._policy else 0.35
        ):
            self.write(targets[0], acquiring=True)
            return
        fills = [partial(self._fill, target) for target in self._choices.shuffled(targets)]
        self.holding(targets, lambda: self.body(*fills))

    def _fill(self, target: Lease) -> None:
        """Write the block on every path."""
        self._write_everywhere(target)
        target.written = True

    def _write_everywhere(self, target: Lease) -> None:
        draft, policy, nests = self.draft, self._policy, self._may_nest()
        inner = partial(self.body, partial(self._write_everywhere, target))
        branches = 2 * nests * ("if" in policy)
        ways: dict[Build, int] = {
            lambda: self.write(target): 3,
            lambda: control.branch(draft, control.condition(draft), inner, inner): branches,
            lambda: control.branch(draft, control.condition(draft, always=True), inner): branches,
            lambda: control.loop(draft, control.bounds(draft, never_empty=True), inner): nests
            * self._may_overwrite(),
            lambda: self._accumulate(target): 8 * ("accumulate" in policy),
        }
        self._choices.weighted(ways)()

    def _accumulate(self, target: Lease) -> None:
        draft, seeded = self.draft, not self._choices.chance(0.25)
        seed = partial(self.body, partial(self.write, target), steps=0)
        if seeded and draft.may("conditional-seed", 0.7):
            control.branch(draft, control.condition(draft), seed, seed)
        elif seeded:
            seed()
        if not seeded:
            self._accumulation_loop(target, never_empty=True)
        elif draft.may("seed-outside-branch", 0.7):
            control.branch(
                draft, control.condition(draft), partial(self._accumulation_loop, target)
            )
        elif draft.may("accumulation-outside-loop", 0.8):
            self.write(target, accumulate=True)
        else:
            for _ in range(1 + self._choices.chance(0.15)):
                self._accumulation_loop(target)

    def _add_into(self, target: Lease) -> None:
        if "seed-outside-branch" in self._policy:
            self._accumulation_loop(target)
        else:
            self.write(target, accumulate=True)

    def _accumulation_loop(self, target: Lease, never_empty: bool = False) -> None:
        draft = self.draft

        def contribute() -> None:
            if draft.may("nested-accumulation-loops", 0.6) and self._may_nest():
                self._accumulation_loop(target, never_empty)
            elif not never_empty and draft.may("conditional-accumulation", 0.7):
                add = partial(self.body, partial(self.write, target, True), steps=0)
                control.branch(draft, control.condition(draft), add)
            else:
                self.write(target, accumulate=True)

        twice = (
            draft.may("two-first-contributions", 0.7) if never_empty else self._choices.chance(0.12)
        )
        outer, self._accumulating = self._accumulating, True
        parts: list[Build] = [contribute] * (1 + twice)
        if draft.may("store-in-accumulation-loop", 0.8):
            parts.insert(self._choices.integer(0, 1), self.produce)
        limits = control.bounds(draft, never_empty=never_empty)
        control.loop(
            draft, limits, partial(self.body, *parts, steps=int(self._choices.chance(0.1)))
        )
        self._accumulating = outer

    def _hold_inputs(self) -> None:
        group: list[Lease] = []
        for _ in range(self._choices.integer(1, 3 if "held-blocks" in self._policy else 2)):
            self._new_lease(self.type, "wait", group)
        together = [m.Name(lease.name) for lease in self._choices.shuffled(group) if lease.shared]
        uses = [
            partial(self.body, partial(self.store, name, self.type), steps=0) for name in together
        ]
        if len(together) == 2 and self._choices.chance(0.5):
            either = op(self._choices.pick(("max", "min")), together[0], op("neg", together[1]))
            uses = (
                [partial(self.store, either, self.type)]
                if "op:max" not in self._policy.barred
                else uses
            )
        self.holding(group, lambda: self.body(*uses or [self.produce]))

    def _sources(self, value: m.Expr, group: list[Lease]) -> set[Lease]:
        parts = set(tree.subexpressions(value))
        sources = {lease for lease in (*self._live, *group) if m.Name(lease.name) in parts}
        return sources.union(*(n.sources for n in self._named if n.operand.expr in parts))

    def _name(self, then: Callable[[Named], None] | None = None) -> None:
        draft, group = self.draft, list[Lease]()
        value, name = self._expression(self.type, group, least_depth=not then), draft.name("v")
        sources, depth = self._sources(value.expr, group), len(draft.regions)
        named = Named(replace(value, expr=m.Name(name)), self.type, sources, depth)
        named.computed = isinstance(value.expr, m.Op)

        def define() -> None:
            draft.emit(COMPUTE, m.Assign(name, value.expr))
            self._named.append(named)
            if then:
                then(named)
            elif draft.may("value-rebound-in-if", 0.8):
                rebind = partial(self.body, partial(self._rebind, named), steps=0)
                control.branch(draft, control.condition(draft), rebind)
            elif draft.may("stored-value-also-buffered", 0.8):
                flipped = BlockType(named.type.shape[::-1], named.type.dtype)
                transposed = partial(self.store, op("transpose", name), flipped)
                parts = [partial(self.body, transposed, steps=0), partial(self._store_named, named)]
                self.body(*self._choices.shuffled(parts))
            elif draft.may("value-stored-in-two-regions", 0.8):
                store = partial(self.body, partial(self._store_named, named), steps=0)
                control.branch(draft, control.condition(draft), store, store)
            elif draft.may("value-stored-twice", 0.7):
                self.body(*[partial(self._store_named, named)] * 2)

        outlives = draft.may("value-used-after-release", 0.8)
        self.holding(group, define)
        if outlives:
            self._named += [named] * (named not in self._named)
            self.body(partial(self._store_named, named), self.produce, steps=0)

    def _store_named(self, named: Named) -> None:
        target = None
        if (
            "value-stored-twice" in self._policy
            and "value-stored-twice-in-one-buffer" not in self._policy
        ):
            buffer = self.draft.buffer(named.type, COMPUTE, WRITER)
            buffer.usual = "value-stored-in-unlike-buffers" not in self._policy
            target = self.lease(buffer, "reserve")
        named.stores += 1
        self.body(partial(self.store, named.operand.expr, named.type, target), steps=0)

    def store(self, value: m.Expr, value_type: BlockType, target: Lease | None = None) -> None:
        target = target or self._new_lease(value_type, "reserve", [])
        self.holding([target], lambda: self._put(target, value))

    def _rebind(self, named: Named) -> None:
        group, name = list[Lease](), named.operand.expr
        assert isinstance(name, m.Name)
        value = self._expression(named.type, group).expr
        if not self.draft.may("rebound-in-loop-without-reading", 0.8):
            value = op(self._choices.pick("++-"), name, value)
        named.sources |= self._sources(value, []) - {
            lease for lease in self._live if lease.depth > named.depth
        }
        named.stores = 0
        in_place = isinstance(value, m.Op) and value.args[0] == name and value.name == "+"
        statement: m.Statement = m.Assign(name.id, value)
        if in_place and isinstance(value, m.Op) and named.computed and self._choices.chance(0.3):
            statement = m.Update(name.id, "+", value.args[1])
        self.holding(group, lambda: self.draft.emit(COMPUTE, statement))

    def _carry_value(self) -> None:
        def iterate(named: Named) -> None:
            rebind = partial(self.body, partial(self._rebind, named), steps=0)
            control.loop(self.draft, control.bounds(self.draft), rebind)

        self._name(iterate)

    def _carry_in_buffer(self) -> None:
        """A running result that compute pushes and waits for again in each iteration."""
        buffer = self.draft.buffer(self.type, COMPUTE, COMPUTE)
        buffer.private, buffer.needed = True, 2

        def advance() -> None:
            previous, following = self.lease(buffer, "wait"), self.lease(buffer, "reserve")
            self.combine(previous, following)

        self.body(lambda: self.produce_into(buffer), steps=0)
        control.loop(self.draft, control.bounds(self.draft), partial(self.body, advance, steps=0))
        self.body(lambda: self.combine(self.lease(buffer, "wait")), steps=0)

    def combine(self, block: Lease, target: Lease | None = None, held: bool = False) -> None:
        """Use a block, perhaps with others, in a new output; or add it into a `held` one."""
        group: list[Lease] = []
        value: m.Expr = m.Name(block.name)
        if self._choices.chance(0.6):
            value = op(
                self._choices.pick("+-"), value, self._expression(block.buffer.type, group).expr
            )
        into = target or self._new_lease(block.buffer.type, "reserve", [])
        self.holding([block, *group] + [into] * (not held), lambda: self._put(into, value, held))

    def sum_of(self, buffer: BufferDraft, count: int) -> None:
        """Accumulate so many blocks of a buffer into one output."""
        target = self._new_lease(buffer.type, "reserve", [])

        def add() -> None:
            self.combine(self.lease(buffer, "wait"), target, held=True)

        def iterate() -> None:
            outer, self._accumulating = self._accumulating, True
            limits = m.Const(0), m.Const(count), m.Const(1)
            control.loop(self.draft, limits, partial(self.body, add, steps=0))
            self._accumulating = outer

        self.holding([target], iterate)
