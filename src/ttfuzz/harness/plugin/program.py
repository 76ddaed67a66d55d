"""What a strategy draws, and a test is given."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Program:
    """A generated program. It prints as its source, which runs with nothing of ttfuzz."""

    target: str
    source: str
    features: frozenset[str]
    model: Any

    def __repr__(self) -> str:
        return f'"""\n{self.source}"""'

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))
