"""Valid neighbours of a stored kernel, whether it was generated or a person wrote it."""

from collections.abc import Callable, Iterator
from itertools import chain

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.data_movement import with_new_data_movement
from ttfuzz.generators.kernel.editing.places import places
from ttfuzz.generators.kernel.mutate import changes, splicing
from ttfuzz.generators.kernel.mutate.scaling import as_one_plain_call, scaled_down
from ttfuzz.generators.kernel.respell.other_chip import on_chip
from ttfuzz.generators.kernel.triggers import NO_TRIGGERS, Triggers, allowed_meaning
from ttfuzz.generators.options import OptionPool
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.features.catalogue import UNGENERATED
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.language.single_body import in_nearest_form
from ttfuzz.reference.kernel.meaning import meaning_or_none
from ttfuzz.reference.kernel.text import printer, reader

_TRIES, _SPLICES_TRIED = 8, 4
# Mutants are parents in turn, and must not grow without end.
_MOST_STATEMENTS = 250
_KINDS = {"value": 3, "structure": 4, "declarations": 2}


def mutate(
    kernel: m.Kernel, choices: Choices, steering: Steering, triggers: Triggers = NO_TRIGGERS
) -> m.Kernel | None:
    """A few valid edits, one after another."""
    if not (current := scaled_down(kernel)):
        return None
    parent, is_fit = current, _fitness(steering, triggers, current)
    wanted = choices.integer(1, 3)
    for _ in range(_TRIES):
        edited = [*_edits(current, choices, steering.options)]
        variants = _with_data_to_match(choices.pick(edited)) if edited else ()
        in_form = (in_nearest_form(variant, kernel.form) for variant in variants)
        if (variant := next(filter(is_fit, in_form), current)) != current:
            current, wanted = variant, wanted - 1
        if not wanted:
            break
    return current if current != parent and _reads_back(current) else None


def sideways_edits(kernel: m.Kernel, choices: Choices) -> Iterator[m.Kernel]:
    """Those that add no statement and have a meaning, at each place. Some may come twice."""

    def length(of: m.Kernel) -> int:
        return sum(1 for _ in tree.all_statements(of))

    values = (changes.of_value(place, choices) for place in places(kernel, m.Store, m.Update))
    structures = (changes.of_structure(place, choices) for place in places(kernel))
    for edited in (each for each in chain(*values, *structures) if length(each) <= length(kernel)):
        in_form = (in_nearest_form(each, kernel.form) for each in _with_data_to_match(edited))
        if (variant := next(filter(meaning_or_none, in_form), None)) and _reads_back(variant):
            yield variant


def splice(
    kernel: m.Kernel,
    donor: m.Kernel,
    choices: Choices,
    steering: Steering,
    triggers: Triggers = NO_TRIGGERS,
) -> m.Kernel | None:
    """The two one after the other, or the first with a value of the second's."""
    host, guest = scaled_down(kernel), scaled_down(donor)
    if not (host and guest and (guest := on_chip(guest, host.arch))):
        return None
    is_fit, joining = _fitness(steering, triggers, host, guest), choices.integer(0, 1)
    for turn in range(_SPLICES_TRIED):
        if turn == joining:
            spliced = splicing.joined(*choices.shuffled((host, guest)))
        else:
            spliced = splicing.grafted(host, guest, choices)
        spliced = spliced and in_nearest_form(spliced, host.form)
        if spliced and spliced != host and is_fit(spliced) and _reads_back(spliced):
            return spliced
    return None


def _edits(kernel: m.Kernel, choices: Choices, pool: OptionPool) -> Iterator[m.Kernel]:
    kind = choices.weighted(_KINDS)
    if kind == "value" and (stores := places(kernel, m.Store, m.Update)):
        return changes.of_value(choices.pick(stores), choices)
    if kind != "declarations" and (spots := places(kernel)):
        return changes.of_structure(choices.pick(spots), choices)
    return changes.of_declarations(kernel, choices, pool)


def _with_data_to_match(kernel: m.Kernel) -> Iterator[m.Kernel]:
    compute = {i for i, thread in enumerate(kernel.threads) if thread.kind == "compute"}
    return chain([kernel], with_new_data_movement(as_one_plain_call(kernel), compute))


def _fitness(
    steering: Steering, triggers: Triggers, *parents: m.Kernel
) -> Callable[[m.Kernel], bool]:
    """What the generator never writes may be inherited, but not come about."""
    triggers = triggers.knowing(steering.named)

    def allows(call: m.Kernel) -> bool:
        found = allowed_meaning(call, steering, triggers)
        if not found or "over-memory-budget" in found.features:
            return False
        inherited = (each.features for each in map(meaning_or_none, parents) if each)
        unusual = found.features & UNGENERATED
        return not (unusual and unusual.difference(*inherited))

    def is_fit(kernel: m.Kernel) -> bool:
        is_small = sum(1 for _ in tree.all_statements(kernel)) <= _MOST_STATEMENTS
        return is_small and all(map(allows, each_call(kernel)[::-1]))

    return is_fit


def _reads_back(kernel: m.Kernel) -> bool:
    """An edit can make what no source says, and the compiler would then see another kernel."""
    try:
        return reader.from_script(printer.script(kernel)) == kernel
    except ValueError:
        return False
