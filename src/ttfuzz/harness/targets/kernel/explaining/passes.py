"""Which pass first leaves a kernel's buffer protocol broken."""

import itertools
import re
from dataclasses import dataclass

from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.targets.kernel.explaining.buffer_walk import (
    ACQUIRES,
    Misuse,
    UnsureError,
    Walk,
    walk,
)


@dataclass(frozen=True)
class BadPass:
    # Its place in the pipeline.
    position: int
    # In the IR that it leaves; None where a release is missing.
    misuse: Misuse | None = None


def pass_name(pipeline: str) -> str:
    """From "builtin.module(func.func(cse{...}))" comes "cse"."""
    return re.sub(r"\{.*\}", "", pipeline).rpartition("(")[2].rstrip(")")


def first_bad_pass(dumps: PassDumps) -> BadPass | None:
    """None unless the front end's IR is sound and, from one pass on, no readable dump is."""
    walks = _walks(dumps)
    if len(walks) < 2 or walks[0].misuses:
        return None
    steps = list(enumerate(itertools.pairwise(walks)))
    for position, (_, after) in steps:
        if after.misuses:
            # Below the ttl dialect no operation names a block, so an early release cannot show.
            later = [w for w, d in zip(walks, dumps.dumps, strict=False) if "ttl.cb_" in d.text]
            mended = any(not w.misuses for w in later[position + 1 :])
            return None if mended else BadPass(position, after.misuses[0])
    if not walks[-1].ends_holding:
        return None
    for position, (before, after) in steps:
        if before.released - after.released:
            return BadPass(position)
    # One pass supplies the releases that a program leaves out, and it has missed some.
    supplying = [position for position, (a, b) in steps if b.released - a.released]
    return BadPass(supplying[-1]) if supplying else None


def _walks(dumps: PassDumps) -> list[Walk]:
    """Of each dump, up to the first that cannot be followed."""
    walks: list[Walk] = []
    for position, dump in enumerate(dumps.dumps):
        if position and dump.text == dumps.dumps[position - 1].text:
            walks.append(walks[-1])
        elif not any(name in dump.text for name in ACQUIRES):
            break
        else:
            try:
                walks.append(walk(dump.module, dumps.grid))
            except UnsureError:
                break
    return walks
