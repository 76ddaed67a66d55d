"""The compute thread, step by step, with the data movement that each step needs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ttfuzz.generators.kernel.build import control, movement
from ttfuzz.generators.kernel.build.draft import COMPUTE, READER, WRITER, BufferDraft, Build, Draft
from ttfuzz.generators.kernel.build.expressions import Expressions, Operand
from ttfuzz.generators.kernel.build.holding import Holder, Lease, NamedValue
from ttfuzz.generators.kernel.build.policy import Menus, Odds, Weights
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.formats import FORMATS, another_dtype
from ttfuzz.reference.kernel.language.operations import MATMULS, REDUCTIONS
from ttfuzz.reference.kernel.language.shapes import BlockType
from ttfuzz.reference.kernel.rules import capacity

_INDEX_FORMS = ("index-rebound-in-if", "index-rebound-in-loop", "recomputed-index")


class Compute(Holder):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        # Further kinds of step, each with a function that gives its weight here.
        self.extra_steps: dict[Build, Callable[[], int]] = {}
        self._converts_all = draft.may("mixed-dtypes")

    def _may_nest(self) -> bool:
        return len(self.draft.regions) < self._policy.depth and not self._is_full()

    def _may_overwrite(self) -> bool:
        fits = self.type.tiles == 1 or "multi-tile-overwrite" in self._policy
        return fits and "overwrite" in self._policy

    def _step(self) -> None:
        policy, stores = self._policy, self._may_store()
        nests = self._may_nest() and stores
        nesting = nests * (Weights.deep_region if "nested-4" in policy else Weights.region)
        filled = [lease for lease in self._live if lease.written and lease.side == "reserve"]
        outer = [n for n in self._named if n.depth < len(self.draft.regions)]
        inside = self.draft.regions[-1] if self.draft.regions else ""
        rebinds = f"value-rebound-in-{'loop' if inside == 'for' else 'if'}" in policy
        pick, holds = self._choices.pick, stores and not self._is_full()
        inputs = Weights.many_inputs if "held-blocks" in policy else Weights.inputs
        carries = nests and "value-rebound-in-loop" in policy
        overwrites = bool(filled and stores and self._may_overwrite())
        adds = bool(filled and "accumulate" in policy and self._may_add_here())
        steps: dict[Build, int] = {
            self.produce: Weights.output * stores,
            self._branch: nesting * ("if" in policy),
            self._loop: nesting * ("for" in policy),
            self._hold_inputs: inputs * holds,
            self.name: Weights.named_value * ("named-value" in policy) * stores,
            self._carry_value: Weights.carried_value * carries,
            self._carry_in_buffer: Weights.carried_block * ("local-buffer" in policy and nests),
            lambda: self.rebind(pick(outer)): Weights.rebinding * bool(outer) * rebinds * stores,
            lambda: self.write(pick(filled)): Weights.second_write * overwrites,
            lambda: self._add_into(pick(filled)): Weights.second_write * adds,
            self._transit: Weights.transit if "transit-buffer" in policy else int(not stores),
            self._index: Weights.index if any(form in policy for form in _INDEX_FORMS) else 1,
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

    def _branch(self, arms: int = 4) -> None:
        uniform = "pipe" in self._policy and self._chance(Odds.uniform_branch)
        test = control.condition(self.draft, uniform)
        otherwise: Build = self.body if self._chance(Odds.else_arm) else lambda: None
        if arms > 2 and self.draft.may("else-if"):
            otherwise = partial(self._branch, arms - 1)
        control.branch(self.draft, test, self.body, otherwise)

    def _loop(self) -> None:
        control.loop(self.draft, control.bounds(self.draft, "pipe" in self._policy), self.body)

    def _transit(self) -> None:
        buffers = [self._buffer(self.type, READER, WRITER)]
        if self._chance(Odds.second_output):
            buffers.append(self.draft.buffer(self.type, READER, WRITER))
        movement.pass_by(self.draft, *buffers)

    def _output_type(self) -> BlockType:
        shape, dtype = self.type.shape, self.type.dtype
        one_format = "output-format-changes" in self._policy.barred
        if shape != (1, 1) and self._chance(Odds.other_output_shape):
            shape = self._choices.pick(((1, 1), (shape[0], 1), (1, shape[1]), shape[::-1]))
        if self._converts_all if one_format else self.draft.may("mixed-dtypes"):
            dtype = another_dtype(dtype)
        return BlockType(shape, dtype)

    def produce(self) -> None:
        wanted, group = self._output_type(), list[Lease]()
        self._new_lease(wanted, "reserve", group)
        second = "accumulation-into-held-blocks" if "accumulate" in self._policy else "held-blocks"
        if self.draft.may(second, Odds.second_output):
            self._new_lease(wanted, "reserve", group)
        self._produce(group)

    def fill_registers(self) -> None:
        """Store an expression that needs every register of DST, or one more."""
        policy = self._policy
        wide = FORMATS[self.type.dtype].wide or "fp32_dest_acc_en=True" in policy
        count = capacity.registers("dst_full_sync_en=True" in policy, wide)
        if "expression-exceeds-registers" not in policy.barred:
            count += self._chance(Odds.over_the_limit)
        self.store_drawn(lambda expressions: expressions.nested(self.type, count))

    def store_drawn(self, draw: Callable[[Expressions], Operand]) -> None:
        group: list[Lease] = []
        self.holding(group, partial(self.store, draw(self.expressions(group)).expr, self.type))

    def produce_into(self, buffer: BufferDraft) -> None:
        self._produce([self.lease(buffer, "reserve")])

    def _produce(self, targets: list[Lease]) -> None:
        early = Odds.early_sum if "accumulate" in self._policy else Odds.early_reserve
        if len(targets) == 1 and not self._chance(early):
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
        branches = Weights.write_in_branch * nests * ("if" in policy)
        ways: dict[Build, int] = {
            lambda: self.write(target): Weights.plain_write,
            lambda: control.branch(draft, control.condition(draft), inner, inner): branches,
            lambda: control.branch(draft, control.condition(draft, always=True), inner): branches,
            lambda: control.loop(draft, control.bounds(draft, never_empty=True), inner): nests
            * self._may_overwrite(),
            lambda: self._accumulate(target): Weights.sum * ("accumulate" in policy),
        }
        self._choices.weighted(ways)()

    def _accumulate(self, target: Lease) -> None:
        draft, seed = self.draft, self.alone(self.write, target)
        loop = partial(self._accumulation_loop, target)
        if self._chance(Odds.unseeded_sum):
            loop(never_empty=True)
            return
        if draft.may("conditional-seed"):
            control.branch(draft, control.condition(draft), seed, seed)
        else:
            seed()
        if draft.may("seed-outside-branch"):
            control.branch(draft, control.condition(draft), loop)
        elif draft.may("accumulation-outside-loop"):
            self.write(target, accumulate=True)
        elif draft.may("work-between-accumulation-loops"):
            self.body(loop, self.produce, loop, steps=0)
        else:
            for _ in range(1 + self._chance(Odds.second_sum_loop)):
                loop()

    def _add_into(self, target: Lease) -> None:
        if "seed-outside-branch" in self._policy:
            self._accumulation_loop(target)
        else:
            self.write(target, accumulate=True)

    def _accumulation_loop(self, target: Lease, never_empty: bool = False) -> None:
        draft = self.draft

        def contribute() -> None:
            if draft.may("nested-accumulation-loops") and self._may_nest():
                self._accumulation_loop(target, never_empty)
            elif not never_empty and draft.may("conditional-accumulation"):
                add = self.alone(self.write, target, True)
                control.branch(draft, control.condition(draft), add)
            else:
                self.write(target, accumulate=True)

        twice = never_empty and draft.may("two-first-contributions")
        twice |= not never_empty and self._chance(Odds.second_contribution)
        parts: list[Build] = [contribute] * (1 + twice)
        if draft.may("store-in-accumulation-loop"):
            parts.insert(self._choices.integer(0, 1), self.produce)
        limits = control.bounds(draft, never_empty=never_empty)
        steps = int(self._chance(Odds.work_in_sum_loop))
        self._summing(limits, partial(self.body, *parts, steps=steps))

    def _hold_inputs(self) -> None:
        group: list[Lease] = []
        for _ in range(self._choices.pick(Menus.held if "held-blocks" in self._policy else (1, 2))):
            self._new_lease(self.type, "wait", group)
        together = [m.Name(lease.name) for lease in self._choices.shuffled(group) if lease.shared]
        uses: list[Build] = [self.alone(self.store, name, self.type) for name in together]
        if len(together) == 2 and self._chance(Odds.held_in_one_expression):
            either = op(self._choices.pick(("max", "min")), together[0], op("neg", together[1]))
            if "op:max" not in self._policy.barred and not self._crowds_registers(self.type, 2):
                uses = [partial(self.store, either, self.type)]
        self.holding(group, lambda: self.body(*uses or [self.produce]))

    def _sources(self, value: m.Expr, group: list[Lease]) -> set[Lease]:
        parts = set(tree.subexpressions(value))
        sources = {lease for lease in (*self._live, *group) if m.Name(lease.name) in parts}
        return sources.union(*(n.sources for n in self._named if n.operand.expr in parts))

    def name(
        self, then: Callable[[NamedValue], None] | None = None, on_earlier: bool = False
    ) -> None:
        """With `on_earlier`, it uses the last named value, which then needs no store of its own."""
        draft, group, name = self.draft, list[Lease](), self.draft.name("v")
        only_stored = self.expressions(group).only_stored()
        but = () if not then else only_stored if on_earlier else self._not_carried()
        if on_earlier and self._named:
            self._named[-1].stores += 1
            value = self.expressions(group).around(self._named[-1].operand, self.type)
        else:
            value = self._expression(self.type, group, on_earlier or not then, but)
        sources, depth = self._sources(value.expr, group), len(draft.regions)
        named = NamedValue(replace(value, expr=m.Name(name)), self.type, sources, depth)
        named.computed = isinstance(value.expr, m.Op)
        named.is_operand = getattr(value.expr, "name", "") not in only_stored

        def define() -> None:
            draft.emit(COMPUTE, m.Assign(name, value.expr))
            self._named.append(named)
            if then:
                then(named)
            elif draft.may("value-rebound-in-if"):
                control.branch(draft, control.condition(draft), self.alone(self.rebind, named))
            elif draft.may("stored-value-also-buffered"):
                flipped = BlockType(named.type.shape[::-1], named.type.dtype)
                transposed = partial(self.store, op("transpose", name), flipped)
                parts: list[Build] = [self.alone(transposed), partial(self.store_named, named)]
                self.body(*self._choices.shuffled(parts))
            elif draft.may("value-stored-in-two-regions"):
                store = self.alone(self.store_named, named)
                control.branch(draft, control.condition(draft), store, store)
            elif draft.may("value-stored-twice"):
                self.body(*[partial(self.store_named, named)] * 2)

        outlives = draft.may("value-used-after-release")
        self.holding(group, define)
        if outlives:
            self._named += [named] * (named not in self._named)
            self.body(partial(self.store_named, named), self.produce, steps=0)

    def _not_carried(self) -> list[str]:
        """The functions whose results a loop is not to carry, or to add to what it carries."""
        risks = {
            "unstored-buffer-result": (*REDUCTIONS, "transpose"),
            "matmul-added-to-computed-value": MATMULS,
            "product-after-register-operation": ("mul",),
        }
        return [name for risk, names in risks.items() if self.draft.avoids(risk) for name in names]

    def rebind(self, named: NamedValue) -> None:
        group, name = list[Lease](), named.operand.expr
        assert isinstance(name, m.Name)
        value = self._expression(named.type, group, but=self._not_carried()).expr
        if not self.draft.may("rebound-in-loop-without-reading"):
            value = op(self._choices.pick("++-"), name, value)
        deeper = {lease for lease in self._live if lease.depth > named.depth}
        named.sources |= self._sources(value, []) - deeper
        named.stores = 0
        statement: m.Statement = m.Assign(name.id, value)
        match value:
            case m.Op("+", (first, addend)) if first == name and named.computed:
                if self._chance(Odds.update_in_place):
                    statement = m.Update(name.id, "+", addend)
        self.holding(group, lambda: self.draft.emit(COMPUTE, statement))

    def _carry_value(self) -> None:
        def iterate(named: NamedValue) -> None:
            control.loop(self.draft, control.bounds(self.draft), self.alone(self.rebind, named))

        self.name(iterate)

    def _carry_in_buffer(self) -> None:
        """A running result that compute pushes and waits for again in each iteration."""
        buffer = self.draft.private_buffer(self.type, COMPUTE, COMPUTE, needed=2)
        self.body(lambda: self.produce_into(buffer), steps=0)
        control.loop(self.draft, control.bounds(self.draft), partial(self.pass_on, buffer, buffer))
        self.pass_on(buffer)

    def combine(self, block: Lease, target: Lease | None = None, held: bool = False) -> None:
        """Use a block, perhaps with others, in a new output; or add it into a `held` one."""
        group: list[Lease] = []
        value: m.Expr = m.Name(block.name)
        if "op:add" not in self._policy.barred and self._chance(Odds.second_operand):
            only_stored = self.expressions(group).only_stored()
            other = self._expression(block.buffer.type, group, but=only_stored)
            value = op(self._choices.pick("+-"), value, other.expr)
        into = target or self._new_lease(block.buffer.type, "reserve", [])
        self.holding([block, *group] + [into] * (not held), lambda: self._put(into, value, held))

    def pass_on(self, buffer: BufferDraft, into: BufferDraft | None = None) -> None:
        """Use one block of a buffer for one of another, or for a new output."""
        block, target = self.lease(buffer, "wait"), self.lease(into, "reserve") if into else None
        self.body(partial(self.combine, block, target), steps=0)

    def sum_of(self, buffer: BufferDraft, count: int) -> None:
        """Accumulate so many blocks of a buffer into one output."""
        target = self._new_lease(buffer.type, "reserve", [])
        add = self.alone(lambda: self.combine(self.lease(buffer, "wait"), target, held=True))
        self.holding([target], partial(self._summing, control.counted(count), add))

    def _summing(self, limits: control.Bounds, trip: Build) -> None:
        outer, self._accumulating = self._accumulating, True
        control.loop(self.draft, limits, trip)
        self._accumulating = outer
