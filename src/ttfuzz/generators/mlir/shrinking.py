"""Smaller versions of an MLIR function, whatever its dialects.

An edit replaces some operations; a result that is still needed becomes a constant. Whether the
outcome is still a program of the right class is for the target's rules to say.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from ttfuzz.generators.mlir.rules import Rules
from ttfuzz.reference.mlir import ir
from ttfuzz.reference.mlir.accesses import KINDS
from ttfuzz.reference.mlir.ir import Block, Function, Op, Region, Value

_EFFECTS = frozenset({*KINDS, *ir.CALLS, "llvm.call_intrinsic"})


def smaller(function: Function, rules: Rules, start: int) -> Iterator[tuple[int, Function]]:
    """Each with the number of its edit, and of a lower weight, so that reduction ends."""
    editor, keeps_class = _Editor(function, rules), rules.class_of(function)
    limit, seen = _weight(function, rules), {function}
    edits = chain(
        editor.without_runs(),
        editor.inlined(),
        editor.without_slots(),
        rules.simplify(function),
        editor.bypassed(),
    )
    for number, edited in islice(enumerate(edits), start, None):
        candidate = without_newly_dead(edited, editor.dead)
        if not ir.used(candidate.body) <= ir.defined(candidate.body):
            continue
        candidate = ir.renumber(ir.without_unused_arguments(candidate))
        if candidate not in seen and _weight(candidate, rules) < limit:
            seen.add(candidate)
            if keeps_class(candidate):
                yield number, candidate


def scopes(
    region: Region, outer: tuple[Value, ...], isolated: bool
) -> Iterator[tuple[Op, tuple[Value, ...]]]:
    """Each operation, with the values that it can use."""
    for block in region:
        visible = outer + block.arguments
        for op in block.ops:
            yield op, visible
            for inner in op.regions:
                yield from scopes(inner, () if isolated else visible, isolated)
            visible += op.results


def _weight(function: Function, rules: Rules) -> tuple[int, ...]:
    ops = function.all_ops
    operands = [value.number for op in ops for value in op.operands]
    return (
        sum(not op.name.endswith((".const", ".constant")) for op in ops),
        len(operands),
        len(ops),
        rules.complexity(function),
        len(function.arguments),
        sum(operands),
    )


def _is_pure(op: Op) -> bool:
    return bool(op.results) and not op.regions and op.name not in _EFFECTS


def without_newly_dead(function: Function, dead_before: set[Value]) -> Function:
    """An unused operation may be what shows the bug, so only those that an edit orphaned go."""
    needed, dead = {value.number for value in dead_before}, set()
    for op in reversed(function.all_ops):
        if _is_pure(op) and not any(value.number in needed for value in op.results):
            dead.add(id(op))
        else:
            needed.update(value.number for value in op.operands)
    return ir.rewrite(function, lambda op: [] if id(op) in dead else None) if dead else function


class _Slot(NamedTuple):
    """The positions that go together when one value no longer passes through an operation."""

    operand: int | None = None
    result: int | None = None
    # For each region.
    arguments: tuple[int | None, ...] = (None, None)
    yields: tuple[int | None, ...] = (None, None)


def _slots(op: Op) -> Iterator[_Slot]:
    results, operands = range(len(op.results)), range(len(op.operands))
    if op.name in ("tosa.cond_if", "scf.if"):
        yield from (_Slot(result=k, yields=(k, k)) for k in results)
        yield from (_Slot(operand=k, arguments=(k - 1, k - 1)) for k in operands[1:])
    elif op.name == "tosa.while_loop":
        yield from (_Slot(k, k, (k, k), (None, k)) for k in results)
    elif op.name == "scf.for":
        yield from (_Slot(k + 3, k, (k + 1,), (k,)) for k in results)
    elif op.name == "scf.while":
        yield from (_Slot(None, k, (None, k), (k + 1, None)) for k in results)
        yield from (_Slot(k, None, (k, None), (None, k)) for k in operands)
    elif op.name in ("func.return", "dataflow.graph.return"):
        yield from (_Slot(operand=k) for k in operands if op.operands[k].type != "none")


def _drop(values: tuple[Value, ...], position: int | None) -> tuple[Value, ...]:
    return tuple(value for k, value in enumerate(values) if k != position)


def _single_passes(op: Op) -> Iterator[tuple[Sequence[Op], Mapping[Value, Value]]]:
    """Ways to run one region once in place of the operation: its body, and what values become."""
    for position, region in enumerate(op.regions):
        if len(region) != 1:
            continue
        inputs, outputs = op.operands, region[0].ops[-1].operands
        if op.name in ("tosa.cond_if", "scf.if"):
            inputs = inputs[1:]
        elif op.name == "scf.for":
            inputs = (inputs[0], *inputs[3:])
        elif position == 0:
            outputs = outputs[1:] if op.name == "scf.while" else inputs
        values = dict(zip(region[0].arguments, inputs, strict=False))
        values |= {old: values.get(new, new) for old, new in zip(op.results, outputs, strict=False)}
        if all(old.type == new.type for old, new in values.items()):
            yield region[0].ops[:-1], values


class _Editor:
    def __init__(self, function: Function, rules: Rules) -> None:
        self._function, self._rules = function, rules
        self._used = ir.used(function.body)
        self._ops = function.all_ops
        self.dead = {v for op in self._ops if _is_pure(op) for v in op.results} - self._used

    def _constants(self, values: Iterable[Value], number: int = 0) -> list[Op]:
        made = (self._rules.constant(value, number) for value in values if value in self._used)
        return [op for op in made if op]

    def _removed(self, ops: Sequence[Op], number: int) -> Function:
        doomed = set(map(id, ops))
        return ir.rewrite(
            self._function,
            lambda op: self._constants(op.results, number) if id(op) in doomed else None,
        )

    def without_runs(self) -> Iterator[Function]:
        """Without a whole block, a half, a quarter and so on, the longest runs first."""
        runs = []
        for block in ir.blocks(self._function.body):
            ops = [op for op in block.ops[:-1] if op.operands or op.name in _EFFECTS]
            length = len(ops)
            while length:
                runs += [ops[start : start + length] for start in range(0, len(ops), length)]
                length = (length + 1) // 2 if length > 1 else 0
        runs.sort(key=lambda run: -len(list(ir.walk((Block((), tuple(run)),)))))
        runs += [[op] for op in self._ops if not self.dead.isdisjoint(op.results)]
        for run in runs:
            yield self._removed(run, 0)
            if len(run) == 1:
                yield self._removed(run, 1)

    def inlined(self) -> Iterator[Function]:
        for op in self._ops:
            for body, values in _single_passes(op):
                yield ir.substitute(ir.replaced(self._function, op, *body), values)

    def without_slots(self) -> Iterator[Function]:
        for op in self._ops:
            for slot in _slots(op):
                regions = tuple(map(self._narrowed, op.regions, slot.arguments, slot.yields))
                results, operands = _drop(op.results, slot.result), _drop(op.operands, slot.operand)
                lost = self._constants(v for v in op.results if v not in results)
                new = replace(op, results=results, operands=operands, regions=regions)
                yield ir.replaced(self._function, op, *lost, new)

    def _narrowed(self, region: Region, argument: int | None, yielded: int | None) -> Region:
        if len(region) != 1:
            return region
        *ops, end = region[0].ops
        arguments = _drop(region[0].arguments, argument)
        lost = self._constants(v for v in region[0].arguments if v not in arguments)
        end = replace(end, operands=_drop(end.operands, yielded))
        return (Block(arguments, (*lost, *ops, end)),)

    def bypassed(self) -> Iterator[Function]:
        """With an earlier value in place of a result, or of an operand."""
        for op, visible in scopes(self._function.body, (), self._rules.isolated):
            if len(op.results) == 1:
                result = op.results[0]
                alike = [v for v in (*op.operands, *visible) if v.type == result.type]
                for value in alike[:3]:
                    yield ir.substitute(ir.replaced(self._function, op), {result: value})
            for position, operand in enumerate(op.operands):
                first = next((v for v in visible if v.type == operand.type), operand)
                if first != operand:
                    yield ir.replaced(self._function, op, op.with_operand(position, first))
