"""What a strategy draws, and a test is given."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ttfuzz.generators.steering import Steering
from ttfuzz.harness.target import Target


@dataclass(frozen=True, repr=False)
class Program:
    """A generated program. It prints as its source, which runs with nothing of ttfuzz."""

    target: str
    model: Any
    # What its strategy was made from, and was asked for.
    _language: Target[Any] = field(compare=False)
    _steering: Steering = field(compare=False)

    @cached_property
    def source(self) -> str:
        return self._language.dumps(self.model)

    @cached_property
    def features(self) -> frozenset[str]:
        return self._language.features(self.model)

    @property
    def size(self) -> int:
        """The number of statements or operations."""
        return self._language.size(self.model)

    @property
    def suffix(self) -> str:
        return self._language.suffix

    def with_options(self, *options: str) -> "Program":
        """The same source, to be compiled under these options in place of its own."""
        return replace(self, model=self._language.with_options(self.model, lambda _: options))

    def is_as_asked(self) -> bool:
        return self._steering.wanted <= self.features and self._steering.allows(self.features)

    def smaller_from(self, start: int) -> Iterator[tuple[int, "Program"]]:
        for position, model in self._language.smaller_from(self.model, start):
            yield position, replace(self, model=model)

    def __repr__(self) -> str:
        return f'"""\n{self.source}"""'

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))
