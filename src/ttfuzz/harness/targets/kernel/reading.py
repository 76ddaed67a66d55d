"""What the reference makes of a launch, which it must see before the launch changes its tensors."""

from collections.abc import Sequence
from math import prod
from zlib import crc32

from ttfuzz.harness.simulator.emitted_calls import adds_in_l1, adds_on_vector_unit, uses_matrix_unit
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Contents
from ttfuzz.oracles.printed import KnownTiles
from ttfuzz.oracles.values import Comparison, Found, stray_write
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.meaning import meaning_on_data, outlines_of
from ttfuzz.reference.kernel.numerics import expectation
from ttfuzz.reference.kernel.numerics.inputs import numbers
from ttfuzz.reference.kernel.numerics.real_data import Units
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS, telling_wait


def units_of(code: CompiledKernel) -> Units:
    uses = uses_matrix_unit(code), adds_on_vector_unit(code), adds_in_l1(code)
    return Units(code.fp32_dest_acc_en, *uses)


class Expected:
    """Raises Undefined or Unsupported if the kernel has no results that we can tell."""

    def __init__(self, kernel: m.Kernel, tensors: Sequence[Contents], units: Units) -> None:
        outlines = outlines_of(kernel)
        self._before = _in_tiles(kernel, tensors)
        self._evaluator = expectation.on_real_data(outlines, self._before.__getitem__, units)
        self.meaning = meaning_on_data(outlines, self._evaluator.element)
        run = self.meaning.run
        if self.meaning.violation:
            illegal = Undefined(VIOLATIONS[self.meaning.violation])
            illegal.site = run.violation_site or telling_wait(run)
            raise illegal
        for position, index in run.scalers:
            scaler = self._before[position].reshape(*m.tile_shape(kernel.tensors[position]), -1)
            if (numbers(scaler[index], kernel.tensors[position].dtype) != 1).any():
                raise Unsupported("a reduction's scaler from a tensor that is not all ones")
        self._states = list(dict.fromkeys(run.tensors.values()))
        # Of a tensor that must not change, a checksum is enough.
        self._checksums = {
            s: crc32(self._before[s.position].data) for s in self._states if not s.written
        }
        for state in self._states:
            if state.written:
                self._before[state.position] = self._before[state.position].copy()

    def printed_tiles(self) -> KnownTiles:
        return expectation.printed_tiles(self.meaning.run, self._evaluator)

    def compare(self, tensors: Sequence[Contents]) -> Found:
        run = self.meaning.run
        after = _in_tiles(run.kernel, tensors)
        for state, checksum in self._checksums.items():
            if crc32(after[state.position].data) != checksum:
                return Found(f"tensor {state.tensor.name} was written, and should not be")
        comparison, site = Comparison(), None
        for state, part in expectation.in_parts(run, self._evaluator, self._before.__getitem__):
            comparison.add(part, after[state.position])
            if comparison.first and not site:
                site = state.origin(comparison.first_tile)
        difference, outputs = comparison.difference, [s for s in self._states if s.written]
        for state in outputs:
            difference = difference or stray_write(
                state.tensor.name,
                m.tile_shape(state.tensor),
                self._before[state.position],
                after[state.position],
                expectation.written_tiles(state),
            )
        if not outputs:
            return Found(difference, why_none="it writes no tensor")
        # Zeros would have passed.
        if comparison.width >= 1 and not comparison.exact:
            return Found(difference, "", "its error bounds are wider than its results", site)
        why = "no element has a finite error bound: a NaN, an infinity or rounding may reach each"
        return Found(difference, comparison.evidence, why, site, comparison.width)


def _in_tiles(kernel: m.Kernel, tensors: Sequence[Contents]) -> list[Contents]:
    sizes = [prod(m.tile_shape(tensor)) * prod(tensor.tile) for tensor in kernel.tensors]
    if sizes != [contents.size for contents in tensors]:
        raise Unsupported("tensors that are not laid out as their shapes say")
    return [contents.reshape(-1, *kernel.tile) for contents in tensors]
