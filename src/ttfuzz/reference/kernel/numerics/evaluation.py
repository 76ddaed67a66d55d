"""Turns terms into numbers.

Terms that differ only in their tiles are worked out together, as one stack that fits the CPU's
cache. Each is worked out once, and forgotten after its last use.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from math import inf, prod
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ttfuzz.reference.kernel.execution.run import Element
from ttfuzz.reference.kernel.execution.terms import Term, uses
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import Unsupported
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.operations import BINARY, REDUCTIONS
from ttfuzz.reference.kernel.numerics import arithmetic
from ttfuzz.reference.kernel.numerics.arithmetic import Arithmetic, Estimate
from ttfuzz.reference.kernel.numerics.inputs import numbers

TILES_AT_ONCE = 128
# Given a tensor's position, its tiles: numbers, or for 16-bit floats the high halves of words.
Contents: TypeAlias = Callable[[int], NDArray[Any]]
# The arithmetic, at its precision, of the step that makes a term.
Rules: TypeAlias = Callable[[Term], Arithmetic]


class Evaluator:
    def __init__(self, kernel: m.Kernel, contents: Contents, rules: Rules) -> None:
        self._shapes = [m.tile_shape(tensor) for tensor in kernel.tensors]
        self._tile, self._contents, self._rules = kernel.tile, contents, rules
        # Each term that has arguments, as a stack and its place there.
        self._known: dict[Term, tuple[Estimate, int]] = {}
        self._uses_left: dict[Term, int] = {}
        self._peeked: dict[Term, Estimate] = {}

    @torch.inference_mode()
    def element(self, term: Term, position: Sequence[int]) -> Element:
        while term.function == "poke" and term.detail[0] != position:
            (term,) = term.args
        if term not in self._peeked:
            self._work_out([term])
            self._peeked = dict(list(self._peeked.items())[-7:]) | {term: self._stack([term])}
        block, index = self._peeked[term].with_any_cut(), (0, *position)
        element = Element(block.value[index])
        element.error = 0.0 if block.error is None else float(block.error[index])
        return element

    def tiles(self, roots: Sequence[Term]) -> Iterator[tuple[list[Term], Estimate]]:
        """Some of the roots at a time, with all their tiles in order."""
        self._uses_left = uses(roots)
        for _, run in groupby(roots, lambda term: (term.shape, term.dtype)):
            alike = list(run)
            for start in range(0, len(alike), step := _how_many(alike[0].shape)):
                with torch.inference_mode():
                    self._work_out(terms := alike[start : start + step])
                    result = self._stack(terms).with_any_cut().rearranged(self._as_tiles)
                self._used(terms)
                yield terms, result

    def _work_out(self, wanted: list[Term]) -> None:
        # No recursion: an accumulation is a chain as long as its loop.
        known, left, pending = self._known, self._uses_left, [(wanted, False)]
        while pending:
            terms, has_arguments = pending.pop()
            # One that others of its group are made of may have been worked out and forgotten since.
            terms = [
                t for t in dict.fromkeys(terms) if t.args and t not in known and left.get(t, 1)
            ]
            if terms and has_arguments:
                stack = self._compute(terms)
                known.update((term, (stack, place)) for place, term in enumerate(terms))
                self._used([arg for term in terms for arg in term.args])
                continue
            for group in reversed(_groups(terms)):
                pending.append((group, True))
                # The oldest first, so that nothing waits in memory while a chain is followed.
                columns = map(list, zip(*(term.args for term in group), strict=True))
                pending += ((each, False) for each in sorted(columns, key=lambda c: -c[0].age))

    def _used(self, terms: list[Term]) -> None:
        left = self._uses_left
        for term in terms if left else ():
            left[term] -= 1
            if not left[term]:
                self._known.pop(term, None)

    def _stack(self, terms: list[Term]) -> Estimate:
        """Terms of one shape, each of which is known or has no arguments."""
        known, parts = self._known, []

        def source(term: Term) -> object:
            if term.args:
                return id(known[term][0])
            return term.detail[0] if term.function == "input" else (term.function, term.detail)

        for _, group in groupby(terms, source):
            run = list(group)
            if not run[0].args:
                parts.append(self._leaves(run))
                continue
            stack, places = known[run[0]][0], [known[term][1] for term in run]
            is_whole = places == list(range(len(stack.value)))
            parts.append(stack if is_whole else _selected(stack, places))
        return _joined(parts)

    def _leaves(self, terms: list[Term]) -> Estimate:
        first, bits = terms[0], (rules := self._rules(terms[0])).bits
        if first.function == "input":
            position, whole = first.detail[0], self._shapes[first.detail[0]]
            firsts, contents = np.array([t.detail[1] for t in terms]), self._contents(position)
            try:
                starts = np.ravel_multi_index(tuple(firsts.T), whole)
                tiles = contents[(starts[:, None] + _offsets(first.shape, whole)).ravel()]
            except (IndexError, ValueError) as error:
                # Only a draft gets here, whose tensors have yet to be fitted to its slices.
                raise Unsupported("a raw read of a block outside its tensor") from error
            value = self._as_blocks(torch.from_numpy(numbers(tiles, first.dtype)), first.shape)
            return Estimate(value, bits, is_raw=True)
        sizes = (len(terms), *self._elements(first.shape))
        if first.function == "garbage":
            return Estimate(torch.zeros(sizes), bits, torch.full(sizes, inf))
        constant = self._constant(first.detail, first.dtype, rules)
        return constant.rearranged(lambda one: one.expand(sizes))

    def _constant(self, number: float, dtype: str, rules: Arithmetic) -> Estimate:
        held_as, bits = FORMATS[dtype], rules.bits
        if held_as.limits:
            value = torch.full((1, 1), number, dtype=torch.float64)
            # Constants pass through float32.
            is_sure = number.is_integer() and max(held_as.limits[0], -(2**24)) <= number
            is_sure &= number <= min(held_as.limits[1], 2**24)
            return Estimate(value, bits, None if is_sure else torch.full_like(value, inf))
        row = Estimate(torch.tensor([[number] * 16], dtype=torch.float64).float(), bits)
        return self._as_held(rules.rounded(row), dtype).rearranged(lambda all: all[:, :1])

    def _as_held(self, block: Estimate, dtype: str) -> Estimate:
        """A compiler may put any value into a buffer of the value's format."""
        shared_bits = FORMATS[dtype].shared_bits
        return arithmetic.packed(block, shared_bits) if shared_bits else block

    def _compute(self, terms: list[Term]) -> Estimate:
        term = terms[0]
        args = [self._stack([each.args[i] for each in terms]) for i in range(len(term.args))]
        if term.function == "tiles":
            blocks = zip(map(Estimate.with_any_cut, args), term.args, term.detail, strict=True)
            return self._from_tiles([self._tile_of(*each) for each in blocks], term.shape)
        if term.function == "poke":
            return _poked(args[0].with_any_cut(), term)
        rules = self._rules(term)
        if not FORMATS[term.dtype].limits:
            args = [_as_operand(arg, rules) for arg in args]
        return self._as_held(self._apply(term, args, rules), term.dtype)

    def _apply(self, term: Term, args: list[Estimate], rules: Arithmetic) -> Estimate:
        function = term.function
        match function:
            case "copy":
                return args[0]
            case "transpose":
                return args[0].rearranged(lambda part: part.mT)
            case "broadcast":
                dims = {dim % len(term.shape) + 1 for dim in term.detail}
                sizes = (len(args[0].value), *self._elements(term.shape))
                return args[0].rearranged(lambda part: _spread(part, dims).expand(sizes))
            case "squeeze" | "unsqueeze":
                return args[0].rearranged(
                    lambda all: self._as_blocks(self._as_tiles(all), term.shape)
                )
            case "exp" if term.detail:
                return rules.exponential(args[0], *term.detail)
            case "scale":
                return rules.binary("mul", args[0], self._constant(term.detail, "float32", rules))
            case "typecast":
                return rules.rounded(args[0])
            case "matmul":
                return rules.matmul(*args)
            case "matmul_transposed":
                return rules.matmul(args[0], args[1].rearranged(lambda part: part.mT))
        if limits := FORMATS[term.dtype].limits:
            return arithmetic.on_integers(function, args, limits)
        if function in REDUCTIONS:
            return rules.reduce(function, args[0], sorted({dim % 2 - 2 for dim in term.detail}))
        if function in BINARY:
            return rules.binary(function, args[0], args[1], term.detail or (False, False))
        return rules.unary(function, args[0])

    def _elements(self, shape: m.Shape) -> m.Shape:
        *batch, rows, columns = shape if len(shape) > 1 else (1, *shape)
        return (*batch, rows * self._tile[0], columns * self._tile[1])

    def _as_tiles(self, blocks: Tensor) -> Tensor:
        rows, columns = self._tile
        split = blocks.reshape(-1, rows, blocks.shape[-1] // columns, columns)
        return split.transpose(1, 2).reshape(-1, rows, columns)

    def _as_blocks(self, tiles: Tensor, shape: m.Shape) -> Tensor:
        joined = tiles.reshape(-1, shape[-1], *self._tile).transpose(1, 2)
        return joined.reshape(-1, *self._elements(shape))

    def _tile_of(self, blocks: Estimate, term: Term, index: int) -> Estimate:
        return blocks.rearranged(lambda part: self._as_tiles(part)[index :: prod(term.shape)])

    def _from_tiles(self, tiles: list[Estimate], shape: m.Shape) -> Estimate:
        def as_blocks(part: Tensor) -> Tensor:
            by_tile = torch.unflatten(part, 0, (len(tiles), -1))
            return self._as_blocks(by_tile.transpose(0, 1), shape)

        return _joined(tiles).rearranged(as_blocks)


def _as_operand(block: Estimate, rules: Arithmetic) -> Estimate:
    block = block if rules.cuts_operands else block.with_any_cut()
    if block.is_raw or block.bits > rules.bits:
        return rules.rounded(block)
    return block if block.bits == rules.bits else replace(block, bits=rules.bits)


def _how_many(*shapes: m.Shape) -> int:
    return max(1, TILES_AT_ONCE // max(map(prod, shapes)))


def _kind(term: Term) -> tuple[object, ...]:
    detail = term.detail[0] if term.function == "input" else term.detail
    # A stack of arguments gets the loosest bounds that any of them needs.
    args = [(arg.shape, arg.function, arg.dtype) for arg in term.args]
    return term.function, term.shape, term.dtype, detail, *args


def _groups(terms: list[Term]) -> list[list[Term]]:
    """Those that can be worked out together."""
    kinds = defaultdict(list)
    for term in terms:
        kinds[_kind(term)].append(term)
    groups = []
    for alike in kinds.values():
        step = _how_many(alike[0].shape, *(arg.shape for arg in alike[0].args))
        groups += [alike[start : start + step] for start in range(0, len(alike), step)]
    return groups


@cache
def _offsets(block: m.Shape, tensor: m.Shape) -> NDArray[np.intp]:
    """How far each tile of a block lies from its first."""
    places = np.indices((1,) * (len(tensor) - len(block)) + block).reshape(len(tensor), -1)
    return np.asarray(np.ravel_multi_index(tuple(places), tensor))


def _selected(stack: Estimate, places: list[int]) -> Estimate:
    index = torch.tensor(places)
    error, partial_sum = (x if x is None else x[index] for x in (stack.error, stack.partial_sum))
    return replace(stack, value=stack.value[index], error=error, partial_sum=partial_sum)


def _joined(parts: list[Estimate]) -> Estimate:
    if len(parts) == 1:
        return parts[0]
    error = partial_sum = None
    if any(part.error is not None for part in parts):
        error = torch.cat([part.bound for part in parts])
    if any(part.partial_sum is not None for part in parts):
        partial_sum = torch.cat([part.largest_sum for part in parts])
    roundings, is_raw = max(p.roundings for p in parts), any(p.is_raw for p in parts)
    value = torch.cat([part.value for part in parts])
    bits, may_be_cut = max(p.bits for p in parts), any(p.may_be_cut for p in parts)
    return Estimate(value, bits, error, partial_sum, roundings, is_raw, may_be_cut)


def _poked(blocks: Estimate, term: Term) -> Estimate:
    position, number, doubt = term.detail
    value, error, index = blocks.value.clone(), blocks.bound.clone(), (slice(None), *position)
    value[index] = single = torch.tensor(number, dtype=torch.float64).float()
    if not FORMATS[term.dtype].wide and single.bfloat16() != single:
        doubt += arithmetic.ULP * (abs(number) + doubt)
    error[index] = doubt
    is_exact = blocks.error is None and not doubt
    return Estimate(value, blocks.bits, None if is_exact else error, is_raw=True)


def _spread(blocks: Tensor, dims: set[int]) -> Tensor:
    """Each tile's first row or column, all over that tile, or ready to expand if it is the only."""
    for dim in dims:
        size = blocks.shape[dim]
        firsts = torch.arange(size if size > m.TILE else 1) // m.TILE * m.TILE
        blocks = blocks.index_select(dim, firsts)
    return blocks
