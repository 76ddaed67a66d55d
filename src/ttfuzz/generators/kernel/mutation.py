"""Neighbours of a kernel that reached something new."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.draft import op
from ttfuzz.generators.kernel.feeding import with_new_data_movement
from ttfuzz.generators.kernel.generator import is_worth_running
from ttfuzz.generators.kernel.places import Place, places
from ttfuzz.generators.kernel.triggers import NO_TRIGGERS, Triggers
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import tree
from ttfuzz.reference.kernel.features import OPTIONS
from ttfuzz.reference.kernel.meaning import meaning_or_none
from ttfuzz.reference.kernel.operations import BINARY, BLOCK_OPERATORS, EXACT_UNARY, UNARY
from ttfuzz.reference.kernel.single_body import in_nearest_form

_TRIES = 12


def mutate(
    kernel: m.Kernel, choices: Choices, steering: Steering, triggers: Triggers = NO_TRIGGERS
) -> m.Kernel | None:
    """A few valid edits, one after another."""
    current, wanted = kernel, choices.integer(2, 4)
    for _ in range(_TRIES):
        spots = list(places(current))
        if not spots or not wanted:
            break
        edited = choices.pick(list(_edits(current, choices.pick(spots), choices)))
        compute = {i for i, thread in enumerate(edited.threads) if thread.kind == "compute"}
        for variant in chain([edited], with_new_data_movement(edited, compute)):
            variant = in_nearest_form(variant, kernel.form)
            found = meaning_or_none(variant)
            if found and is_worth_running(found) and steering.allows(triggers.features(found)):
                current, wanted = variant, wanted - 1
                break
    return None if current == kernel else current


def _edits(kernel: m.Kernel, place: Place, choices: Choices) -> Iterator[m.Kernel]:
    option, statement = choices.pick(OPTIONS), place.statement
    yield replace(kernel, options=tuple(sorted(set(kernel.options) ^ {option})))
    if kernel.buffers:
        chosen = choices.pick(kernel.buffers)
        resized = replace(chosen, blocks=choices.integer(1, 8))
        yield replace(kernel, buffers=tuple(resized if b is chosen else b for b in kernel.buffers))
    if isinstance(statement, m.With | m.If | m.For):
        index = f"m{sum(1 for _ in tree.all_statements(kernel))}"
        trips = m.Const(choices.integer(1, 3))
        yield place.replaced(kernel, m.For(index, m.Const(0), trips, m.Const(1), (statement,)))
        yield place.replaced(kernel, statement, statement)
    if isinstance(statement, m.With):
        yield place.replaced(kernel, *statement.items, *statement.body)
    if isinstance(statement, m.Store | m.Update):
        wrapped = op(choices.pick(EXACT_UNARY), statement.value)
        yield place.replaced(kernel, replace(statement, value=wrapped))
        if isinstance(statement.value, m.Op):
            family = UNARY if statement.value.name in UNARY else BINARY
            if statement.value.name in (*family, *BLOCK_OPERATORS):
                swapped = m.Op(choices.pick(family), statement.value.args)
                yield place.replaced(kernel, replace(statement, value=swapped))
