"""The IR on each side of a pass, with the lines that the pass changed marked."""

import re
from difflib import SequenceMatcher

from ttfuzz.oracles.verdict import Listing


def around(name: str, before: str, after: str, language: str = "mlir") -> tuple[Listing, Listing]:
    # A pass renumbers the values of lines that it leaves alone.
    old, new = (re.sub(r"%\w+", "%", text).splitlines() for text in (before, after))
    edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    removed = tuple(line + 1 for _, start, end, _, _ in edits for line in range(start, end))
    added = tuple(line + 1 for *_, start, end in edits for line in range(start, end))
    return (
        Listing(f"IR before {name}", language, before, removed),
        Listing(f"IR after {name}", language, after, added),
    )
