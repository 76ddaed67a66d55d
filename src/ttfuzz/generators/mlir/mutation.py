"""Neighbours of an MLIR function, whatever its dialects. The caller says which are valid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir import shrinking
from ttfuzz.reference.mlir import ir
from ttfuzz.reference.mlir.ir import Function, Op, Value

_TRIES, _FIRST_CUT, _CUTS_SKIPPED = 8, 0.25, 20


@dataclass(frozen=True)
class Edits:
    # A new statement that uses these values, and takes its own from that supply.
    fresh: Callable[[Sequence[Value], ir.Values], Sequence[Op]]
    # Whether another value of its type may take an operand's place.
    is_free: Callable[[Value], bool]
    smaller: Callable[[Function, int], Iterator[tuple[int, Function]]]
    # Whether a region may use only its own values.
    isolated: bool


def mutants(function: Function, choices: Choices, edits: Edits) -> Iterator[Function]:
    for _ in range(_TRIES):
        mutant = function
        if choices.chance(_FIRST_CUT):
            # Or mutants of mutants would only ever grow.
            for _, cut in islice(edits.smaller(function, choices.integer(0, _CUTS_SKIPPED)), 1):
                mutant = cut if len(cut.arguments) == len(function.arguments) else function
        for _ in range(choices.integer(1, 3)):
            mutant = _edited(mutant, choices, edits)
        mutant = ir.renumber(shrinking.without_newly_dead(mutant, set()))
        if mutant != function:
            yield mutant


def _edited(function: Function, choices: Choices, edits: Edits) -> Function:
    """With a new statement before some operation, which uses the newest value that it can."""
    op, visible = choices.pick(list(shrinking.scopes(function.body, (), edits.isolated)))
    new = edits.fresh(visible, ir.Values(function))
    made = [value for each in new for value in each.results]
    operands = list(op.operands)
    for position in choices.shuffled(range(len(operands))):
        alike = [v for v in (*visible, *made) if v.type == operands[position].type]
        if alike and edits.is_free(operands[position]):
            operands[position] = alike[-1] if alike[-1] in made else choices.pick(alike)
            break
    if op.name == "func.return" and made and edits.is_free(made[-1]):
        operands = [*op.operands, made[-1]]
    return shrinking.replaced(function, op, [*new, replace(op, operands=tuple(operands))])
