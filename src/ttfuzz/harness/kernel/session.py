"""One warm compiler and one simulator, judging kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.kernel.blame import line_at_fault
from ttfuzz.harness.kernel.compiler import Compiler
from ttfuzz.harness.kernel.locate import locate
from ttfuzz.harness.kernel.probes import Probes
from ttfuzz.harness.kernel.titles import expectation, title
from ttfuzz.harness.kernel.toolchain import Toolchain
from ttfuzz.harness.simulator.simulator import Simulator, emitted_calls
from ttfuzz.harness.target import Explanation, Session, Setup
from ttfuzz.oracles.compilation import Compilation, CompiledKernel
from ttfuzz.oracles.kernel import judge_compilation, judge_run, listings
from ttfuzz.oracles.observation import Observation, Tiles
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.evaluation import ExpectedTensor
from ttfuzz.reference.kernel.meaning import MAX_TILES, Meaning, meaning, meaning_or_none
from ttfuzz.reference.kernel.model import Kernel
from ttfuzz.reference.kernel.printer import script
from ttfuzz.reference.kernel.reader import from_call


@dataclass(frozen=True)
class Job:
    """A compiled kernel that has yet to run, and what it must do."""

    meaning: Meaning
    compiled: CompiledKernel
    tensors: list[ExpectedTensor]

    @property
    def inputs(self) -> list[Tiles]:
        return [tensor.before for tensor in self.tensors]

    def judge(self, observation: Observation) -> Judgement:
        leftovers = self.meaning.leftovers()
        judgement = judge_run(self.tensors, leftovers, self.compiled, observation)
        return replace(judgement, emitted=emitted_calls(self.compiled))


def _unjudged(error: Undefined | Unsupported) -> Judgement:
    if isinstance(error, Undefined):
        return Judgement(Verdict.INVALID, str(error), error.reason)
    return Judgement(Verdict.UNSUPPORTED, str(error), error.construct)


class KernelSession(Session[Kernel]):
    def __init__(self, toolchain: Toolchain, setup: Setup) -> None:
        self.simulator = Simulator()
        self.compiler = Compiler(toolchain, setup.compile_timeout)
        self._probes = Probes(self.compiler)
        self._waived = setup.waived_calls

    @property
    def version(self) -> str:
        return f"tt-lang {self.compiler.version}"

    def missing_features(self) -> frozenset[str]:
        return self._probes.not_to_generate()

    def prepare(self, kernel: Kernel, compilation: Compilation | None = None) -> Job | Judgement:
        """Everything short of running the kernel, which may already settle it."""
        try:
            found = meaning(kernel)
        except (Undefined, Unsupported) as error:
            return _unjudged(error)
        compilation = compilation or self.compiler.compile(script(kernel))
        if settled := judge_compilation(found, compilation):
            return settled
        assert isinstance(compilation, CompiledKernel)
        return Job(found, compilation, found.tensors())

    def judge(self, programs: Sequence[Kernel]) -> list[Judgement]:
        # One stage at a time, since the compiler and torch push each other out of the CPU's caches.
        sources = [meaning_or_none(kernel) and script(kernel) for kernel in programs]
        compilations = [self.compiler.compile(source) if source else None for source in sources]
        return self.finish(list(map(self.prepare, programs, compilations)))

    def finish(self, prepared: Sequence[Job | Judgement]) -> list[Judgement]:
        jobs = [(job.compiled, job.inputs) for job in prepared if isinstance(job, Job)]
        observations = iter(self.simulator.run(jobs) if jobs else ())
        return [
            self._judged(each, next(observations)) if isinstance(each, Job) else each
            for each in prepared
        ]

    def _judged(self, job: Job, observation: Observation) -> Judgement:
        judgement, fault = job.judge(observation), observation.fault
        unmodelled = fault.message.split(", ") if fault and fault.rule == "unmodelled-call" else []
        if unmodelled and self._waived.issuperset(unmodelled):
            return replace(judgement, symptom="waived call")
        return judgement

    def check(self, path: Path) -> list[tuple[Kernel | None, Judgement]]:
        if not path.is_file():
            raise SetupError(f"{path}: no such file")
        capture = self.compiler.capture(path, MAX_TILES)
        results: list[tuple[Kernel | None, Judgement]] = []
        for call, compilation in capture.calls:
            try:
                kernel = from_call(call)
            except Unsupported as error:
                results.append((None, _unjudged(error)))
            else:
                (judgement,) = self.finish([self.prepare(kernel, compilation)])
                results.append((kernel, self._excusing_lacks(kernel, judgement)))
        if not results or capture.incomplete:
            detail = capture.error or f"{path}: the script calls no operation"
            results.append((None, Judgement(Verdict.UNSUPPORTED, detail, "unread script")))
        return results

    def _excusing_lacks(self, kernel: Kernel, judgement: Judgement) -> Judgement:
        """Not in `judge`: to a gate, a feature that the new compiler has lost is a regression."""
        if judgement.verdict == Verdict.WRONG_REJECT and (
            lacking := self._probes.lacking(meaning(kernel).features)
        ):
            detail = f"this compiler lacks {', '.join(sorted(lacking))}"
            return Judgement(Verdict.UNSUPPORTED, detail, detail)
        return judgement

    def explain(self, program: Kernel, judgement: Judgement) -> Explanation:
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
        judgements = self.finish([replace(job, compiled=variant) for variant in variants])
        return [judgement.verdict == Verdict.PASS for judgement in judgements]

    def close(self) -> None:
        self.compiler.close()
        self.simulator.close()
