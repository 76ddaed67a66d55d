"""The sentences on what changed since the baseline: in the compiler's code, and in its output."""

from collections.abc import Iterator
from itertools import zip_longest

from ttfuzz.harness.records.changes import CodeChange, OutputChanges, OutputDiff
from ttfuzz.harness.support.phrases import counted, first_few
from ttfuzz.oracles.output import changed_lines, is_of_includes

_REACHED_SHOWN, _UNREACHED_SHOWN, _LINES_OF_DIFF, _LONGEST_LINE = 10, 30, 8, 200


def of_code(change: CodeChange) -> Iterator[str]:
    total, functions = counted(change.changed_functions, "function"), change.functions
    if change.is_sweeping:
        yield f"Nearly everything differs from the baseline ({total}), so the gate tested broadly."
    elif functions:
        reached = sum(bool(function.judged) for function in functions)
        steered = ", and the gate steered to the change" if change.steered else ""
        yield f"Changed since the baseline: {total}. Reached: {reached:,}{steered}."
        if never := [f"`{f.name}`" for f in functions if f.sites and not f.judged]:
            yield f"Changed and never reached: {first_few(never, _UNREACHED_SHOWN)}."
        if gone := [f"`{f.name}`" for f in functions if not f.sites]:
            yield f"Removed, or with no code to watch: {first_few(gone)}."
    elif not (change.elsewhere or change.aside):
        yield "The compiler's code is the same as the baseline's."
    yield from change.elsewhere
    yield from change.aside


def of_reached(change: CodeChange) -> Iterator[str]:
    reached = sorted((f for f in change.functions if f.judged), key=lambda f: f.compared)
    for function in reached[:_REACHED_SHOWN]:
        by = counted(function.compared, "compared program")
        if refused := function.judged - function.compared:
            by += f" and {refused:,} that the compiler refused or failed on"
        left = f" Never reached: {first_few(function.unreached, 3)}." if function.unreached else ""
        sites = f"{function.reached:,} of {counted(function.sites, 'site')}"
        yield f"`{function.name}` was reached by {by}, at {sites} of its change.{left}"
    if others := reached[_REACHED_SHOWN:]:
        yield f"Reached as often or more: {counted(len(others), 'other changed function')}."


def of_outputs(outputs: OutputChanges) -> Iterator[str]:
    if outputs.checked:
        changed = f"{outputs.changed:,}" if outputs.changed else "none"
        programs = counted(outputs.checked, "program")
        yield f"The output differs from the baseline's for {changed} of {programs} checked."
    if outputs.reused:
        yield f"Not run again, as the same output was judged before: {outputs.reused:,}."


def smallest_diff(smallest: OutputDiff, most: int = _LINES_OF_DIFF) -> list[str]:
    """A sentence, and the lines that it introduces. If they are too many, some of each side's."""
    if is_of_includes(smallest.diff):
        return ["The output differs only in its includes and comments."]
    lines = smallest.diff.splitlines()[2:]
    if len(lines) > most:
        changed = changed_lines(smallest.diff)
        sides = ([i for i, line in enumerate(changed) if line[0] == sign] for sign in "-+")
        in_turn = [i for pair in zip_longest(*sides) for i in pair if i is not None]
        lines = [changed[i] for i in sorted(in_turn[:most])]
        if len(changed) > most:
            lines.append(f"... and {counted(len(changed) - most, 'more line')} in run.json")
    sentence = f"The smallest change of output is for {smallest.origin}:"
    return [sentence, *(line[:_LONGEST_LINE] for line in lines)]
