"""The words of a report: a title in upstream's style, and what should have happened."""

from collections.abc import Sized
from itertools import product

from ttfuzz.harness.records.triggers import TRIGGERS, distinguishing
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.legality import VIOLATIONS
from ttfuzz.reference.kernel.meaning import Legality, meaning
from ttfuzz.reference.kernel.model import Kernel
from ttfuzz.reference.kernel.terms import formula

_OUTCOMES = {
    Verdict.WRONG_VALUE: "Wrong result",
    Verdict.HANG: "Hang",
    Verdict.PROTOCOL: "Broken contract",
    Verdict.RACE: "Race",
    Verdict.CRASH: "Compiler crash",
    Verdict.WRONG_REJECT: "Wrong rejection",
}
_SHOWN = 4


def title(kernel: Kernel, judgement: Judgement) -> str:
    found = meaning(kernel)
    area = "pipes" if kernel.nets else "dfb" if judgement.verdict.is_miscompile else "compiler"
    tags = f"[ttl][{'dfb' if found.violation else area}]"
    if "ir-release" in found.features:
        tags += "[IR-level]"
    if judgement.verdict == Verdict.WRONG_ACCEPT:
        return f"{tags} No diagnostic when {VIOLATIONS[found.violation]}"
    outcome = _OUTCOMES.get(judgement.verdict, str(judgement.verdict))
    if judgement.verdict == Verdict.PROTOCOL:
        outcome += f" ({judgement.symptom})"
    causes = sorted(distinguishing(TRIGGERS.features(found)))
    words = [c if "--" in c else c.replace("-", " ") for c in causes[:_SHOWN]]
    names = ", ".join(word.split(":")[-1] for word in words)
    return f"{tags} {outcome} with {names or 'a plain store'}"


def expectation(kernel: Kernel, judgement: Judgement) -> str:
    found = meaning(kernel)
    if found.legality == Legality.ILLEGAL:
        return f"A diagnostic that says that {VIOLATIONS[found.violation]}."
    text = "The kernel compiles, and runs to its end with every buffer released in order."
    if found.legality == Legality.DECLINABLE:
        text = "Either a diagnostic, or a kernel that runs to its end."
    names, carried = [tensor.name for tensor in kernel.tensors], []
    for node, buffer in product(kernel.nodes, kernel.buffers):
        if blocks := found.carried(node, buffer.name):
            shown = (formula(block, names) if block else "anything" for block in blocks[:_SHOWN])
            place = f" on node {node}" * (len(kernel.nodes) > 1)
            carried.append(f"{buffer.name}{place} carries {', '.join(shown)}{_more(blocks)}")
    if not carried:
        return text
    listed = "; ".join(carried[:_SHOWN]) + _more(carried)
    return f"{text} Naming each block by its first tile, {listed}."


def _more(items: Sized) -> str:
    return f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else ""
