"""A line of JSON for each launch, and the summary of a run."""

import json
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ttfuzz.harness.escaping import log_line, log_lines
from ttfuzz.oracles.header_notes import about_headers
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
    # What tt-metal's headers lack or deprecate, or why the C++ was not built against them.
    warnings: Sequence[str] = ()

    version: int = 1

    @property
    def is_fault(self) -> bool:
        return self.verdict not in (Verdict.PASS, Verdict.UNSUPPORTED)

    def lines(self) -> list[str]:
        place = [f"node ({self.node[0]}, {self.node[1]})"] if self.node else []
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
    verdicts = Counter(entry.verdict for entry in entries)
    counts = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
    yield f"ttfuzz: {len(entries)} launch{'es' * (len(entries) != 1)}: {counts}"
    warnings = {warning.partition(":")[0]: warning for e in entries for warning in e.warnings}
    yield from (f"  {log_line(line)}" for line in about_headers(warnings.values()))
    kinds: dict[object, list[Entry]] = {}
    for entry in entries:
        if entry.verdict is not Verdict.PASS:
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
