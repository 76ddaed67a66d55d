"""What one commit's compiler does with a file, and whether that is the bug that is followed."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness.engine.commands.bisect_releases import LACKING, check_on
from ttfuzz.harness.engine.search.case_source import load
from ttfuzz.harness.engine.workers import flakiness
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.causes import kind_of
from ttfuzz.harness.records.output_folder import finding_of
from ttfuzz.harness.support import storage
from ttfuzz.oracles.header_notes import is_blind_to
from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Verdict

_WORDS = {
    "passes": "passes",
    "refused": "refuses the file",
    "unjudged": "cannot be judged",
    "unbuilt": "does not build",
}


class Trial(BaseModel):
    outcome: Literal["fails", "passes", "refused", "unjudged", "unbuilt"]
    verdict: Verdict | None = None
    symptom: str = ""
    first_bad_pass: str = ""
    detail: str = ""

    @property
    def kind(self) -> str:
        return kind_of(self.verdict, self.symptom) if self.verdict else ""

    def __str__(self) -> str:
        where = f" in {self.first_bad_pass}" * bool(self.first_bad_pass)
        said = _WORDS.get(self.outcome, f"{self.verdict}{where}")
        return ": ".join(filter(None, [said, self.detail]))


def try_compiler(context: WorkerContext, path: Path) -> Trial:
    seen, finding = check_on(context, context.compiler, path), finding_of(path)
    program, bad_pass = load(context.target, storage.read_text(path)), ""
    if program is not None and finding and finding.is_unsteady and seen.is_sound:
        seen = flakiness.first_bug(context, program, finding.hash_seeds) or seen
    if program is not None and seen.verdict.is_miscompile:
        with context.as_in(finding.hash_seeds if finding else ()):
            bad_pass = context.session().first_bad_pass(program)
    outcome: Literal["fails", "passes", "refused", "unjudged"] = "unjudged"
    if seen.verdict.is_bug:
        outcome = "fails"
    elif seen.symptom in (LACKING, DECLINED) or (seen.refusal and seen.symptom != RIGHTLY_REJECTED):
        outcome = "refused"
    elif seen.is_sound and not (finding and is_blind_to(finding.symptom, seen)):
        outcome = "passes"
    detail = seen.detail.strip().partition("\n")[0][:300] * (outcome != "passes")
    return Trial(
        outcome=outcome,
        verdict=seen.verdict,
        symptom=seen.symptom,
        first_bad_pass=bad_pass,
        detail=detail,
    )


def same_bug(bug: Trial, other: Trial) -> bool:
    """A miscompile may change its symptom if it keeps its pass. Else only the symptom tells."""
    if other.outcome != "fails" or other.kind != bug.kind:
        return False
    if bug.first_bad_pass and other.first_bad_pass:
        return bug.first_bad_pass == other.first_bad_pass
    return (bug.verdict, bug.symptom) == (other.verdict, other.symptom)
