"""Stored files that are not in the stored form: each call is judged as the file makes it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from ttfuzz.harness.engine.workers import flakiness
from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.oracles.verdict import Judgement, Verdict

_Calls: TypeAlias = Sequence[tuple[Any, Judgement]]

_NO_PROGRAM = Judgement(Verdict.UNSUPPORTED, "it holds no program", "no program")
_NOT_REACHED = Judgement(Verdict.UNSUPPORTED, "the script stops sooner", "call not reached")


def judge_script(context: WorkerContext, script: StoredFile) -> list[Case]:
    """A failure that needs the script around it has no program to reduce, and is rerun here."""
    cases, calls = [], _assess(context, script)
    rerun: list[tuple[Any, Assessment]] | None = None
    judged = [(program, assessment.judgement) for program, assessment in calls]
    for place, (program, assessment) in enumerate(calls):
        origin = str(script.path) if len(calls) == 1 else f"{script.path}, call {place + 1}"
        origin += f", on {script.chip.title()}" * bool(script.chip)
        case = case_of(context.target, program, origin, assessment)
        if assessment.is_failure and not _fails_alone(context, program, assessment):
            with context.as_in(assessment.judgement.hash_seeds):
                rerun = rerun or _assess(context, script)
            match = _counterpart(judged, place, [(p, a.judgement) for p, a in rerun])
            second = Assessment(_NOT_REACHED) if match is None else rerun[match][1]
            again = _fails_alike(second, assessment)
            case = replace(case, source=script.source, pickled=b"", repeated=(1 + again, 2))
            is_shared = second.judgement.verdict.is_bug and not second.is_failure
            if is_shared or (not again and flakiness.may_be_outside(assessment.judgement)):
                case = replace(case, assessment=second)
        cases.append(replace(case, path=script.path))
    return cases


def _assess(context: WorkerContext, script: StoredFile) -> list[tuple[Any, Assessment]]:
    calls = context.check(script.path, chip=script.chip) or [(None, _NO_PROGRAM)]
    answers: Sequence[Judgement | None] = [None] * len(calls)
    if context.baseline and any(context.in_doubt(j) or j.warnings for _, j in calls):
        theirs = context.check(script.path, on_baseline=True, chip=script.chip)
        matches = (_counterpart(calls, place, theirs) for place in range(len(calls)))
        answers = [_NOT_REACHED if match is None else theirs[match][1] for match in matches]
    results = []
    for (program, judgement), answer in zip(calls, answers, strict=True):
        assessment = context.assessment_of(program, judgement, answer)
        judgement = _if_ours_to_judge(assessment.judgement, assessment.baseline)
        results.append((program, replace(assessment, judgement=judgement)))
    return results


def _counterpart(calls: _Calls, place: int, others: _Calls) -> int | None:
    """The same call in another run of the script, which may have left out other repeats."""
    program, subject = calls[place][0], calls[place][1].subject
    if program is None and not subject and calls[place][1].refusal:
        # A refusal ended the script, so it stands for the next call, which was never made.
        made = {judgement.subject for _, judgement in calls[:place]}
        return next((i for i, (_, other) in enumerate(others) if other.subject not in made), None)
    turn = sum(judgement.subject == subject for _, judgement in calls[:place])
    same_subject = [i for i, (_, judgement) in enumerate(others) if judgement.subject == subject]
    in_turn = same_subject[turn : turn + 1]
    # A repeat that was left out has the verdict of the first call with its program.
    candidates = (*in_turn, *same_subject, *range(len(others))) if program is not None else ()
    same_program = [i for i in candidates if others[i][0] == program]
    return next(iter(same_program or in_turn), None)


def _if_ours_to_judge(judgement: Judgement, baseline: Judgement | None) -> Judgement:
    """With no baseline to pass it, a failure that may be the script's own is no compiler bug."""
    if judgement.cause_unknown and not judgement.compared and baseline is None:
        return replace(judgement, verdict=Verdict.UNSUPPORTED)
    return judgement


def _fails_alone(context: WorkerContext, program: Any, assessment: Assessment) -> bool:
    return program is not None and _fails_alike(context.assess([program])[0], assessment)


def _fails_alike(one: Assessment, other: Assessment) -> bool:
    return one.is_failure and same_kind(one.judgement, other.judgement)
