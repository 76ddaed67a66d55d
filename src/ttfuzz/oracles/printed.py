"""Holds the text and numbers that a kernel printed against those that it must print."""

import re
from collections import Counter
from collections.abc import Mapping

from ttfuzz.oracles.observation import Node

_LINE = re.compile(r"^\d+:(\d+)-(\d+):\w+: (.*)$", re.MULTILINE)
# A line with no word could be mistaken for part of a tile or of a buffer's state.
_DISTINCT = re.compile(r"[ -~]*[A-Za-z][ -~]*")


def misprint(expected: Mapping[tuple[Node, str], int], printed: str) -> str:
    """In words, or "" if all is right. Spacing is a compiler's own choice."""
    if "(more was printed)" in printed:
        return ""
    lines = _LINE.findall(printed)
    seen = Counter(((int(x), int(y)), _unspaced(text)) for x, y, text in lines)
    due: Counter[tuple[Node, str]] = Counter()
    for (node, text), count in expected.items():
        due[node, _unspaced(text)] += count
    for node, text in expected:
        key = node, _unspaced(text)
        if _DISTINCT.fullmatch(text) and "{}" not in text and seen[key] != due[key]:
            return f"node {node} prints `{text}` {seen[key]} times, where {due[key]} belong"
    return ""


def _unspaced(text: str) -> str:
    return "".join(text.split())
