"""The job that makes and judges a batch of cases and stored programs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ttfuzz.harness.compilers.coverage.sites import Change, Site
from ttfuzz.harness.engine.search import growing, scripts
from ttfuzz.harness.engine.search.case_source import CaseSource, load, placed
from ttfuzz.harness.engine.search.cost_samples import with_costs
from ttfuzz.harness.engine.search.outputs import OutputCheck
from ttfuzz.harness.engine.search.recipe import PLAIN, Item, Recipe
from ttfuzz.harness.engine.search.recipe_choice import Novelty
from ttfuzz.harness.engine.workers import flakiness, screening, waivers
from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import WorkerContext, guarded
from ttfuzz.harness.records import reach
from ttfuzz.harness.records.baseline_cache import BaselineCache, Record
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.discoveries import Discovery
from ttfuzz.harness.target import Target
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.chips import arch_in

# Where no site shows the change, one case in so many is held against the baseline, besides the
# stored programs. All of them would halve the search for miscompiles.
_ONE_HELD_IN = 4


@dataclass(frozen=True)
class BatchOrders:
    """What the parent adds to a batch, from all that the run has learnt."""

    recipes: Mapping[int, Recipe] = field(default_factory=dict)
    # The cases that bring a motif, and its turn.
    motifs: Mapping[int, int] = field(default_factory=dict)
    # The sites that each judgement is to report. With None, what is watched stays as it is.
    watched: frozenset[Site] | None = None
    # None if nothing is to be discovered.
    novelty: Novelty | None = None
    # Whether a discovery may join the corpus, where all its sites are of use.
    measures: bool = False
    change: Change = field(default_factory=Change)
    # Whether the compiler also differs from its baseline in what no site shows.
    has_unseen_change: bool = False
    cache: BaselineCache | None = None
    # Stands in for the judgement of a case that kills its worker.
    fatal: Judgement | None = None


@dataclass(frozen=True)
class _Made:
    item: Item
    program: Any
    # What the baseline's cache knows it by, if it is a stored or a shipped program.
    stored: str = ""
    mutated: bool = False
    # Whether a shipped program is on another chip than it is known to pass on.
    is_moved: bool = False


def run_batch(
    context: WorkerContext, source: CaseSource, items: Sequence[Item], orders: BatchOrders
) -> list[Case]:
    cases = _Batch(context, source, orders).run(items)
    for number, turn in () if orders.fatal else orders.motifs.items():
        cases += growing.motif_cases(context, source, number, turn)
    return cases


class _Batch:
    def __init__(self, context: WorkerContext, source: CaseSource, orders: BatchOrders) -> None:
        self._context, self._source, self._orders = context, source, orders
        self._target, self._fatal = context.target, orders.fatal
        self._changed = frozenset(s for each in orders.change.functions for s in each.sites)
        self._check = None if orders.fatal else orders.cache and OutputCheck(context, orders.cache)

    def run(self, items: Sequence[Item]) -> list[Case]:
        watched, novelty = self._orders.watched, self._orders.novelty
        if watched is not None and not self._fatal:
            changed = self._orders.change.functions
            self._context.watch(watched, [each.function for each in changed])
            cut_off = frozenset(site for each in changed for site in each.cut_off)
            self._context.watch(cut_off, on_baseline=True)
        self._context.sample.changed = None if self._orders.has_unseen_change else self._changed
        results = [result for item in items for result in self._begin(item)]
        judged = self._judge([each for each in results if isinstance(each, _Made)])
        cases = [next(judged) if isinstance(each, _Made) else each for each in results]
        if self._check:
            programs = [each.program if isinstance(each, _Made) else None for each in results]
            cases = with_costs(self._context, cases, programs)
        return cases if novelty is None else [*self._with_discoveries(cases, results, novelty)]

    def _begin(self, item: Item) -> Sequence[_Made | Case]:
        """The program to judge, or else the cases that need no more."""
        begun = guarded(
            lambda: self._of_file(item) if isinstance(item, StoredFile) else [self._of_number(item)]
        )
        return [self._source.unjudged(item, begun)] if isinstance(begun, Judgement) else begun

    def _of_number(self, number: int) -> _Made | Case:
        source, target = self._source, self._target
        recipe = self._orders.recipes.get(number, PLAIN)
        if recipe.shipped:
            key = recipe.chip + recipe.shipped
            if case := self._unchanged(
                number, key, lambda record: source.allows_shipped(record.features)
            ):
                return replace(case, is_shipped=True)
            program, is_moved = source.shipped(target, recipe)
            if program is not None:
                return _Made(number, program, key, is_moved=is_moved)
        program, mutated = source.program(target, number, recipe)
        return _Made(number, program, mutated=mutated)

    def _of_file(self, file: StoredFile) -> Sequence[_Made | Case]:
        context, source, target = self._context, self._source, self._target

        def stands_for_it(record: Record) -> bool:
            return not file.may_be_flaky and (not file.as_written or record.source == file.source)

        if case := self._unchanged(file, file.chip + file.source, stands_for_it):
            return [case]
        is_whole = _is_whole_program(target, file)
        if file.is_extra and not (
            is_whole and target.on_chip(load(target, file.source), file.chip)
        ):
            return []
        if is_whole:
            program = source.stored(target, file.source, file.chip)
            absent = target.features(program) & source.missing & target.optional_features
            if (lacking := context.lacking_options(program)) and context.baseline:
                lacking &= context.lacking_options(program, on_baseline=True)
            if absent := absent | lacking:
                return [source.unjudged(file, _not_owed(absent))]
            return [_Made(file, program, file.chip + file.source)]
        if self._fatal:
            return [source.unjudged(file, self._fatal)]
        with context.as_in(file.hash_seeds):
            return scripts.judge_script(context, file)

    def _unchanged(self, item: Item, stored: str, may_use: Callable[[Record], bool]) -> Case | None:
        if self._check and (record := self._check.cache.get(stored)) and may_use(record):
            case = self._check.unchanged(stored, record, self._source.origin(item))
            return case and placed(case, item)
        return None

    def _judge(self, made: Sequence[_Made]) -> Iterator[Case]:
        context, check, programs = self._context, self._check, [each.program for each in made]
        if self._fatal:
            judgements = [self._fatal] * len(programs)
        else:
            judgements = screening.screen(context, programs)
        if check:
            stored = (each.stored for each in made)
            judgements = [*map(check.with_first_compilation, stored, programs, judgements)]
        judgements = [*map(self._with_earlier_failure, made, judgements)]
        assessments = context.consult_baseline(programs, judgements, widely=True)
        for each, assessment in zip(made, assessments, strict=True):
            item, program = each.item, each.program
            case = case_of(self._target, program, self._source.origin(item), assessment)
            if check and (each.stored or self._may_differ(item, case.judgement)):
                case = check.against_baseline(case, program, each.stored)
            case = replace(placed(case, item), mutated=each.mutated)
            if each.stored and isinstance(item, int):
                case = (
                    replace(case, is_shipped=True) if each.is_moved else self._source.cleared(case)
                )
            yield case

    def _may_differ(self, item: Item, judgement: Judgement) -> bool:
        is_due = isinstance(item, int) and not item % _ONE_HELD_IN
        is_unseen = is_due and self._orders.has_unseen_change
        return is_unseen or not self._changed.isdisjoint(judgement.reached)

    def _with_earlier_failure(self, made: _Made, judgement: Judgement) -> Judgement:
        """One pass does not clear a file that was seen to fail at times, or under another seed."""
        file, context = made.item, self._context
        if not (isinstance(file, StoredFile) and judgement.is_sound) or judgement.growth:
            return judgement
        if file.may_be_flaky:
            return flakiness.first_bug(context, made.program, file.hash_seeds) or judgement
        if not file.hash_seeds:
            return judgement
        with context.as_in(file.hash_seeds):
            (as_before,) = context.judge([made.program])
        return replace(as_before, varies=True) if as_before.verdict.is_bug else judgement

    def _with_discoveries(
        self, cases: Sequence[Case], made: Sequence[_Made | Case], novelty: Novelty
    ) -> Iterator[Case]:
        """What an earlier case of the batch has shown cannot be new to the run either."""
        for case, each in zip(cases, made, strict=True):
            judgement = case.judgement
            sites, emitted = judgement.reached & novelty.sites, judgement.emitted
            passed = judgement.verdict is Verdict.PASS
            if case.index is not None and passed and novelty.is_in(sites, emitted):
                novelty = novelty.after(sites, emitted)
                discovery = Discovery(
                    number=case.index,
                    source=case.source,
                    features=case.features,
                    is_compared=judgement.compared,
                    emitted=emitted,
                    sites=sites,
                    reached=self._reach(each, sites),
                )
                case = replace(case, discovery=discovery)
            yield case

    def _reach(self, made: _Made | Case, new: frozenset[Site]) -> str:
        """That costs several compilations, so only a program with a steady new site earns it."""
        if not (self._orders.measures and isinstance(made, _Made)):
            return ""
        if new.isdisjoint(self._context.session().site_map().steady):
            return ""
        self._context.report(None)
        with self._context.under(shortcuts=True):
            (sites,) = self._context.session().reach([made.program])
        return reach.to_text(reach.reach_of(sites))


def _is_whole_program(target: Target[Any], file: StoredFile) -> bool:
    """If not, the file has to be run as it is written."""
    program = load(target, file.source)
    return program is not None and (not file.as_written or target.dumps(program) == file.source)


def _not_owed(features: frozenset[str]) -> Judgement:
    detail = f"the compiler lacks {', '.join(sorted(features))}, as a sound one may"
    if chip := arch_in(features):
        detail = f"it fits only a {chip.title()}, which is not tested for"
    return Judgement(Verdict.UNSUPPORTED, detail, f"{waivers.WAIVED}: an optional feature")
