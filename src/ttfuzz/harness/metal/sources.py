"""Reads C++ just far enough to tell the bodies of functions from the declarations around them.

The vector unit is programmed in sfpi, a language of types and builtins that no wheel has. Kernels
reach it only through plain functions, so those keep their declarations and lose their bodies.
"""

import re
from collections.abc import Iterator

_USES_SFPI = re.compile(r"\bsfpi::|\bv(?:Float|U?Int|Const\w+)\b|__builtin_rvtt")
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_DIRECTIVE = r"^[ \t]*#(?:.*\\\n)*.*"
_COMMENT = re.compile(rf"{_STRING}|(//.*|/\*[\s\S]*?\*/)")
# Text in which a brace is no brace, and then all that can end a declaration.
_TOKEN = re.compile(rf"{_STRING}|'(?:[^'\\\n]|\\.)'|{_DIRECTIVE}|[{{}}();]", re.MULTILINE)
_LINE = re.compile(rf"{_DIRECTIVE}|(.+)", re.MULTILINE)
_SCOPE = re.compile(r"\b(?:namespace|struct|class)\b[^()=]*$")
_FUNCTION = re.compile(r"\)\s*(?:const\s*|noexcept\s*|->[^{]*)*$")
_ASSERTIONS = re.compile(rf'(?:\s*static_assert\s*\((?:{_STRING}|[^;"])*;)*')
_FALSE = re.compile(r"(static_assert\s*\(\s*)false\b")


def without_sfpi(text: str, name: str = "") -> str:
    """Lines keep their place, and directives stay."""
    # Before version 13, g++ does not wait for the template around it to be used.
    text = _FALSE.sub(r"\1[] { return false; }()", text)
    is_all = "ckernel_sfpu_" in name or "using namespace sfpi" in text
    if not (is_all or _USES_SFPI.search(text)):
        return text
    return "".join(_plain(head, body, is_all) for head, body in _declarations(text))


def outer_words(text: str) -> frozenset[str]:
    """Every name that it can declare or define, and some that it only uses."""
    heads = " ".join(head for head, _ in _declarations(text))
    return frozenset(re.findall(r"\w+", re.sub(_STRING, "", heads)))


def directives(text: str) -> str:
    return _LINE.sub(lambda line: "" if line[1] or "GCC unroll" in line[0] else line[0], text)


def _declarations(text: str) -> Iterator[tuple[str, str]]:
    """The whole text less its comments, as pieces. Those that are functions have a body."""
    text = _COMMENT.sub(lambda m: "\n" * m[0].count("\n") or " " if m[1] else m[0], text)
    start = opening = depth = 0
    for token in _TOKEN.finditer(text):
        mark, end = token[0], token.end()
        if mark == "{" and not depth and _SCOPE.search(_code(text[start : end - 1])):
            yield text[start:end], ""
            start = end
        elif mark in ("{", "("):
            opening = opening if depth else end - 1
            depth += 1
        elif mark in ("}", ")") and depth:
            depth -= 1
            if not depth and mark == "}" and _FUNCTION.search(_code(text[start:opening])):
                yield text[start:opening], text[opening:end]
                start = end
        elif mark in ("}", ";") and not depth:
            yield text[start:end], ""
            start = end
    yield text[start:], ""


def _plain(head: str, body: str, is_all: bool) -> str:
    if _USES_SFPI.search(_code(head)):
        return directives(head + body)
    is_constant = "constexpr" in head.rpartition(">")[2]
    if not body or not (_USES_SFPI.search(body) or (is_all and not is_constant)):
        return head + body
    # Those that open a function state which template arguments it takes.
    checks = _ASSERTIONS.match(body, 1)
    kept = checks.end() if checks and not _USES_SFPI.search(checks[0]) else 1
    return f"{head}{body[:kept]}{directives(body[kept:])}}}"


def _code(text: str) -> str:
    return _LINE.sub(lambda line: line[1] or "", text)
