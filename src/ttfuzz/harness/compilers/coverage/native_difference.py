"""How two builds of one native library differ."""

from collections.abc import Iterator

from ttfuzz.harness.compilers.coverage import names
from ttfuzz.harness.compilers.coverage.blocks import blocks_of, function_of
from ttfuzz.harness.compilers.coverage.native_code import NativeCode, changes
from ttfuzz.harness.compilers.coverage.shifts import doubtful, overwritten
from ttfuzz.harness.compilers.coverage.sites import Change, ChangedFunction
from ttfuzz.harness.compilers.library import Library, Symbol, Unreadable
from ttfuzz.harness.support.phrases import counted

# More than this outside the passes means another LLVM, or another C++ compiler.
_MOST_OTHER_FUNCTIONS = 5000
_DATA = (".rodata", ".data", ".data.rel.ro", ".rela.dyn")


def between(old: Library, new: Library) -> Change:
    """Given that their files differ."""
    if old.is_stripped or new.is_stripped:
        raise Unreadable("is stripped of its symbols")
    has_same_data = all(old.content(section) == new.content(section) for section in _DATA)
    if has_same_data and new.adopt_symbols(old):
        patched = {symbol.name: symbol for symbol in overwritten(old, new)}
        change = Change(tuple(_compared(old, new, set(patched), patched, patched)))
    else:
        change = _relinked(old, new, has_same_data)
    return change or Change(elsewhere=(f"{new.name} differs, but in no function's instructions.",))


def _relinked(old: Library, new: Library, has_same_data: bool) -> Change:
    was = {symbol.name: symbol for symbol in old.functions}
    now = {symbol.name: symbol for symbol in new.functions}
    pairs = [(was[name], symbol) for name, symbol in now.items() if name in was]
    own = {s.name for each in (old, new) for s, _ in names.own_among(each.functions)}
    suspected = doubtful(old, new, pairs) | (was.keys() ^ now.keys())
    elsewhere = []
    if not has_same_data:
        # The same instruction may now refer to another text.
        suspected |= own
        elsewhere.append(f"The data of {new.name} differs. Only what the passes use was compared.")
    if has_other_base := len(others := suspected - own) > _MOST_OTHER_FUNCTIONS:
        suspected -= others
        count = counted(len(others), "function")
        elsewhere.append(f"Up to {count} of {new.name} differ outside the passes.")
    functions = tuple(_compared(old, new, suspected, was, now))
    return Change(functions, tuple(elsewhere), has_other_base=has_other_base)


def _compared(
    old: Library, new: Library, suspected: set[str], was: dict[str, Symbol], now: dict[str, Symbol]
) -> Iterator[ChangedFunction]:
    chosen = [now.get(name) or was[name] for name in sorted(suspected)]
    for symbol, name in zip(chosen, names.readable(chosen), strict=True):
        if symbol.name not in now:
            yield ChangedFunction(function_of(old, symbol, name, []), "removed")
        elif symbol.name not in was:
            function = function_of(new, symbol, name, blocks_of(new, symbol))
            yield ChangedFunction(function, "added", function.sites)
        else:
            before, after = NativeCode(old, was[symbol.name]), NativeCode(new, symbol)
            if not before.is_like(after):
                yield changes(before, after, name)
