"""One warm compiler and one simulator, judging kernels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zlib import crc32

from ttfuzz.harness.backends.device.backend import Device
from ttfuzz.harness.backends.simulator.simulator import Simulator
from ttfuzz.harness.compilers.compiler import CapturedCall, Compiler, ScriptLaunch
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.errors import SetupError
from ttfuzz.harness.targets.interface import Explanation, Session, Setup
from ttfuzz.harness.targets.kernel import decoration, launches
from ttfuzz.harness.targets.kernel.device_trials import DeviceTrials
from ttfuzz.harness.targets.kernel.explaining.faulty_line import line_at_fault
from ttfuzz.harness.targets.kernel.explaining.locate import locate
from ttfuzz.harness.targets.kernel.explaining.titles import expectation, title
from ttfuzz.harness.targets.kernel.job import Job, digest_of
from ttfuzz.harness.targets.kernel.probes import Probes
from ttfuzz.harness.targets.kernel.refusals import RefusalCauses
from ttfuzz.harness.toolchains.toolchain import Toolchain
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.oracles.device import ONLY_ON_DEVICE
from ttfuzz.oracles.kernel import (
    judge_compilation,
    judge_twice_compiled,
    judge_unread_run,
    listings,
)
from ttfuzz.oracles.observation import Observation
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel import inputs
from ttfuzz.reference.kernel.errors import TooLarge, Undefined, Unsupported
from ttfuzz.reference.kernel.legality import PIPE_HANGS
from ttfuzz.reference.kernel.meaning import MAX_GRID, MAX_TILES, meaning, meaning_or_none
from ttfuzz.reference.kernel.model import Kernel
from ttfuzz.reference.kernel.printer import script
from ttfuzz.reference.kernel.reader import from_call


def _unjudged(error: Undefined | Unsupported) -> Judgement:
    if isinstance(error, Undefined):
        return Judgement(Verdict.INVALID, str(error), error.reason)
    return Judgement(Verdict.UNSUPPORTED, str(error), error.construct)


def _graver(one: Judgement | None, other: Judgement) -> Judgement:
    return one if one and not one.is_sound else other


def _tells_more(on_own_data: Judgement, on_ours: Judgement) -> bool:
    if on_ours.verdict is Verdict.UNSUPPORTED:
        return on_own_data.verdict.is_judged
    return on_ours.verdict is Verdict.PASS and on_own_data.blame == "compiler"


class KernelSession(Session[Kernel]):
    def __init__(self, toolchain: Toolchain, setup: Setup) -> None:
        self.simulator = Simulator()
        self.compiler = Compiler(toolchain, setup.compile_timeout)
        self._probes = Probes(self.compiler)
        self._refusal_causes = RefusalCauses(self.compiler)
        self._waived = setup.waived_calls
        try:
            self.device = Device(toolchain, setup) if setup.backend == "device" else None
        except BaseException:
            self.compiler.close()
            self.simulator.close()
            raise
        self._trials = DeviceTrials(self.device) if self.device else None

    @property
    def version(self) -> str:
        on_device = f" on {self.device.description}" if self.device else ""
        return f"tt-lang {self.compiler.version}{on_device}"

    @cached_property
    def build(self) -> str:
        """A wrapper that sets variables is part of the build, so the interpreter's file counts."""
        toolchain = self.compiler.toolchain
        setting_up = toolchain.activate or toolchain.python
        return storage.short_hash(self.compiler.identify(), crc32(setting_up.read_bytes()))

    def missing_features(self) -> frozenset[str]:
        return self._probes.not_to_generate()

    def lacking(self, features: frozenset[str]) -> frozenset[str]:
        return self._probes.lacking(features)

    def prepare(self, kernel: Kernel, compilation: Compilation | None = None) -> Job | Judgement:
        """Everything short of running the kernel, which may already settle it."""
        try:
            found = meaning(kernel)
        except (Undefined, Unsupported) as error:
            return _unjudged(error)
        compilation = compilation or self.compiler.compile(script(kernel))
        settled = judge_compilation(found, compilation)
        if isinstance(compilation, CompileFailure):
            assert settled
            if settled.symptom == refusals.UNEXPLAINED:
                settled = self._refusal_causes.judge(kernel, compilation)
        elif not settled:
            return Job(found, compilation, found.tensors())
        elif found.violation in PIPE_HANGS:
            settled = self._if_it_hangs(settled, compilation)
        return replace(settled, output=digest_of(compilation))

    def _if_it_hangs(self, accepted: Judgement, compiled: CompiledKernel) -> Judgement:
        fault = self._run_blind(compiled).fault
        if fault and fault.kind != "unsupported":
            return replace(accepted, detail=f"{accepted.detail}. On the simulator: {fault.message}")
        detail = f"{accepted.detail}, and was not seen to hang"
        return Judgement(Verdict.INVALID, detail, accepted.symptom)

    def _run_blind(self, compiled: CompiledKernel) -> Observation:
        """On inputs of our own, for a kernel of which no values are expected."""
        contents = [
            inputs.pattern(position, (tensor.tiles,), tensor.dtype, tensor.page_shape)
            for position, tensor in enumerate(compiled.tensors)
        ]
        return self.simulator.run([(compiled, contents)])[0]

    def judge(self, programs: Sequence[Kernel]) -> list[Judgement]:
        if inherited := os.environ.get("TTLANG_COMPILER_OPTIONS", "").split():
            # The compiler adds these to every kernel, and some make a refusal due.
            programs = [
                replace(kernel, options=(*kernel.options, *inherited)) for kernel in programs
            ]
        # One stage at a time, since the compiler and torch push each other out of the CPU's caches.
        sources = [meaning_or_none(kernel) and script(kernel) for kernel in programs]
        compilations = [self.compiler.compile(source) if source else None for source in sources]
        return self.finish(list(map(self.prepare, programs, compilations)))

    def finish(self, prepared: Sequence[Job | Judgement]) -> list[Judgement]:
        jobs = [job for job in prepared if isinstance(job, Job)]
        simulated = self._simulate(jobs)
        judged = iter(self._trials.revise(jobs, simulated) if self._trials else simulated)
        return [next(judged) if isinstance(each, Job) else each for each in prepared]

    def _simulate(self, jobs: Sequence[Job]) -> list[Judgement]:
        runs = [(job.compiled, job.inputs) for job in jobs]
        return list(map(self._judged, jobs, self.simulator.run(runs) if runs else ()))

    def _judged(self, job: Job, observation: Observation) -> Judgement:
        judgement, fault = job.judge(observation), observation.fault
        unmodelled = fault.message.split(", ") if fault and fault.rule == "unmodelled-call" else []
        if unmodelled and self._waived.issuperset(unmodelled):
            return replace(judgement, symptom="waived call")
        return judgement

    def check(self, path: Path) -> list[tuple[Kernel | None, Judgement]]:
        if not path.is_file():
            raise SetupError(f"{path}: no such file")
        on_own_data: dict[tuple[str, CompiledKernel], Judgement] = {}

        def run(launch: ScriptLaunch) -> bool:
            outcome = launches.judge(
                launches.Launch(launch.call, launch.kernel, launch.tensors, lambda _: None),
                self.simulator,
            )
            key = repr(launch.call), launch.kernel
            on_own_data[key] = _graver(on_own_data.get(key), outcome.judgement)
            return outcome.has_values

        capture = self.compiler.capture(path, MAX_TILES, MAX_GRID, run)
        results = [self._check_call(each, on_own_data) for each in capture.calls]
        if capture.error or not results:
            detail = capture.error or f"{path}: the script calls no operation"
            symptom = "the script did not finish" if capture.error else "unread script"
            unfinished = Judgement(Verdict.UNSUPPORTED, detail, symptom)
            results.append((None, decoration.with_refusal(unfinished, path.absolute())))
        return results

    def _check_call(
        self, captured: CapturedCall, on_own_data: Mapping[Any, Judgement]
    ) -> tuple[Kernel | None, Judgement]:
        results = [
            self._check_compilation(captured, each, on_own_data.get((repr(captured.call), each)))
            for each in captured.compilations
        ]
        judgement = judge_twice_compiled([judgement for _, judgement in results])
        subject = f"{captured.call.name}, called at {captured.place}"
        return results[0][0], replace(judgement, subject=subject)

    def _check_compilation(
        self, captured: CapturedCall, compilation: Compilation, on_own_data: Judgement | None
    ) -> tuple[Kernel | None, Judgement]:
        kernel = None
        try:
            kernel = from_call(captured.call)
            meaning(kernel)
        except (Undefined, Unsupported) as error:
            # What such a kernel does can depend on its data, and the data would be ours.
            reads_data = any("raw_element_read" in thread.text for thread in captured.call.threads)
            judgement = self._without_reference(error, compilation, may_run=not reads_data)
            return kernel, replace(judgement, output=digest_of(compilation))
        (judgement,) = self.finish([self.prepare(kernel, compilation)])
        if isinstance(compilation, CompileFailure) and judgement.verdict is Verdict.WRONG_REJECT:
            judgement = self._if_sure_of_legality(kernel, compilation, judgement)
        if on_own_data and _tells_more(on_own_data, judgement):
            judgement = replace(on_own_data, output=judgement.output)
        return kernel, judgement

    def _without_reference(
        self, error: Undefined | Unsupported, compilation: Compilation, may_run: bool
    ) -> Judgement:
        if isinstance(compilation, CompileFailure):
            breakdown = refusals.judge_breakdown(compilation)
            if breakdown and breakdown.verdict.is_bug:
                return breakdown
            detail = f"{error}. The compiler made no kernel of it: {compilation.message}"
            return replace(_unjudged(error), detail=detail)
        if may_run and not isinstance(error, Undefined | TooLarge):
            return judge_unread_run(error, compilation, self._run_blind(compilation))
        return _unjudged(error)

    def _if_sure_of_legality(
        self, kernel: Kernel, failure: CompileFailure, wrongly_refused: Judgement
    ) -> Judgement:
        """Not in `judge`: to a gate, a feature that the new compiler has lost is a regression."""
        if lacking := self._probes.lacking(meaning(kernel).features):
            why = f"this compiler lacks {', '.join(sorted(lacking))}"
        elif not refusals.is_same_refusal(failure, self.compiler.compile(script(kernel))):
            # Our own form has all that we know to be legal, so the cause lies in the rest.
            why = "refused for something in the script that the reference does not read"
        else:
            return wrongly_refused
        return replace(refusals.not_judged(failure, why), output=wrongly_refused.output)

    def explain(self, program: Kernel, judgement: Judgement) -> Explanation:
        if judgement.detail.startswith(ONLY_ON_DEVICE):
            # The simulator has no fault to trace to a line or a pass.
            heading = f"{title(program, judgement)} (on the device only)"
            return Explanation(heading, expectation(program, judgement), "python {file}")
        job = self.prepare(program) if judgement.verdict.is_miscompile else None
        if isinstance(job, Job) and judgement.verdict == Verdict.WRONG_VALUE:
            place = line_at_fault(job.compiled, partial(self._are_right, job))
            judgement = replace(
                judgement, listings=listings(job.compiled, [place] if place else [])
            )
        location = locate(self.compiler, script(program), judgement)
        runs = [(job.compiled, job.inputs)] if isinstance(job, Job) else []
        return Explanation(
            title=title(program, judgement),
            expected=expectation(program, judgement),
            command="python {file}",
            marked=tuple((listing.name, listing.marked) for listing in judgement.listings),
            first_bad_pass=location.first_bad_pass,
            regression_test=location.regression_test,
            regression_test_suffix=location.suffix,
            timeline=self.simulator.run(runs, timeline=True)[0].timeline if runs else (),
        )

    def _are_right(self, job: Job, variants: Sequence[CompiledKernel]) -> list[bool]:
        judgements = self._simulate([replace(job, compiled=variant) for variant in variants])
        return [judgement.verdict == Verdict.PASS for judgement in judgements]

    def close(self) -> None:
        self.compiler.close()
        self.simulator.close()
        if self.device:
            self.device.close()
