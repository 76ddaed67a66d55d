"""Finding what differs between the compiler and its baseline, and counting what reached it."""

from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

from ttfuzz.harness.compilers.coverage.sites import Change, ChangedFunction, Site, SiteMap, key_of
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.baseline_cache import BaselineCache
from ttfuzz.harness.records.changes import CodeChange, FunctionReach, OutputChanges, OutputDiff
from ttfuzz.harness.records.runs import Run

_MOST_FUNCTIONS_IF_SWEEPING, _MOST_PLACES = 50, 20
# A function's file, and its name.
_Name: TypeAlias = tuple[str, str]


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
    session.require_other_than(context.session(on_baseline=True))
    return Builds(session.site_map(), context.change)


class ChangeTally:
    def __init__(self, run: Run, builds: Builds, steered: bool) -> None:
        self._run, self._reached = run, set[Site]()
        self._watched = _by_name(builds.watched)
        self._names = {f.function.key: name for name, fs in self._watched.items() for f in fs}
        self._rows: dict[_Name, FunctionReach] = {}
        run.outputs = OutputChanges() if builds.cache else None
        if (change := builds.change) is None:
            return
        most = _MOST_FUNCTIONS_IF_SWEEPING if change.is_sweeping else None
        named = _by_name(change)
        for (file, name), parts in islice(named.items(), most):
            how = parts[0].how if len({each.how for each in parts}) == 1 else "changed"
            self._rows[file, name] = FunctionReach(name=name, file=file, how=how)
        counts = {"functions": [*self._rows.values()], "changed_functions": len(named)}
        run.change = CodeChange.model_validate(vars(change) | counts | {"steered": steered})
        for each in self._watched:
            self._place_unreached(each)

    def count(self, case: Case) -> None:
        self._count_output(case)
        judgement = case.judgement
        if not judgement.verdict.is_judged:
            return
        sites = {site for site in judgement.reached if key_of(site) in self._names}
        new, self._reached = sites - self._reached, self._reached | sites
        for name in {self._names[key_of(site)] for site in sites}:
            if any(not sites.isdisjoint(each.sites) for each in self._watched[name]):
                self._rows[name].judged += 1
                self._rows[name].compared += judgement.compared
                self._rows[name].failed += judgement.verdict.is_bug
        for name in {self._names[key_of(site)] for site in new}:
            self._place_unreached(name)

    def _place_unreached(self, name: _Name) -> None:
        parts, row = self._watched[name], self._rows[name]
        sites = {site: f.function for f in parts for site in (*f.sites, *f.successors)}
        unreached = sorted(sites.keys() - self._reached)
        row.sites, row.reached = len(sites), len(sites) - len(unreached)
        row.unreached = [sites[site].place(site) for site in unreached[:_MOST_PLACES]]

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


def _by_name(change: Change) -> dict[_Name, list[ChangedFunction]]:
    """To its author, a function is one with its lambdas and the C++ compiler's copies of it."""
    named: dict[_Name, list[ChangedFunction]] = {}
    for each in change.functions:
        named.setdefault((each.function.file, each.function.name), []).append(each)
    return named
