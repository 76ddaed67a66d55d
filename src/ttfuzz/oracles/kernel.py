"""Judges what a compiler and a backend did with a kernel, against what the kernel means."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.oracles.observation import Contents, Fault, Node, Observation, Place
from ttfuzz.oracles.refusals import judge_failure
from ttfuzz.oracles.values import Comparison, stray_write
from ttfuzz.oracles.verdict import NOTHING_TO_COMPARE, Judgement, Listing, Verdict
from ttfuzz.reference.kernel.language.errors import IllFormed, Undefined, Unordered, Unsupported
from ttfuzz.reference.kernel.meaning import Legality, Meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

if TYPE_CHECKING:
    from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor

_FAULT_VERDICTS = {
    "protocol": Verdict.PROTOCOL,
    "race": Verdict.RACE,
    "hang": Verdict.HANG,
    "crash": Verdict.CRASH,
    "unsupported": Verdict.UNSUPPORTED,
}


def unjudged(error: Undefined | Unsupported) -> Judgement:
    if isinstance(error, Undefined):
        return Judgement(Verdict.INVALID, str(error), error.reason)
    return Judgement(Verdict.UNSUPPORTED, str(error), error.construct)


def judge_compilation(meaning: Meaning, compilation: Compilation) -> Judgement | None:
    """None when only running the compiled kernel can tell."""
    if isinstance(compilation, CompileFailure):
        return judge_failure(meaning, compilation)
    if meaning.legality == Legality.ILLEGAL:
        detail = f"compiled, although {VIOLATIONS[meaning.violation]}"
        return Judgement(
            Verdict.WRONG_ACCEPT, detail, meaning.violation, listings=listings(compilation)
        )
    return None


def judge_acceptance(error: IllFormed, kernel: CompiledKernel) -> Judgement:
    detail = f"compiled, although {error}"
    return Judgement(Verdict.WRONG_ACCEPT, detail, error.rule, listings=listings(kernel))


def listings(kernel: CompiledKernel, places: Sequence[Place] = ()) -> tuple[Listing, ...]:
    return tuple(
        Listing(t.name, "cpp", t.cpp, tuple(p.line for p in places if p.thread == t.name))
        for t in kernel.threads
    )


def judge_run(
    tensors: Sequence["ExpectedTensor"],
    leftovers: Mapping[tuple[Node, str], int],
    kernel: CompiledKernel,
    observation: Observation,
    unawaited: Mapping[tuple[Node, str], int] | None = None,
) -> Judgement:
    warnings = observation.warnings
    if fault := observation.fault:
        return judge_fault(fault, kernel, warnings)
    comparison, difference = Comparison(), ""
    for expected, observed in zip(tensors, observation.tensors, strict=True):
        comparison.add(expected, observed)
        difference = difference or comparison.difference or _stray_write(expected, observed)
    writes = any(len(tensor.written) for tensor in tensors)
    why = "no result is defined on our inputs" if writes else "it writes no tensor"
    return judge_values(
        difference, comparison.evidence, why, leftovers, kernel, observation, unawaited
    )


def judge_values(
    difference: str,
    evidence: str,
    why_no_evidence: str,
    leftovers: Mapping[tuple[Node, str], int],
    kernel: CompiledKernel,
    observation: Observation,
    unawaited: Mapping[tuple[Node, str], int] | None = None,
) -> Judgement:
    """For a run with no fault, once its tensors have been compared."""
    warnings = observation.warnings
    if difference:
        verdict, detail, symptom = Verdict.WRONG_VALUE, difference, "wrong-value"
    elif unbalanced := _unbalanced(leftovers, unawaited or {}, observation.leftovers):
        verdict, detail, symptom = Verdict.PROTOCOL, unbalanced, "leftovers"
    elif evidence:
        return Judgement(Verdict.PASS, compared=True, warnings=warnings, evidence=evidence)
    else:
        detail = f"the kernel ran to its end, but {why_no_evidence}"
        return Judgement(Verdict.UNSUPPORTED, detail, NOTHING_TO_COMPARE, warnings=warnings)
    return Judgement(verdict, detail, symptom, True, listings=listings(kernel), warnings=warnings)


def judge_unread_run(
    unread: Unsupported, kernel: CompiledKernel, observation: Observation
) -> Judgement:
    """A hang, a race or a broken contract needs no expected values, but may be the source's own."""
    fault = observation.fault
    # A program may move memory that nothing wrote, as long as it does not depend on it.
    if not fault or fault.kind == "unsupported" or fault.rule == "poison-read":
        detail = f"{unread}{'' if fault else ' (it ran to its end on the simulator)'}"
        return Judgement(
            Verdict.UNSUPPORTED, detail, unread.construct, warnings=observation.warnings
        )
    seen = judge_fault(fault, kernel, observation.warnings)
    if isinstance(unread, Unordered) and seen.verdict is Verdict.RACE:
        detail = f"a race in the source: {unread}. On the simulator, {seen.detail}"
        return Judgement(Verdict.INVALID, detail, "a race in the source")
    return of_unknown_cause(seen, unread)


