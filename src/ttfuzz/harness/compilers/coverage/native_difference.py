"""How two builds of one native library differ."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from ttfuzz.harness.compilers.coverage import names
from ttfuzz.harness.compilers.coverage.blocks import blocks_of, function_of
from ttfuzz.harness.compilers.coverage.constants import Constants
from ttfuzz.harness.compilers.coverage.native_code import NativeCode, changes
from ttfuzz.harness.compilers.coverage.pairing import paired
from ttfuzz.harness.compilers.coverage.shifts import doubtful, overwritten, with_other_constants
from ttfuzz.harness.compilers.coverage.sites import Change, ChangedFunction
from ttfuzz.harness.compilers.library import Library, Symbol, Unreadable
from ttfuzz.harness.support.phrases import counted, first_few

# More than this outside the passes means another LLVM, or another C++ compiler.
_MOST_OTHER_FUNCTIONS = 5000
_DATA = (".rodata", ".data", ".data.rel.ro", ".rela.dyn")
# These hold the search path, or vary with its length. It has the build's folder in it.
_FOR_THE_LOADER = (".dynstr", ".dynamic", ".gnu.version_r", ".note")


def between(old: Library, new: Library) -> Change:
    """Given that their files differ."""
    if _is_same_code(old, new):
        return Change()
    if old.is_stripped or new.is_stripped:
        raise Unreadable("is stripped of its symbols")
    before, after = Constants(old), Constants(new)
    has_same_data = all(old.content(section) == new.content(section) for section in _DATA)
    if has_same_data and new.adopt_symbols(old):
        patched = overwritten(old, new)
        change = _compared(before, after, patched, patched, set())
    else:
        change = _relinked(before, after)
    return change or Change(elsewhere=(f"{new.name} differs, but in no function's instructions.",))


def _is_same_code(old: Library, new: Library) -> bool:
    was, now = (
        {s.name: len(s.data) for s in each.loaded if not s.name.startswith(_FOR_THE_LOADER)}
        for each in (old, new)
    )
    is_same = was == now and all(old.content(name) == new.content(name) for name in was)
    return is_same and old.imports == new.imports


def _relinked(old: Constants, new: Constants) -> Change:
    was = {symbol.name: symbol for symbol in old.library.functions}
    now = {symbol.name: symbol for symbol in new.library.functions}
    pairs = [(was[name], symbol) for name, symbol in now.items() if name in was]
    own = {s.name for each in (old, new) for s, _ in names.own_among(each.library.functions)}
    suspected = doubtful(old, new, pairs) | (was.keys() ^ now.keys()) | own
    elsewhere, library = [], new.library.name
    if has_other_base := len(others := suspected - own) > _MOST_OTHER_FUNCTIONS:
        suspected = own
        count = counted(len(others), "function")
        elsewhere.append(f"Up to {count} of {library} differ outside the passes.")
    else:
        suspected |= with_other_constants(old, new, pairs)
        if data := sorted({label.name for label in names.labels(_other_objects(old, new))}):
            elsewhere.append(f"The data of {library} differs: {first_few(data)}.")
    before, after = ([side[name] for name in suspected if name in side] for side in (was, now))
    change = _compared(old, new, before, after, own)
    return replace(change, elsewhere=(*change.elsewhere, *elsewhere), has_other_base=has_other_base)


def _other_objects(old: Constants, new: Constants) -> list[Symbol]:
    """The variables, constants and tables of virtual functions that start with other contents."""
    was = {symbol.name: symbol for symbol in old.library.objects}

    def content(constants: Constants, symbol: Symbol) -> object:
        return constants.library.section_name(symbol.address) in _DATA and constants.content(symbol)

    return [
        symbol
        for symbol in new.library.objects
        if symbol.name in was and content(old, was[symbol.name]) != content(new, symbol)
    ]


def _compared(
    old: Constants, new: Constants, was: Iterable[Symbol], now: Iterable[Symbol], own: Set[str]
) -> Change:
    symbols = [*{symbol.name: symbol for symbol in (*was, *now)}.values()]
    labels = {s.name: label for s, label in zip(symbols, names.labels(symbols, own), strict=True)}
    pairs = [*paired(old, new, was, now, labels)]
    earlier = {after.name: before.name for before, after in pairs if before and after}
    arrived = {labels[after.name] for before, after in pairs if after and not before}

    def found(before: Symbol | None, after: Symbol | None) -> Iterator[ChangedFunction]:
        """A library's function comes or goes only with changed code that uses it."""
        if before and after:
            code = NativeCode(old, before), NativeCode(new, after, lambda n: earlier.get(n, n))
            if not code[0].is_like(code[1]):
                yield changes(*code, labels[after.name].name)
        elif before and (label := labels[before.name]).kind == "function":
            yield ChangedFunction(function_of(old.library, before, label.name, []), "removed")
        elif after and (label := labels[after.name]).kind != "other":
            function = function_of(new.library, after, label.name, blocks_of(new.library, after))
            is_new = label._replace(kind="function") in arrived
            yield ChangedFunction(function, "added" if is_new else "changed", function.sites)

    functions = sorted((f for pair in pairs for f in found(*pair)), key=lambda f: f.function.name)
    named = tuple(each for each in functions if each.function.name)
    if nameless := len(functions) - len(named):
        count = counted(nameless, "instance")
        return Change(named, (f"{new.library.name} differs in {count} of libraries' templates.",))
    return Change(named)
