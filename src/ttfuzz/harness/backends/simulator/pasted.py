"""Library code that tt-lang pastes into a kernel, and that we can stand in for.

The fused row normalisation is written in the chip's own instructions. Where its text cannot be
built, it is cut out, and the call reaches `ComputeCalls.row_normalization_block` instead.
"""

import re

# Compute is built once for its three streams, so its code must not ask which of them it is.
PER_STREAM_CODE = re.compile(r"TRISC_(?:UNPACK|MATH|PACK)|UCK_CHLKC|COMPILE_FOR_TRISC\s*[=!<>]")

_HELPER = "row_normalization_block"
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_OPENING = re.compile(r"\bnamespace\s+experimental[\w:]*\s*\{")
_ONLY_INCLUDES = re.compile(r"^#if.*\s*(?:^#include.*\s*)*^#endif", re.MULTILINE)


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
