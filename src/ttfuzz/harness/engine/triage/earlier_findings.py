"""What becomes of the findings that earlier runs left: they count for as long as they fail."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.search.batches import BatchOrders, run_batch
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.status.problems import Problem
from ttfuzz.harness.engine.triage.backlog import Backlog
from ttfuzz.harness.engine.triage.jobs import let_through, of_baseline
from ttfuzz.harness.engine.triage.rare_bugs import RareBugs
from ttfuzz.harness.engine.workers import waivers
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.flakiness import may_be_outside
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.oracles.header_notes import is_blind_to
from ttfuzz.oracles.verdict import Judgement


@dataclass(frozen=True)
class Retired:
    why: str
    known_as: str = ""


@dataclass(frozen=True)
class Reopened:
    """It goes to triage again. Until then it counts, unless it looks like a known bug."""

    counts: bool


def judged_again(
    pool: Pool, source: CaseSource, findings: Mapping[Path, Finding]
) -> Generator[Event, None, list[tuple[Finding, Case]]]:
    """Each finding, given by the path of its reproducer, with the gravest case of that."""
    items = [
        StoredFile(
            path,
            finding.source,
            as_written=finding.reduction == "none",
            may_be_flaky=finding.is_unsteady,
            hash_seeds=finding.hash_seeds,
        )
        for path, finding in findings.items()
    ]
    job = partial(run_batch, source=source, items=items, orders=BatchOrders())
    (judged,) = yield from pool.gather([job])
    results = []
    for path, finding in findings.items():
        case = max((each for each in judged if each.path == path), key=_gravity)
        # Whether it is known is for each run's own list to say.
        unlabelled = finding.model_copy(update={"known_as": ""})
        results.append((unlabelled, replace(case, clear_of=frozenset(finding.clear_of))))
    return results


def _gravity(case: Case) -> tuple[bool, bool]:
    return case.assessment.is_failure, not case.judgement.is_sound


def fate_of(
    finding: Finding, case: Case, run: Run, settings: Settings, backlog: Backlog, rare: RareBugs
) -> Finding | Retired | Reopened | Note | Problem:
    """The finding, brought up to date, if it stands as it is."""
    judgement, fails = case.judgement, case.assessment.is_failure
    if unjudged := _if_unjudged(finding, case, settings):
        return unjudged
    if not fails:
        # Passing says nothing new of the very build that was seen to fail at times.
        is_same_build = bool(run.build) and finding.build == run.build
        is_lucky = judgement.is_sound and not case.assessment.is_accepted
        if not (finding.is_flaky and is_same_build and is_lucky):
            return Retired(_why_no_failure(judgement))
        judgement = Judgement(finding.verdict, finding.detail, finding.symptom)
    is_reduced = finding.reduction == "complete" or finding.is_flaky
    if fails and not (
        finding.as_cause().could_give(judgement) and (is_reduced or not case.pickled)
    ):
        return Reopened(counts=not backlog.known_cause_of(case))
    # What is left of a reduced program is what its failure needs, so its trigger is evidence.
    seen = case.with_judgement(
        replace(judgement, first_bad_pass=finding.explanation.first_bad_pass)
    )
    has_say = finding.baseline and not (fails or finding.baseline_lacks or finding.baseline_stops)
    known = backlog.known_cause_of(seen) if is_reduced and not has_say else None
    if name := known.id if known else rare.excuse(seen, finding.repeated):
        return Retired(f"is the known bug {name}", name)
    if not fails:
        return finding
    if run.baseline:
        # The same path may hold another baseline by now.
        known_bug = let_through(case, backlog.causes, finding.explanation.first_bad_pass)
        now = of_baseline(case.assessment) | {"lets_through": known_bug if is_reduced else ""}
        finding = finding.model_copy(update=now)
    return _brought_up_to_date(finding, judgement, run)


def _if_unjudged(finding: Finding, case: Case, settings: Settings) -> Note | Problem | None:
    judgement, baseline = case.judgement, case.assessment.baseline
    opening = f"The earlier finding {finding.id}"
    if waivers.is_waived(judgement, settings):
        return Note(f"{opening} is not compared: {judgement.detail}")
    if causes := waivers.unwaived(judgement, settings):
        assert case.path
        advice = f"If it no longer matters, remove {case.path.parent}."
        return Problem(f"{opening} cannot be judged: {judgement.detail}. {advice}", causes)
    if is_blind_to(finding.symptom, judgement):
        return Problem(f"{opening} cannot be judged: the C++ was not checked against headers.")
    if baseline and judgement.verdict.is_bug and _says_nothing(baseline):
        said = f"still fails, and cannot be judged on the baseline: {baseline.detail}"
        return Problem(f"{opening} {said}.")
    return None


def _says_nothing(baseline: Judgement) -> bool:
    return may_be_outside(baseline) or not (baseline.is_sound or baseline.verdict.is_bug)


def _why_no_failure(judgement: Judgement) -> str:
    if judgement.verdict.is_bug:
        return "is no regression"
    return "is now refused, as it may be" if judgement.refusal else "now passes"


def _brought_up_to_date(finding: Finding, judgement: Judgement, run: Run) -> Finding:
    now: dict[str, object] = {"detail": judgement.detail, "listings": judgement.listings}
    now |= {"compiler_version": run.compiler_version, "verdict": judgement.verdict}
    if finding.build != run.build:
        now |= {"hash_seeds": judgement.hash_seeds}
    return finding.model_copy(update=now | {"build": run.build, "commit": run.commit})
