"""Judges what a compiler and a backend did with a kernel, against what the kernel means."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.oracles.observation import Fault, Node, Observation, Place, Tiles
from ttfuzz.oracles.verdict import RIGHTLY_REJECTED, Judgement, Listing, Verdict
from ttfuzz.reference.kernel.legality import VIOLATIONS
from ttfuzz.reference.kernel.meaning import Legality, Meaning

if TYPE_CHECKING:
    from ttfuzz.reference.kernel.evaluation import ExpectedTensor

_FAULT_VERDICTS = {
    "protocol": Verdict.PROTOCOL,
    "race": Verdict.RACE,
    "hang": Verdict.HANG,
    "crash": Verdict.CRASH,
    "unsupported": Verdict.UNSUPPORTED,
}


def judge_compilation(meaning: Meaning, compilation: Compilation) -> Judgement | None:
    """None when only running the compiled kernel can tell."""
    if isinstance(compilation, CompileFailure):
        return _judge_failure(meaning, compilation)
    if meaning.legality == Legality.ILLEGAL:
        detail = f"compiled, although {VIOLATIONS[meaning.violation]}"
        return Judgement(
            Verdict.WRONG_ACCEPT, detail, meaning.violation, listings=listings(compilation)
        )
    return None


def _judge_failure(meaning: Meaning, failure: CompileFailure) -> Judgement:
    log = (Listing("compiler", "text", failure.log or failure.message),)
    symptom = _symptom(failure.message)
    if failure.kind == "unreadable":
        return Judgement(Verdict.UNSUPPORTED, failure.message, "unreadable compiler output")
    if failure.kind == "timeout":
        return Judgement(Verdict.HANG, "the compiler did not finish", "compiler-timeout")
    if failure.kind == "abort":
        detail = f"the compiler aborted: {failure.message}"
        return Judgement(Verdict.CRASH, detail, symptom, listings=log)
    if failure.kind == "traceback":
        detail = f"a Python traceback in place of a diagnostic: {failure.message}"
        return Judgement(Verdict.WRONG_REJECT, detail, symptom, listings=log)
    if meaning.legality == Legality.LEGAL:
        detail = f"a legal kernel was rejected: {failure.message}"
        return Judgement(Verdict.WRONG_REJECT, detail, symptom, listings=log)
    reason = RIGHTLY_REJECTED if meaning.legality == Legality.ILLEGAL else "declined"
    return Judgement(Verdict.PASS, f"{reason}: {failure.message}", reason)


def _symptom(message: str) -> str:
    """The message without what changes as a kernel shrinks: types, names and numbers."""
    text = re.sub(r"[(<{\[].*", "", message) or message
    text = re.sub(r"'(?!\w+\.\w)[^']*'|`[^`]*`(?=\s)", "_", text)
    text = re.sub(r"'(\w+)\.\w+'", r"'\1._'", text)
    return re.sub(r"\d+", "N", text).strip()[:120]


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
) -> Judgement:
    warnings = observation.warnings
    if fault := observation.fault:
        return _judge_fault(fault, kernel, warnings)
    if difference := first_difference(tensors, observation.tensors):
        verdict, detail, symptom = Verdict.WRONG_VALUE, difference, "wrong-value"
    elif unbalanced := _unbalanced(leftovers, observation.leftovers):
        verdict, detail, symptom = Verdict.PROTOCOL, unbalanced, "leftovers"
    elif _nothing_is_defined(tensors):
        detail = "no result is defined on our inputs"
        return Judgement(Verdict.UNSUPPORTED, detail, detail)
    else:
        return Judgement(Verdict.PASS, compared=True, warnings=warnings)
    return Judgement(verdict, detail, symptom, True, listings=listings(kernel), warnings=warnings)


def _judge_fault(fault: Fault, kernel: CompiledKernel, warnings: tuple[str, ...]) -> Judgement:
    verdict = _FAULT_VERDICTS[fault.kind]
    detail, symptom = fault.message, fault.rule
    if fault.rule == "unmodelled-call":
        detail = symptom = f"unmodelled call: {fault.message}"
    shown = listings(kernel, fault.places)
    return Judgement(verdict, detail, symptom, verdict.is_bug, listings=shown, warnings=warnings)


def first_difference(expected: Sequence["ExpectedTensor"], observed: Sequence[Tiles]) -> str:
    """In words, or "" if the tensors are as they must be."""
    pairs = zip(expected, observed, strict=True)
    return next(filter(None, (_difference(*pair) for pair in pairs)), "")


def _difference(expected: "ExpectedTensor", observed: Tiles) -> str:
    if observed is expected.before and not len(expected.written):
        return ""
    got = observed[expected.written]
    if expected.bound is None:
        wrong = got != expected.value
    else:
        with np.errstate(invalid="ignore", over="ignore"):
            wrong = ~(np.abs(got - expected.value) <= expected.bound) & np.isfinite(expected.bound)
    if wrong.any():
        tile, row, column = (int(axis[0]) for axis in np.nonzero(wrong))
        bound = 0 if expected.bound is None else expected.bound[tile, row, column]
        untouched = np.array_equal(got[tile], expected.before[expected.written[tile]])
        found = "was never written" if untouched else f"has {got[tile, row, column]:g}"
        return (
            f"{_tile_name(expected, int(expected.written[tile]))} {found} at [{row}, {column}], "
            f"where {expected.value[tile, row, column]:g}{f' ± {bound:.2g}' * bool(bound)} "
            f"belongs; {int(wrong.any((1, 2)).sum())} of {len(got)} tiles are wrong"
        )
    changed = (observed != expected.before).any((1, 2))
    changed[expected.written] = False
    if changed.any():
        return f"{_tile_name(expected, int(changed.argmax()))} was written, and should not be"
    return ""


def _tile_name(tensor: "ExpectedTensor", position: int) -> str:
    index = ", ".join(str(i) for i in np.unravel_index(position, tensor.tile_shape))
    return f"tile {tensor.name}[{index}]"


def _nothing_is_defined(tensors: Sequence["ExpectedTensor"]) -> bool:
    written = [tensor for tensor in tensors if len(tensor.written)]
    return bool(written) and all(t.bound is not None and np.isinf(t.bound).all() for t in written)


def _unbalanced(
    expected: Mapping[tuple[Node, str], int], observed: Mapping[tuple[Node, int], int] | None
) -> str:
    """By node, not by buffer: a compiler is free to renumber buffers."""
    if observed is None:
        return ""
    due, left = Counter[Node](), Counter[Node]()
    for (node, _), tiles in expected.items():
        due[node] += tiles
    for (node, _), tiles in observed.items():
        left[node] += tiles
    for node in sorted(due | left):
        if due[node] != left[node]:
            buffers = ", ".join(str(index) for at, index in observed if at == node) or "none"
            return (
                f"node {node} ends with {left[node]} tiles pushed and not popped "
                f"(buffers: {buffers}), where {due[node]} should be"
            )
    return ""
