"""Which native functions are tt-lang's own work, and what to call a function."""

import re
import subprocess
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from ttfuzz.harness.compilers.library import Symbol, Unreadable

_ANONYMOUS = "(anonymous namespace)::"
# Of the ttkernel dialect, the passes and the free functions, among which is the printer of C++.
_MANGLED_SCOPE = re.compile(r"2tt3ttl|2tt8ttkernel(12_GLOBAL__N_1|L?\d\d[a-z])")
_SCOPE = re.compile(r"mlir::tt::(?:ttl::|ttkernel::(?=[@a-z]))")
# The conversion to EmitC is in no namespace, like much of MLIR, and a wheel does not say which file
# a function is from. But most of its classes are named for TTKernel, and the rest lies among them.
_MANGLED_CONVERSION = re.compile(r"NK?12_GLOBAL__N_1\d+(Convert)?TTKernel")
_MANGLED_NO_SCOPE = re.compile(r"Z(L\d|NK?12_GLOBAL__N_1)")
_NO_SCOPE = re.compile(r"(?<![^<, ])(?=@|[a-z]\w*[(<\[])")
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
_PART = re.compile(r"operator ?(?:\(\)|\[\]|->|[-+*/=!<>&|]+)|\[abi:\w+\]|[\w:@~$ *&]+|.")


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


def readable(symbols: Sequence[Symbol]) -> list[str]:
    return [
        _own_name(text, _SCOPE) or _own_name(text, _NO_SCOPE) or _qualified(text)[0] or text
        for text in _demangled(symbols)
    ]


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
    """A function that only calls a lambda of ours is named for the function that holds that."""
    if _INSTANCE.match(_qualified(signature)[0]):
        return None
    for scope in scopes.finditer(signature):
        name, is_function = _qualified(signature[scope.end() :], as_a_part=True)
        if is_function:
            return None if _GENERATED.match(name) else name
    return None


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
        elif as_a_part and (part in ",>)" or " " in part):
            break
        elif " " in part and not part.startswith("operator"):
            name = part.rpartition(" ")[2]
        elif not part.startswith("[abi"):
            name += part
    return name.replace("@", ""), False
