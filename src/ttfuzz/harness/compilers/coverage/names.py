"""Which native functions are tt-lang's own work, and what to call a function."""

import re
import subprocess
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from ttfuzz.harness.compilers.library import Symbol, Unreadable

_ANONYMOUS = "(anonymous namespace)::"
# Of the ttkernel dialect, the passes and the free functions, among which is the printer of C++.
_MANGLED_SCOPE = re.compile(r"2tt3ttl|2tt8ttkernel(12_GLOBAL__N_1|L?\d\d[a-z])")
_SCOPE = re.compile(r"mlir::tt::(?:ttl::|ttkernel::(?=[@a-z]))")
# The conversion to EmitC is in no namespace, like much of MLIR, and a wheel does not say which file
# a function is from. But most of its classes are named for TTKernel, and the rest lies among them.
_MANGLED_CONVERSION = re.compile(r"NK?12_GLOBAL__N_1\d+(Convert)?TTKernel")
_MANGLED_NO_SCOPE = re.compile(r"Z(L\d|NK?12_GLOBAL__N_1)")
_NO_SCOPE = re.compile(r"(?<![^<, ])(?<!operator )(?=@|[a-z]\w*[(<\[])")
_NEARBY_BYTES = 1 << 15
# What TableGen writes for operations, attributes, types and passes. People write the exceptions.
_GENERATED = re.compile(
    r"(detail|impl)::|__mlir_ods|registerTT|stringify|symbolize|.*~"
    r"|\w+(Adaptor|Dialect|Trait|Interface|Options)\b"
    r"|\w+(Op|Attr|Type)::(?!(verify|fold|canonicalize|getCanonicalizationPatterns)$)"
)
# Containers, algorithms and MLIR's machinery, instantiated for a type or a lambda of tt-lang's.
_INSTANCE = re.compile(
    r"std::(?!_Function_handler.*_M_invoke)|__gnu_cxx::"
    r"|llvm::(Small|Dense|detail|cl::|Set|Map|unique)"
    r"|mlir::(detail::|Op<|Op::|Regist|Storage|OpBuilder)"
)
_PART = re.compile(
    r"operator(?: ?(?:\(\)|\[\]|->|[-+*/=!<>&|]+) ?| \w+)|\[abi:\w+\]"
    r"|(?:(?!\boperator\b)[\w:@~$ *&])+|."
)
_ANY_SCOPE = re.compile(r"(?=mlir::tt::)")
_TYPE = re.compile(r"mlir::tt::(?:\w+::|@)*(\w+)")
# A lambda, or a piece that the C++ compiler has split off.
_INNER = re.compile(r"\{lambda|\$_\d|\[clone \.(cold|part)")
# In a symbol: the number of a lambda, of a static's namesake, of a clone, and of TableGen's checks.
_NUMBER = re.compile(
    r"\d+(\$_)\d+|(?<=E)\d+(?=_)|(?:#\d+|\.\d+|(?<=[a-z])_\d)(?=$|[#.+])"
    r"|\d+(__mlir_ods_local_\D+)\d+"
)


class Label(NamedTuple):
    # Empty for an instance of a library's template that has nothing of Tenstorrent's in it.
    name: str
    # A function that someone at Tenstorrent wrote, a part of one, or anything else.
    kind: Literal["function", "part", "other"]


def own_among(functions: Sequence[Symbol]) -> list[tuple[Symbol, str]]:
    """Those that people wrote for the ttl dialect and its way to C++, each with its name.

    They are to be of one library, and in order of address.
    """
    converting = _of_conversion(functions)
    symbols = [s for s in functions if _MANGLED_SCOPE.search(s.name) or s in converting]
    named = (
        (symbol, _own_name(text, _NO_SCOPE if symbol in converting else _SCOPE))
        for symbol, text in zip(symbols, _demangled(symbols), strict=True)
    )
    return [(symbol, name) for symbol, name in named if name and ".cold" not in symbol.name]


def labels(symbols: Sequence[Symbol], own: Container[str] = ()) -> list[Label]:
    """`own` has the symbols that are Tenstorrent's although they are in no namespace."""
    texts = zip(symbols, _demangled(symbols), strict=True)
    return [_label(text, symbol.name in own) for symbol, text in texts]


