"""The flow for a batch of kernels: reference, compiler, backend, oracles."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.coverage.sites import Site
from ttfuzz.harness.device.backend import Device
from ttfuzz.harness.metal.check import HeaderCheck
from ttfuzz.harness.simulator.emitted_calls import uses_matrix_unit
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.target import Setup
from ttfuzz.harness.target.session import Judging
from ttfuzz.harness.targets.kernel.device_trials import DeviceTrials
from ttfuzz.harness.targets.kernel.growing import judge_growth
from ttfuzz.harness.targets.kernel.job import Job, digest_of
from ttfuzz.harness.targets.kernel.options import Options
from ttfuzz.harness.targets.kernel.outputs import output_of
from ttfuzz.harness.targets.kernel.probes import Probes
from ttfuzz.harness.targets.kernel.refusal_causes import RefusalCauses
from ttfuzz.harness.targets.kernel.several_calls import of_all_calls
from ttfuzz.harness.toolchains.toolchain import Toolchain
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.oracles.kernel import (
    judge_compilation,
    unjudged,
)
from ttfuzz.oracles.observation import Observation
from ttfuzz.oracles.output import Output
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.call_sequence import each_call, in_turn, up_to_each_call
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.language.options import spellings_in
from ttfuzz.reference.kernel.meaning import meaning, meaning_or_none
from ttfuzz.reference.kernel.numerics import inputs
from ttfuzz.reference.kernel.rules.legality import SEEN_HANGS
from ttfuzz.reference.kernel.text.printer import script

# What became of each call of a script, and the watched sites that compiling it reached.
Compiled = tuple[list[Compilation], frozenset[Site]]
_UNCOMPILED: Compiled = [], frozenset()


class KernelJudge(Judging[Kernel]):
    """One warm compiler and one simulator."""

    has_hash_seed = True

    def __init__(self, toolchain: Toolchain, setup: Setup) -> None:
        self.simulator = Simulator()
        self.compiler = Compiler(toolchain, setup.compile_timeout, hash_seed=setup.hash_seed)
        self.probes = Probes(self.compiler)
        self._options = Options(self.compiler, self.probes, setup)
        self._refusal_causes = RefusalCauses(self.compiler)
        self._waived, self._counts = setup.waived_calls, setup.counts_costs
        try:
            self.header_check = HeaderCheck(self.compiler.headers)
            self.device = Device(toolchain, setup) if setup.backend == "device" else None
            # The only chip that is tested for, if there is one.
            self.arch = self.device.arch if self.device else setup.arch
        except BaseException:
            self.compiler.close()
            self.simulator.close()
            raise
        self.trials = DeviceTrials(self.device) if self.device else None

    def use(self, hash_seed: int, shortcuts: bool) -> None:
        self.compiler.hash_seed, self.compiler.takes_shortcuts = hash_seed, shortcuts

    def judge(self, programs: Sequence[Kernel]) -> list[Judgement]:
        if grown := {each for each in programs if each.grown}:
            judged = {each: judge_growth(self.compiler, each) for each in grown}
            others = iter(self.judge([each for each in programs if not each.grown]))
            return [judged[each] if each.grown else next(others) for each in programs]
        # One stage at a time, since the compiler and torch push each other out of the CPU's caches.
        kernels = [*map(_with_inherited_options, programs)]
        return self._judge_compiled(programs, kernels, self._compile_all(kernels))

    def judge_if_other(self, program: Kernel, output: str) -> Judgement | None:
        if program.grown:
            return judge_growth(self.compiler, program)
        kernels = [_with_inherited_options(program)]
        ((made, _),) = traces = self._compile_all(kernels)
        if made and output and not self.device and output_of(made).digest == output:
            return None
        return self._judge_compiled([program], kernels, traces)[0]

    def outputs(self, sources: Sequence[str]) -> list[Output] | None:
        if self.device:
            return None
        return [output_of(*self.compile_calls(source)) for source in sources]

    def cpu_seconds(self, source: str) -> float | None:
        return self.compiler.cpu_seconds(source)

    def rough_seconds(self) -> Mapping[str, float]:
        # The first of each, since only a suspect is compiled again, and in another way.
        return dict(reversed(self.compiler.latest))

    def compile_calls(self, source: str) -> Compiled:
        return self.compiler.compile_calls(source), frozenset()

    def _compile_all(self, kernels: Sequence[Kernel]) -> list[Compiled]:
        sources = [meaning_or_none(kernel) and script(kernel) for kernel in kernels]
        return [self.compile_calls(source) if source else _UNCOMPILED for source in sources]

    def _judge_compiled(
        self, programs: Sequence[Kernel], kernels: Sequence[Kernel], traces: list[Compiled]
    ) -> list[Judgement]:
        """`kernels` are the programs with their inherited options."""
        prepared = list(map(self._prepare_calls, kernels, (made for made, _ in traces)))
        judged = iter(self.finish([call for calls in prepared for call in calls]))
        return [
            with_sites(of_all_calls(kernel, list(islice(judged, len(calls))), self.judge), reached)
            for kernel, calls, (_, reached) in zip(programs, prepared, traces, strict=True)
        ]

    def _prepare_calls(self, kernel: Kernel, made: list[Compilation]) -> list[Job | Judgement]:
        if not made:
            return [self.prepare(kernel)]
        scripts, (*launched, last) = up_to_each_call(kernel), made
        # If the script fails after its last call, that failure takes the call's place.
        return list(map(self.prepare, scripts, [*launched[: len(scripts) - 1], last]))

    def prepare(self, kernel: Kernel, compilation: Compilation | None = None) -> Job | Judgement:
        """Everything short of running the kernel, which may already settle it."""
        try:
            found = meaning(kernel)
        except (Undefined, Unsupported) as error:
            return unjudged(error)
        compilation = compilation or self.compiler.compile(script(kernel))
        settled = judge_compilation(found, compilation)
        if isinstance(compilation, CompileFailure):
            assert settled
            if settled.verdict is Verdict.WRONG_REJECT or settled.symptom == refusals.UNEXPLAINED:
                settled = self._options.of_refusal(kernel, compilation) or settled
            if settled.symptom == refusals.UNEXPLAINED:
                settled = self._refusal_causes.judge(kernel, compilation)
        elif not settled:
            return Job(found, compilation, found.tensors(uses_matrix_unit(compilation)))
        elif found.violation and (trusted := self._options.of_acceptance(kernel, settled)):
            settled = trusted
        elif found.violation in SEEN_HANGS:
            settled = self._if_it_hangs(settled, compilation)
        return replace(settled, output=digest_of(compilation), compilation=compilation)

    def _if_it_hangs(self, accepted: Judgement, compiled: CompiledKernel) -> Judgement:
        fault = self.run_blind(compiled).fault
        if fault and fault.kind != "unsupported":
            return replace(accepted, detail=f"{accepted.detail}. On the simulator: {fault.message}")
        detail = f"{accepted.detail}, and was not seen to hang"
        return Judgement(Verdict.INVALID, detail, accepted.symptom)

    def run_blind(self, compiled: CompiledKernel) -> Observation:
        """On inputs of our own, for a kernel of which no values are expected."""
        contents = [
            inputs.pattern(position, (tensor.tiles,), tensor.dtype, tensor.page_shape)
            for position, tensor in enumerate(compiled.tensors)
        ]
        return self.header_check.onto(compiled, *self.simulator.run([(compiled, contents)]))

    def finish(self, prepared: Sequence[Job | Judgement]) -> list[Judgement]:
        jobs = [job for job in prepared if isinstance(job, Job)]
        simulated = self._simulate(jobs)
        judged = iter(self.trials.revise(jobs, simulated) if self.trials else simulated)
        return [next(judged) if isinstance(each, Job) else each for each in prepared]

    def _simulate(self, jobs: Sequence[Job]) -> list[Judgement]:
        runs = [(job.compiled, job.inputs) for job in jobs]
        seen = self.simulator.run(runs, counting=self._counts) if runs else []
        checked = self.header_check.onto_each([job.compiled for job in jobs], seen)
        return list(map(self._judged, jobs, checked))

    def _judged(self, job: Job, observation: Observation) -> Judgement:
        judgement, fault = job.judge(observation), observation.fault
        unmodelled = fault.message.split(", ") if fault and fault.rule == "unmodelled-call" else []
        if unmodelled and self._waived.issuperset(unmodelled):
            return replace(judgement, symptom="waived call")
        if not observation.costs:
            return judgement
        digest = hashlib.sha256(b"".join(tensor.tobytes() for tensor in observation.tensors))
        return replace(judgement, costs=observation.costs, result=digest.hexdigest())

    def close(self) -> None:
        self.compiler.close()
        self.simulator.close()
        self.header_check.close()
        if self.device:
            self.device.close()


def _with_inherited_options(kernel: Kernel) -> Kernel:
    """The compiler adds these to every kernel, and some make a refusal due."""
    if not (inherited := spellings_in(os.environ.get("TTLANG_COMPILER_OPTIONS", ""))):
        return kernel
    return in_turn([replace(c, options=(*c.options, *inherited)) for c in each_call(kernel)])


def with_sites(judgement: Judgement, reached: frozenset[Site]) -> Judgement:
    return replace(judgement, reached=reached) if reached else judgement
