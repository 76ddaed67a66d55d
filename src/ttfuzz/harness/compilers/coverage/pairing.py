"""Which function of a new build is which function of the old one.

Its symbol does not always say: lambdas are numbered in the order of the source, and a function gets
another symbol with another parameter or namespace.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias

from ttfuzz.harness.compilers.coverage.constants import Constants
from ttfuzz.harness.compilers.coverage.names import Label, unnumbered
from ttfuzz.harness.compilers.coverage.native_code import NativeCode
from ttfuzz.harness.compilers.library import Symbol

_Likeness: TypeAlias = Callable[[Constants, Symbol], Hashable]


def _own_symbol(_: Constants, symbol: Symbol) -> Hashable:
    return symbol.name if symbol.name == unnumbered(symbol.name) else object()


def _code(constants: Constants, symbol: Symbol) -> Hashable:
    return tuple(NativeCode(constants, symbol, unnumbered).words)


# The surest first. What is alike in one of these ways is paired in order of address.
_LIKENESSES: tuple[_Likeness, ...] = (
    lambda constants, each: (unnumbered(each.name), _code(constants, each)),
    _own_symbol,
    _code,
    lambda _, each: unnumbered(each.name),
)


def paired(
    old: Constants,
    new: Constants,
    was: Iterable[Symbol],
    now: Iterable[Symbol],
    labels: Mapping[str, Label],
) -> Iterator[tuple[Symbol | None, Symbol | None]]:
    """Each of the functions once, with None if it is in only one build."""
    groups = defaultdict[Hashable, tuple[list[Symbol], list[Symbol]]](lambda: ([], []))
    for side, symbols in enumerate((was, now)):
        for symbol in sorted(symbols):
            label = labels[symbol.name]
            groups[label if label.name else unnumbered(symbol.name)][side].append(symbol)
    for before, after in groups.values():
        if {each.name for each in before} == {each.name for each in after}:
            likenesses: tuple[_Likeness, ...] = (lambda _, each: each.name,)
        else:
            likenesses = _LIKENESSES
        for likeness in likenesses:
            waiting = defaultdict[Hashable, list[Symbol]](list)
            for symbol in before if after else ():
                waiting[likeness(old, symbol)].append(symbol)
            for symbol in [*after] if before else ():
                if alike := waiting[likeness(new, symbol)]:
                    before.remove(alike[0])
                    after.remove(symbol)
                    yield alike.pop(0), symbol
        if len(before) == len(after) == 1:
            yield before.pop(), after.pop()
        yield from ((symbol, None) for symbol in before)
        yield from ((None, symbol) for symbol in after)
