"""The kernel judge in the other roles of a session."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar, cast

from ttfuzz.harness.compilers import separation
from ttfuzz.harness.compilers.compiler import arch_of_file
from ttfuzz.harness.compilers.coverage import difference
from ttfuzz.harness.compilers.coverage.sites import Change, Function, Site, SiteMap
from ttfuzz.harness.compilers.coverage.tracer import Tracer
from ttfuzz.harness.compilers.options import Offer
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.findings import WriteUp
from ttfuzz.harness.target import Explanation, Session
from ttfuzz.harness.target.session import Explaining, Identifying, Tracing
from ttfuzz.harness.targets.kernel.checking import ScriptCheck
from ttfuzz.harness.targets.kernel.explaining import explanation
from ttfuzz.harness.targets.kernel.explaining.location import Locator
from ttfuzz.harness.targets.kernel.explaining.two_builds import TwoBuilds
from ttfuzz.harness.targets.kernel.judging import Compiled, KernelJudge, with_sites
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, Arch
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.text.printer import script

A = TypeVar("A")
T = TypeVar("T")


class KernelSession(KernelJudge, Session[Kernel]):
    _is_tracing = False
    _two_builds: TwoBuilds | None = None

    @property
    def version(self) -> str:
        on_device = f" on {self.device.description}" if self.device else ""
        return f"tt-lang {self.compiler.version}{on_device}"

    @cached_property
    def build(self) -> str:
        return self.compiler.identify()

    @property
    def toolchain_digest(self) -> str:
        return self.compiler.headers.digest

    @property
    def checks_assertions(self) -> bool:
        return self.compiler.checks_assertions

    def missing_features(self) -> frozenset[str]:
        others = (name for arch, name in CHIP_FEATURES.items() if self.arch not in (None, arch))
        return self.probes.not_to_generate().union(others)

    def lacking(self, features: frozenset[str]) -> frozenset[str]:
        return self.probes.lacking(features)

    def options(self) -> Offer:
        return self._offer

    @cached_property
    def _offer(self) -> Offer:
        return self._options.tried(self.judge)

    def require_other_than(self, baseline: Identifying) -> None:
        assert isinstance(baseline, KernelSession)
        separation.require_two(self.compiler, baseline.compiler)

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self.compiler)

    def site_map(self) -> SiteMap:
        return self._tracer.map

    def watch(self, sites: Collection[Site], including: Collection[Function] = ()) -> None:
        self._tracer.watch(sites, including)
        self._is_tracing = True

    def reach(self, programs: Sequence[Kernel]) -> list[frozenset[Site]]:
        return self.reach_among(programs, ())

    def reach_among(
        self, programs: Sequence[Kernel], sites: Collection[Site]
    ) -> list[frozenset[Site]]:
        compilations = (partial(self.compiler.compile, script(kernel)) for kernel in programs)
        return [self._tracer.trace_all(compilation, sites)[1] for compilation in compilations]

    def reach_in(self, program: Kernel, passes: Collection[str]) -> frozenset[Site]:
        return self._locator.sites_in(program, passes, self._tracer)

    def change_from(self, baseline: Tracing[Kernel]) -> Change | None:
        assert isinstance(baseline, KernelSession)
        old, new = baseline.compiler.inventory, self.compiler.inventory
        return difference.between(old, new, self.site_map())

    def _traced(self, work: Callable[[A], T], argument: A) -> tuple[T, frozenset[Site]]:
        if self._is_tracing:
            return self._tracer.trace(partial(work, argument))
        return work(argument), frozenset()

    def compile_calls(self, source: str) -> Compiled:
        return self._traced(self.compiler.compile_calls, source)

    def check(self, path: Path) -> list[tuple[Kernel | None, Judgement]]:
        if not path.is_file():
            raise SetupError(f"{path}: no such file")
        return self.check_on(path, self.arch or arch_of_file(path))

    def check_on(self, path: Path, chip: str) -> list[tuple[Kernel | None, Judgement]]:
        arch = cast(Arch, chip)
        results, reached = self._traced(partial(ScriptCheck(self).results, arch=arch), path)
        return [(kernel, with_sites(replace(j, arch=arch), reached)) for kernel, j in results]

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.compiler, self.simulator)

    def first_bad_pass(self, program: Kernel) -> str:
        return self.likely_bad_pass(program, ())

    def likely_bad_pass(self, program: Kernel, likely: Collection[str]) -> str:
        return self._locator.first_bad_pass(program, likely)

    def against(
        self, baseline: Explaining[Kernel], program: Kernel, said: Explanation
    ) -> Explanation:
        assert isinstance(baseline, KernelSession)
        search = self._locator.search(program)
        # A finding is held to it once for its pass, and again for its report.
        if not self._two_builds or self._two_builds.search is not search:
            self._two_builds = TwoBuilds(search, self.compiler, baseline.compiler)
        return self._two_builds.revised(said)

    def explain(self, program: Kernel, judgement: Judgement) -> Explanation:
        return self.write_up(program, judgement, ()).explanation

    def write_up(
        self, program: Kernel, judgement: Judgement, passing: Sequence[Kernel]
    ) -> WriteUp[Kernel]:
        return explanation.write_up(self, self._locator, program, judgement, passing)

    def close(self) -> None:
        super().close()
        if "_tracer" in vars(self):
            self._tracer.close()
