"""Holds all that a kernel printed against what its source prints, stream by stream.

Spacing and empty lines are a compiler's own choice. tt-lang documents the rest: the form of each
dump, the part of a compute core that prints text, and that compute's dumps of blocks and registers
move into the loop over a block's tiles, which repeats and reorders them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import CompiledKernel, source_name
from ttfuzz.oracles.observation import CUT_SHORT, Observation
from ttfuzz.oracles.values import wrong_elements
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.execution.printing import ANY_WORD, Printed
from ttfuzz.reference.kernel.execution.terms import Term
from ttfuzz.reference.kernel.language.errors import Site
from ttfuzz.reference.kernel.language.model import TILE
from ttfuzz.reference.kernel.meaning import Meaning

T = TypeVar("T")
# The values and bounds of the tiles that prints show, where the reference knows them.
KnownTiles: TypeAlias = Mapping[tuple[Term, int], tuple[NDArray[Any], NDArray[Any]]]
# Counts of "prints", of their "elements", and of the "unread", whose place alone was compared.
_Tally = Counter[str]

_LINE = re.compile(r"^\d+:(\d+)-(\d+):(\w+): (.*)$", re.MULTILINE)
_PARTS = {"TR0": "unpack", "TR1": "math", "TR2": "pack"}
_MOVERS = {"NC": "reader", "BR": "writer"}
_NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf)"
_OPENING, _CLOSING = "======", "++++++"
_ROW = re.compile(r"(\d+) : (.*)")
_PAGE = re.compile(rf"(\d+):((?: {_NUMBER})+)")
_BUFFER = re.compile(r"cb_id \d+: \{.*\}")
_SLOT = re.compile(r"DST\[\d+\].*|f\d:( [0-9a-f]+)+")
_BUFFER_OR_INDEX = re.compile(rf"{_BUFFER.pattern}|\d+")
_LABEL_OR_SLOT = re.compile(rf"=== .* ===|{_SLOT.pattern}")
_MOST_QUOTED = 60
_NAMES = {"block": "a block", "page": "page", "buffer": "a buffer", "registers": "the registers"}


class _Seen(NamedTuple):
    """One line, or the rows of one tile."""

    text: str
    rows: tuple[str, ...] | None = None

    def __str__(self) -> str:
        cut = "..." * (len(self.text) > _MOST_QUOTED)
        return f"`{self.text[:_MOST_QUOTED]}{cut}`" if self.rows is None else "a block"


def _evidence(tally: _Tally) -> str:
    elements, unread = tally["elements"], tally["unread"]
    text = f"{tally['prints']:,} prints are as in the source"
    text += f", with {elements:,} elements" * bool(elements)
    return text + f" (what {unread:,} of them show was not compared)" * bool(unread)


@dataclass
class _Misprint(Exception):
    detail: str
    site: Site | None = None


def judge_prints(
    judgement: Judgement,
    meaning: Meaning,
    kernel: CompiledKernel,
    observation: Observation,
    known_tiles: Callable[[], KnownTiles],
) -> tuple[Judgement, Site | None]:
    """A sound run's judgement with its prints taken in, and any print that went wrong."""
    # A device shows neither what is left in its buffers nor what it prints.
    is_shown = observation.leftovers is not None
    if not (is_shown and (meaning.run.printed or observation.printed)):
        return judgement, None
    reader = _Reader(meaning, kernel, _streams(observation.printed), known_tiles())
    try:
        reader.read()
    except _Misprint as wrong:
        if form := reader.unknown_form():
            return _not_judged(judgement, f"a print of {form} in a form that is not known"), None
        return Judgement(Verdict.WRONG_VALUE, wrong.detail, "misprint", compared=True), wrong.site
    if reader.cut:
        return _not_judged(judgement, "more was printed than the simulator keeps"), None
    evidence = judgement.evidence and f"{judgement.evidence}; {_evidence(reader.tally)}"
    return replace(judgement, evidence=evidence), None


def _not_judged(judgement: Judgement, why: str) -> Judgement:
    detail = f"{why}, so not all prints were compared"
    detail += f", although {judgement.evidence}" * bool(judgement.evidence)
    return Judgement(Verdict.UNSUPPORTED, detail, why)


def _streams(printed: str) -> dict[tuple[Node, str], list[_Seen]]:
    lines = defaultdict(list)
    for x, y, stream, text in _LINE.findall(printed):
        if text.strip():
            lines[(int(x), int(y)), stream].append(text.strip())
    return {key: list(_with_tiles_joined(each)) for key, each in lines.items()}


def _with_tiles_joined(lines: Sequence[str]) -> Iterator[_Seen]:
    start = 0
    while start < len(lines):
        end = start + 1
        while lines[start] == _OPENING and end < len(lines) and _ROW.fullmatch(lines[end]):
            end += 1
        if end > start + 1 and end < len(lines) and lines[end] == _CLOSING:
            yield _Seen(_OPENING, tuple(lines[start + 1 : end]))
            start = end + 1
        else:
            yield _Seen(lines[start])
            start += 1


