"""The verdict on one run of a compiled kernel, whoever made the kernel and its data.

The backend says what happened. The reference says what should have, and whether the source is
wrong in itself.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.header_notes import unbuilt_cause
from ttfuzz.oracles.kernel import listings
from ttfuzz.oracles.observation import Contents, Fault, Observation
from ttfuzz.oracles.printed import KnownTiles, judge_prints
from ttfuzz.oracles.values import Found
from ttfuzz.oracles.verdict import NOTHING_TO_COMPARE, Judgement, Verdict
from ttfuzz.reference.kernel.language.errors import (
    Site,
    TooLarge,
    Undefined,
    Unordered,
    Unsupported,
)
from ttfuzz.reference.kernel.meaning import Meaning

EAGER_SEND = (
    "send-before-receive: this compiler lets a send end before its receive is posted. Later ones "
    "wait for it, and refuse the kernel as a deadlock"
)
_TIMINGS = {
    None: "",
    "proved": ", under every timing of its signals",
    "sampled": ", under a sample of the timings of its signals",
}


class Expectation(Protocol):
    """What the reference expects of a kernel on certain data."""

    @property
    def meaning(self) -> Meaning: ...

    def compare(self, tensors: Sequence[Contents]) -> Found: ...

    def printed_tiles(self) -> KnownTiles: ...


class Ruling(NamedTuple):
    judgement: Judgement
    # The statement of the source that it is about, if the reference knows.
    site: Site | None = None


def judge_run(
    kernel: CompiledKernel,
    seen: Observation,
    expected: Expectation | Undefined | Unsupported,
    with_prints: bool = True,
) -> Ruling:
    """In place of an expectation, `expected` may say why there is none."""
    if isinstance(expected, Undefined | Unsupported):
        ruling = _at_fault(kernel, seen.fault, expected) if seen.fault else _not_compared(expected)
    elif seen.fault:
        run = expected.meaning.run
        ruling = _at_fault(kernel, seen.fault, run.excused or run.unordered or run.flaw)
    else:
        ruling = _compared(kernel, seen, expected, with_prints)
    warnings = ruling.judgement.warnings + seen.warnings
    return Ruling(replace(ruling.judgement, warnings=warnings), ruling.site)


def _at_fault(
    kernel: CompiledKernel, fault: Fault, problem: Undefined | Unsupported | None
) -> Ruling:
    """A hang, a race or a broken contract needs no expected values, but may be the source's own."""
    verdict, detail, symptom = Verdict(fault.kind), fault.message, fault.rule
    if fault.rule == "unmodelled-call":
        detail = symptom = f"unmodelled call: {fault.message}"
    shown = listings(kernel, fault.places)
    is_unbuilt = bool(unbuilt_cause(symptom))
    seen = Judgement(verdict, detail, symptom, verdict.is_bug and not is_unbuilt, listings=shown)
    if problem is None or verdict is Verdict.UNSUPPORTED:
        return Ruling(seen)
    if is_unbuilt and isinstance(problem, Undefined | Unordered | TooLarge):
        return Ruling(seen)  # All of the source was read, so the compiler wrote all of the C++.
    if fault.rule == "runaway-loop" and isinstance(problem, TooLarge):
        detail = f"the source has {problem}, so its loops may end after the simulator's budget"
        return Ruling(Judgement(Verdict.UNSUPPORTED, detail, problem.construct))
    if isinstance(problem, Undefined) or (
        isinstance(problem, Unordered) and verdict is Verdict.RACE
    ):
        detail = f"the source is wrong: {problem}. On the simulator, {detail}"
        return Ruling(replace(seen, detail=detail, compared=False, own_fault=True), problem.site)
    detail += f" [the kernel itself may be at fault: the reference stopped at {problem}]"
    return Ruling(replace(seen, detail=detail, compared=False, cause_unknown=True))


def _not_compared(problem: Undefined | Unsupported) -> Ruling:
    is_wrong = isinstance(problem, Undefined)
    cause = f"the source is wrong: {problem}" if is_wrong else str(problem)
    judgement = Judgement(
        Verdict.UNSUPPORTED,
        f"it ran to its end with no fault, but its values were not compared: {cause}",
        problem.reason if isinstance(problem, Undefined) else problem.construct,
        own_fault=is_wrong,
    )
    return Ruling(judgement, problem.site)


def _compared(
    kernel: CompiledKernel, seen: Observation, expected: Expectation, with_prints: bool
) -> Ruling:
    meaning, found = expected.meaning, expected.compare(seen.tensors)
    judgement, site = _on_values(kernel, seen, meaning, found), found.site
    if with_prints and judgement.is_sound:
        judgement, site = judge_prints(judgement, meaning, kernel, seen, expected.printed_tiles)
    # With tiles that nothing orders, the reference knows one result, but not the only one.
    # Nor does a compiler owe anything to a send that comes before its receive.
    if (doubt := meaning.run.unordered or meaning.run.excused) and not judgement.is_sound:
        return _not_compared(doubt)
    if excused := meaning.run.excused:
        return Ruling(replace(judgement, warnings=(EAGER_SEND,)), excused.site)
    if meaning.run.flaw and judgement.is_sound:
        detail = f"{judgement.detail or judgement.evidence}, although it has {meaning.run.flaw}"
        judgement = replace(judgement, detail=detail)
    return Ruling(judgement, site)


def _on_values(
    kernel: CompiledKernel, seen: Observation, meaning: Meaning, found: Found
) -> Judgement:
    if found.difference:
        verdict, detail, symptom = Verdict.WRONG_VALUE, found.difference, "wrong-value"
    elif unbalanced := _unbalanced(meaning, seen):
        verdict, detail, symptom = Verdict.PROTOCOL, unbalanced, "leftovers"
    elif found.evidence:
        evidence = found.evidence + _TIMINGS[seen.timing]
        return Judgement(Verdict.PASS, compared=True, evidence=evidence, bound=found.bound)
    else:
        detail = f"the kernel ran to its end, but {found.why_none}"
        return Judgement(Verdict.UNSUPPORTED, detail, NOTHING_TO_COMPARE)
    return Judgement(verdict, detail, symptom, True, listings=listings(kernel))


def _unbalanced(meaning: Meaning, seen: Observation) -> str:
    """By node, not by buffer: a compiler is free to renumber buffers.

    Tiles that nothing waits for are seen too, if their buffer takes over the index of another.
    """
    if (observed := seen.leftovers) is None:
        return ""
    due, left, unawaited = Counter[Node](), Counter[Node](), meaning.unawaited()
    for (node, _), tiles in meaning.leftovers().items():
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
