"""A bug that a history remembers: its reproducers, and the issue that it was filed as."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness.records.causes import ANY_SYMPTOM, Cause
from ttfuzz.harness.records.findings import Finding, Name
from ttfuzz.harness.records.history.nights import Sighting
from ttfuzz.harness.records.known_bugs import Entry, KnownBug
from ttfuzz.harness.support import storage
from ttfuzz.oracles.verdict import Judgement


class Form(BaseModel):
    """One of a bug's reproducers. A bug gets another where it is found outside the triggers."""

    id: Name
    # Derived by a run, or taken from a known list. With none, the finding's own is used.
    triggers: list[list[str]] = []
    # The `fingerprint` of each finding that was put down to it.
    findings: list[str] = []


class Issue(BaseModel):
    repository: str
    number: int
    url: str
    # The night on which ttfuzz filed it, if it did.
    night: str = ""
    # The change of state that it was last told of, as "STATE NIGHT".
    told: str = ""


class Bug(BaseModel):
    version: Literal[1] = 1
    id: Name
    # Whether it is an entry of a known list, whose id it then has, and that entry's link.
    is_listed: bool = False
    link: str = ""
    # The first has the bug's id.
    forms: list[Form]
    # The reproducer of another bug that this one turned out to repeat, once it was reduced.
    same_as: str = ""
    issue: Issue | None = None


def fingerprint(finding: Finding) -> str:
    return storage.short_hash(finding.source, finding.kind)


def is_settled(finding: Finding) -> bool:
    """Whether no run would reduce it further."""
    return finding.reduction == "complete" or finding.is_flaky


def fails_alike(one: Finding, other: Finding) -> bool:
    """In one way and in one place, so that a derived trigger may say that they are one bug."""
    marks = {
        (
            f.kind,
            f.first_bad_pass or f.explanation.passes_in_doubt,
            f.cures,
            f.is_flaky,
            f.cause_unknown,
        )
        for f in (one, other)
    }
    return len(marks) == 1 and one.reduction == other.reduction == "complete"


def fitting_trigger(entry: Entry, finding: Finding) -> frozenset[str]:
    """The entry's most particular one that a reduced finding has, if the two fail alike."""
    cause = Cause(entry.id, entry.verdict, entry.symptom or ANY_SYMPTOM, (), True, entry.passes)
    failure = Judgement(finding.verdict, "", finding.symptom, first_bad_pass=finding.first_bad_pass)
    if finding.reduction != "complete" or not cause.could_give(failure):
        return frozenset()
    held = (trigger for trigger in entry.triggers if trigger <= {*finding.features})
    return max(held, key=len, default=frozenset())


def entry_for(
    finding: Finding, listed: Iterable[KnownBug], seen: Mapping[str, Sighting]
) -> KnownBug | None:
    """Where an entry's reproducer failed or passed, the run has told the two apart by trials."""
    telling = Sighting.FAILS, Sighting.PASSES, Sighting.QUIET
    untried = (bug for bug in listed if seen.get(bug.entry.id) not in telling)
    best = max(untried, key=lambda bug: len(fitting_trigger(bug.entry, finding)), default=None)
    return best if best and fitting_trigger(best.entry, finding) else None


@dataclass
class Reproducer:
    """A form, with what its folder holds."""

    bug: Bug
    form: Form
    folder: Path
    # Without its listings and its explanation, of which a year has too many.
    finding: Finding

    @property
    def path(self) -> Path:
        return self.folder / self.finding.reproducer_name

    @property
    def is_entry(self) -> bool:
        """Whether it is a copy of a known list's, and no finding."""
        return self.bug.is_listed and self.form.id == self.bug.id

    @property
    def triggers(self) -> tuple[frozenset[str], ...]:
        """None until it is reduced, since the features of a large program are mostly chance."""
        own = [self.finding.trigger] if self.finding.trigger and is_settled(self.finding) else []
        return tuple(map(frozenset, self.form.triggers or own))

    def as_known(self) -> KnownBug:
        finding = self.finding
        # Unlike a user's entry it may have no trigger, and is then only rerun.
        entry = Entry.model_construct(
            id=self.form.id,
            title=finding.title,
            link=self.bug.link,
            verdict=finding.verdict,
            symptom=finding.symptom or None,
            flaky=finding.is_unsteady,
            passes=finding.as_cause().passes,
            reproducer=self.path,
            triggers=self.triggers,
        )
        return KnownBug(entry, self.path.absolute(), finding.source, finding.hash_seeds, True)

    def has_cause_of(self, other: Finding) -> bool:
        """As within a run, if both are reduced. Other compilers have other options to cure it."""
        if self.is_entry or "none" in (self.finding.reduction, other.reduction):
            return not self.is_entry and self.finding.is_flaky and self.finding.same_cause(other)
        is_alike = self.finding.compiler_version == other.compiler_version
        return self.finding.same_cause(
            other if is_alike else other.model_copy(update={"cures": None})
        )
