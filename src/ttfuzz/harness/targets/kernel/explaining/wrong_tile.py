"""What a wrong tile holds instead, found by editing its formula until that gives its values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.simulator.emitted_calls import uses_matrix_unit
from ttfuzz.harness.targets.kernel.explaining.formulas import Formula, formula_of
from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.oracles.observation import Contents
from ttfuzz.oracles.values import Comparison, tile_index
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.operations import BINARY, ON_INTEGERS, UNARY
from ttfuzz.reference.kernel.meaning import Meaning
from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor, own_inputs
from ttfuzz.reference.kernel.numerics.inputs import numbers

_MOST_GUESSES, _BATCH, _MOST_OTHER_TILES = 2_000, 250, 32
# A guess must fix so many elements, each to within this part of their mean size, or else it could
# agree with the tile by luck.
_ENOUGH_ELEMENTS, _LOOSEST = 16, 1 / 8


@dataclass(frozen=True)
class WrongTile:
    # As a kernel would index it, such as "out[0, 1]".
    name: str
    is_unwritten: bool
    is_zero: bool
    expected: Formula | None
    # It gives every value of the tile that it defines.
    actual: Formula | None


def first_wrong(
    tensors: Sequence[ExpectedTensor], observed: Sequence[Contents]
) -> tuple[int, int] | None:
    """Among the tiles that the kernel should write: its tensor's position, and its own in that."""
    for position, (tensor, contents) in enumerate(zip(tensors, observed, strict=False)):
        (comparison := Comparison()).add(tensor, contents)
        if comparison.first:
            return position, int(np.ravel_multi_index(comparison.first_tile, tensor.tile_shape))
    return None


def wrong_tile(job: Job, observed: Sequence[Contents]) -> WrongTile | None:
    if not (found := first_wrong(job.tensors, observed)):
        return None
    tensor, contents, place = job.tensors[found[0]], observed[found[0]], found[1]
    index = tile_index(place, tensor.tile_shape)
    values = numbers(contents.reshape(tensor.before.shape)[place], tensor.dtype)
    is_unwritten = np.array_equal(values, numbers(tensor.before[place], tensor.dtype))
    expected = formula_of(*job.meaning.run.tensors[tensor.name].written[index])
    actual = _fitting(job, expected, values) if expected and not is_unwritten else None
    return WrongTile(
        f"{tensor.name}{list(index)}", is_unwritten, not values.any(), expected, actual
    )


def _fitting(job: Job, expected: Formula, values: NDArray[Any]) -> Formula | None:
    found, on_matrix_unit = job.meaning, uses_matrix_unit(job.compiled)
    guesses = islice(_guesses(expected, _input_tiles(found)), _MOST_GUESSES)
    while batch := list(islice(guesses, _BATCH)):
        terms = {guess.term(): guess for guess in batch}
        _, evaluator = own_inputs(found.outlines, found.run.scalers, on_matrix_unit)
        for some, result in evaluator.tiles(list(terms)):
            estimates = zip(some, result.value.numpy(), result.bound.numpy(), strict=True)
            for term, value, bound in estimates:
                if _agrees(value, bound, values):
                    return terms[term]
    return None


def _agrees(value: NDArray[Any], bound: NDArray[Any], observed: NDArray[Any]) -> bool:
    known = np.isfinite(bound)
    tight = bound <= _LOOSEST * np.abs(value[known]).sum() / max(known.sum(), 1)
    is_telling = tight.sum() >= max(_ENOUGH_ELEMENTS, known.sum() / 2)
    return bool(is_telling and (np.abs(observed[known] - value[known]) <= bound[known]).all())


def _input_tiles(found: Meaning) -> list[Formula]:
    states = (state for state in dict.fromkeys(found.run.tensors.values()) if state.is_read)
    return [
        Formula("input", (), state.tensor.dtype, (state.position, index))
        for state in states
        for index in islice(product(*map(range, m.tile_shape(state.tensor))), _MOST_OTHER_TILES)
    ]


def _guesses(expected: Formula, tiles: list[Formula]) -> Iterator[Formula]:
    """The likeliest first, each once."""
    seen, is_integer = {expected}, bool(FORMATS[expected.dtype].limits)
    tiles = [tile for tile in tiles if bool(FORMATS[tile.dtype].limits) == is_integer]
    own, parts = expected.inputs, list(dict.fromkeys(expected.parts()))
    functions = ON_INTEGERS if is_integer else (*UNARY, *BINARY)

    def dropped(part: Formula) -> Iterator[Formula]:
        yield from reversed(part.args)

    def misread(part: Formula) -> Iterator[Formula]:
        yield from dict.fromkeys([*own, *tiles]) if not part.args else ()

    def miscomputed(part: Formula) -> Iterator[Formula]:
        yield from parts
        yield part._replace(args=part.args[::-1])
        yield from (Formula("add", (part, other), part.dtype) for other in parts)
        for family in (UNARY, BINARY):
            others = (name for name in family if part.function in family and name in functions)
            yield from (part._replace(function=name, detail=None) for name in others)
        yield from (Formula(name, (part,), part.dtype) for name in ("neg", "transpose"))
        yield Formula("fill", (), part.dtype, 0.0)

    def all_guesses() -> Iterator[Formula]:
        # `a - a` says more than the 0 that it comes to, and the later operand is the likelier.
        for edit in (dropped, misread, miscomputed):
            yield from _with_one_edit(expected, edit)
        yield from (_replaced(expected, old, new) for old in own for new in tiles)
        for first, second in product((dropped, misread), repeat=2):
            for edited in _with_one_edit(expected, first):
                yield from _with_one_edit(edited, second)

    for guess in all_guesses():
        if guess not in seen:
            seen.add(guess)
            yield guess


def _with_one_edit(formula: Formula, edit: Any) -> Iterator[Formula]:
    yield from edit(formula)
    for position, arg in reversed(list(enumerate(formula.args))):
        for new in _with_one_edit(arg, edit):
            yield formula._replace(
                args=(*formula.args[:position], new, *formula.args[position + 1 :])
            )


def _replaced(formula: Formula, old: Formula, new: Formula) -> Formula:
    if formula == old:
        return new
    return formula._replace(args=tuple(_replaced(arg, old, new) for arg in formula.args))
