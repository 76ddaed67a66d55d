"""Judges what a compiler made of a kernel, short of running it."""

from collections.abc import Sequence
from dataclasses import replace

from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.oracles.observation import Place
from ttfuzz.oracles.refusals import judge_failure
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict
from ttfuzz.reference.kernel.language.errors import IllFormed, Undefined, Unsupported
from ttfuzz.reference.kernel.meaning import Legality, Meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS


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
    """A text that is launched with several sets of nodes is listed once."""
    return tuple(
        Listing(name, "cpp", cpp, tuple(p.line for p in places if p.thread == name))
        for name, cpp in {thread.name: thread.cpp for thread in kernel.threads}.items()
    )


def judge_twice_compiled(judgements: Sequence[Judgement]) -> Judgement:
    """One judgement for each distinct output that the compiler gave for one call."""
    worst = max(judgements, key=lambda judgement: judgement.verdict.is_bug)
    if len({judgement.output for judgement in judgements}) == 1:
        return worst
    detail = "two compilations of this call gave different output"
    if worst.verdict.is_bug:
        return replace(worst, detail=f"{worst.detail} [{detail}]")
    return Judgement(Verdict.CRASH, detail, "unstable-output")
