"""A line of JSON for each launch, and the summary of a run."""

import json
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ttfuzz.harness.escaping import log_line, log_lines
from ttfuzz.oracles.header_notes import about_headers, is_of_headers
from ttfuzz.oracles.values import percentage
from ttfuzz.oracles.verdict import Blame, Verdict

# A summary fits one screen: it tells of a few kinds of failure, and more briefly of some others.
_MOST_TOLD, _MOST_LISTED, _MOST_LINES, _BRIEF_WIDTH = 3, 8, 3, 120


@dataclass(frozen=True)
class Entry:
    # The operation, its verdict with the reason, and whose fault that is.
    operation: str
    verdict: Verdict
    detail: str
    blame: Blame | None
    # Where the fault was. The line is `file:number`.
    line: str | None = None
    node: tuple[int, int] | None = None
    thread: str | None = None
    # The pytest test that was running.
    test: str | None = None
    # Names for that test's setup, call or teardown, and for those of any test around it.
    phases: Sequence[str] = ()
    # Whether the kernel ran, to its end or to a fault.
    ran: bool = False
    # The reproducer of the finding that was saved for it.
    finding: str | None = None
    # What tt-metal's headers lack or deprecate, why the C++ was not built against them, or what
    # later compilers refuse.
    warnings: Sequence[str] = ()
    # Of a pass: the mean error bound of its inexact elements, as a part of their mean size.
    bound: float = 0.0
    # Whether it was only simulated, as a repeat of a large call that was compared before.
    is_repeat: bool = False
    # Which chip of a mesh it ran on, row by row.
    chip: int | None = None

    version: int = 1

    @property
    def is_fault(self) -> bool:
        return self.verdict not in (Verdict.PASS, Verdict.UNSUPPORTED)

    def lines(self) -> list[str]:
        place = [] if self.chip is None else [f"chip {self.chip}"]
        place += [f"node ({self.node[0]}, {self.node[1]})"] if self.node else []
        place += [f"thread {self.thread}"] if self.thread else []
        where = "".join(f", {part}" for part in place)
        start = f"{self.line}: " if self.line else ""
        opening = f"{start}{self.verdict} in {self.operation}{where} (blame: {self.blame}): "
        return log_lines(log_line(opening) + self.detail)


def append(path: Path, entry: Entry) -> None:
    # One write, so that the lines of several processes do not mix.
    with path.open("ab", buffering=0) as file:
        file.write(json.dumps(asdict(entry)).encode() + b"\n")


def read(path: Path) -> list[Entry]:
    lines = map(json.loads, path.read_bytes().splitlines())
    return [Entry(**fields | {"verdict": Verdict(fields["verdict"])}) for fields in lines]


def summary(entries: Sequence[Entry], reduce: Callable[[str], str]) -> Iterator[str]:
    """`reduce` gives the command that shrinks a reproducer."""
    if not entries:
        return
    verdicts = Counter("repeated and only simulated" if e.is_repeat else e.verdict for e in entries)
    counts = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
    yield f"ttfuzz: {len(entries)} launch{'es' * (len(entries) != 1)}: {counts}"
    warnings = {warning.partition(":")[0]: warning for e in entries for warning in e.warnings}
    yield from (f"  {log_line(line)}" for line in about_headers(warnings.values()))
    warned = {(e.line, e.operation, w) for e in entries for w in e.warnings if not is_of_headers(w)}
    for line, operation, warning in sorted(warned, key=str)[:_MOST_TOLD]:
        yield log_line(f"  {line}: warning in {operation}: {warning.partition(': ')[2]}.")
    if (widest := max(entries, key=lambda entry: entry.bound)).bound:
        within = f"{percentage(widest.bound)} on average, in {widest.operation}"
        yield log_line(f"  The widest error bounds of a pass were {within}.")
    kinds: dict[object, list[Entry]] = {}
    for entry in entries:
        if entry.verdict is not Verdict.PASS and not entry.is_repeat:
            kind = (entry.operation, entry.verdict, entry.line or entry.detail)
            kinds.setdefault(kind, []).append(entry)
    # Nothing must crowd out a fault of the compiler's, nor what was not judged any other fault.
    groups = sorted(kinds.values(), key=lambda g: (g[0].blame != "compiler", not g[0].is_fault))
    for number, (first, *others) in enumerate(groups[:_MOST_LISTED]):
        if number >= _MOST_TOLD:
            first = replace(first, detail=textwrap.shorten(first.detail, _BRIEF_WIDTH))
        lines = first.lines()[:_MOST_LINES]
        lines[-1] += f" [and {len(others)} more like it]" * bool(others)
        yield from (f"  {line}" for line in lines)
        if first.finding:
            yield f"    To shrink it: {reduce(first.finding)}"
    if rest := groups[_MOST_LISTED:]:
        yield f"  and {len(rest)} other kinds; --keep DIR lists every launch"
