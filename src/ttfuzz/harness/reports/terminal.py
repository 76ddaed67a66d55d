"""A live bar on a terminal, and plain lines in a log.

Progress goes to standard error and results to standard output.
"""

import json
import sys
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ttfuzz.harness.engine.events import Advanced, Event, Found, Note, Started, Status, result_of
from ttfuzz.harness.escaping import log_line, shell_line
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.reports import changes, summary
from ttfuzz.harness.support.phrases import counted, first_few, how_often
from ttfuzz.harness.toolchains import builds
from ttfuzz.oracles.header_notes import DEPRECATED, about_headers

T = TypeVar("T")

_SECONDS_BETWEEN_LOG_LINES = 15.0
# A run's summary fits a screen of this size, unless its findings and problems alone do not.
_ROWS, _COLUMNS = 24, 100
_FINDINGS_SHOWN, _ROWS_A_STATISTIC = 5, 3
_STATUS_STYLES = ("bold green", "bold red", "bold yellow")


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    """One line, whatever the text holds. All that a command prints goes through here."""
    _print(Console(stderr=stderr, soft_wrap=True), text, style)


def warn(text: str, style: str = "") -> None:
    say(text, style, stderr=True)


def say_lines(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)


def say_json(value: object) -> None:
    print(log_line(json.dumps(value)), flush=True)


def _print(console: Console, text: str, style: str) -> None:
    console.print(Text(log_line(text), style))


class Display:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._bar = Progress(
            TimeElapsedColumn(),
            BarColumn(bar_width=16),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("starting the compiler", total=None)
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the bar away while a result is printed."""
        self.__exit__()
        yield
        self.__enter__()

    def show(self, event: Event) -> None:
        match event:
            case Note(text):
                self._line(text)
            case Started(run, resumed):
                self._line(f"{'Resuming' if resumed else 'Testing'} {summary.what_was_tested(run)}")
                if run.known:
                    live = sum(entry.state == "live" for entry in run.known)
                    way = "Testing around and inside" if run.baseline else "Steering around"
                    self._line(f"{way} {live} of {len(run.known)} known bugs.")
            case Found(finding):
                self._line(f"Found {finding.id}, {finding.verdict}: {finding.title}", "red")
            case Status(text, share):
                self._status(text, share)
            case Advanced(run, share_done, findings, waiting, reducing):
                text = f"{run.cases:,} cases, {run.compared:,} compared, {findings} found"
                if waiting or reducing:
                    text += f", {reducing} reducing, {waiting} waiting"
                self._status(text, share_done)

    def _line(self, text: str, style: str = "") -> None:
        _print(self._bar.console, text, style)

    def _status(self, text: str, share_done: float | None) -> None:
        total = None if share_done is None else 1.0
        self._bar.update(self._task, description=text, total=total, completed=share_done)
        if not self._live and time.monotonic() - self._logged >= _SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            self._line(text if share_done is None else f"{share_done:4.0%}  {text}")


def follow(events: Generator[Event, None, T]) -> T:
    """Show each event, and return what the generator returns."""
    with Display() as display, closing(events):
        return result_of(events, display.show)


def finding_lines(finding: FindingLine) -> Iterator[tuple[str, str]]:
    remarks = [f"{finding.hits} hits"] if finding.hits > 1 else []
    remarks += {"none": ["not reduced"], "partial": ["partly reduced"]}.get(finding.reduction, [])
    remarks += [how_often(finding.repeated)] if finding.repeated else []
    remarks += ["a known bug that passed on an earlier night"] * finding.regressed
    tail = f" ({', '.join(remarks)})" if remarks else ""
    yield f"{finding.verdict}  {finding.title}{tail}", "red"
    yield f"    {finding.reproducer}", ""
    if finding.about_baseline:
        yield f"    {finding.about_baseline}", ""


def print_run(run: Run, out: Path, coverage: Sequence[str] = ()) -> None:
    """The answer and all that must be acted on, then as much of the rest as fits."""
    answer, problems = [*_answer(run, out)], [*_problems(run)]
    # However many findings there are, what the headers lack or left unchecked is said.
    notes = [*about_headers(w for w in run.header_warnings if not w.startswith(DEPRECATED))]
    answer += ((note, "yellow") for note in notes)
    advice = [text for line in run.settings_lines for text in (summary.where_to_put(line), line)]
    for text, style in answer:
        say(text, style)
    print_problems(run)
    say_lines(advice)

    footer = f"`ttfuzz report {shell_line(str(out))}` makes a page of it all."
    width = _ROWS_A_STATISTIC * _COLUMNS
    blocks = [[line] for line in (*summary.headlines(run), *coverage) if line not in notes]
    if run.outputs and run.outputs.smallest:
        blocks.append(changes.smallest_diff(run.outputs.smallest))
    blocks += ([line] for line in summary.details(run))
    left_out = "Left out: {}, which run.json has. "
    room = _ROWS - _rows([*(text for text, _ in answer), *problems, *advice, left_out + footer])
    while blocks:
        lines = [line if len(line) <= width else f"{line[: width - 4]} ..." for line in blocks[0]]
        if (room := room - _rows(lines)) < 0:
            break
        say_lines(lines)
        del blocks[0]
    more = counted(sum(map(len, blocks)), "line")
    say(left_out.format(more) * bool(blocks) + footer, "dim")


def _rows(lines: Iterable[str]) -> int:
    return sum(max(len(line) - 1, 0) // _COLUMNS + 1 for line in lines)


def _answer(run: Run, out: Path) -> Iterator[tuple[str, str]]:
    yield summary.outcome(run), _STATUS_STYLES[run.status]
    for finding in run.new_findings[:_FINDINGS_SHOWN]:
        yield from finding_lines(finding)
    if others := run.new_findings[_FINDINGS_SHOWN:]:
        ids = first_few([finding.id for finding in others], 4)
        yield f"And {len(others):,} more in {out / 'findings'}: {ids}.", "red"
    yield from ((line, "") for line in summary.failed_files(run))
    activate = builds.activate_file(Path(run.compiler).expanduser())
    if run.new_findings and run.target == "kernel" and activate:
        command = builds.by_hand(activate, run.new_findings[0].reproducer)
        yield f"To compile it by hand: {command}", ""


def _problems(run: Run) -> Iterator[str]:
    yield from run.problems
    unjudged = [r for r, _ in run.not_compared.most_common() if r.startswith(("unsup", "invalid"))]
    if run.problems and unjudged:
        yield f"For example, {run.examples[unjudged[0]]}"


def print_problems(run: Run) -> None:
    for problem in _problems(run):
        warn(problem, "yellow")
