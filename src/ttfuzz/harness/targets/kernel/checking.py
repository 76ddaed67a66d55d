"""Judges each call that a user's script makes.

A call runs on the script's own data, as under `ttfuzz run`, which gives the script its results. It
is judged again on inputs of ours, which are exact, and tell tiles apart where zeros would not.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ttfuzz.harness.compilers.compiler import CapturedCall
from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.targets.kernel import decoration
from ttfuzz.harness.targets.kernel.growing import why_slow
from ttfuzz.harness.targets.kernel.job import digest_of
from ttfuzz.harness.targets.kernel.judging import KernelJudge
from ttfuzz.harness.targets.kernel.outputs import output_of
from ttfuzz.harness.targets.kernel.proving.own_check import says_nothing_new
from ttfuzz.harness.targets.kernel.repeated_launches import Launches
from ttfuzz.harness.targets.kernel.several_calls import with_stale_code
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.oracles.kernel import judge_acceptance, judge_twice_compiled, unjudged
from ttfuzz.oracles.run import EAGER_SEND, judge_run
from ttfuzz.oracles.verdict import REPEATED, Judgement, Verdict
from ttfuzz.reference.kernel.features.catalogue import UNRELEASED
from ttfuzz.reference.kernel.language.captured_call import OperationCall
from ttfuzz.reference.kernel.language.chips import Arch
from ttfuzz.reference.kernel.language.errors import IllFormed, TooLarge, Undefined, Unsupported
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import MAX_TILES, meaning
from ttfuzz.reference.kernel.text.printer import GROWN_MARK, script
from ttfuzz.reference.kernel.text.reader import composes, from_call, from_script


class ScriptCheck:
    def __init__(self, session: KernelJudge) -> None:
        self._session, self._launches = session, Launches(session.simulator)
        # The worst of each call's launches, by the call's text and what it was compiled to.
        self._on_own_data: dict[tuple[str, Compilation], Judgement] = {}
        # By its text, each call that was slow to compile, and its failure if growth is the cause.
        self._slow: dict[str, tuple[Kernel, Judgement] | None] = {}

    def results(self, path: Path, arch: Arch) -> list[tuple[Kernel | None, Judgement]]:
        if grown := _grown_in(path):
            grown = replace(grown, arch=arch)
            return [(grown, self._session.judge([grown])[0])]
        compiler = self._session.compiler
        capture = compiler.capture(path, MAX_TILES, self._run, arch, self._is_hopeless)
        results: list[tuple[Kernel | None, Judgement]] = []
        for captured in capture.calls:
            kernel, judgement = self._check_call(captured)
            if kernel and judgement.is_sound and self._is_stale(kernel, judgement, results):
                judgement = with_stale_code(judgement)
            results.append((kernel, judgement))
        if says_nothing_new(capture, path, (judgement for _, judgement in results)):
            return results
        if capture.error or not results:
            detail = capture.error or f"{path}: the script calls no operation"
            if capture.error and not results and self._needs_composition(path):
                detail = f"this compiler lacks composition: {detail}"
            symptom = "the script did not finish" if capture.error else "unread script"
            unfinished = Judgement(Verdict.UNSUPPORTED, detail, symptom)
            results.append((None, decoration.with_refusal(unfinished, path.absolute())))
        return results

    def _is_hopeless(self, call: OperationCall) -> bool:
        if (key := repr(call)) not in self._slow:
            self._slow[key] = None
            with suppress(Undefined, Unsupported):
                meaning(kernel := from_call(call))
                if failure := why_slow(self._session.compiler, kernel):
                    self._slow[key] = replace(kernel, grown=True), failure
        return bool(self._slow[key])

    def _is_stale(
        self, kernel: Kernel, seen: Judgement, earlier: list[tuple[Kernel | None, Judgement]]
    ) -> bool:
        """It got an earlier call's code, although on our own form their options give other code."""
        for other in (other for other, judgement in earlier if judgement.output == seen.output):
            if other == kernel:
                break
            if other and other == replace(kernel, options=other.options):
                digests = {output_of([self._compile(each)]).digest for each in (kernel, other)}
                return len(digests - {""}) > 1
        return False

    def _needs_composition(self, path: Path) -> bool:
        """Without it, a script ends where it defines an operation that has no grid."""
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return composes(path.read_bytes()) and bool(
                self._session.probes.lacking({"composition"})
            )
        return False

    def _run(self, launch: ScriptLaunch) -> bool:
        outcome = self._launches.judge(launch, self._session.header_check)
        key = repr(launch.call), launch.kernel
        is_news = outcome.judgement.symptom != REPEATED
        if key not in self._on_own_data or (is_news and self._on_own_data[key].is_sound):
            self._on_own_data[key] = replace(outcome.judgement, line=outcome.line or "")
        return outcome.has_values

    def _check_call(self, captured: CapturedCall) -> tuple[Kernel | None, Judgement]:
        results = [self._check_compilation(captured, each) for each in captured.compilations]
        judgement = judge_twice_compiled([judgement for _, judgement in results])
        subject = f"{captured.call.name}, called at {captured.place}"
        seen = self._on_own_data.get((repr(captured.call), captured.compilations[-1]))
        line = seen.line if seen and not judgement.is_sound else ""
        return results[0][0], replace(judgement, subject=subject, line=line)

    def _check_compilation(
        self, captured: CapturedCall, compilation: Compilation
    ) -> tuple[Kernel | None, Judgement]:
        if outgrown := self._slow.get(repr(captured.call)):
            return outgrown
        kernel, on_own_data = None, self._on_own_data.get((repr(captured.call), compilation))
        try:
            kernel = from_call(captured.call)
            meaning(kernel)
        except (Undefined, Unsupported) as error:
            if isinstance(error, Unsupported) and on_own_data and _is_certain(on_own_data):
                judgement = on_own_data
            else:
                may_run = not captured.call.reads_elements  # The data would be ours.
                judgement = self._without_reference(error, compilation, may_run)
            if isinstance(error, IllFormed) or judgement.verdict is Verdict.WRONG_REJECT:
                kernel = None  # Only the script shows this, so there is no kernel to reduce.
            return kernel, replace(judgement, output=digest_of(compilation))
        unreleased = meaning(kernel).features & UNRELEASED
        if isinstance(compilation, CompileFailure) and (why := self._lacks(unreleased)):
            return kernel, refusals.not_judged(compilation, why)
        (judgement,) = self._session.finish([self._session.prepare(kernel, compilation)])
        if isinstance(compilation, CompileFailure) and judgement.verdict is Verdict.WRONG_REJECT:
            judgement = self._if_sure_of_legality(kernel, compilation, judgement)
        if on_own_data and _tells_more(on_own_data, judgement):
            judgement = replace(on_own_data, output=judgement.output)
        return kernel, judgement

    def _without_reference(
        self, error: Undefined | Unsupported, compilation: Compilation, may_run: bool
    ) -> Judgement:
        if isinstance(compilation, CompileFailure):
            if judgement := refusals.judge_without_meaning(error, compilation):
                return judgement
            detail = f"{error}. The compiler made no kernel of it: {compilation.message}"
            return replace(unjudged(error), detail=detail)
        if isinstance(error, IllFormed):
            return judge_acceptance(error, compilation)
        if may_run and not isinstance(error, Undefined | TooLarge):
            return self._run_blind(error, compilation)
        return unjudged(error)

    def _run_blind(self, unread: Unsupported, compiled: CompiledKernel) -> Judgement:
        seen = self._session.run_blind(compiled)
        fault = seen.fault
        # A program may move memory that nothing wrote, as long as it does not depend on it.
        if not fault or fault.kind == "unsupported" or fault.rule == "poison-read":
            detail = f"{unread}{'' if fault else ' (it ran to its end on the simulator)'}"
            return replace(unjudged(unread), detail=detail, warnings=seen.warnings)
        judgement = judge_run(compiled, seen, unread).judgement
        if judgement.own_fault:
            detail = f"a race in the source: {unread}. On the simulator, {fault.message}"
            return Judgement(Verdict.INVALID, detail, "a race in the source")
        return judgement

    def _if_sure_of_legality(
        self, kernel: Kernel, failure: CompileFailure, wrongly_refused: Judgement
    ) -> Judgement:
        """Not in `judge`: to a gate, a feature that the new compiler has lost is a regression."""
        if not (why := self._lacks(meaning(kernel).features)):
            if failure.raised_in or refusals.is_same_refusal(failure, self._compile(kernel)):
                return wrongly_refused
            # Our own form has all that we know to be legal, so the cause lies in the rest.
            why = "refused for something in the script that the reference does not read"
        return replace(refusals.not_judged(failure, why), output=wrongly_refused.output)

    def _compile(self, kernel: Kernel) -> Compilation:
        return self._session.compiler.compile(script(kernel))

    def _lacks(self, features: frozenset[str]) -> str:
        lacking = self._session.probes.lacking(features)
        return f"this compiler lacks {', '.join(sorted(lacking))}" if lacking else ""


def _grown_in(path: Path) -> Kernel | None:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    with suppress(ValueError):
        return from_script(text) if GROWN_MARK in text else None
    return None


def _is_certain(judgement: Judgement) -> bool:
    return judgement.verdict is Verdict.PASS or judgement.blame == "compiler"


def _tells_more(on_own_data: Judgement, on_ours: Judgement) -> bool:
    if on_ours.verdict is Verdict.UNSUPPORTED:
        return _is_certain(on_own_data)
    if on_ours.verdict is Verdict.INVALID:
        return on_own_data.is_sound and EAGER_SEND in on_own_data.warnings
    return on_ours.verdict is Verdict.PASS and on_own_data.blame == "compiler"