def unnumbered(symbol: str) -> str:
    """Without the numbers that depend on what else is in its function, file or library."""
    # Few have one, and the pattern is slow.
    has_lambda = "$_" in symbol or "Ul" in symbol
    has_suffix = "." in symbol or "#" in symbol or "_" in symbol[-2:]
    is_numbered = has_lambda or has_suffix or "__mlir_ods" in symbol
    return _NUMBER.sub(r"\1\2", symbol) if is_numbered else symbol


def _label(signature: str, is_own: bool) -> Label:
    head, is_function = _qualified(signature)
    scoped = _holder(signature, _SCOPE) or _holder(signature, _ANY_SCOPE)
    if name := scoped or _holder(signature, _NO_SCOPE):
        if _GENERATED.match(re.sub(r"^mlir::tt::\w+::", "", name)) or not (scoped or is_own):
            return Label(name, "other")
        return Label(name, "part" if _INNER.search(signature) else "function")
    if is_function and "<" in head and _INSTANCE.match(head):
        # It may hold the only copy of a small function of the type, such as its comparison.
        about = _TYPE.search(signature)
        return Label(f"library code for {about[1]}" if about else "", "other")
    return Label(head if is_function else signature.replace("@", ""), "other")


def _of_conversion(functions: Sequence[Symbol]) -> set[Symbol]:
    """g++ puts what seldom runs far from its file, so the span of the classes would not do."""
    marks = [s for s in functions if "TTKernel" in s.name and _MANGLED_CONVERSION.search(s.name)]
    found, done, address = set[Symbol](), 0, attrgetter("address")
    for mark in marks:
        first = bisect_left(functions, mark.address - _NEARBY_BYTES, done, key=address)
        done = bisect_left(functions, mark.address + mark.size + _NEARBY_BYTES, done, key=address)
        found.update(s for s in functions[first:done] if _MANGLED_NO_SCOPE.search(s.name))
    return found


def _demangled(symbols: Sequence[Symbol]) -> Iterator[str]:
    """With an anonymous namespace as "@", so that every parenthesis is a list of parameters."""
    names = "".join(symbol.name.partition("#")[0] + "\n" for symbol in symbols)
    command = ["c++filt", "--no-recurse-limit"]
    try:
        text = subprocess.check_output(command, input=names, encoding="latin-1") if names else ""
    except (OSError, subprocess.CalledProcessError) as error:
        raise Unreadable("needs c++filt from binutils to be read") from error
    return (line.replace(_ANONYMOUS, "@") for line in text.splitlines())


def _own_name(signature: str, scopes: re.Pattern[str]) -> str | None:
    name = None if _INSTANCE.match(_qualified(signature)[0]) else _holder(signature, scopes)
    return None if name is None or _GENERATED.match(name) else name


def _holder(signature: str, scopes: re.Pattern[str]) -> str | None:
    """A function that only calls a lambda is named for the function that holds that."""
    found = (_qualified(signature[s.end() :], as_a_part=True) for s in scopes.finditer(signature))
    return next((name for name, is_function in found if is_function), None)


def _qualified(text: str, as_a_part: bool = False) -> tuple[str, bool]:
    """The name before the first parameters, and whether there are any.

    It has no return type, and of each list of template arguments only the end of the first.
    """
    name, depth, is_first = "", 0, False
    for match in _PART.finditer(text):
        part = match[0]
        if part == "<":
            depth += 1
            is_first = depth == 1
        elif depth:
            if is_first:
                name += f"<{part.rpartition('::')[2].strip('@ ')}>"
            depth, is_first = depth - (part == ">"), False
        elif part == "(":
            return name.replace("@", ""), True
        elif part.startswith("operator") and not part[8:9].isalnum():
            name += part.rstrip()
        elif as_a_part and (part in ",>)" or " " in part):
            break
        elif " " in part:
            name = part.rpartition(" ")[2]
        elif not part.startswith("[abi"):
            name += part
    return name.replace("@", ""), False
