"""A run's dealings with corpus, change and coverage: what each batch is told, and what is kept."""

from collections.abc import Sequence
from pathlib import Path

from ttfuzz.harness.compilers.coverage.sites import sites_of
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search.batches import Guidance
from ttfuzz.harness.engine.search.change import Builds, ChangeTally
from ttfuzz.harness.engine.search.change_targeting import Aim
from ttfuzz.harness.engine.search.recipe_choice import Feedback
from ttfuzz.harness.engine.survey import Survey, TargetInfo
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records import coverage, shipped
from ttfuzz.harness.records.corpus import Corpus, StoredFile
from ttfuzz.harness.records.discoveries import Discovery, DiscoveryLog
from ttfuzz.harness.records.runs import CorpusGrowth, Run
from ttfuzz.harness.records.shipped import Shipped


class Guide:
    def __init__(
        self,
        plan: Plan,
        run: Run,
        out: Path,
        target: TargetInfo,
        builds: Builds,
        found: Survey,
        resumed: bool,
    ) -> None:
        self._plan, self._run, self._builds, self._out = plan, run, builds, out
        settings = plan.settings
        self.corpus = Corpus(settings.corpus or out / "corpus", target.name, target.suffix)
        path = shipped.path_for(target.name)
        self.shipped = shipped.load(path) if settings.shipped_corpus else Shipped()
        self._log = DiscoveryLog(out)
        if not resumed:
            self._log.clear()
            (out / coverage.FILE_NAME).unlink(missing_ok=True)

        entries = self.corpus.entries
        if not plan.is_gate:
            # A run never learns from what its own seed added, so it repeats and resumes exactly.
            removed = self.corpus.prune(lambda entry: entry.seed != run.seed)
            entries = [entry for entry in self.corpus.entries if entry.seed != run.seed]
            run.corpus = CorpusGrowth(removed=removed)
        self._earlier = entries

        aim = None
        if builds.watched and settings.gate.steering:
            aim = Aim(builds.watched, builds.site_map.steady, [*entries, *self.shipped.entries])
        key = run.seed, run.shard[0]
        near_bugs = found.near_live if plan.baseline else ()
        self._feedback = Feedback(key, builds.site_map, entries, self.shipped, aim, near_bugs)
        if not plan.is_gate:
            # Only these can tell a known bug that has grown from the bug as it was.
            inside = [
                e
                for e in self.shipped.entries
                if any(
                    c.triggered_by(e.features) for c in found.live if c.id in self.shipped.despite
                )
            ]
            number, shards = run.shard
            self._feedback.replay_now_and_then(inside[number % shards :: shards])
        self._unreached_at_first = len(self._feedback.novelty.sites)
        self._in_change = sites_of(each.function for each in builds.watched.functions)
        self._never_reached = builds.site_map.sites if settings.coverage else frozenset()
        if settings.coverage and (out / coverage.FILE_NAME).exists():
            self._never_reached -= coverage.load(out).reached()
        self._tally = ChangeTally(run, builds, steered=aim is not None)
        for discovery in self._log:
            self._feedback.note_discovery(discovery)

    def replays(self) -> tuple[list[int | StoredFile], list[StoredFile]]:
        """For a gate: the cases and files that go before all else, and the other files."""
        first, others = self._feedback.replays(self._plan.count)
        self._run.next_case = sum(isinstance(item, int) for item in first)
        return first, others

    def guidance(self, items: Sequence[int | StoredFile]) -> Guidance:
        if self._plan.exhaust:
            return Guidance(watched=self._never_reached)
        recipes = {item: self._feedback.recipe(item) for item in items if isinstance(item, int)}
        # A file discovers nothing, and would only stop at each new site again and again.
        novelty = self._feedback.novelty if recipes else None
        change = self._builds.change
        return Guidance(
            recipes=recipes,
            watched=self._in_change.union(self._never_reached, novelty.sites if novelty else ()),
            novelty=novelty,
            measures=not self._plan.is_gate,
            change=self._builds.watched,
            has_unseen_change=bool(change and (change.is_sweeping or change.elsewhere)),
            cache=self._builds.cache,
        )

    def note(self, case: Case) -> None:
        self._tally.count(case)
        self._feedback.note(case)
        if not self._never_reached.isdisjoint(case.judgement.reached):
            self._never_reached -= case.judgement.reached
        if case.discovery:
            self._feedback.note_discovery(case.discovery)
            if not self._plan.is_gate:
                self._log.append(case.discovery)

    def settle(self, unfinished: Sequence[int | StoredFile]) -> int:
        """Learn what can be learnt by now. Gives the first case that cannot be made yet."""
        numbers = [item for item in unfinished if isinstance(item, int)]
        below = min(numbers, default=self._run.next_case)
        self._keep(self._feedback.settle(below, files_left=len(numbers) < len(unfinished)))
        return self._feedback.open_cases

    def _keep(self, discoveries: Sequence[Discovery]) -> None:
        for discovery in () if self._plan.is_gate else discoveries:
            self.corpus.add(discovery.entry(self._run.seed))

    def finish(self) -> None:
        run, corpus = self._run, self.corpus
        if self._plan.settings.coverage:
            site_map = self._builds.site_map
            reached = site_map.sites - self._never_reached
            coverage.save(self._out, coverage.of(site_map, reached, run.compiler, run.build))
        if run.corpus is None:
            return
        if run.finished:
            self._keep(self._feedback.settle(run.next_case))
            corpus.prune(lambda entry: entry.seed == run.seed, beside=self._earlier)
            self._log.clear()
        run.corpus.size = len(corpus.entries)
        run.corpus.added = run.corpus.size - len(self._earlier)
        run.corpus.new_sites = self._unreached_at_first - len(self._feedback.novelty.sites)
