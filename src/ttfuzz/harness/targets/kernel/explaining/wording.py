"""The sentences of a report: what went wrong, what should have happened, and what shows it."""

import re

from ttfuzz.harness.records.findings import Explanation
from ttfuzz.harness.targets.kernel.explaining.formulas import Formula, formula_of
from ttfuzz.harness.targets.kernel.explaining.wrong_tile import WrongTile
from ttfuzz.harness.targets.kernel.proving.trial import Trial
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import Legality, meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

_LONGEST_FORMULA = 160
_UNDER_RUN = "`ttfuzz run`, which runs a script on the simulator,"


def _spelled(kernel: Kernel, formula: Formula | None) -> str:
    """Nothing for one that is too long to take in."""
    if not formula:
        return ""
    text = formula.text(lambda tile: f"{kernel.tensors[tile.detail[0]].name}{list(tile.detail[1])}")
    return f"`{text}`" if len(text) <= _LONGEST_FORMULA else ""


def actual(kernel: Kernel, wrong: WrongTile | None) -> str:
    """With what was expected in its place. Nothing where no expression is known."""
    if not wrong:
        return ""
    due, got = _spelled(kernel, wrong.expected), _spelled(kernel, wrong.actual)
    if wrong.is_unwritten:
        return f"Tile `{wrong.name}` is never written{f'; expected {due}' * bool(due)}."
    got = f"{got} (all zeros)" if got and wrong.is_zero else "zeros" if wrong.is_zero else got
    return f"Tile `{wrong.name}` got {got}, expected {due}." if got and due else ""


def method(location: Explanation, *, was_run: bool) -> str:
    ran = "executed the emitted C++ on its own simulator of the chip, not on hardware"
    judged = "judged the IR after each pass with an interpreter"
    deeds = ", and ".join(
        [ran] * was_run + [judged] * bool(location.ir_before or location.ir_after)
    )
    return deeds and f"To establish this, the fuzzer ttfuzz {deeds}."


def without_message(pass_fault: str) -> str:
    """A race is the same in the IR as in the C++, where the report quotes it with its lines."""
    return re.sub(r"(has a race): .*", r"\1.", pass_fault)


def expected(kernel: Kernel, wrong: WrongTile | None) -> str:
    found = meaning(kernel)
    if found.legality == Legality.ILLEGAL:
        return f"A diagnostic that says that {VIOLATIONS[found.violation]}."
    text = "The kernel compiles and runs to its end"
    if found.legality == Legality.DECLINABLE:
        text = "Either a diagnostic, or a kernel that runs to its end"
    name, formula = (wrong.name, wrong.expected) if wrong else ("", None)
    for tensor, state in found.run.tensors.items():
        if state.written and not name:
            index, tile = min(state.written.items(), key=lambda item: item[0])
            name, formula = f"{tensor}{list(index)}", formula_of(*tile)
    due = _spelled(kernel, formula)
    return f"{text}, with {due} in `{name}`." if due else f"{text}."


def proof(judgement: Judgement, trial: Trial | None) -> str:
    """What running the reproducer does. `trial` is None if the bug shows without a launch."""
    if trial is None:
        if judgement.verdict is Verdict.WRONG_ACCEPT:
            return "It needs no device, and raises AssertionError because the kernel compiles."
        return "It fails while it compiles, with or without a device."
    if trial.verdict is None:
        shown = "It only compiles, since its result could not be stated"
        return f"{shown}. `ttfuzz check` shows the fault."
    if trial.assertion_fails:
        shown = "Its assertion fails on the simulator."
        if trial.verdict is not Verdict.WRONG_VALUE:
            shown += " What a chip gives may depend on timing and on what its memory held."
    elif trial.verdict is Verdict.HANG:
        shown = f"Expect it to hang a chip or ttsim. {_UNDER_RUN} reports the hang."
    elif trial.passes:
        shown = "It passes on its own inputs, and fails on those of `ttfuzz check`."
    elif trial.has_values:
        shown = (
            "Values may not show this fault: the assertion holds when the simulator goes on, "
            f"and may hold on a chip. {_UNDER_RUN} reports it."
        )
    else:
        shown = f"{_UNDER_RUN} stops at the fault, so the assertion was not reached."
    return f"{shown} With no device it compiles and prints the C++."
