"""A run's findings: one for each cause, each on disk from the moment that it is known."""

from collections.abc import Sequence

from ttfuzz.harness.engine.backlog import Backlog
from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.records.findings import Finding, absorb
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.support import storage


class RunFindings:
    def __init__(self, store: OutputFolder, run: Run, backlog: Backlog) -> None:
        self.findings: dict[str, Finding] = {}
        self._store, self._run, self._backlog = store, run, backlog

    def record(self, finding: Finding) -> bool:
        """Keep a finding unless a better one has its cause. Says whether the cause is new."""
        rival = self.findings.get(finding.id) or next(
            (other for other in self.findings.values() if other.same_cause(finding)), None
        )
        if rival and rival.rank() <= finding.rank():
            self.findings[rival.id] = absorb(rival, finding)
            return False
        extras = {}
        if rival:
            finding = absorb(finding, rival)
            # That two findings have one cause is a guess, so the loser's reproducer stays.
            kept = self._store.folder_of(rival).glob("related-*")
            extras = {path.name: storage.read_text(path) for path in kept}
            extras[f"related-{storage.short_hash(rival.source)}{rival.suffix}"] = rival.source
        self._store.save(finding, extras)
        if rival and rival.id != finding.id:
            self._store.remove(self.findings.pop(rival.id))
        self.findings[finding.id] = finding
        if finding.reduction != "none" and not finding.is_flaky:
            self._backlog.learn(finding.as_cause(), replacing=rival.id if rival else "")
        return rival is None

    def count_repeat(self, case: Case) -> None:
        cause = self._backlog.cause_of(case)
        if cause and cause.known:
            next(entry for entry in self._run.known if entry.id == cause.id).hits += 1
        elif cause:
            finding = self.findings[cause.id]
            self.findings[cause.id] = finding.model_copy(update={"hits": finding.hits + 1})

    def close(self, outdated: Sequence[Finding]) -> None:
        """Store the final counts, and remove earlier findings that this run has dealt with."""
        for finding in self.findings.values():
            self._store.save(finding)
        for finding in outdated:
            if finding.id not in self.findings:
                self._store.remove(finding)

    def lines(self) -> list[FindingLine]:
        ours = sorted(self.findings.values(), key=lambda finding: finding.reduction == "none")
        return [self._store.line(finding) for finding in ours] + [
            FindingLine(
                id=entry.id,
                verdict=entry.verdict,
                title=entry.title,
                known=True,
                reproducer=entry.reproducer,
                hits=entry.hits,
                reduction="complete",
            )
            for entry in self._run.known
            if entry.hits
        ]
