"""Finding what differs between the compiler and its baseline, and counting what reached it."""

from dataclasses import dataclass, field

from ttfuzz.harness.compilers.coverage.sites import Change, Site, SiteMap, key_of
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.baseline_cache import BaselineCache
from ttfuzz.harness.records.changes import CodeChange, FunctionReach, OutputChanges, OutputDiff
from ttfuzz.harness.records.runs import Run

_MOST_FUNCTIONS_IF_SWEEPING, _MOST_PLACES = 50, 20


@dataclass(frozen=True)
class Builds:
    site_map: SiteMap = field(default_factory=SiteMap)
    # None if there is no baseline, or the target cannot tell.
    change: Change | None = None
    cache: BaselineCache | None = None

    @property
    def watched(self) -> Change:
        """The part of the change that there is a point in watching."""
        if not self.change or self.change.is_sweeping:
            return Change()
        return Change(tuple(each for each in self.change.functions if each.sites))


def examine(context: WorkerContext) -> Builds:
    session = context.session()
    if not context.baseline:
        return Builds(session.site_map())
    session.require_other_than(baseline := context.session(on_baseline=True))
    return Builds(session.site_map(), session.change_from(baseline))


class ChangeTally:
    def __init__(self, run: Run, builds: Builds, steered: bool) -> None:
        self._run, self._reached = run, set[Site]()
        self._watched = {each.function.key: each for each in builds.watched.functions}
        self._rows: dict[int, FunctionReach] = {}
        run.outputs = OutputChanges() if builds.cache else None
        if (change := builds.change) is None:
            return
        most = _MOST_FUNCTIONS_IF_SWEEPING if change.is_sweeping else None
        for each in change.functions[:most]:
            function = each.function
            row = FunctionReach(name=function.name, file=function.file, how=each.how)
            self._rows[function.key] = row
        counts = {"functions": [*self._rows.values()], "changed_functions": len(change.functions)}
        run.change = CodeChange.model_validate(vars(change) | counts | {"steered": steered})
        for key in self._watched:
            self._place_unreached(key)

    def count(self, case: Case) -> None:
        self._count_output(case)
        judgement = case.judgement
        if not judgement.verdict.is_judged:
            return
        sites = {site for site in judgement.reached if key_of(site) in self._watched}
        new, self._reached = sites - self._reached, self._reached | sites
        for key in set(map(key_of, sites)):
            if not sites.isdisjoint(self._watched[key].sites):
                self._rows[key].judged += 1
                self._rows[key].compared += judgement.compared
                self._rows[key].failed += judgement.verdict.is_bug
        for key in set(map(key_of, new)):
            self._place_unreached(key)

    def _place_unreached(self, key: int) -> None:
        changed, row = self._watched[key], self._rows[key]
        sites = {*changed.sites, *changed.successors}
        unreached = sorted(sites - self._reached)
        row.sites, row.reached = len(sites), len(sites) - len(unreached)
        row.unreached = [*map(changed.function.place, unreached[:_MOST_PLACES])]

    def _count_output(self, case: Case) -> None:
        outputs = self._run.outputs
        if outputs is None or case.output_diff is None:
            return
        outputs.checked += 1
        outputs.reused += case.is_reused
        if case.output_diff:
            outputs.changed += 1
            diff = OutputDiff(origin=case.origin, source=case.source, diff=case.output_diff)
            outputs.smallest = min(outputs.smallest or diff, diff, key=lambda each: each.size)
