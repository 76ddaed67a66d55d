"""Which of a history's bugs each finding of a night is, or that it is a new one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count

from ttfuzz.harness.records.findings import Explanation, Finding, by_cause
from ttfuzz.harness.records.history.bugs import (
    Bug,
    Form,
    Reproducer,
    entry_for,
    fails_alike,
    fingerprint,
    is_settled,
)
from ttfuzz.harness.records.history.nights import Night, Sighting
from ttfuzz.harness.records.history.store import History
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.harness.records.output_folder import read_finding
from ttfuzz.harness.records.runs import KnownState, Run
from ttfuzz.harness.support import storage

# Each is rerun every night.
_MOST_FORMS = 8

# Whether a finding's reproducer has a trigger, which may be one that its run did not know.
HoldsTrigger = Callable[[Finding, Sequence[str]], bool]


class Identifier:
    def __init__(self, history: History, listed: Iterable[KnownBug], holds: HoldsTrigger) -> None:
        self._holds = holds
        self._history, self._listed = history, {bug.entry.id: bug for bug in listed}
        self._by_fingerprint = {
            mark: name for name, each in history.reproducers.items() for mark in each.form.findings
        }

    def note_reruns(self, night: Night, run: Run) -> None:
        # A rare bug is never rerun, so nothing could ever show that it is gone.
        for entry in (each for each in run.known if each.state != "rare"):
            sighting, known = Sighting.of(entry), self._history.reproducers.get(entry.id)
            if known and entry.regressed and entry.id not in night.sightings:
                self._forget_commits(known.bug)
            night.see(entry.id, sighting)
            if entry.id in self._listed and known and known.is_entry:
                if known.bug.link != entry.link or not known.finding.source:
                    self._copy_entry(entry, run.target, night)
            elif sighting.is_failure and not known:
                self._copy_entry(entry, run.target, night)
            elif known and entry.derived and not known.form.triggers:
                known.form.triggers = [[*entry.derived]]
                self._history.save_bug(known.bug)

    def note_findings(
        self, night: Night, findings: Iterable[Finding], repeats: Mapping[str, str]
    ) -> None:
        """`repeats` has what the night's runs took each unreduced bug for, once they reduced it."""
        placed, unplaced = dict[str, Reproducer](), []
        for finding in sorted(findings, key=Finding.rank):
            if stored := self._named_by(finding):
                placed[finding.id] = self._put_down(finding, stored, night)
            else:
                unplaced.append(finding)
        # A derived trigger may cover the others.
        for best, *others in sorted(by_cause(unplaced), key=lambda group: not group[0].derived):
            stored = self._alike(best, night) or self._entry_for(best, night)
            stored = self._put_down(best, stored, night) if stored else self._add(best, night)
            placed |= {each.id: self._put_down(each, stored, night) for each in (best, *others)}
        for name, other in repeats.items():
            self._merge(name, placed.get(other) or self._history.heir_of(other))

    def _forget_commits(self, bug: Bug) -> None:
        """What `bisect` found of a bug is not true of it once it has returned."""
        for stored in (self._history.reproducers[form.id] for form in bug.forms):
            if stored.finding.brought_by or stored.finding.fixed_by:
                whole = read_finding(stored.folder)
                without = whole.model_copy(update={"brought_by": None, "fixed_by": None})
                self._history.save_form(bug, stored.form, without)

    def _named_by(self, finding: Finding) -> Reproducer | None:
        """The one that it has been put down to, by its run or by an earlier report."""
        names = self._by_fingerprint.get(fingerprint(finding), ""), finding.known_as
        stored = next(filter(None, map(self._history.heir_of, names)), None)
        if finding.known_as and finding.id != finding.known_as:
            self._merge(finding.id, stored)
        return stored

    def _alike(self, finding: Finding, night: Night, but: Bug | None = None) -> Reproducer | None:
        """A reproducer that passes where the finding fails shows another bug."""
        for each in self._history.standing():
            is_clear = each.bug is but or night.sightings.get(each.form.id) is Sighting.PASSES
            if not is_clear and (each.has_cause_of(finding) or self._overlap(each, finding, night)):
                return each
        return None

    def _overlap(self, stored: Reproducer, finding: Finding, night: Night) -> bool:
        """A trigger is derived clear of the bugs that its run knows, and says nothing of those."""
        if stored.is_entry or not fails_alike(stored.finding, finding):
            return False
        was_unknown = night.sightings.get(stored.form.id) is Sighting.FOUND
        if was_unknown and finding.derived and self._holds(stored.finding, finding.derived):
            return True
        return any(self._holds(finding, trigger) for trigger in stored.form.triggers)

    def _entry_for(self, finding: Finding, night: Night) -> Reproducer | None:
        if not (bug := entry_for(finding, self._listed.values(), night.sightings)):
            return None
        stored = self._history.heir_of(bug.entry.id)
        return stored or self._copy_entry(KnownState.of(bug, "live"), finding.target, night)

    def _put_down(self, finding: Finding, stored: Reproducer, night: Night) -> Reproducer:
        history, mark = self._history, fingerprint(finding)
        if mark in self._by_fingerprint:
            stored = history.heir_of(self._by_fingerprint[mark]) or stored
        else:
            stored = self._form_for(finding, stored, night)
            stored.form.findings.append(mark)
            self._by_fingerprint[mark] = stored.form.id
            history.save_bug(stored.bug)
        night.see(stored.form.id, Sighting.FOUND)
        return stored

    def _form_for(self, finding: Finding, stored: Reproducer, night: Night) -> Reproducer:
        history, bug = self._history, stored.bug
        finding = finding.model_copy(update={"known_as": bug.id if bug.is_listed else ""})
        if not is_settled(stored.finding):
            if finding.progress <= stored.finding.progress:
                return stored
            if twin := self._alike(finding, night, but=bug):
                self._merge(bug.id, twin)
                return self._form_for(finding, twin, night)
            return history.save_form(bug, stored.form, finding)
        forms = [history.reproducers[form.id] for form in bug.forms]
        # An entry has no write-up, and a finding that only fits it may have another fate.
        for each in (each for each in forms if not each.is_entry):
            is_there = night.sightings.get(each.form.id, Sighting.FAILS).is_failure
            if is_there and any(self._holds(finding, sorted(t)) for t in each.triggers):
                return each
        if finding.reduction != "complete" or not finding.trigger or len(forms) >= _MOST_FORMS:
            return stored
        return history.save_form(bug, Form(id=f"{bug.id}.{len(forms) + 1}"), finding)

    def _add(self, finding: Finding, night: Night) -> Reproducer:
        """A bug has the id of its first finding, unless that is taken."""
        others = (storage.short_hash(finding.id, turn) for turn in count())
        name = finding.id
        while name in self._history.reproducers or name in self._listed:
            name = next(others)
        self._by_fingerprint[mark := fingerprint(finding)] = name
        form, finding = Form(id=name, findings=[mark]), finding.model_copy(update={"known_as": ""})
        night.see(name, Sighting.FOUND)
        return self._history.save_form(Bug(id=name, forms=[]), form, finding)

    def _merge(self, name: str, heir: Reproducer | None) -> None:
        """Only a bug that was never reduced can lose its id."""
        stored = self._history.reproducers.get(name)
        if not (stored and heir) or heir.bug is stored.bug or stored.bug.same_as:
            return
        if is_settled(stored.finding) or heir.bug.same_as:
            return
        heir.bug.issue = heir.bug.issue or stored.bug.issue
        self._history.save_bug(heir.bug)
        stored.bug.same_as = heir.form.id
        self._history.save_bug(stored.bug)

    def _copy_entry(self, entry: KnownState, target: str, night: Night) -> Reproducer:
        """With its reproducer, if the list is at hand, so that it is still rerun without that."""
        listed = self._listed.get(entry.id)
        passes = listed.entry.passes if listed else frozenset()
        finding = Finding(
            id=entry.id,
            target=target,
            compiler="",
            compiler_version=night.compiler_version,
            verdict=entry.verdict,
            symptom=(listed and listed.entry.symptom) or "",
            detail=entry.title,
            repeated=(1, 2) if entry.flaky else None,
            explanation=Explanation(
                entry.title, first_bad_pass="".join(passes) * (len(passes) == 1)
            ),
            source=listed.source if listed else "",
            suffix=listed.path.suffix if listed else ".txt",
            features=(),
            reduction="complete",
            size=0,
            original_size=0,
            origin="the known list",
            known_as=entry.id,
        )
        bug = self._history.bugs.get(entry.id) or Bug(id=entry.id, is_listed=True, forms=[])
        form = bug.forms[0] if bug.forms else Form(id=entry.id)
        bug.link = entry.link
        form.triggers = [sorted(each) for each in listed.entry.triggers] if listed else []
        return self._history.save_form(bug, form, finding)
