"""Neighbours of an MLIR function, whatever its dialects."""

from dataclasses import replace
from itertools import islice

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir import shrinking
from ttfuzz.generators.mlir.rules import Rules
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.mlir import ir
from ttfuzz.reference.mlir.ir import Function

_TRIES, _FIRST_CUT, _CUTS_SKIPPED = 8, 0.25, 20


def mutate(
    function: Function, rules: Rules, choices: Choices, steering: Steering
) -> Function | None:
    for _ in range(_TRIES if rules.can_mutate(function) else 0):
        mutant = function
        if choices.chance(_FIRST_CUT):
            # Or mutants of mutants would only ever grow.
            cuts = shrinking.smaller(function, rules, choices.integer(0, _CUTS_SKIPPED))
            for _, cut in islice(cuts, 1):
                mutant = cut if len(cut.arguments) == len(function.arguments) else function
        for _ in range(choices.integer(1, 3)):
            mutant = _edited(mutant, rules, choices, steering)
        mutant = ir.renumber(shrinking.without_newly_dead(mutant, set()))
        is_neighbour = mutant != function and rules.is_valid_mutant(mutant)
        if is_neighbour and steering.allows(rules.features(mutant)):
            return mutant
    return None


def _edited(function: Function, rules: Rules, choices: Choices, steering: Steering) -> Function:
    """With a new statement before some operation, which uses the newest value that it can."""
    op, visible = choices.pick(list(shrinking.scopes(function.body, (), rules.isolated)))
    new = rules.fresh(function, visible, choices, steering)
    made = [value for each in new for value in each.results]
    operands = list(op.operands)
    for position in choices.shuffled(range(len(operands))):
        alike = [v for v in (*visible, *made) if v.type == operands[position].type]
        if alike and rules.is_free(operands[position]):
            operands[position] = alike[-1] if alike[-1] in made else choices.pick(alike)
            break
    if op.name == "func.return" and made and rules.is_free(made[-1]):
        operands = [*op.operands, made[-1]]
    return ir.replaced(function, op, *new, replace(op, operands=tuple(operands)))
