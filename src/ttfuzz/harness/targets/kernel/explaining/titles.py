"""A title in upstream's style: a sentence that says what goes wrong, and when.

What goes wrong comes from the fault. When comes from the conditions that it was shown to need.
"""

import re
from collections.abc import Sequence
from string import ascii_lowercase

from ttfuzz.harness.targets.kernel.explaining.circumstances import narrowed, spelled
from ttfuzz.harness.targets.kernel.explaining.conditions import COMMON, needed
from ttfuzz.harness.targets.kernel.explaining.formulas import Formula
from ttfuzz.harness.targets.kernel.explaining.mechanism import is_about_addresses
from ttfuzz.harness.targets.kernel.explaining.wrong_tile import WrongTile
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.language.options import RELEASED
from ttfuzz.reference.kernel.meaning import Meaning, meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

# By the rule of the simulator that was broken.
_FAULTS = {
    "deadlock": "The kernel deadlocks",
    "runaway-loop": "A loop never ends",
    "leftovers": "A buffer ends with the wrong number of tiles",
    "pop-without-wait": "More tiles are popped than were waited for",
    "push-without-reserve": "More tiles are pushed than were reserved",
    "pop-across-end": "A pop crosses the end of its buffer",
    "push-across-end": "A push crosses the end of its buffer",
    "read-outside-window": "A tile is read outside the acquired block",
    "write-outside-window": "A tile is written outside the reserved block",
    "read-past-end": "A read runs past the end of its buffer",
    "write-past-end": "A write runs past the end of its buffer",
    "poison-read": "Unwritten or popped data reaches the result",
    "missing-init": "An operation runs without its init",
    "wrong-init": "An operation runs under another's init",
    "wrong-format": "A buffer is read or packed in the wrong data format",
    "wrong-unpack-mode": "A float32 buffer is unpacked in the wrong mode",
    "full-fp32-row-reduction": "A full-fp32 row reduction gives zeros",
    "row-broadcast-in-wide-dst": "A row broadcast into a 32-bit DST is corrupted",
    "dst-without-acquire": "DST is written without `tile_regs_acquire`",
    "dst-without-wait": "DST is packed without `tile_regs_wait`",
    "dst-capacity": "A DST slot past the last is used",
    "dst-undefined": "A DST slot is read before it is written",
    "dst-restarted": "An init discards a live value in DST",
    "tile-outside-tensor": "A copy addresses a tile outside its tensor",
    "accessor-page-size": "A tensor is addressed with the wrong page size",
    "accessor-arguments": "A tensor is addressed with another's accessor arguments",
    "missing-argument": "A thread reads an argument that it is not given",
    "too-many-arguments": "A thread is given more arguments than tt-metal takes",
    "two-threads-on-processor": "A node is given two threads of one role",
    "lost-state": "A transfer uses a state that another has replaced",
    "oversized-packet": "A one-packet transfer is larger than a packet",
    "unallocated-buffer": "A buffer is used on a node that lacks it",
    "unallocated-semaphore": "A semaphore is used that was not allocated",
    "overlapping-lifetimes": "Two live buffers share memory",
    "l1-exceeded": "The launch needs more L1 than there is",
    "code-too-large": "The kernel's code is too large to load",
    "multicast-count": "A multicast counts its receivers wrongly",
    "read-races-write": "A read races with a write",
    "write-races-read": "A write races with a read",
    "write-races-write": "Two writes race",
    "write-at-exit": "The kernel ends before its write is sent",
    "lost-increment": "A semaphore's increment can be lost",
    "format-changed-while-packing": "The packer's format changes under a queued pack",
    "schedule-dependent-result": "The result depends on timing",
    "misprint": "What is printed differs from the source",
    "invalid-cpp": "The emitted C++ does not compile",
    "compiler-timeout": "The compiler does not finish",
    "unstable-output": "Two compilations of one kernel differ",
}
_ON_BUFFERS = re.compile("pop|push|window|past-end|leftovers")
_PLACE_OF_SUM, _OVERWRITES = "`+=` is ", "overwrites the block"
_LONGEST_FORMULAS, _LONGEST = 56, 128


def title(
    kernel: Kernel,
    judgement: Judgement,
    passing: Sequence[Kernel] = (),
    wrong: WrongTile | None = None,
    dying_pass: str = "",
    failing: Sequence[Kernel] = (),
) -> str:
    """`passing` are neighbours that the compiler gets right, and `failing` fail alike."""
    found = meaning(kernel)
    area = "pipes" if kernel.nets else "dfb" if found.violation else _area(found, judgement)
    tags = f"[ttl]{f'[{area}]' * bool(area)}{'[IR-level]' * ('ir-release' in found.features)}"
    said = _sentence(kernel, judgement, needed(kernel, passing, failing), wrong, dying_pass)
    # Nothing says as much as a new option without which it passes.
    given = [each for each in _options(kernel) if any(each not in _options(p) for p in passing)]
    options = [f"`{each}`" for each in given if each not in RELEASED and f"`{each}`" not in said]
    return f"{tags} {said}" + f", under {' and '.join(options)}" * bool(options)


def _options(kernel: Kernel) -> list[str]:
    return [*dict.fromkeys(each for call in each_call(kernel) for each in call.options)]


