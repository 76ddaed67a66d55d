"""The sentences on what changed since the baseline: in the compiler's code, and in its output."""

from collections.abc import Iterator

from ttfuzz.harness.records.changes import CodeChange, FunctionReach, OutputChanges, OutputDiff
from ttfuzz.harness.support.phrases import counted, first_few

_REACHED_SHOWN, _UNREACHED_SHOWN, _LINES_OF_DIFF, _LONGEST_LINE = 10, 30, 40, 300


def of_code(change: CodeChange) -> Iterator[str]:
    total = counted(change.changed_functions, "function")
    if change.is_sweeping:
        yield f"Nearly everything differs from the baseline ({total}), so the gate tested broadly."
    elif change.functions:
        yield from _of_functions(change, total)
    elif not (change.elsewhere or change.aside):
        yield "The compiler's code is the same as the baseline's."
    yield from change.elsewhere
    yield from change.aside


def _of_functions(change: CodeChange, total: str) -> Iterator[str]:
    reached = sorted((f for f in change.functions if f.judged), key=lambda f: f.compared)
    steered = ", and the gate steered to the change" if change.steered else ""
    yield f"Changed since the baseline: {total}. Reached: {len(reached):,}{steered}."
    yield from map(_of_reached, reached[:_REACHED_SHOWN])
    if others := reached[_REACHED_SHOWN:]:
        yield f"Reached as often or more: {counted(len(others), 'other changed function')}."
    if never := [f"`{f.name}`" for f in change.functions if f.sites and not f.judged]:
        yield f"Changed and never reached: {first_few(never, _UNREACHED_SHOWN)}."
    if gone := [f"`{f.name}`" for f in change.functions if not f.sites]:
        yield f"Removed, or with no code to watch: {first_few(gone)}."


def _of_reached(function: FunctionReach) -> str:
    by = counted(function.compared, "compared program")
    if refused := function.judged - function.compared:
        by += f" and {refused:,} that the compiler refused or failed on"
    left = f" Never reached: {first_few(function.unreached, 3)}." if function.unreached else ""
    sites = f"{function.reached:,} of {counted(function.sites, 'site')}"
    return f"`{function.name}` was reached by {by}, at {sites} of its change.{left}"


def of_outputs(outputs: OutputChanges) -> Iterator[str]:
    if outputs.checked:
        changed = f"{outputs.changed:,}" if outputs.changed else "none"
        programs = counted(outputs.checked, "program")
        yield f"The output differs from the baseline's for {changed} of {programs} checked."
    if outputs.reused:
        yield f"Not run again, as the same output was judged before: {outputs.reused:,}."


def smallest_diff(smallest: OutputDiff) -> tuple[str, str]:
    """A sentence, and the diff that it introduces."""
    lines = [line[:_LONGEST_LINE] for line in smallest.diff.splitlines()]
    if len(lines) > _LINES_OF_DIFF:
        lines[_LINES_OF_DIFF:] = [f"... and {counted(len(lines) - _LINES_OF_DIFF, 'more line')}"]
    where = "run.json has the program and the whole diff"
    return f"The smallest change of output is for {smallest.origin} ({where}):", "\n".join(lines)
