"""A run's dealings with corpus, change and coverage: what each batch is told, and what is kept."""

from collections.abc import Sequence

from ttfuzz.harness.compilers.coverage.sites import sites_of
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search import growing
from ttfuzz.harness.engine.search.batches import BatchOrders
from ttfuzz.harness.engine.search.change import ChangeTally
from ttfuzz.harness.engine.search.change_targeting import ChangeTargeting
from ttfuzz.harness.engine.search.recipe import Item
from ttfuzz.harness.engine.search.recipe_choice import RecipeChoice
from ttfuzz.harness.engine.search.survey import Survey, TargetInfo
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records import coverage, shipped
from ttfuzz.harness.records.corpus import Corpus, Entry, Stock, StoredFile
from ttfuzz.harness.records.discoveries import Discovery, DiscoveryLog
from ttfuzz.harness.records.runs import CorpusGrowth, Run
from ttfuzz.harness.records.shipped import Shipped


class Coordinator:
    def __init__(
        self, plan: Plan, run: Run, target: TargetInfo, found: Survey, resumed: bool
    ) -> None:
        settings, builds, out = plan.settings, found.builds, plan.settings.out
        self._plan, self._run, self._builds = plan, run, builds
        self.corpus = Corpus(settings.corpus or out / "corpus", target.name, target.suffix)
        path = shipped.path_for(target.name)
        self.shipped = shipped.load(path) if settings.shipped_corpus else Shipped()
        self._has_new_options = bool(found.options.to_stress)
        self._log = DiscoveryLog(out)
        if not resumed:
            self._log.clear()
            (out / coverage.FILE_NAME).unlink(missing_ok=True)

        def is_earlier(entry: Entry) -> bool:
            # A run never learns from what its own seed added, so it repeats and resumes exactly.
            return plan.is_gate or entry.seed != run.seed

        removed = 0 if plan.is_gate else self.corpus.prune(is_earlier)
        self._earlier = self.corpus.stock(is_earlier)
        # What an earlier run with this seed left is found again, but is no gain.
        self._size_at_first, inherited = len(self.corpus), Stock()
        if resumed and run.corpus:
            before = run.corpus.size - run.corpus.added - removed
            self._size_at_first = max(before, len(self._earlier.programs))
            removed += run.corpus.removed
        if self._size_at_first > len(self._earlier.programs):
            inherited = self.corpus.stock(lambda entry: not is_earlier(entry))
        if not plan.is_gate:
            run.corpus = CorpusGrowth(removed=removed, size=self._size_at_first)

        targeting = None
        if builds.watched and settings.gate.steering:
            targeting = ChangeTargeting(builds.watched, builds.site_map.steady, target.has_bundles)
        key, near_bugs = (run.seed, run.shard[0]), found.near_live if plan.baseline else ()
        stocks = self._earlier, self.shipped
        self._recipes = RecipeChoice(
            key, builds.site_map, *stocks, targeting, near_bugs, [*run.chips]
        )
        if not plan.is_gate:
            # Only these can tell a known bug that has grown from the bug as it was.
            passed = [cause for cause in found.live if cause.id in self.shipped.despite]
            pairs = ((program, program().features) for program in self.shipped.programs)
            inside = [p for p, features in pairs if any(c.triggered_by(features) for c in passed)]
            number, shards = run.shard
            self._recipes.replay_now_and_then(inside[number % shards :: shards])
        self._unreached_at_first = self._recipes.novelty.sites.difference(inherited.reach.tolist())
        self._in_change = sites_of(each.function for each in builds.watched.functions)
        self._never_reached = builds.site_map.sites if settings.coverage else frozenset()
        if settings.coverage and (out / coverage.FILE_NAME).exists():
            self._never_reached -= coverage.load(out).reached()
        self._tally = ChangeTally(run, builds, steered=targeting is not None)
        for discovery in self._log:
            self._recipes.note_discovery(discovery)

    def replays(self) -> tuple[list[Item], list[StoredFile]]:
        """For a gate: the cases and files that go before all else, and the other files."""
        first, others = self._recipes.replays(self._plan.count, self._has_new_options)
        self._run.next_case = sum(isinstance(item, int) for item in first)
        return first, others

    def orders(self, items: Sequence[Item]) -> BatchOrders:
        if self._plan.exhaust:
            return BatchOrders(watched=self._never_reached)
        recipes = {item: self._recipes.recipe(item) for item in items if isinstance(item, int)}
        # A file discovers nothing, and would only stop at each new site again and again.
        novelty = self._recipes.novelty if recipes else None
        change = self._builds.change
        turns = {number: growing.turn_at(number, self._plan.is_gate) for number in recipes}
        return BatchOrders(
            recipes=recipes,
            motifs={number: turn for number, turn in turns.items() if turn is not None},
            watched=self._in_change.union(self._never_reached, novelty.sites if novelty else ()),
            novelty=novelty,
            measures=not self._plan.is_gate,
            change=self._builds.watched,
            has_unseen_change=bool(change and (change.is_sweeping or change.elsewhere)),
            cache=self._builds.cache,
        )

    def note(self, case: Case) -> None:
        if case.is_motif:
            return
        self._tally.count(case)
        self._recipes.note(case)
        if not self._never_reached.isdisjoint(case.judgement.reached):
            self._never_reached -= case.judgement.reached
        if case.discovery:
            self._recipes.note_discovery(case.discovery)
            if not self._plan.is_gate:
                self._log.append(case.discovery)

    def settle(self, unfinished: Sequence[Item]) -> int:
        """Learn what can be learnt by now. Gives the first case that cannot be made yet."""
        numbers = [item for item in unfinished if isinstance(item, int)]
        below = min(numbers, default=self._run.next_case)
        self._keep(self._recipes.settle(below, files_left=len(numbers) < len(unfinished)))
        return self._recipes.open_cases

    def _keep(self, discoveries: Sequence[Discovery]) -> None:
        for discovery in () if self._plan.is_gate else discoveries:
            self.corpus.add(discovery.entry(self._run.seed))

    def finish(self) -> None:
        run, corpus = self._run, self.corpus
        if self._plan.settings.coverage:
            site_map = self._builds.site_map
            reached = site_map.sites - self._never_reached
            coverage.save(
                self._plan.settings.out, coverage.of(site_map, reached, run.compiler, run.build)
            )
        if run.corpus is None:
            return
        if run.finished:
            self._keep(self._recipes.settle(run.next_case))
            corpus.prune(lambda entry: entry.seed == run.seed, beside=self._earlier)
            self._log.clear()
        run.corpus.size = len(corpus)
        run.corpus.added = max(run.corpus.size - self._size_at_first, 0)
        run.corpus.removed += max(self._size_at_first - run.corpus.size, 0)
        run.corpus.new_sites = len(self._unreached_at_first - self._recipes.novelty.sites)
