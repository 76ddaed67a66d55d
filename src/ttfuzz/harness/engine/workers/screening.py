"""Judging many programs quickly. Only the compiler as its users run it convicts or clears.

Each program is first compiled with the session's shortcuts. Every failure, and a steady sample of
the passes, is then compiled with none, in another process with another hash seed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ttfuzz.harness.engine.workers import flakiness
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.oracles.verdict import Judgement


def screen(context: WorkerContext, programs: Sequence[Any]) -> list[Judgement]:
    judgements: list[Judgement] = []
    while rest := programs[len(judgements) :]:
        turn = rest[: context.take_turn(len(rest))]
        with context.under(shortcuts=True):
            seen = context.judge(turn)
        for program, judgement in zip(turn, seen, strict=True):
            is_due = _is_to_confirm(context, judgement)
            judgements.append(confirmed(context, program, judgement) if is_due else judgement)
    return judgements


def _is_to_confirm(context: WorkerContext, seen: Judgement) -> bool:
    if seen.by_shortcut and not context.trusts_shortcuts:
        return True
    if seen.is_sound:
        return bool(seen.output or seen.refusal) and context.sample.takes(seen.reached)
    # Triage reruns a timeout, which would cost as long again here.
    return bool(seen.hash_seeds) and not flakiness.may_be_outside(seen)


def confirmed(context: WorkerContext, program: Any, seen: Judgement) -> Judgement:
    """The judgement that stands once another process has compiled the program."""
    with context.under(context.seeds.next):
        if (other := context.judge_if_other(program, seen.output)) is None:
            return context.stamped(seen)
    here = seen
    if seen.by_shortcut and not _is_alike(seen, other):
        (here,) = context.judge([program])
        # With threads, any of a kernel's several errors may come first.
        if not _is_alike(seen, here) and (seen.compared or here.compared):
            is_unexplained = here.is_sound and other.is_sound and _was_once(context, program, seen)
            context.trusts_shortcuts = False
            if is_unexplained:
                return seen
    elif seen.by_shortcut:
        here = other
    result = worse(context, program, here, other)
    return replace(result, reached=result.reached or seen.reached)


def _is_alike(one: Judgement, other: Judgement) -> bool:
    return (one.verdict, one.output) == (other.verdict, other.output)


def _was_once(context: WorkerContext, program: Any, seen: Judgement) -> bool:
    """A failure that the shortcuts do not bring back either may be a rare one of the compiler's."""
    if not (seen.verdict.is_bug and context.trusts_shortcuts):
        return False
    with context.under(shortcuts=True):
        return not _is_alike(seen, context.judge([program])[0])


def worse(context: WorkerContext, program: Any, here: Judgement, other: Judgement) -> Judgement:
    """Of the judgements of one program in two processes."""
    if here.verdict.is_bug:
        return replace(here, varies=not same_kind(here, other))
    other = flakiness.unless_unstable(here, other)
    if not other.verdict.is_bug or flakiness.is_habit_of_baseline(context, program, other):
        return here
    return replace(other, varies=True, emitted=here.emitted)
