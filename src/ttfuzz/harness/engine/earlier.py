"""Findings that earlier runs left in the folder count for as long as they still fail."""

from collections.abc import Callable, Generator
from functools import partial

from ttfuzz.harness.engine import cases
from ttfuzz.harness.engine.backlog import Backlog
from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.pool import Pool
from ttfuzz.harness.records.corpus import Stored
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.oracles.verdict import Judgement


def review(
    run: Run,
    store: OutputFolder,
    pool: Pool,
    recipe: cases.CaseSource,
    backlog: Backlog,
    check_in: Callable[[], None],
) -> Generator[Event, None, list[tuple[Finding, Case | None]]]:
    """Those that stand, each brought up to date or else with its failure to triage afresh."""
    earlier = {
        store.folder_of(finding) / finding.reproducer_name: finding
        for finding in store.findings()
        if (finding.target, finding.compiler, finding.baseline)
        == (run.target, run.compiler, run.baseline)
    }
    if not earlier:
        return []
    items = [
        Stored(path, f.source, as_written=f.reduction == "none", may_be_flaky=f.is_flaky)
        for path, f in earlier.items()
    ]
    (judged,) = yield from pool.gather(
        [partial(cases.run_batch, recipe=recipe, items=items)], check_in
    )
    standing: list[tuple[Finding, Case | None]] = []
    for path, finding in earlier.items():
        case = max((each for each in judged if each.path == path), key=_gravity)
        judgement, fails = case.judgement, case.assessment.is_failure
        # Passing says nothing new of the very build that was seen to fail at times.
        lucky = finding.is_flaky and bool(run.build) and finding.build == run.build
        if lucky and not fails and judgement.is_sound and not case.assessment.is_accepted:
            judgement, fails = Judgement(finding.verdict, finding.detail, finding.symptom), True
        known = any(c.known and c.explains(case.features, judgement) for c in backlog.causes)
        if not (judgement.is_sound or judgement.verdict.is_bug):
            run.problems.append(
                f"The earlier finding {finding.id} cannot be judged: {judgement.detail}. "
                f"If it no longer matters, remove {path.parent}."
            )
        elif known or not fails:
            store.retire(finding)
            yield Note(f"The earlier finding {finding.id} is now fixed or known: retired.")
        elif not case.assessment.is_failure:
            standing.append((finding, None))
        elif finding.as_cause().could_give(judgement) and (
            finding.reduction == "complete" or finding.is_flaky
        ):
            now = {"detail": judgement.detail, "listings": judgement.listings}
            now |= {"compiler_version": run.compiler_version, "verdict": judgement.verdict}
            standing.append((finding.model_copy(update=now | {"build": run.build}), None))
        else:
            standing.append((finding, case))
    return standing


def _gravity(case: Case) -> tuple[bool, bool]:
    return case.assessment.is_failure, not case.judgement.is_sound
