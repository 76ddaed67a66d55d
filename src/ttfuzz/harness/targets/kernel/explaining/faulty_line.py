"""Finds the line of C++ behind a wrong value, by looking for one small edit that mends it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ttfuzz.harness.simulator.compute.spellings import names_of
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Observation, Place
from ttfuzz.oracles.verdict import Verdict

_MOST_EDITS, _BATCH = 96, 24
_CALL = re.compile(r"\s*(?:PACK\(\()?[\w.:]+(?:<.*>)?\(.*\);$")
_VARIABLE = re.compile(r"\bv\d+\b")
_ACCUMULATE = "PACK((llk_pack_reconfig_l1_acc({})));"


class Mend(NamedTuple):
    place: Place
    sentence: str
    mended: CompiledKernel


def _edits_of(line: str, cpp: str) -> Iterator[tuple[str, str]]:
    if any(name in line for name in names_of("pack_tile", "pack_tile_block")):
        for on, words in ((1, "adds to the block"), (0, "overwrites the block")):
            yield f"{_ACCUMULATE.format(on)}{line}{_ACCUMULATE.format(0)}", f"{words} in L1"
    if "l1_acc" in line or "_init" in line or "hw_startup" in line:
        yield "", "is left out"
    if "_init" not in line and ("_tile" in line or "_block" in line):
        for found in _VARIABLE.finditer(line):
            for value in (f"{found[0]} + 1", "0"):
                code = line[: found.start()] + value + line[found.end() :]
                constant = re.search(rf" {found[0]} = (-?\d+);", cpp)
                known = f", where `{found[0]}` is {constant[1]}" if constant else ""
                yield code, f"is changed to `{code.strip()}`{known * (value != '0')}"


def _mends(kernel: CompiledKernel) -> Iterator[Mend]:
    for thread in kernel.threads:
        lines = thread.cpp.splitlines()
        start = next((i for i, line in enumerate(lines) if "kernel_main" in line), 0)
        # The last of several lines that would do is the nearest to the wrong result.
        for number in reversed(range(start, len(lines))):
            line = lines[number]
            for edit, words in _edits_of(line, thread.cpp) if _CALL.match(line) else ():
                cpp = "\n".join([*lines[:number], edit, *lines[number + 1 :]])
                threads = tuple(replace(t, cpp=cpp) if t is thread else t for t in kernel.threads)
                where = f"line {number + 1} of the C++ of `{thread.name}`"
                sentence = f"The result is right if {where} {words}."
                place = Place(thread.name, number + 1)
                yield Mend(place, sentence, replace(kernel, threads=threads))


def mend_of(job: Job, simulator: Simulator, failure: Observation) -> Mend | None:
    mends = islice(_mends(job.compiled), _MOST_EDITS)
    while batch := list(islice(mends, _BATCH)):
        observations = simulator.run([(mend.mended, job.inputs) for mend in batch])
        for mend, seen in zip(batch, observations, strict=True):
            if job.judge(seen).verdict is Verdict.PASS:
                return mend if _is_no_chance(seen, failure) else None
    return None


def _is_no_chance(right: Observation, wrong: Observation) -> bool:
    """Any edit that packs an unused register would mend a result such as `a - a`."""
    pairs = zip(right.tensors, wrong.tensors, strict=False)
    return any(len(np.unique(due[due != got])) > 1 for due, got in pairs)
