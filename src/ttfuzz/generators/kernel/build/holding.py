"""The blocks and values that compute holds: acquiring them, using them, and letting them go."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial

from ttfuzz.generators.kernel.build import movement, releasing
from ttfuzz.generators.kernel.build.draft import COMPUTE, READER, WRITER, BufferDraft, Build, Draft
from ttfuzz.generators.kernel.build.expressions import CHAIN_DEPTH, Expressions, Operand
from ttfuzz.generators.kernel.build.policy import Menus, Odds
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.analysis.queries import FEWEST_REGISTERS
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.shapes import BlockType

_MOST_HELD = max(Menus.held)
_LEASES_A_STEP = 2
# What fills a local buffer may need local buffers of its own, and so on without end.
_DEEPEST_PARKING = 6


@dataclass(eq=False)
class Lease:
    """A block that compute holds, or is about to."""

    name: str
    buffer: BufferDraft
    side: m.Side
    # Whether another block of its buffer is held at the same time.
    shared: bool = False
    written: bool = False
    # Kept from sharing its buffer, as a direct operand of `+`, `-` or `*`.
    alone: bool = False
    # The number of regions around its acquisition.
    depth: int = 0


@dataclass(eq=False)
class NamedValue:
    operand: Operand
    type: BlockType
    sources: set[Lease] = field(default_factory=set)
    depth: int = 0
    stores: int = 0
    # False for another name of a block, where `+=` would store into it.
    computed: bool = True
    is_operand: bool = True


class Holder(ABC):
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.type = BlockType(draft.policy.shape, draft.policy.dtype)
        self._choices, self._chance = draft.choices, draft.chance
        self._policy = draft.policy
        self._steps_left = draft.policy.steps
        self._leases = 0
        self._live: list[Lease] = []
        self._named: list[NamedValue] = []
        # The blocks that the present list of statements has yet to release.
        self._open: list[Lease] = []
        self._accumulating, self._parking = False, 0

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
            while self._open and not self._chance(Odds.keep_holding):
                self._close(self._choices.pick(self._open))
        for named in [n for n in self._named if n not in known and not n.stores]:
            self.store_named(named)
        while self._open:
            self._close(self._choices.pick(self._open))
        self._open, self._named = outer, [named for named in self._named if named in known]

    def alone(self, build: Callable[..., object], *arguments: object) -> Build:
        """What builds a list of statements with this one part, and no random steps."""
        return partial(self.body, partial(build, *arguments), steps=0)

    def _is_full(self) -> bool:
        """Small kernels find more in a minute, and a bug in one has less to hide behind."""
        return self._leases >= _LEASES_A_STEP * self._policy.steps

    def _may_store(self) -> bool:
        return not self._accumulating or "store-in-accumulation-loop" in self._policy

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
        reuses = idle and "many-buffers" not in self._policy and self._may_share(wanted, consumer)
        if reuses and not self._chance(Odds.new_buffer / len(idle)):
            return self._choices.pick(idle)
        ends = (end if end == COMPUTE else self.draft.mover(end) for end in (producer, consumer))
        return self.draft.buffer(wanted, *ends)

    def _may_share(self, wanted: BlockType, consumer: int = COMPUTE) -> bool:
        """Most kernels that use a wide buffer in two places are declined, and test little."""
        free = not FORMATS[wanted.dtype].wide or consumer != COMPUTE
        free |= "float32-buffer-read-two-ways" in self._policy
        return free or self._chance(Odds.shared_wide)

    def lease(self, buffer: BufferDraft, side: m.Side) -> Lease:
        buffer.take()
        self._leases += 1
        name = self.draft.name("a" if side == "wait" else "o")
        return Lease(name, buffer, side, depth=len(self.draft.regions))

    def _crowds_registers(self, wanted: BlockType, blocks: int) -> bool:
        """Whether a block that is held behind another is to stay out of so large an expression."""
        is_large = wanted.tiles > 1 and wanted.tiles * blocks > FEWEST_REGISTERS
        return is_large and self.draft.avoids("held-block-in-large-expression")

    def _new_lease(
        self, wanted: BlockType, side: m.Side, group: list[Lease], apart: str = "", blocks: int = 1
    ) -> Lease:
        """From a buffer that is idle, or from one that compute already holds blocks of.

        Its expression is to have at least so many `blocks`.
        """
        policy, partners = self._policy, list(group)
        if "unmerged-held-blocks" in policy:
            partners += self._open
        elif wanted.shape[0] > 1:
            partners = []
        if "held-across-reacquisition" in policy:
            partners += [lease for lease in self._live if lease.depth < len(self.draft.regions)]
        may_straddle = "held-blocks-straddle-end" in policy
        partners = [
            lease
            for lease in partners
            if (lease.buffer.type, lease.side) == (wanted, side)
            and lease.buffer.outstanding < _MOST_HELD
            and lease.buffer.producer != lease.buffer.consumer
            and not (lease.buffer.private or lease.alone)
            and (may_straddle or lease.buffer.taken == lease.buffer.outstanding)
            and lease.buffer.name != apart
        ]
        is_long_run = sum(lease.shared for lease in group) > 2
        is_due = is_long_run or "held-across-reacquisition" in policy
        has_room = partners and not self._crowds_registers(wanted, blocks)
        if has_room and (is_due or self.draft.may("held-blocks")):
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
        fed = [buffer for buffer in fed if buffer.producer != COMPUTE and not buffer.private]
        movement.transfer(draft, fed, "reserve")
        items = tuple(m.Acquire(lease.name, lease.buffer.name, lease.side) for lease in group)
        behind_older = any(old.buffer is new.buffer for old in self._open for new in group)
        self._live += group
        if group and not behind_older and releasing.prefers_with(draft):
            draft.enclose(self.alone(build), partial(m.With, items))
            self._retire(group)
        else:
            draft.emit(COMPUTE, *items)
            build()
            self._open += group

    def _close(self, lease: Lease) -> None:
        # A release frees the oldest slot, whichever block it names.
        buffer, side = lease.buffer, lease.side
        oldest = next(old for old in self._open if (old.buffer, old.side) == (buffer, side))
        self._store_values_of([oldest])
        if oldest in self._open:
            self._open.remove(oldest)
            statements = releasing.release(self.draft, oldest.name, buffer, side, oldest.shared)
            self.draft.emit(COMPUTE, *statements)
            self._retire([oldest])

    def _store_values_of(self, leases: list[Lease]) -> None:
        if "value-used-after-release" not in self._policy:
            unstored = (named for named in self._named if not named.stores)
            for named in [named for named in unstored if named.sources.intersection(leases)]:
                self.store_named(named)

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
        operand = self._any_leaf(group, wanted, apart)
        if not apart or not self.draft.avoids("operation-on-held-blocks"):
            return operand
        leases = [h for h in (*self._live, *group) if m.Name(h.name) in (operand.expr, apart.expr)]
        if len(leases) == 2:
            if any(lease.shared for lease in leases):
                return replace(operand, expr=op("neg", operand.expr))
            for lease in leases:
                lease.alone = True
        return operand

    def _any_leaf(self, group: list[Lease], wanted: BlockType, apart: Operand | None) -> Operand:
        held = [lease for lease in (*self._live, *group) if lease.side == "wait"]
        beside = next((h for h in held if apart and apart.expr == m.Name(h.name)), None)
        barred = ""
        if beside and "operation-on-held-blocks" not in self._policy:
            barred = beside.buffer.name
        named = [n for n in self._named if n.type == wanted and n.is_operand]
        if named and self._chance(Odds.named_operand):
            return self._choices.pick(named).operand
        fitting = [h for h in held if h.buffer.type == wanted and h.buffer.name != barred]
        fitting = [h for h in fitting if h not in group or self._chance(Odds.repeated_operand)]
        if any(h.shared for h in fitting) and self._crowds_registers(wanted, len(group) + 2):
            fitting = [h for h in fitting if not h.shared]
        odds = Odds.held_operand if len(group) < 3 else Odds.held_if_many
        if fitting and self._may_share(wanted) and self._chance(odds):
            return Operand(m.Name(self._choices.pick(fitting).name))
        may_park = self._may_store() and not group and self._parking < _DEEPEST_PARKING
        if may_park and self.draft.may("local-buffer"):
            buffer = self._buffer(wanted, COMPUTE, COMPUTE)
            self._parking += 1
            self.body(lambda: self.produce_into(buffer), steps=0)
            self._parking -= 1
            group.append(self.lease(buffer, "wait"))
            return Operand(m.Name(group[-1].name), 9)
        return Operand(m.Name(self._new_lease(wanted, "wait", group, barred, len(group) + 1).name))

    def _expression(
        self, wanted: BlockType, group: list[Lease], least_depth: int = 0, but: Collection[str] = ()
    ) -> Operand:
        depth = max(self._choices.pick(Menus.expression_depths), least_depth)
        if self.draft.may("long-expression"):
            depth = CHAIN_DEPTH + self._choices.integer(3, 6)
        return self.expressions(group).draw(wanted, depth, but=but)

    def expressions(self, group: list[Lease]) -> Expressions:
        return Expressions(self.draft, partial(self._leaf, group), self._accumulating)

    def _put(self, target: Lease, value: m.Expr, accumulate: bool = False) -> None:
        statement = m.Update(target.name, "+", value) if accumulate else m.Store(target.name, value)
        self.draft.emit(COMPUTE, statement)
        for named in self._named:
            named.stores += named.operand.expr in tree.subexpressions(value)

    def write(self, target: Lease, accumulate: bool = False, acquiring: bool = False) -> None:
        group: list[Lease] = []
        if target.shared and self._crowds_registers(target.buffer.type, 2):
            value = self.expressions(group).draw(target.buffer.type, 0).expr
        else:
            value = self._expression(target.buffer.type, group).expr
        self.holding(group + [target] * acquiring, lambda: self._put(target, value, accumulate))

    def store(self, value: m.Expr, value_type: BlockType, target: Lease | None = None) -> None:
        target = target or self._new_lease(value_type, "reserve", [])
        self.holding([target], lambda: self._put(target, value))

    def store_named(self, named: NamedValue) -> None:
        target = None
        apart = "value-stored-twice-in-one-buffer" not in self._policy
        if apart and "value-stored-twice" in self._policy:
            buffer = self.draft.buffer(named.type, COMPUTE, WRITER)
            buffer.usual = "value-stored-in-unlike-buffers" not in self._policy
            target = self.lease(buffer, "reserve")
        named.stores += 1
        self.body(partial(self.store, named.operand.expr, named.type, target), steps=0)

    @abstractmethod
    def _step(self) -> None:
        """Add some random work."""

    @abstractmethod
    def produce_into(self, buffer: BufferDraft) -> None:
        """Push one block of any content."""
