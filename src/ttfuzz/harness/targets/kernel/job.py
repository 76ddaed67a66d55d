"""A compiled kernel on its way to a backend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ttfuzz.harness.backend import Launch
from ttfuzz.harness.simulator.simulator import emitted_calls
from ttfuzz.harness.support import storage
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.oracles.kernel import listings
from ttfuzz.oracles.observation import Contents, Observation, Tiles
from ttfuzz.oracles.printed import KnownTiles
from ttfuzz.oracles.run import judge_run
from ttfuzz.oracles.values import Found, compare
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.meaning import Meaning
from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor, own_inputs, printed_tiles
from ttfuzz.reference.kernel.text.printer import script


@dataclass(frozen=True)
class Job:
    """A compiled kernel that has yet to run, and what it must do."""

    meaning: Meaning
    compiled: CompiledKernel
    tensors: list[ExpectedTensor]

    @property
    def inputs(self) -> list[Tiles]:
        """A row-major tensor's pages are its rows, where the reference counts elements."""
        pairs = zip(self.tensors, self.compiled.tensors, strict=True)
        return [
            tensor.before.reshape(-1, *form.page_shape)
            if form.page_shape[0] == 1
            else tensor.before
            for tensor, form in pairs
        ]

    @property
    def launch(self) -> Launch:
        return Launch(self.compiled, self.inputs, script(self.meaning.run.kernel))

    def judge(self, observation: Observation) -> Judgement:
        judgement = judge_run(self.compiled, observation, self).judgement
        emitted = emitted_calls(self.compiled)
        # Those of a pass show the difference if another compilation gives other output.
        shown = judgement.listings or listings(self.compiled)
        output = digest_of(self.compiled)
        return replace(
            judgement, emitted=emitted, listings=shown, output=output, compilation=self.compiled
        )

    def compare(self, tensors: Sequence[Contents]) -> Found:
        return compare(self.tensors, tensors)

    def printed_tiles(self) -> KnownTiles:
        run = self.meaning.run
        return printed_tiles(run, own_inputs(self.meaning.outlines, run.scalers)[1])


def digest_of(compilation: Compilation) -> str:
    """Without a failure's log, whose addresses change from run to run."""
    if isinstance(compilation, CompileFailure):
        return storage.short_hash(refusals.signature(compilation))
    return storage.short_hash(compilation)
