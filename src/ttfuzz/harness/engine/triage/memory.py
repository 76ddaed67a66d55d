"""What a run makes of a history: its bugs are known, and only news fails the run."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.history.bugs import Reproducer, entry_for, fitting_trigger, is_settled
from ttfuzz.harness.records.history.courses import Course
from ttfuzz.harness.records.history.nights import Sighting
from ttfuzz.harness.records.history.store import History
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.harness.records.output_folder import read_finding
from ttfuzz.harness.records.runs import KnownState, Run


class Memory:
    """It only reads the history, which all shards share. `report` writes what they learnt."""

    def __init__(self, folder: Path | None, target: str, listed: list[KnownBug]) -> None:
        self._listed, self._derived = listed, dict[str, tuple[str, ...]]()
        self._courses: Mapping[str, Course] = {}
        self._reproducers: dict[str, Reproducer] = {}
        self._seen: dict[str, Sighting] = {}
        self._starts = set[datetime]()
        if folder:
            history = History(folder)
            history.require_target(target)
            self._courses = history.courses().of
            self._starts = {shard.started for night in history.nights for shard in night.shards}
            # A report that was killed may have left a bug that no night has.
            standing = (each for each in history.standing() if self._courses[each.bug.id].changes)
            self._reproducers = {each.form.id: each for each in standing if each.finding.source}

    @property
    def is_blank(self) -> bool:
        return not self._starts

    def has(self, run: Run) -> bool:
        """Such a run is not resumed, or tonight would be put down to the night that it began."""
        return run.started in self._starts

    @property
    def bugs(self) -> list[KnownBug]:
        """Fixed ones too, to see them return. The list has the say on its own entries."""
        names = {bug.entry.id for bug in self._listed}
        others = (each.as_known() for name, each in self._reproducers.items() if name not in names)
        return [*self._listed, *others]

    def underived(self) -> Iterator[Finding]:
        for each in self._reproducers.values():
            if each.form.id in self._courses[each.bug.id].failing and not each.form.triggers:
                yield read_finding(each.folder)

    def listed_trigger(self, finding: Finding) -> tuple[str, ...]:
        """That of the entry which it fits. It was written with more care than a night can take."""
        listed = entry_for(finding, self._listed, self._seen)
        return tuple(sorted(fitting_trigger(listed.entry, finding))) if listed else ()

    def learn(self, finding: Finding, trigger: tuple[str, ...]) -> None:
        self._derived[finding.id] = trigger
        self._reproducers[finding.id].form.triggers = [[*trigger]]

    def mark(self, run: Run) -> list[StoredFile]:
        """Notes what is news. Gives the reproducers that passed, and now show some other bug."""
        sources, suspects = {bug.entry.id: bug for bug in self.bugs}, []
        back = set[str]()
        for entry in run.known:
            entry.derived = self._derived.get(entry.id, ())
            self._seen[entry.id] = seen = Sighting.of(entry)
            owner = self._owner_of(entry)
            if self._courses and self._courses[owner].would_be_news and owner not in back:
                if seen.is_failure:
                    entry.regressed = True
                    back.add(owner)
                elif seen is Sighting.MASKED:
                    suspects.append(StoredFile(sources[entry.id].path, sources[entry.id].source))
        return suspects

    def _owner_of(self, entry: KnownState) -> str:
        stored = self._reproducers.get(entry.id)
        return stored.bug.id if stored else entry.id

    def unfinished(self, run: Run) -> Iterator[Finding]:
        """The bugs that still fail and have no trigger, as findings for this run to go on with."""
        now = {"compiler": run.compiler, "baseline": run.baseline}
        for name, each in self._reproducers.items():
            if self.is_unfinished(name):
                yield read_finding(each.folder).model_copy(update=now)

    def is_unfinished(self, name: str) -> bool:
        stored = self._reproducers.get(name)
        return bool(stored and not stored.triggers and self._seen.get(name) is Sighting.FAILS)

    def name_of(self, finding: Finding) -> str:
        """The reproducer of the open bug that a finding repeats, if there is one."""
        is_heir = self.is_unfinished(finding.id)
        for name, each in self._reproducers.items():
            seen = self._seen.get(name, Sighting.SKIPPED)
            is_open = seen.is_failure or self._courses[each.bug.id].failing
            if not is_open or seen is Sighting.PASSES or not is_settled(each.finding):
                continue
            if name != finding.id and each.has_cause_of(finding):
                return name
        listed = entry_for(finding, self._listed, self._seen)
        if (
            listed
            and listed.entry.id in self._reproducers
            and self._courses[listed.entry.id].failing
        ):
            return listed.entry.id
        stored = self._reproducers.get(finding.id)
        is_own = is_heir or (
            stored and self._seen.get(finding.id) is Sighting.FAILS and stored.has_cause_of(finding)
        )
        return finding.id if is_own else ""