def of_unknown_cause(seen: Judgement, unread: Unsupported) -> Judgement:
    doubt = f"the kernel itself may be at fault: the reference stopped at {unread}"
    return replace(seen, detail=f"{seen.detail} [{doubt}]", compared=False, cause_unknown=True)


def judge_twice_compiled(judgements: Sequence[Judgement]) -> Judgement:
    """One judgement for each distinct output that the compiler gave for one call."""
    worst = max(judgements, key=lambda judgement: judgement.verdict.is_bug)
    if len({judgement.output for judgement in judgements}) == 1:
        return worst
    detail = "two compilations of this call gave different output"
    if worst.verdict.is_bug:
        return replace(worst, detail=f"{worst.detail} [{detail}]")
    return Judgement(Verdict.CRASH, detail, "unstable-output")


def judge_fault(fault: Fault, kernel: CompiledKernel, warnings: tuple[str, ...]) -> Judgement:
    verdict = _FAULT_VERDICTS[fault.kind]
    detail, symptom = fault.message, fault.rule
    if fault.rule == "unmodelled-call":
        detail = symptom = f"unmodelled call: {fault.message}"
    shown = listings(kernel, fault.places)
    return Judgement(verdict, detail, symptom, verdict.is_bug, listings=shown, warnings=warnings)


def first_difference(expected: Sequence["ExpectedTensor"], observed: Sequence[Contents]) -> str:
    """In words, or "" if the tensors are as they must be."""
    for tensor, contents in zip(expected, observed, strict=True):
        (comparison := Comparison()).add(tensor, contents)
        if difference := comparison.difference or _stray_write(tensor, contents):
            return difference
    return ""


def _stray_write(expected: "ExpectedTensor", observed: Contents) -> str:
    return stray_write(
        expected.name, expected.tile_shape, expected.before, observed, expected.written
    )


def _unbalanced(
    expected: Mapping[tuple[Node, str], int],
    unawaited: Mapping[tuple[Node, str], int],
    observed: Mapping[tuple[Node, int], int] | None,
) -> str:
    """By node, not by buffer: a compiler is free to renumber buffers.

    Tiles that nothing waits for are seen too, if their buffer takes over the index of another.
    """
    if observed is None:
        return ""
    due, left = Counter[Node](), Counter[Node]()
    for (node, _), tiles in expected.items():
        due[node] += tiles
    for (node, _), tiles in observed.items():
        left[node] += tiles
    for node in sorted(due | left):
        allowed = {due[node]}
        for (at, _), tiles in unawaited.items():
            allowed |= {count + tiles for count in allowed if at == node}
        if left[node] not in allowed:
            buffers = ", ".join(str(index) for at, index in observed if at == node) or "none"
            return (
                f"node {node} ends with {left[node]} tiles pushed and not popped "
                f"(buffers: {buffers}), where {due[node]} should be"
            )
    return ""
