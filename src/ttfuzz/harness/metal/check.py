"""Whether a kernel builds. g++ is asked only about a thread that has something new.

When a thread builds, each of its statements is noted with the files that could have declared its
names, and each of its includes with the files that it opened. Another thread builds if each of its
statements is so noted, and its own includes open those files.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from pydantic import BaseModel

from ttfuzz.harness.compilers.metal import MetalHeaders
from ttfuzz.harness.metal.asking import Answer, ask, fault_of, is_common, text_of
from ttfuzz.harness.metal.errors import Error
from ttfuzz.harness.metal.front_end import KERNEL, Build, FrontEnd
from ttfuzz.harness.metal.parts import (
    LINES_APART,
    Parts,
    Thread,
    is_alone,
    names_in,
    threads_of,
    together,
)
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.cache import Cache, own_files
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.header_notes import ABSENT, DEPRECATED, UNCHECKED
from ttfuzz.oracles.observation import Fault, Observation

_HEADER_SETS_KEPT, _MOST_LESSONS, _ANSWERS_KEPT = 16, 2048, 256
_TRIES_TOGETHER = 2


class Lesson(BaseModel):
    """What one thread that built has added to what was known of its kind."""

    kind: str
    # A file is named with its processor. An include that is not there opens nothing.
    opens: dict[str, frozenset[str]]
    needs: dict[str, frozenset[str]]
    warnings: dict[str, tuple[str, ...]]


@dataclass
class _Known:
    opens: dict[str, frozenset[str]] = field(default_factory=dict)
    needs: defaultdict[str, list[frozenset[str]]] = field(default_factory=lambda: defaultdict(list))
    warnings: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def unproved(self, parts: Parts) -> list[str]:
        opened = frozenset[str]().union(*(self.opens.get(name, ()) for name in parts.includes))
        return [s for s in parts.statements if not any(map(opened.issuperset, self.needs[s]))]

    def covers(self, parts: Parts) -> bool:
        return all(map(self.opens.__contains__, parts.includes)) and not self.unproved(parts)


class _Checked(NamedTuple):
    fault: Fault | None = None
    warnings: tuple[str, ...] = ()


class HeaderCheck:
    def __init__(self, headers: MetalHeaders) -> None:
        self._headers, self._front_end = headers, FrontEnd(headers)
        self._known = defaultdict[str, _Known](_Known)
        self._lessons = 0
        self._ask = lru_cache(_ANSWERS_KEPT)(self._ask_afresh)

    def close(self) -> None:
        self._front_end.close()

    def onto(self, kernel: CompiledKernel, seen: Observation) -> Observation:
        """No chip would run a kernel that does not build, whatever the simulator made of it."""
        return self.onto_each([kernel], [seen])[0]

    def onto_each(
        self, kernels: Sequence[CompiledKernel], observations: Sequence[Observation]
    ) -> list[Observation]:
        if self._headers.root is None:
            unchecked = _Checked(None, (f"{UNCHECKED}: {self._headers.why_unchecked}",))
            return [_with(seen, [unchecked]) for seen in observations]
        # No header would mend the first, and the other is built with defines of its own.
        threads = [
            [] if seen.fault and seen.fault.rule in ("invalid-cpp", "fabric") else threads_of(each)
            for each, seen in zip(kernels, observations, strict=True)
        ]
        if novel := [each for own in threads for each in own if not self._is_known(each)]:
            for lesson in self._cache.unread():
                self._learn(lesson)
            self._ask_together([each for each in novel if not self._is_known(each)])
        pairs = zip(observations, threads, strict=True)
        return [
            _with(seen, [self._check(each, bool(novel)) for each in own]) for seen, own in pairs
        ]

    def _is_known(self, each: Thread) -> bool:
        return self._known[each.kind].covers(each.parts)

    def _ask_together(self, novel: Sequence[Thread]) -> None:
        """Only a saving: reading the headers costs far more than reading many threads does."""
        groups, met = defaultdict[object, list[Thread]](list), set[tuple[str, str]]()
        for each in novel:
            new = {
                (each.kind, s) for s in self._known[each.kind].unproved(each.parts) if is_alone(s)
            }
            if new - met and not (each.kernel.headers or each.thread.defines):
                met |= new
                includes = () if each.thread.role == "compute" else each.parts.includes
                groups[each.builds, includes].append(each)
        for group in groups.values():
            for _ in range(_TRIES_TOGETHER):
                if len(group) < 2:
                    break
                text, parts = together(group)
                answer = ask(self._front_end, text, group[0].builds, ())
                if answer.results:
                    self._note(group[0].kind, parts, answer)
                    break
                blamed = {line // LINES_APART - 1 for line in answer.lines}
                group[:] = [each for at, each in enumerate(group) if blamed and at not in blamed]

    def _check(self, each: Thread, may_be_new: bool) -> _Checked:
        thread, kernel, kind, parts = each.thread, each.kernel, each.kind, each.parts
        known = self._known[kind]
        absent = [name for name in parts.includes if not known.opens.get(name, True)]
        # A condition may guard an include, and the program's own headers may have any name.
        is_plain = not kernel.headers and all(_is_unguarded(thread.cpp, name) for name in absent)
        if is_plain and (not may_be_new or known.covers(parts)):
            warned = known.warnings.keys() & parts.statements
            warnings = [text for statement in warned for text in known.warnings[statement]]
            causes = {f"no-such-header {name}": _no_file(thread.cpp, name) for name in absent}
        else:
            answer = self._ask(text_of(thread, kernel), each.builds, thread.compile_args or ())
            if answer.results and is_plain:
                self._note(kind, parts, answer)
            warnings, causes = list(_deprecated(answer).values()), answer.causes
            warnings += [f"{UNCHECKED}: {answer.why_unchecked}"] * bool(answer.why_unchecked)
        if not causes:
            return _Checked(None, tuple(warnings))
        gone = [cause.partition(" ")[2] for cause in causes if cause.startswith("no-such-")]
        warnings += (f"{ABSENT} {name}: this tt-metal has no {name}" for name in gone)
        where = f"for {kernel.arch} with {self._headers.name}"
        return _Checked(fault_of(causes, thread, where), tuple(warnings))

    def _ask_afresh(self, text: str, builds: tuple[Build, ...], table: tuple[int, ...]) -> Answer:
        return ask(self._front_end, text, builds, table)

    @cached_property
    def _cache(self) -> Cache[Lesson]:
        identity = self._front_end.identity, own_files("harness/metal")
        return Cache("headers", Lesson, identity, _HEADER_SETS_KEPT)

    def _note(self, kind: str, parts: Parts, answer: Answer) -> None:
        known, absent = self._known[kind], {e.absent_header for e in answer.causes.values()}
        unproved, deprecated = known.unproved(parts), _deprecated(answer)
        opens = {h: frozenset() if h in absent else _opened_by(h, answer) for h in parts.includes}
        # Data movement specialises templates in headers that declare no name, and has few sets.
        every = frozenset(parts.includes) - absent
        lesson = Lesson(
            kind=kind,
            opens={h: f for h, f in opens.items() if h not in known.opens or f - known.opens[h]},
            needs={s: self._needs(s, answer) if "compute" in kind else every for s in unproved},
            warnings={
                each: tuple(deprecated[name] for name in sorted(names))
                for each in unproved
                if (names := deprecated.keys() & dict(names_in(each)))
            },
        )
        self._learn(lesson)
        if self._lessons <= _MOST_LESSONS:
            self._cache.put(storage.short_hash(kind, parts), lesson)

    def _needs(self, statement: str, answer: Answer) -> frozenset[str]:
        needed, words = set[str](), self._front_end.words
        for how, result in answer.results.items():
            usual = self._front_end.firmware_words(how)
            names = {name for name, called in names_in(statement) if called or name not in usual}
            needed.update(f"{how.processor} {f}" for f in result.opened if names & words(f))
        return frozenset(needed)

    def _learn(self, lesson: Lesson) -> None:
        known = self._known[lesson.kind]
        self._lessons += 1
        known.opens |= {n: files.union(known.opens.get(n, ())) for n, files in lesson.opens.items()}
        known.warnings |= lesson.warnings
        for statement, files in lesson.needs.items():
            known.needs[statement].append(files)


def _with(seen: Observation, found: Sequence[_Checked]) -> Observation:
    faults = [each.fault for each in found if each.fault]
    fault = min(faults, key=lambda each: is_common(each.rule), default=seen.fault)
    warnings = sorted({text for each in found for text in each.warnings})
    return replace(seen, fault=fault, warnings=(*seen.warnings, *warnings))


def _opened_by(include: str, answer: Answer) -> frozenset[str]:
    found = {include}
    for how, result in answer.results.items():
        files = next((v for path, v in result.opened.items() if path.endswith(f"/{include}")), ())
        found.update(f"{how.processor} {file}" for file in files if file.startswith("tt_metal/"))
    return frozenset(found)


def _deprecated(answer: Answer) -> dict[str, str]:
    said = answer.deprecated.items()
    return {name: f"{DEPRECATED} {name}: {name} is deprecated{advice}" for name, advice in said}


def _is_unguarded(cpp: str, name: str) -> bool:
    return "#if" not in cpp.partition(name)[0]


def _no_file(cpp: str, name: str) -> Error:
    line = cpp.count("\n", 0, cpp.find(name)) + 1
    return Error(line, KERNEL, f"{name}: No such file or directory")