def _sentence(
    kernel: Kernel,
    judgement: Judgement,
    needs: dict[str, str],
    wrong: WrongTile | None,
    dying_pass: str,
) -> str:
    found = meaning(kernel)
    if judgement.verdict is Verdict.WRONG_ACCEPT:
        return f"No diagnostic when {VIOLATIONS[found.violation]}"
    effect = _effect(found, judgement, wrong, dying_pass)
    clauses = _telling(needs, has_formula=" gives " in effect)
    place = next((each for each in clauses if each.startswith(_PLACE_OF_SUM)), "")
    if place and effect == f"`+=` {_OVERWRITES}":
        clauses.remove(place)
        effect = f"`+=` {place.removeprefix(_PLACE_OF_SUM)} {_OVERWRITES}"
    if len(effect) + len(" and ".join(clauses)) > _LONGEST:
        clauses = clauses[:1]
    when = narrowed(" and ".join(clauses), kernel)
    return f"{effect}{f' when {when}' * bool(when)}"


def _area(found: Meaning, judgement: Judgement) -> str:
    is_about_blocks = _ON_BUFFERS.search(judgement.symptom) or "held-blocks" in found.features
    return "dfb" if judgement.verdict.is_miscompile and is_about_blocks else ""


def _effect(found: Meaning, judgement: Judgement, wrong: WrongTile | None, dying: str) -> str:
    verdict, detail = judgement.verdict, judgement.detail
    # A result made of the wrong tiles says more than the count that went astray on the way.
    if _ON_BUFFERS.search(judgement.symptom) and wrong and wrong.actual and wrong.actual.inputs:
        return _wrong_value(found, wrong)
    if is_about_addresses(judgement):
        return "Different addresses overwrite each other at a pipe's sender"
    if judgement.symptom in _FAULTS:
        return _FAULTS[judgement.symptom]
    if verdict is Verdict.WRONG_VALUE:
        if wrong:
            return _wrong_value(found, wrong)
        is_stray = "should not be" in detail
        return "A tile is written that no copy names" if is_stray else "The result is wrong"
    if verdict is Verdict.WRONG_REJECT:
        if illegal := re.search(r"failed to legalize operation '([\w.]+)'", detail):
            return f"`{illegal[1]}` fails to legalize"
        if "at launch" in detail:
            return "The launch fails"
        if raised := re.search(r"traceback.*?: (\w+(?:Error|Exception))\b", detail):
            return f"The compiler raises {raised[1]}"
        return "A legal kernel is rejected"
    if detail.startswith("the compiler aborted"):
        return f"`{dying}` aborts" if dying else "The compiler aborts"
    if verdict is Verdict.HANG:
        return "The kernel hangs"
    does = "races" if verdict is Verdict.RACE else "faults"
    return f"The emitted code {does} ({judgement.symptom})"


def _wrong_value(found: Meaning, wrong: WrongTile) -> str:
    expected, actual = wrong.expected, wrong.actual
    if wrong.is_unwritten:
        return "A tile of the result is never written"
    if not expected:
        return "The result is wrong"
    if actual and _is_overwritten(found, expected, actual):
        return f"`+=` {_OVERWRITES}"
    if expected.function == "input":
        is_another = actual and actual.function == "input"
        return "The wrong tile reaches the output" if is_another else "A copied tile is corrupted"
    tiles = list(dict.fromkeys(expected.inputs + (actual.inputs if actual else [])))
    letters = dict(zip(tiles, ascii_lowercase, strict=False))
    texts = [each.text(lambda t: letters.get(t, "_")) for each in (expected, actual) if each]
    if len("".join(texts)) <= _LONGEST_FORMULAS:
        return f"`{texts[0]}` gives {f'`{texts[1]}`' if actual else 'wrong values'}"
    if actual and _functions(actual) == _functions(expected):
        pairs = zip(expected.parts(), actual.parts(), strict=True)
        misreading = [due.function for due, got in pairs if due.args != got.args]
        return (
            f"{spelled(misreading[-1] if misreading else expected.function)} reads the wrong tile"
        )
    return f"The result of {spelled(expected.function)} is wrong"


def _functions(formula: Formula) -> list[str]:
    return [part.function for part in formula.parts()]


def _is_overwritten(found: Meaning, expected: Formula, actual: Formula) -> bool:
    """Whether a sum that only `+=` can have made has lost its first terms."""
    if "accumulate" not in found.features or found.features & {"op:add", "op:matmul"}:
        return False
    due, got = _addends(expected), _addends(actual)
    return len(got) < len(due) and due[-len(got) :] == got


def _addends(formula: Formula) -> list[Formula]:
    if formula.function != "add":
        return [formula]
    return [*_addends(formula.args[0]), formula.args[1]]


def _telling(needs: dict[str, str], has_formula: bool) -> list[str]:
    """At most two, and no two of one topic."""
    # A formula shows how the expression is built, but not that two tiles are of one block.
    said = ("expression", "functions") if has_formula else ("operands",)
    chosen: dict[str, str] = {}
    for clause, topic in needs.items():
        ending = " ".join(clause.split()[-2:])
        if topic not in said and not any(ending in earlier for earlier in chosen.values()):
            chosen.setdefault(topic, clause)
    # What is in so many kernels only lengthens a title that has more to say.
    rare = [clause for topic, clause in chosen.items() if topic not in COMMON]
    return rare[:2] or [*chosen.values()][:1]
