"""A run's findings: one for each cause, each on disk from the moment that it is known.

A stored finding keeps its id. A better form of it goes into its folder, beside the old one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ttfuzz.harness.engine.events import Event, Found, Note
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.status.problems import Problem
from ttfuzz.harness.engine.triage.backlog import Backlog, TriageStep
from ttfuzz.harness.engine.triage.earlier_findings import Reopened, Retired, fate_of, judged_again
from ttfuzz.harness.engine.triage.jobs import UnderTest, unreduced
from ttfuzz.harness.engine.triage.memory import Memory
from ttfuzz.harness.engine.triage.rare_bugs import RareBugs
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.flakiness import Dismissal
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.engine.workers.weighing import is_right
from ttfuzz.harness.records.findings import Finding, absorb
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support.phrases import counted
from ttfuzz.oracles.verdict import Verdict


class RunFindings:
    def __init__(
        self,
        output: OutputFolder,
        run: Run,
        backlog: Backlog,
        suffix: str,
        rare: list[KnownBug],
        memory: Memory,
    ) -> None:
        self._rare, self._memory = RareBugs(rare, run), memory
        self.by_id: dict[str, Finding] = {}
        self.under_test = UnderTest(
            run.target,
            suffix,
            run.compiler,
            run.compiler_version,
            run.baseline,
            run.build,
            run.commit,
        )
        self._output, self._run, self._backlog = output, run, backlog
        # By id, the failure of each earlier finding that is in triage again.
        self._reopened: dict[str, Case] = {}
        # The earlier findings of cost whose programs are still right, until they are weighed.
        self.earlier_losses: list[tuple[Finding, Case]] = []
        self.unjudged: list[Problem] = []
        self._publish()

    def answer_a_gate(self, in_hand: Sequence[TriageStep], has_time: bool) -> bool:
        """Not while a graver failure is in triage. No known bug or loss ends the search."""
        wrong = (finding for finding in self.settled() if finding.verdict is not Verdict.COSTLIER)
        new = [finding for finding in wrong if not (has_time and finding.lets_through)]
        waiting = [*self._backlog.unexplained, *(step.case for step in in_hand)]
        is_outweighed = any(not (case.is_lesser or case.lacks_evidence) for case in waiting)
        return any(not (finding.is_lesser and is_outweighed) for finding in new)

    def review_earlier(self, pool: Pool, source: CaseSource, settings: Settings) -> Iterator[Event]:
        output, run = self._output, self._run
        stored = {}
        for finding in self._memory.unfinished(run):
            output.offer(finding)
        for finding in filter(self._is_ours, output.findings()):
            if run.chips and run.chips.keys().isdisjoint(finding.fails_on):
                yield Note(f"The earlier finding {finding.id} is for another chip, and is left.")
            else:
                stored[output.reproducer_of(finding)] = finding
        if not stored:
            return
        for finding, case in (yield from judged_again(pool, source, stored)):
            if finding.loss and is_right(case.judgement) and case.source:
                self.earlier_losses.append((finding, case))
                continue
            match fate := fate_of(finding, case, run, settings, self._backlog, self._rare):
                case Finding():
                    yield from self._stand(fate)
                case Retired(why, known_as):
                    yield self._retire(finding, why, known_as)
                case Reopened(counts):
                    self._reopened[finding.id] = case
                    yield from self._stand(finding) if counts else ()
                    yield from self.admit(case)
                case Problem():
                    self.unjudged.append(fate)
                case Note():
                    yield fate

    def _is_ours(self, finding: Finding) -> bool:
        return (finding.target, finding.compiler, finding.baseline) == self.under_test.subject

    def _stand(self, finding: Finding) -> Iterator[Event]:
        """Two stored findings that seem to have one cause count once, and both stay."""
        twin = next((each for each in self.by_id.values() if each.same_cause(finding)), None)
        if twin and self._reopened.keys().isdisjoint((twin.id, finding.id)):
            self._keep(absorb(twin, finding))
        else:
            yield self._told(self._keep(finding))

    def _told(self, name: str) -> Event:
        if known_as := self.by_id[name].known_as:
            return Note(f"The finding {name} is the open bug {known_as}.")
        return Found(self._output.line(self.by_id[name]))

    def _retire(self, finding: Finding, why: str, known_as: str = "") -> Note:
        self.by_id.pop(finding.id, None)
        for entry in self._run.known:
            if entry.id == finding.id != known_as:
                entry.same_as = known_as
        self._publish()
        place = self._output.retire(finding)
        return Note(f"The earlier finding {finding.id} {why}: retired to {place}.")

    def admit(self, failure: Case) -> Iterator[Event]:
        """Triage needs a program. A failure that only its script shows is kept as it is."""
        if failure.pickled:
            self._backlog.add(failure)
        elif rare := self._rare.excuse(failure, failure.repeated):
            yield from self._count_repeat(failure, rare)
        else:
            yield from self._announce(unreduced(self.under_test, failure), failure)

    def conclude(
        self, task: TriageStep, result: Case | Finding | Dismissal | None
    ) -> Iterator[Event]:
        backlog, case = self._backlog, task.case
        if task.step == "check repeat":
            if not isinstance(result, Case):
                cause = backlog.cause_of(case)
                yield from self._count_repeat(case, cause.id if cause else "")
                return
            if result.source != case.source:
                backlog.drop_pending(case)
                self._reopened |= dict.fromkeys(self._heirs_of(case), result)
            backlog.add(result)
        elif isinstance(result, Case | Finding) and (
            rare := self._rare.excuse(case, result.repeated)
        ):
            yield from self._count_repeat(case, rare)
        elif isinstance(result, Case):
            backlog.confirmed.add(result)
            backlog.add(result)
        elif isinstance(result, Finding):
            yield from self._announce(result, case)
            if result.reduction != "none" or result.is_flaky:
                backlog.drop_pending(case)
        else:
            assert result is not None
            yield from self._dismiss(case, result)

    def settle_loss(self, case: Case, finding: Finding | None) -> Iterator[Event]:
        """With no finding, the case was weighed and showed no gross loss."""
        earlier = next((each for each, own in self.earlier_losses if own is case), None)
        if earlier is None:
            yield from self._announce(finding, case) if finding else ()
            return
        self.earlier_losses.remove((earlier, case))
        if finding is None:
            yield self._retire(earlier, "shows no gross loss that is not accepted")
            return
        kept = {"id", "origin", "original_size"}
        kept |= {"reduction"} if finding.reduction == "none" else set()
        finding = finding.model_copy(update=earlier.model_dump(include=kept))
        self._output.replace(earlier, finding)
        yield from self._stand(finding)

    def _dismiss(self, case: Case, why: Dismissal) -> Iterator[Event]:
        run = self._run
        if why.known_as:
            yield from self._count_repeat(case, why.known_as)
        elif why.is_open:
            run.problems.append(
                f"The {case.judgement.verdict} of {case.origin} is not settled: {why.reason}. "
                f"It is kept in {self._output.folder / 'pending'} for the next run."
            )
        elif why.on_baseline_too:
            self._backlog.drop_pending(case)
            run.also_on_baseline += 1
            yield from self._retire_heirs(case, "is no regression")
        else:
            self._backlog.drop_pending(case)
            run.flaky += 1
            run.machine_faults[why.reason] += 1
            yield from self._retire_heirs(case, "fails only by a fault of this machine")
            yield Note(
                f"{case.origin} gave {case.judgement.verdict} by a fault of this "
                f"machine: {why.reason}."
            )

    def _count_repeat(self, case: Case, cause: str) -> Iterator[Event]:
        self._backlog.drop_pending(case)
        if finding := self.by_id.get(cause):
            self.by_id[cause] = finding.model_copy(update={"hits": finding.hits + 1})
            if any(self._memory.is_unfinished(name) for name in {*self._heirs_of(case)} - {cause}):
                yield from self._retire_heirs(case, f"repeats {cause}", cause)
        elif entry := next((each for each in self._run.known if each.id == cause), None):
            entry.hits += 1
            yield from self._retire_heirs(case, f"is the known bug {cause}", cause)
        self._publish()

    def _heirs_of(self, case: Case) -> list[str]:
        return [name for name, failure in self._reopened.items() if failure.source == case.source]

    def _retire_heirs(self, case: Case, why: str, known_as: str = "") -> Iterator[Event]:
        for name in self._heirs_of(case):
            del self._reopened[name]
            yield self._retire(self._output.finding(name), why, known_as)

    def close(self, cut_off: Sequence[TriageStep], answered: bool) -> Iterator[Event]:
        """Record what triage had no time for, unless the run is `answered` without it."""
        run, backlog = self._run, self._backlog
        for task in cut_off:
            best = None if task.case.lacks_evidence else task.best
            if best and (rare := self._rare.excuse(task.case, best.repeated)):
                yield from self._count_repeat(task.case, rare)
                continue
            if best and best.reduction != "none" and not answered:
                self._record(best, task.case)
                continue
            case = replace(task.case, repeated=best.repeated) if best else task.case
            if best:
                backlog.confirmed.add(case)
            backlog.add(case)
        unproven = [*backlog.like_known, *(c for c in backlog.unexplained if c.lacks_evidence)]
        kept = f"kept in {self._output.folder / 'pending'} for the next run"
        if unproven and not answered:
            run.problems.append(
                f"There was no time to tell {counted(len(unproven), 'failure')} from the known "
                f"bugs, such as that of {unproven[0].origin}. All are {kept}."
            )
        for group in [] if answered else backlog.groups().values():
            if not (cases := [case for case in group if not case.lacks_evidence]):
                continue
            if confirmed := [case for case in cases if case in backlog.confirmed]:
                finding = unreduced(self.under_test, confirmed[0])
                self._record(finding.model_copy(update={"hits": len(cases)}), confirmed[0])
            else:
                run.problems.append(
                    f"There was no time to rerun the failure of {cases[0].origin}. It is {kept}."
                )
        run.untriaged += len(backlog)
        for name, finding in self.by_id.items():
            hits = finding.hits + backlog.unchecked[name]
            self.by_id[name] = finding.model_copy(update={"hits": hits})
            self._output.save(self.by_id[name])
        self._publish()

    def _publish(self) -> None:
        """The run's record has every finding at once, since its status says when a gate stops."""
        ours = sorted(self.by_id.values(), key=lambda finding: finding.precedence)
        hit = (entry for entry in self._run.known if entry.hits or entry.regressed)
        known = (FindingLine(**dict(e), known=not e.regressed, reduction="complete") for e in hit)
        self._run.findings = [*map(self._output.line, ours), *known]

    def _announce(self, finding: Finding, case: Case) -> Iterator[Event]:
        before = set(self.by_id)
        if (name := self._record(finding, case)) not in before:
            yield self._told(name)

    def _record(self, finding: Finding, case: Case) -> str:
        """Keep a finding unless a better one has its cause. Gives the id that it comes under."""
        finding = finding.model_copy(update={"found_after": self._run.seconds})
        if rival := self._reopened_for(finding, case):
            del self._reopened[rival.id]
            is_alike = rival.as_cause().could_give(case.judgement)
            is_better = finding.reduction != "none" or not is_alike
            rival = rival.model_copy(update={"hits": rival.hits - 1})
        elif rival := self._rival_of(finding):
            is_better = rival.id not in self.by_id or finding.rank() < rival.rank()
        else:
            self._output.save(finding)
            return self._keep(finding)
        if is_better:
            finding = absorb(finding, rival).model_copy(update={"id": rival.id})
            self._output.replace(rival, finding)
            return self._keep(finding)
        if finding.reduction == "complete" and finding.trigger and not finding.is_flaky:
            self._backlog.learn(replace(rival.as_cause(), triggers=finding.as_cause().triggers))
        return self._keep(absorb(rival, finding))

    def _reopened_for(self, finding: Finding, case: Case) -> Finding | None:
        """The earlier finding that this is a better form of."""
        names, cause = self._heirs_of(case), finding.as_cause()
        if finding.reduction == "complete" and not any(map(finding.same_cause, self.settled())):
            names += [
                name for name, other in self._reopened.items() if other.is_explained_by(cause)
            ]
        if not names:
            return None
        stored = self.by_id.get(names[0]) or self._output.finding(names[0])
        return stored.model_copy(update={"known_as": ""})

    def settled(self) -> list[Finding]:
        return [finding for finding in self.by_id.values() if finding.id not in self._reopened]

    def _rival_of(self, finding: Finding) -> Finding | None:
        """One of this run with the same cause, or else a stored one that has come back."""
        for other in self.settled():
            if other.id == finding.id or other.same_cause(finding):
                return other
        for other in filter(self._is_ours, (*self._output.findings(), *self._output.retired())):
            is_same = finding.reduction != "none" and other.same_cause(finding)
            if other.id == finding.id or (is_same and other.id not in self._reopened):
                return other
        return None

    def _keep(self, finding: Finding) -> str:
        if (known_as := self._memory.name_of(finding)) != finding.known_as:
            finding = finding.model_copy(update={"known_as": known_as})
            self._output.save(finding)
        self.by_id[finding.id] = finding
        self._publish()
        is_settled = finding.reduction != "none" and finding.id not in self._reopened
        if is_settled and not finding.is_flaky:
            self._backlog.learn(finding.as_cause())
        return finding.id
