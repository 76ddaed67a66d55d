"""What the tensors of a run must hold at its end."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.execution.tensors import TensorState, TileIndex
from ttfuzz.reference.kernel.execution.terms import Term
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE
from ttfuzz.reference.kernel.numerics import inputs
from ttfuzz.reference.kernel.numerics.arithmetic import Arithmetic
from ttfuzz.reference.kernel.numerics.evaluation import Contents, Evaluator, Rules
from ttfuzz.reference.kernel.numerics.precision import Precision, dtypes_in, precision_of
from ttfuzz.reference.kernel.numerics.real_data import RealData, Units
from ttfuzz.reference.kernel.numerics.running_sums import Allowance


@dataclass(frozen=True)
class ExpectedTensor:
    """Arrays of shape (tiles, rows, columns), the tiles in row-major order."""

    name: str
    tile_shape: m.Shape
    before: NDArray[Any]
    # The positions of the tiles that the kernel writes, and what they must hold, give or take.
    written: NDArray[np.int64]
    value: NDArray[Any]
    # Where it is infinite or NaN, the element may be anything.
    bound: NDArray[Any] | None
    dtype: str = DEFAULT_DTYPE


def on_exact_data(precision: Precision) -> Rules:
    return lambda term: Arithmetic(precision.bits(term))


def own_inputs(
    outlines: Sequence[Outline],
    ones: Collection[tuple[int, TileIndex]] = (),
    uses_matrix_unit: bool = True,
) -> tuple[Contents, Evaluator]:
    """A tensor that is owed more bits than usual gets inputs that show their loss."""
    kernel, precision = outlines[0].kernel, precision_of(outlines, uses_matrix_unit)

    @cache
    def contents(position: int) -> NDArray[Any]:
        tensor = kernel.tensors[position]
        wide = precision.exceeds_bfloat16(tensor.dtype)
        return inputs.pattern(position, m.tile_shape(tensor), tensor.dtype, tensor.tile, wide, ones)

    return contents, Evaluator(kernel, contents, on_exact_data(precision))


def on_real_data(outlines: Sequence[Outline], contents: Contents, units: Units) -> Evaluator:
    precision = precision_of(outlines, units.uses_matrix_unit)
    has_float32, allowance = "float32" in dtypes_in(outlines), Allowance()
    return Evaluator(
        outlines[0].kernel,
        contents,
        lambda term: RealData(term, precision.bits(term), has_float32, units, allowance),
    )


def printed_tiles(
    run: Run, evaluator: Evaluator
) -> dict[tuple[Term, int], tuple[NDArray[Any], NDArray[Any]]]:
    """The value and the bound of each tile that a print is sure to show."""
    # Compilers merge the acquisitions of blocks that are held together, and delay their releases.
    if run.kernel.tile != m.FULL_TILE or run.pages_behind_held_blocks:
        return {}
    places: dict[Term, set[int]] = defaultdict(set)
    for term, place in (each.tile for due in run.printed.values() for each in due if each.tile):
        places[term].add(place)
    known = {}
    for terms, result in evaluator.tiles(list(places)):
        value, bound, size = result.value.numpy(), result.bound.numpy(), prod(terms[0].shape)
        for number, term in enumerate(terms):
            for place in places[term]:
                known[term, place] = value[number * size + place], bound[number * size + place]
    return known


def written_tiles(state: TensorState) -> NDArray[np.int64]:
    indices = np.array(list(state.written), np.int64).reshape(-1, len(m.tile_shape(state.tensor)))
    return np.asarray(np.ravel_multi_index(tuple(indices.T), m.tile_shape(state.tensor)))


def in_parts(
    run: Run, evaluator: Evaluator, contents: Contents
) -> Iterator[tuple[TensorState, ExpectedTensor]]:
    """Each part has some of the tiles that are written in one tensor."""
    # For each block that reaches a tensor: which of its tiles go where.
    targets: dict[Term, list[tuple[TensorState, int, int]]] = defaultdict(list)
    for state in dict.fromkeys(run.tensors.values()):
        places = written_tiles(state).tolist() if state.written else []
        for place, (term, index) in zip(places, state.written.values(), strict=True):
            targets[term].append((state, index, place))
    for terms, result in evaluator.tiles(list(targets)):
        pairs, size = defaultdict(list), prod(terms[0].shape)
        for number, term in enumerate(terms):
            for state, index, place in targets[term]:
                pairs[state].append((number * size + index, place))
        for state, chosen in pairs.items():
            indices, written = np.array(chosen).T
            is_whole = np.array_equal(indices, np.arange(len(result.value)))
            taken = slice(None) if is_whole else indices
            value = result.value.numpy()[taken]
            bound = None if result.error is None else result.error.numpy()[taken]
            tensor, before = state.tensor, contents(state.position)
            name, shape = tensor.name, m.tile_shape(tensor)
            yield state, ExpectedTensor(name, shape, before, written, value, bound, tensor.dtype)


def on_own_inputs(
    run: Run, outlines: Sequence[Outline], uses_matrix_unit: bool
) -> list[ExpectedTensor]:
    patterns, evaluator = own_inputs(outlines, run.scalers, uses_matrix_unit)

    @cache
    def before(position: int) -> NDArray[Any]:
        state = run.tensors[(tensor := run.kernel.tensors[position]).name]
        if state.is_read or not state.written:
            return patterns(position)
        return inputs.blank(prod(m.tile_shape(tensor)), tensor.dtype, tensor.tile)

    parts = defaultdict(list)
    for state, part in in_parts(run, evaluator, before):
        parts[state].append(part)
    return [
        _whole(tensor, before(state.position), parts[state])
        for tensor, state in zip(run.kernel.tensors, run.tensors.values(), strict=True)
    ]


def _whole(tensor: m.Tensor, before: NDArray[Any], parts: list[ExpectedTensor]) -> ExpectedTensor:
    written = np.concatenate([np.zeros(0, np.int64), *(part.written for part in parts)])
    value = np.concatenate([part.value for part in parts]) if parts else before[:0]
    bound = None
    if any(part.bound is not None for part in parts):
        bounds = [np.zeros_like(p.value) if p.bound is None else p.bound for p in parts]
        bound = np.concatenate(bounds)
    shape = m.tile_shape(tensor)
    return ExpectedTensor(tensor.name, shape, before, written, value, bound, tensor.dtype)
