"""Finds a kernel that shows a mutant to be wrong, if one of the few that reach its branch does."""

import functools
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from common import around_known_bugs, kernels, open_session

from mutating.branches import RELEASE, Mutant, library_path
from ttfuzz.harness.support import storage
from ttfuzz.harness.targets.kernel.outputs import output_of
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script

# Of each origin, how many of the kernels that reach a branch are tried.
_TRIED = {"suite": 4, "generated": 2}
_BATCH = 16
_parsed = functools.cache(from_script)
# Run before a kernel in the warm compiler. It takes the last mutant out, and puts this one in.
# A mutant may loop or allocate for ever, so it gets two CPU seconds and another gigabyte.
_POKE = """
import ctypes, os, resource, signal, sys
base = ctypes.c_size_t.from_address(ctypes.CDLL({path!r}, os.RTLD_NOLOAD)._handle).value
memory = os.open("/proc/self/mem", os.O_RDWR)
if hasattr(sys, "unmutated"):
    os.pwrite(memory, *sys.unmutated)
else:
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + 2**30, size + 2**30))
sys.unmutated = os.pread(memory, len({code!r}), base + {address}), base + {address}
os.pwrite(memory, {code!r}, base + {address})
os.close(memory)
signal.setitimer(signal.ITIMER_PROF, 2)
"""


@dataclass(frozen=True)
class Witness:
    origin: str
    name: str
    source: str
    # The digest of what the release makes of it.
    output: str
    compiles: bool


def kind_of(judgement: Judgement) -> str:
    if judgement.verdict.is_miscompile:
        return "miscompile"
    return "crash" if judgement.verdict is Verdict.CRASH else "wrong refusal or acceptance"


class Sieve:
    def __init__(self, folder: Path, suite: Path | None, generated: int, seed: int) -> None:
        self._session = open_session(RELEASE)
        self._compile = self._session.compiler.compile_calls
        listing, table = folder / "witnesses.json", folder / "reach.npz"
        if not listing.exists():
            found = list(self._sound(self._candidates(suite, generated, seed)))
            sites = np.array(sorted(self._session.site_map().sites))
            rows = [np.isin(sites, list(reached)) for _, reached in found]
            np.savez_compressed(table, sites=sites, reached=rows)
            storage.write_file(listing, json.dumps([vars(witness) for witness, _ in found]))
            self._start_afresh()
        self._witnesses = [Witness(**fields) for fields in json.loads(listing.read_text())]
        with np.load(table) as stored:
            self._reachers = dict(zip(stored["sites"].tolist(), stored["reached"].T, strict=True))

    def sift(self, mutant: Mutant) -> dict[str, object]:
        reaching = np.flatnonzero(np.logical_and(*map(self._reachers.get, mutant.sites)))
        result = {"kind": "harmless" if reaching.size else "unreached", "reached_by": reaching.size}
        order = random.Random(mutant.name).sample(reaching.tolist(), reaching.size)
        for origin, most in _TRIED.items():
            witnesses = (self._witnesses[i] for i in order if self._witnesses[i].origin == origin)
            for witness in islice(witnesses, most):
                if kind := self._shown(mutant, witness):
                    return result | {"kind": kind, "shown_by": origin, "witness": witness.name}
        return result

    def close(self) -> None:
        self._session.close()

    def _shown(self, mutant: Mutant, witness: Witness) -> str | None:
        self._use(mutant)
        calls = self._session.compiler.compile_calls(witness.source)
        if output_of(calls).digest == witness.output:
            return None
        if isinstance(compilation := calls[-1], CompileFailure):
            if refusals.judge_breakdown(compilation):
                return "crash"
            return "wrong refusal or acceptance" if witness.compiles else None
        kernel = _parsed(witness.source)
        (first,) = self._session.judge([kernel])
        if not first.verdict.is_bug:
            return None
        # An earlier mutant may have damaged the process, and some bugs of the release come and go.
        self._start_afresh()
        (without,) = self._session.judge([kernel])
        self._use(mutant)
        (again,) = self._session.judge([kernel])
        self._start_afresh()
        return kind_of(again) if without.is_sound and again.verdict is first.verdict else None

    def _use(self, mutant: Mutant) -> None:
        poke = _POKE.format(path=str(library_path()), address=mutant.address, code=mutant.code)
        # On the first line, so that no line of the kernel moves.
        poking = f"exec({poke!r}, {{}}); "
        self._session.compiler.compile_calls = lambda text: self._compile(poking + text)

    def _start_afresh(self) -> None:
        """The compiler answers from a fork, which is replaced when it ends."""
        self._session.compiler.compile_calls = self._compile
        self._compile("import os; os._exit(0)")

    def _candidates(self, suite: Path | None, count: int, seed: int) -> Iterator[tuple[str, ...]]:
        for path in sorted(suite.glob("corpus/kernel/*.py")) if suite else ():
            yield "suite", path.name, script(from_script(storage.read_text(path)))
        # No gate has this seed.
        stream = kernels(-1 - seed, around_known_bugs(self._session))
        for number, kernel in enumerate(islice(stream, count)):
            yield "generated", str(number), script(kernel)

    def _sound(self, candidates: Iterator[tuple[str, ...]]) -> Iterator[tuple[Witness, frozenset]]:
        """Those that the release gets right, with the sites that each reaches."""
        while batch := list(islice(candidates, _BATCH)):
            self._session.watch(self._session.site_map().sites)
            judged = self._session.judge([from_script(source) for *_, source in batch])
            self._session.watch(())
            for fields, judgement in zip(batch, judged, strict=True):
                if judgement.verdict is Verdict.PASS:
                    yield (
                        Witness(*fields, judgement.output, not judgement.refusal),
                        judgement.reached,
                    )
