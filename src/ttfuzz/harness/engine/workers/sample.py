"""Which of a worker's passes are compiled a second time."""

from ttfuzz.harness.compilers.coverage.sites import Site

# All of the first ones, and then one in so many: of those that reach a change, and of the others.
_FIRST, _NEAR_ONE_IN, _ONE_IN = 24, 3, 20


class Sample:
    def __init__(self) -> None:
        # The sites of the change. With None, there is one that any program may reach unseen.
        self.changed: frozenset[Site] | None = frozenset()
        self._near = self._all = 0

    def takes(self, reached: frozenset[Site]) -> bool:
        self._all += 1
        if self.changed is None or not self.changed.isdisjoint(reached):
            self._near += 1
            if self._near <= _FIRST or self._near % _NEAR_ONE_IN == 0:
                return True
        return self._all <= _FIRST or self._all % _ONE_IN == 0
