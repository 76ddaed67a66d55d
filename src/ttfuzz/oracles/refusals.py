"""Judges a compiler that made no kernel. A refusal passes only once it is shown to be due."""

import re
from dataclasses import replace

from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.diagnostics import is_documented
from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Judgement, Listing, Verdict
from ttfuzz.reference.kernel.language.errors import ILL_FORMED, IllFormed, Undefined, Unsupported
from ttfuzz.reference.kernel.meaning import Meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS, has_no_pipe_cycle
from ttfuzz.reference.kernel.rules.possible_refusals import grounds_for_refusal

# The kernel has excuses, and it takes an experiment to tell whether one of them is the cause.
UNEXPLAINED = "a refusal that was not shown to be due"


def judge_breakdown(failure: CompileFailure) -> Judgement | None:
    """What is so whatever the kernel means. None for a refusal."""
    if failure.kind == "unreadable":
        # With its names, or a waiver of one missing function would cover every other.
        symptom = f"unreadable compiler output: {_symptom(failure.message, keeps_names=True)}"
        return Judgement(Verdict.UNSUPPORTED, failure.message, symptom)
    if failure.kind == "timeout":
        detail = f"the compiler did not finish: {failure.message}"
        return Judgement(Verdict.CRASH, detail, "compiler-timeout")
    if failure.kind == "abort":
        return _failed(Verdict.CRASH, "the compiler aborted", failure)
    return None


def judge_traceback(failure: CompileFailure) -> Judgement:
    place = f" (raised in {failure.raised_in})" if failure.raised_in else ""
    failed = _failed(Verdict.WRONG_REJECT, "a Python traceback in place of a diagnostic", failure)
    return replace(failed, detail=failed.detail + place)


def judge_without_meaning(
    error: Undefined | Unsupported, failure: CompileFailure
) -> Judgement | None:
    """None if it takes the kernel's meaning to tell."""
    if (breakdown := judge_breakdown(failure)) and breakdown.verdict.is_bug:
        return breakdown
    if failure.raised_in:
        return judge_traceback(failure)
    if not isinstance(error, IllFormed) or failure.kind != "diagnostic":
        return None
    if is_documented(f"illegal:{error.rule}", failure.message):
        how_we_know = "this is its documented diagnostic"
    elif error.site and _points_at(failure, error.site.line):
        how_we_know = "the diagnostic points at that line"
    else:
        return None
    return _rightly(RIGHTLY_REJECTED, failure, f"{ILL_FORMED[error.rule]}, and {how_we_know}")


def _points_at(failure: CompileFailure, line: int) -> bool:
    is_there = re.search(rf"--> .*:{line}:\d+$", failure.log, re.MULTILINE)
    return bool(is_there) and not is_documented("lacking-function", failure.message)


def judge_failure(meaning: Meaning, failure: CompileFailure) -> Judgement:
    if breakdown := judge_breakdown(failure):
        return breakdown
    if failure.kind == "diagnostic":
        named = tuple(each for each in meaning.excuses if is_documented(each, failure.message))
        if named:
            judgement = due(failure, named[0], "this is its documented diagnostic")
            return replace(judgement, declined_for=named)
    if failure.raised_in:
        return judge_traceback(failure)
    if doubt := next(grounds_for_refusal(meaning.run.kernel, meaning.outlines), ""):
        return not_judged(failure, f"a refused kernel with {doubt}")
    if failure.kind == "traceback":
        return judge_traceback(failure)
    claims_cycle = is_documented("illegal:pipe-deadlock", failure.message)
    if claims_cycle and not meaning.violation and has_no_pipe_cycle(meaning.outlines, meaning.run):
        return undue(failure, "a kernel whose pipes have no cycle was rejected")
    if meaning.excuses:
        return not_judged(failure, UNEXPLAINED)
    return undue(failure, "a legal kernel was rejected")


def due(failure: CompileFailure, excuse: str, how_we_know: str) -> Judgement:
    violation = VIOLATIONS.get(excuse.removeprefix("illegal:"))
    symptom = RIGHTLY_REJECTED if violation else DECLINED
    cause = violation or f"the kernel has {excuse}"
    return _rightly(symptom, failure, f"{cause}, and {how_we_know}")


def _rightly(symptom: str, failure: CompileFailure, evidence: str) -> Judgement:
    detail = f"{symptom}: {failure.message}"
    return Judgement(Verdict.PASS, detail, symptom, evidence=evidence, refusal=failure.message)


def undue(failure: CompileFailure, why: str) -> Judgement:
    return replace(_failed(Verdict.WRONG_REJECT, why, failure), refusal=failure.message)


def not_judged(failure: CompileFailure, why: str) -> Judgement:
    detail = f"{why}: {failure.message}"
    return Judgement(Verdict.UNSUPPORTED, detail, why, refusal=failure.message)


def is_same_refusal(one: CompileFailure, other: object) -> bool:
    return isinstance(other, CompileFailure) and signature(one) == signature(other)


def signature(failure: CompileFailure) -> tuple[str, str]:
    return failure.kind, _symptom(failure.message)


def _failed(verdict: Verdict, what: str, failure: CompileFailure) -> Judgement:
    log = Listing("compiler", "text", failure.log or failure.message)
    return Judgement(
        verdict, f"{what}: {failure.message}", _symptom(failure.message), listings=(log,)
    )


def _symptom(message: str, keeps_names: bool = False) -> str:
    """The message without what changes as a kernel shrinks: types, names and numbers."""
    text = re.sub(r"[(<{\[].*", "", message) or message
    if not keeps_names:
        text = re.sub(r"'(?!\w+\.\w)[^']*'|`[^`]*`(?=\s)", "_", text)
        text = re.sub(r"'(\w+)\.\w+'", r"'\1._'", text)
    return re.sub(r"\d+", "N", text).strip()[:120]