@dataclass
class _Reader:
    meaning: Meaning
    kernel: CompiledKernel
    streams: dict[tuple[Node, str], list[_Seen]]
    known: KnownTiles
    tally: _Tally = field(default_factory=_Tally)
    cut: set[tuple[Node, str]] = field(default_factory=set)

    def read(self) -> None:
        printed, source = self.meaning.run.printed, self.meaning.run.kernel
        texts = {each.text for due in printed.values() for each in due}
        for key, seen in self.streams.items():
            if seen[-1].text == CUT_SHORT and CUT_SHORT not in texts:
                # The line, or the tile, that the cut fell in is not whole.
                del seen[-TILE - 3 :]
                self.cut.add(key)
        movers = [thread.name for thread in source.threads if thread.kind != "compute"]
        compute = next((thread.name for thread in source.threads if thread.kind == "compute"), "")
        names: dict[str, str] = {
            thread.role: thread.name if thread.name in movers else source_name(thread.name)
            for thread in self.kernel.threads
        }
        by_name = [names.get(role, "") for role in _MOVERS.values()]
        first, second = [*movers, "", ""][:2]
        # A compiler that splits a single body names the threads as it likes.
        orders = [by_name] if set(movers) <= set(by_name) else [[first, second], [second, first]]
        for node in sorted({node for node, _ in (*printed, *self.streams)}):
            self._compute(node, printed.get((node, compute), ()))
            self.tally.update(_first_that_fits(partial(self._movers, node, o) for o in orders))

    def unknown_form(self) -> str:
        """A kind of dump that is due and is nowhere in its usual form, while other lines are."""
        due = [each for prints in self.meaning.run.printed.values() for each in prints]
        seen = {each for stream in self.streams.values() for each in stream}
        texts = {each.text for each in due if each.kind == "text"}
        kinds = {"text" if _is_among(texts, each) else _kind_of(each) for each in seen}
        missing = {each.kind for each in due if each.kind != "registers" or each.text} - kinds
        return _NAMES[min(missing - {"text"})] if "" in kinds and missing - {"text"} else ""

    def _movers(self, node: Node, threads: Sequence[str]) -> _Tally:
        tally = _Tally()
        for stream, thread in zip(_MOVERS, threads, strict=True):
            due = self.meaning.run.printed.get((node, thread), ())
            seen = self.streams.get((node, stream), [])
            tally.update(self._in_order(node, stream, f"`{thread or _MOVERS[stream]}`", due, seen))
        return tally

    def _compute(self, node: Node, due: Sequence[Printed]) -> None:
        labels = {_label(each.text) for each in due if each.kind == "registers" and each.text}
        has_registers = any(each.kind == "registers" for each in due)
        texts = {_unspaced(each.text) for each in due if each.kind == "text"}
        moved: list[_Seen] = []
        for stream, part in _PARTS.items():
            seen = []
            for each in self.streams.get((node, stream), []):
                text = _unspaced(each.text)
                is_of_registers = text in labels or (has_registers and _SLOT.fullmatch(each.text))
                if each.rows is not None or (is_of_registers and text not in texts):
                    moved.append(each)
                else:
                    seen.append(each)
            self.tally.update(self._part(node, stream, part, due, seen))
        if not any((node, stream) in self.cut for stream in _PARTS):
            self._moved(node, [each for each in due if each.kind in ("block", "registers")], moved)

    def _part(
        self, node: Node, stream: str, part: str, due: Sequence[Printed], seen: Sequence[_Seen]
    ) -> _Tally:
        """The state of a buffer is due from one part, and the others may add their own view."""
        usual = {"text": "math", "buffer": "pack", "page": "pack"}
        own = [each.kind in usual and (each.part or usual[each.kind]) == part for each in due]
        least = [each for each, is_own in zip(due, own, strict=True) if is_own]
        most = [e for e, is_own in zip(due, own, strict=True) if is_own or e.kind == "buffer"]
        thread = f"compute's {part} thread"
        ways = (partial(self._in_order, node, stream, thread, each, seen) for each in (most, least))
        tally = _first_that_fits(ways)
        others = max(tally["prints"] - len(least), 0)
        return tally - _Tally(prints=others, unread=others)

    def _in_order(
        self, node: Node, stream: str, thread: str, due: Sequence[Printed], seen: Sequence[_Seen]
    ) -> _Tally:
        tally = _Tally()
        for number, (wanted, found) in enumerate(zip_longest(due, seen), 1):
            if found is None and (node, stream) in self.cut:
                break
            where = f"{thread} on node {node}"
            if wanted is None:
                raise _Misprint(f"{where} prints {found} after all {len(due)} prints of its source")
            if found is None or not _is_like(wanted, found, stream):
                text = f"print {number} of {where} is {found or 'missing'}"
                raise _Misprint(f"{text}, where {_described(wanted)} belongs", wanted.site)
            elements = self._elements(wanted, found, f"print {number} of {where}")
            is_unread = not elements and (wanted.kind != "text" or ANY_WORD in wanted.text)
            tally.update(prints=1, elements=elements, unread=is_unread)
        return tally

    def _moved(self, node: Node, due: Sequence[Printed], seen: Sequence[_Seen]) -> None:
        """Each comes once at least, and at most once for each tile of a block."""
        repeats = max((prod(b.shape) for b in self.meaning.run.kernel.buffers), default=1)
        wanted = Counter(_label(each.text) for each in due if each.text)
        wanted[_OPENING] += sum(each.kind == "block" for each in due)
        found = Counter(_unspaced(each.text) for each in seen if not _SLOT.fullmatch(each.text))
        for key in sorted(wanted.keys() | found.keys()):
            if not wanted[key] <= found[key] <= wanted[key] * repeats:
                what = "a block" if key == _OPENING else f"the registers under `{key}`"
                text = f"compute on node {node} prints {what} {found[key]} times"
                raise _Misprint(f"{text}, where the source does so {wanted[key]} times")
        tiles = dict.fromkeys(each for each in seen if each.rows is not None)
        if not all(map(_is_whole, tiles)):
            raise _Misprint(f"compute on node {node} prints a block with wrong rows")
        where = f"a print of compute on node {node}"
        for each in due:
            attempts = (partial(self._elements, each, tile, where) for tile in tiles)
            elements = _first_that_fits(attempts) if each.tile in self.known else 0
            self.tally.update(prints=1, elements=elements, unread=not elements)

    def _elements(self, wanted: Printed, found: _Seen, where: str) -> int:
        """How many were compared."""
        if not wanted.tile or wanted.tile not in self.known:
            return 0
        value, bound = self.known[wanted.tile]
        words = [word for row in found.rows or [found.text] for word in row.split(":")[1].split()]
        if len(words) != value.size or not all(re.fullmatch(_NUMBER, word) for word in set(words)):
            raise _Misprint(f"{where} does not show {value.size} numbers", wanted.site)
        got = np.array(words, np.float64).astype(value.dtype)
        if wanted.kind == "page":
            # A page holds its tile's four faces one after another.
            got = got.reshape(2, 2, TILE // 2, TILE // 2).transpose(0, 2, 1, 3)
        got = got.reshape(value.shape)
        for row, column in np.argwhere(wrong_elements(got, value, bound)):
            text = f"{where} shows {got[row, column]:.8g} at [{row}, {column}]"
            raise _Misprint(f"{text}, where {value[row, column]:.8g} belongs", wanted.site)
        return int(np.isfinite(bound).sum())


def _first_that_fits(attempts: Iterable[Callable[[], T]]) -> T:
    """If none does, raises what the first did."""
    misprints = []
    for attempt in attempts:
        try:
            return attempt()
        except _Misprint as wrong:
            misprints.append(wrong)
    raise misprints[0]


def _is_like(wanted: Printed, found: _Seen, stream: str) -> bool:
    match wanted.kind:
        case "text":
            return _is_among({wanted.text}, found)
        case "block":
            return _is_whole(found)
        case "page":
            return bool((page := _PAGE.fullmatch(found.text)) and page[1] == wanted.text)
        case "buffer":
            # Math has no pointers, and shows the buffer's index alone.
            return bool((_BUFFER_OR_INDEX if stream == "TR1" else _BUFFER).fullmatch(found.text))
    return _unspaced(found.text) == _label(wanted.text)


def _is_whole(tile: _Seen) -> bool:
    return [row.partition(" ")[0] for row in tile.rows or ()] == list(map(str, range(TILE)))


def _is_among(texts: set[str], found: _Seen) -> bool:
    line = _unspaced(found.text)
    return found.rows is None and any(_pattern(text).fullmatch(line) for text in texts)


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(r"[-+.\w]+".join(map(re.escape, _unspaced(text).split(ANY_WORD))))


def _kind_of(seen: _Seen) -> str:
    if seen.rows is not None:
        return "block"
    forms = {"page": _PAGE, "buffer": _BUFFER_OR_INDEX, "registers": _LABEL_OR_SLOT}
    return next((kind for kind, form in forms.items() if form.fullmatch(seen.text)), "")


def _described(printed: Printed) -> str:
    if printed.kind == "text":
        return str(_Seen(printed.text.replace(ANY_WORD, "?")))
    return f"{_NAMES[printed.kind]} {printed.text}".strip()


def _label(text: str) -> str:
    return _unspaced(f"=== {text} ===")


def _unspaced(text: str) -> str:
    return "".join(text.split())
