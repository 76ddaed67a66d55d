"""The IR on each side of a pass, with the lines that the pass changed marked."""

import re
from dataclasses import replace
from difflib import SequenceMatcher

from ttfuzz.harness.records.findings import Explanation
from ttfuzz.oracles.verdict import Listing


def blaming(
    found: Explanation, name: str, before: str, after: str, language: str = "mlir"
) -> Explanation:
    # A pass renumbers the values of lines that it leaves alone.
    old, new = (re.sub(r"%\w+", "%", text).splitlines() for text in (before, after))
    edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    removed = tuple(line + 1 for _, start, end, _, _ in edits for line in range(start, end))
    added = tuple(line + 1 for *_, start, end in edits for line in range(start, end))
    ir_before = Listing(f"IR before {name}", language, before, removed)
    ir_after = Listing(f"IR after {name}", language, after, added) if after else None
    return replace(found, first_bad_pass=name, ir_before=ir_before, ir_after=ir_after)
