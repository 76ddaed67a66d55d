"""Refusals that are new since the baseline, and the settings' way to accept one."""

import ast
import builtins
import re
from collections.abc import Iterable
from dataclasses import replace

from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Judgement, Listing, Verdict

# The symptom of a pass that rests on `accepted_refusals`, or on a shipped acceptance.
ACCEPTED = "accepted refusal"
# What differs from program to program: numbers, quoted names, types and places.
_PARTICULAR = re.compile(r"'[^']*'|`[^`]*`|\"[^\"]*\"|[(<{\[].*[)>}\]]|\S*\d\S*|[\x00-\x1f]")
# In a line of `accepted_refusals` it stands for any text.
ANYTHING = "<*>"
_ANYTHING = re.escape(ANYTHING)
# Types in brackets, values of MLIR, addresses, and numbers that are no part of a name or an issue.
_NUMBERS_AND_TYPES = r"\('[^']*<[^']*'\)|[%@][\w.]+|0x[0-9a-f]+|(?<![\w#])(?:\d+x)*\d+"
# A shorter fragment would accept diagnostics that nobody has seen.
_SHORTEST_FRAGMENT, _LONGEST_FRAGMENT = 12, 300


def is_declined(judgement: Judgement) -> bool:
    """Refused, with a right to or perhaps with one. Only a baseline can say more."""
    if judgement.verdict is Verdict.UNSUPPORTED:
        return bool(judgement.refusal)
    return judgement.verdict is Verdict.PASS and judgement.symptom == DECLINED


def ran_right(judgement: Judgement) -> bool:
    refused = judgement.refusal or judgement.symptom in (DECLINED, RIGHTLY_REJECTED)
    return judgement.verdict is Verdict.PASS and not refused


def diagnostic(judgement: Judgement) -> str:
    """What the compiler said of a program that it should not have refused, if it did."""
    is_wrong = judgement.verdict is Verdict.WRONG_REJECT
    return (judgement.refusal or judgement.detail) if is_wrong else ""


def fragment(text: str, source: str = "") -> str:
    """A diagnostic's first line, left open where other programs than `source` differ from it."""
    line = text.strip().partition("\n")[0].strip()
    if len(line) > _LONGEST_FRAGMENT:
        # Its end may have been cut off, at a place that differs too.
        line = line[:_LONGEST_FRAGMENT].rpartition(" ")[0] or line
    own_names = "|".join(map(re.escape, _own_names(source)))
    own = rf"|(?<![\w.])(?<!attribute ')(?:{own_names})(?![\w(]|\.\w)" if own_names else ""
    opened = re.sub(_NUMBERS_AND_TYPES + own, ANYTHING, line)
    opened = re.sub(rf"{_ANYTHING}(?:[ ,:x]*{_ANYTHING})+", ANYTHING, opened)
    opened = re.sub(rf"^\W*{_ANYTHING}(?:[^\w\s]*\s)?", "", opened).removesuffix(ANYTHING)
    if len(opened.replace(ANYTHING, "")) < _SHORTEST_FRAGMENT:
        opened = line
    # A function at either end must not stand for those whose names it is part of.
    functions, words = set(re.findall(r"\.(\w+)\(", source)), re.split(r"\W", opened)
    return " " * (words[0] in functions) + opened + " " * (words[-1] in functions)


def _own_names(source: str) -> set[str]:
    """Those that its author chose. MLIR marks them itself."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return set()
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return (
        {node.id for node in nodes if isinstance(node, ast.Name)}
        | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        | {node.arg for node in nodes if isinstance(node, ast.arg)}
    ).difference(imported, dir(builtins))


def accepts(line: str, said: str) -> bool:
    """A diagnostic counts as having a space at each end of each of its lines."""
    padded = " " + said.replace("\n", " \n ") + " "
    return any(_has_in_order(text, line.split(ANYTHING)) for text in (said, padded))


def _has_in_order(text: str, parts: list[str]) -> bool:
    end = 0
    for part in parts:
        if (start := text.find(part, end)) < 0:
            return False
        end = start + len(part)
    return True


def _gist(text: str) -> str:
    """The longest part of a diagnostic's first line that stays as its program shrinks."""
    line = text.strip().partition("\n")[0].strip()
    longest = max((part.strip(" :;,.") for part in _PARTICULAR.split(line)), key=len)
    return longest if len(longest) >= _SHORTEST_FRAGMENT else line


def revised(
    judgement: Judgement,
    baseline: Judgement | None,
    accepted: Iterable[str] = (),
    deliberate: frozenset[str] = frozenset(),
) -> Judgement:
    """A compiler may decline a program only for as long as it has never compiled it rightly."""
    is_new = is_declined(judgement) and baseline is not None and ran_right(baseline)
    feature = next((each for each in judgement.declined_for if each in deliberate), None)
    if feature and (is_new or judgement.verdict is Verdict.UNSUPPORTED):
        why = f"it has {feature}, which newer compilers refuse on purpose, in these words"
        return _accepted(judgement, why, judgement.refusal)
    if is_new:
        said = judgement.refusal or judgement.detail
        judgement = replace(
            judgement,
            verdict=Verdict.WRONG_REJECT,
            detail=f"the baseline compiles this correctly, and it is now refused: {said}",
            symptom=f"newly refused: {re.sub(r'[0-9]+', 'N', _gist(said))}",
            evidence="",
            refusal=said,
            listings=judgement.listings or (Listing("compiler", "text", said),),
        )
    said = diagnostic(judgement)
    if said and (line := next((line for line in accepted if accepts(line, said)), None)):
        return _accepted(judgement, f"the settings accept refusals that say {line!r}", said)
    return judgement


def _accepted(judgement: Judgement, why: str, said: str) -> Judgement:
    accepted = Judgement(Verdict.PASS, f"{why}: {said}", ACCEPTED, evidence=why, refusal=said)
    return replace(accepted, output=judgement.output, subject=judgement.subject)
