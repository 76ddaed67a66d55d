"""Holds the blame against a baseline that gets the kernel right.

A stage that makes the same of its input in both builds is not at fault, wherever the fault shows.
"""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.records.findings import CPP_WRITER, FRONT_END, RUNNER, Explanation, in_words
from ttfuzz.harness.targets.kernel.explaining.ir.launch import departures
from ttfuzz.harness.targets.kernel.explaining.location import Search
from ttfuzz.oracles.compilation import CompiledKernel, CompileFailure

_MOST_NAMED, _LONGEST_DIFF = 3, 60
# They are most of each line.
_TYPES = re.compile(r" : [^{}\n]*!tt[^{}\n]*$", re.MULTILINE)


class TwoBuilds:
    """What each of them makes of one script."""

    def __init__(self, search: Search, compiler: Compiler, baseline: Compiler) -> None:
        self.search, self._compilers = search, (compiler, baseline)
        self._new, self._old = search.dumps, baseline.pass_dumps(search.source)
        answers = [*map(self._pass_differs, range(len(self._new.dumps)))]
        self._passes = [n for n, differs in enumerate(answers) if differs]
        self._untried = {self._new.names[n] for n, differs in enumerate(answers) if differs is None}
        self.differing = tuple(dict.fromkeys(self._stages()))

    def _stages(self) -> Iterator[str]:
        """The front end also chooses the passes and their options."""
        new, old = self._new, self._old
        if new.passes != old.passes or _texts(new)[:1] != _texts(old)[:1]:
            yield FRONT_END
        yield from (new.names[n] for n in self._passes)
        if self._ends_alike and new.launch and old.launch:
            if _cpp(new.launch) != _cpp(old.launch):
                yield CPP_WRITER
            if _without_cpp(new.launch) != _without_cpp(old.launch):
                yield RUNNER
        elif self._ends_alike and new.failure:
            yield from (CPP_WRITER, RUNNER)

    @property
    def _ends_alike(self) -> bool:
        """If not, what comes after the passes is given different IR, and cannot be compared."""
        new, old = self._new, self._old
        ran = all(len(each.dumps) > len(each.passes) for each in (new, old))
        return ran and _texts(new)[-1] == _texts(old)[-1]

    def _pass_differs(self, position: int) -> bool | None:
        """Once the builds have parted, the baseline's pass is given the new build's IR.

        None if it cannot read that, perhaps since its verifier knows the IR to be wrong already.
        """
        new, old = self._new, self._old
        if position == len(new.passes):
            return False
        pipeline, given = new.passes[position], new.dumps[position]
        ours, theirs = (_texts(each)[position : position + 2] for each in (new, old))
        if old.passes[position : position + 1] == (pipeline,) and theirs[:1] == ours[:1]:
            return ours != theirs
        one, other = (each.run_passes(given.generic, pipeline) for each in self._compilers)
        if isinstance(other, CompileFailure) and other.kind == "unreadable":
            return None
        if isinstance(one, CompileFailure) and isinstance(other, CompileFailure):
            return one.kind != other.kind
        return one != other

    def _diff_in(self, name: str) -> str:
        """Only where the builds first part, since they are then given the very same IR."""
        position = next(iter(self._passes), None)
        if position is None or self._new.names[position] != name:
            return ""
        ours, theirs = (_texts(each)[position : position + 2] for each in (self._new, self._old))
        if ours[:1] != theirs[:1] or min(len(ours), len(theirs)) < 2:
            return ""
        old, new = (_TYPES.sub("", each[1]).splitlines() for each in (theirs, ours))
        diff = [*difflib.unified_diff(old, new, lineterm="", n=2)][2:]
        return "\n".join(diff) if len(diff) <= _LONGEST_DIFF else ""

    def revised(self, said: Explanation) -> Explanation:
        new, old, found = self._new, self._old, self.search.found
        if not new.dumps and not new.failure:
            return said  # It came from the cache, and no stage ran.
        said = replace(said, differing_stages=self.differing)
        if self.differing in ((CPP_WRITER,), (RUNNER,)) and new.launch and old.launch:
            (stage,) = self.differing
            if said.first_bad_pass == stage:
                return said
            how = ", and ".join(departures(old.launch, new.launch)[:2]) if stage == RUNNER else ""
            sentence = "The IR is the same as the baseline's after every pass"
            return _renamed(said, stage, f"{sentence}{f', but in the launch {how}' * bool(how)}.")
        is_only_the_last = self._passes == [len(new.dumps) - 1] and len(self.differing) == 1
        if new.failure and not found.among and is_only_the_last:
            sentence = "It refuses IR that the same pass of the baseline accepts."
            return replace(said, first_bad_pass=self.differing[0], pass_fault=sentence)
        named = (said.first_bad_pass,) if said.first_bad_pass else said.passes_in_doubt
        untested = () if self._ends_alike else (CPP_WRITER, RUNNER)
        if named and set(named).isdisjoint((*self.differing, *untested)):
            but = "cannot read its input" if named[0] in self._untried else "does the same there"
            shows = f"It first shows in {in_words(named[0])}, but the baseline {but}."
            is_telling = named[0] in self._untried or len(self.differing) > _MOST_NAMED
            said = _renamed(said, "", shows if said.first_bad_pass and is_telling else "")
        if said.first_bad_pass:
            return replace(said, pass_diff=self._diff_in(said.first_bad_pass))
        if not 0 < len(self.differing) <= _MOST_NAMED:
            return said
        where = " and in ".join(map(in_words, self.differing))
        others = " that the baseline can be given" * bool(self._untried)
        sentence = f"On this kernel the two builds differ in {where}, and in no other pass{others}."
        return replace(said, pass_fault=f"{said.pass_fault} {sentence}".strip())


def _renamed(said: Explanation, stage: str, sentence: str) -> Explanation:
    """Without the IR and the tests of the pass that was named."""
    is_of_pass = said.regression_test_suffix == ".mlir"
    return replace(
        said,
        first_bad_pass=stage,
        passes_in_doubt=(),
        pass_fault=sentence,
        ir_before=None,
        ir_after=None,
        source_line=0,
        pass_test="",
        regression_test="" if is_of_pass else said.regression_test,
    )


def _texts(dumps: PassDumps) -> list[str]:
    return [dump.text for dump in dumps.dumps]


def _cpp(launch: CompiledKernel) -> set[str]:
    return {thread.cpp for thread in launch.threads}


def _without_cpp(launch: CompiledKernel) -> CompiledKernel:
    return replace(launch, threads=tuple(replace(thread, cpp="") for thread in launch.threads))
