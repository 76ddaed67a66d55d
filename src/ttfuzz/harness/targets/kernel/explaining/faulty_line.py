"""Finds the line of C++ behind a wrong value, by looking for one small edit that mends it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Place

_MOST_EDITS, _BATCH = 96, 24
_CALL = re.compile(r"\s*(?:PACK\(\()?[\w.:]+(?:<.*>)?\(.*\);$")
_VARIABLE = re.compile(r"\bv\d+\b")
_ACCUMULATE = "PACK((llk_pack_reconfig_l1_acc({})));"


@dataclass(frozen=True)
class Mend:
    place: Place
    # Completes "The result is right if that line ...".
    words: str


def _edits_of(line: str, cpp: str) -> Iterator[tuple[str, str]]:
    if "pack_tile" in line:
        for on, words in ((1, "adds to the block"), (0, "overwrites the block")):
            yield f"{_ACCUMULATE.format(on)}{line}{_ACCUMULATE.format(0)}", f"{words} in L1"
    if "l1_acc" in line or "_init" in line:
        yield "", "is left out"
    if "_init" not in line and ("_tile" in line or "_block" in line):
        for found in _VARIABLE.finditer(line):
            for value in (f"{found[0]} + 1", "0"):
                code = line[: found.start()] + value + line[found.end() :]
                constant = re.search(rf" {found[0]} = (-?\d+);", cpp)
                known = f", where `{found[0]}` is {constant[1]}" if constant else ""
                yield code, f"is changed to `{code.strip()}`{known * (value != '0')}"


def _variants(kernel: CompiledKernel) -> Iterator[tuple[Mend, CompiledKernel]]:
    for thread in kernel.threads:
        lines = thread.cpp.splitlines()
        start = next((i for i, line in enumerate(lines) if "kernel_main" in line), 0)
        # The last of several lines that would do is the nearest to the wrong result.
        for number in reversed(range(start, len(lines))):
            line = lines[number]
            for edit, words in _edits_of(line, thread.cpp) if _CALL.match(line) else ():
                cpp = "\n".join([*lines[:number], edit, *lines[number + 1 :]])
                threads = (replace(t, cpp=cpp) if t is thread else t for t in kernel.threads)
                mend = Mend(Place(thread.name, number + 1), words)
                yield mend, replace(kernel, threads=tuple(threads))


def mend_of(
    kernel: CompiledKernel, are_right: Callable[[Sequence[CompiledKernel]], Sequence[bool]]
) -> Mend | None:
    variants = islice(_variants(kernel), _MOST_EDITS)
    while batch := list(islice(variants, _BATCH)):
        for (mend, _), right in zip(batch, are_right([edited for _, edited in batch]), strict=True):
            if right:
                return mend
    return None
