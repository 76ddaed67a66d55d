"""A table of features that each take a function to tell. Its name, with hyphens, is theirs."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.execution.run import Run

# What a predicate is given: each thread's outline, the compute thread's, all of them, or the run.
Scope: TypeAlias = Literal["thread", "compute", "kernel", "run"]
Predicate: TypeAlias = Callable[..., bool]


class Predicates:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self._tables: dict[Scope, dict[str, Predicate]] = {}

    def add(self, scope: Scope, holds: Predicate) -> str:
        self.names.add(name := holds.__name__.replace("_", "-"))
        self._tables.setdefault(scope, {})[name] = holds
        return name

    def shows_in_source(self, name: str) -> bool:
        return name in self.names and name not in self._tables.get("run", {})

    def _holding(self, scope: Scope, subject: object) -> set[str]:
        return {name for name, holds in self._tables.get(scope, {}).items() if holds(subject)}

    def in_source(self, outlines: Sequence[Outline]) -> set[str]:
        return self._holding("kernel", outlines).union(
            *(self._holding("thread", each) for each in outlines),
            *(self._holding("compute", each) for each in outlines if each.computes),
        )

    def in_run(self, run: Run) -> set[str]:
        return self._holding("run", run)
