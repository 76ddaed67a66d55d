"""Library code that tt-lang pastes into a kernel: what it defines, and what we stand in for.

The fused row normalisation is written in the chip's own instructions. Where its text cannot be
built, it is cut out, and the call reaches `ComputeCalls.row_normalization_block` instead.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from ttfuzz.harness.simulator.addresses import LINE_OF_PREAMBLE

# Compute is built once for its three streams, so its code must not ask which of them it is.
PER_STREAM_CODE = re.compile(r"TRISC_(?:UNPACK|MATH|PACK)|UCK_CHLKC|COMPILE_FOR_TRISC\s*[=!<>]")

_HELPER = "row_normalization_block"
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_OPENING = re.compile(r"\bnamespace\s+experimental[\w:]*\s*\{")
_NAMESPACE = re.compile(r"\bnamespace\s+(experimental|ttmlir)[\w:]*\s*\{")
# What is left of a class that declares no variable, once its body is cut out.
_CLASS = re.compile(r"\bstruct \w+ ;")
_ONLY_INCLUDES = re.compile(r"^#if.*\s*(?:^#include.*\s*)*^#endif", re.MULTILINE)
_HEAD = re.compile(r"(?:(?:#include [<\"].*|#define \w+ [\w:]+|)\n)*")
_INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)
_DIRECTIVE = re.compile(r"^#(?:include|if|else|endif|define (\w+)).*(?<!\\)$", re.MULTILINE)
_ONE_LINE_FUNCTION = re.compile(r"^inline \w+ (\w+)\([\w ,]*\) \{[^{}\n]*\}$", re.MULTILINE)
_STATE = re.compile(r"\b(?:static(?! inline| constexpr)|thread_local)\b")


@dataclass(frozen=True, eq=False)
class Preamble:
    """The code before a thread's kernel_main."""

    text: str
    role: str
    # All that it lets kernel_main see.
    names: frozenset[str]


def preamble_of(text: str, role: str) -> tuple[Preamble, int] | None:
    """With the line that its text starts on. None unless it has only macros and functions."""
    head = _HEAD.match(text)
    assert head
    numbered = f"{_INCLUDE.sub('', head[0]).strip()}\n#line {LINE_OF_PREAMBLE}\n"
    preamble = _preamble(numbered, text[head.end() :], role)
    return (preamble, head[0].count("\n") + 1) if preamble else None


@lru_cache(maxsize=256)
def _preamble(head: str, text: str, role: str) -> Preamble | None:
    rest = _COMMENT.sub("", head.rpartition("#line")[0] + text)
    names = {
        *_NAMESPACE.findall(rest),
        *_DIRECTIVE.findall(rest),
        *_ONE_LINE_FUNCTION.findall(rest),
    }
    # Each statement gets a copy of its own, so they could not share a variable that it has.
    if _STATE.search(rest):
        return None
    rest = _ONE_LINE_FUNCTION.sub("", _DIRECTIVE.sub("", rest))
    while opening := _NAMESPACE.search(rest):
        end = _closing(rest, opening.end())
        block = rest[opening.end() : end - 1]
        while (start := block.find("{")) >= 0:
            block = block[:start] + block[_closing(block, start + 1) :]
        if ";" in _CLASS.sub("", block) or "#" in block:
            return None
        rest = rest[: opening.start()] + rest[end:]
    return None if rest.strip() else Preamble(head + text, role, frozenset(names))


def without_normalisation(cpp: str) -> str:
    """Without the helper, and any that the kernel does not call. Lines keep their place."""
    main = cpp.rfind("kernel_main")
    called = set(re.findall(r"experimental::(\w+)", cpp[main:])) if _HELPER in cpp else set()
    if _HELPER not in called:
        return cpp
    rest, kept = _ONLY_INCLUDES.sub(_blank, _COMMENT.sub(_blank, cpp[:main])), ""
    while opening := _OPENING.search(rest):
        end = _closing(rest, opening.end())
        block = rest[opening.start() : end]
        is_needed = _HELPER not in block and any(re.search(rf"\b{n}\b", block) for n in called)
        kept += rest[: opening.start()] + (block if is_needed else "\n" * block.count("\n"))
        rest = rest[end:]
    return kept + rest + cpp[main:]


def _blank(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _closing(text: str, start: int) -> int:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(text)
