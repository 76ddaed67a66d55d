"""A compiler's options: what it says of each, and which of their values are drawn."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Option:
    """Each value is given as it is spelt: `--no-name`, or `--name=value`."""

    name: str
    flags: tuple[str, ...]
    # Options of one group exclude each other.
    group: str
    help: str = ""
    is_hidden: bool = False
    # What it takes, if its values cannot be listed.
    takes: Literal["", "number", "text"] = ""
    # Those that differ from the default, and the one that does not.
    values: tuple[str, ...] = ()
    default: str = ""

    # Why its meaning cannot be assumed, by what the compiler says of it.
    doubt: str = ""
    drawn: tuple[str, ...] = ()
    # Why the others are not.
    why_not: str = ""
    # Those for which the compiler may refuse a program.
    declinable: tuple[str, ...] = ()
    # Those under which simple programs cannot be judged.
    unjudgeable: tuple[str, ...] = ()
    # Those that the baseline lacks, or has as its default.
    new: tuple[str, ...] = ()

    @property
    def spellings(self) -> tuple[str, ...]:
        """Its name stands for the values that cannot be listed."""
        listed = (*self.values, *filter(None, [self.default]), *self.drawn)
        return tuple(dict.fromkeys(listed)) or (self.name,)

    @property
    def undrawn(self) -> tuple[str, ...]:
        return tuple(each for each in self.spellings if each not in (*self.drawn, self.default))


@dataclass(frozen=True)
class Offer:
    options: tuple[Option, ...] = ()
    # Why the compiler's own could not be discovered.
    error: str = ""
    # What is wrong with each entry of the settings that does not fit this compiler.
    mistakes: dict[str, str] = field(default_factory=dict)
