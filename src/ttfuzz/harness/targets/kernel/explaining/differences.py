"""What sets a kernel apart from its twin: as a diff, and as the lines that a report opens with."""

import ast
import difflib
from dataclasses import replace

from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.text import printer

_LONGEST_THREAD = 20


def kernel_diff(kernel: Kernel, twin: Kernel) -> str:
    """Of the operations, and of their calls only where those make the difference."""
    sides = [printer.definition(each) for each in (kernel, twin)]
    if sides[0] == sides[1] or _manner_of_call(kernel) != _manner_of_call(twin):
        sides = [f"{printer.definition(each)}\n\n{printer.calls(each)}" for each in (kernel, twin)]
    # The headers would count lines of no file that the reader has.
    lines = list(difflib.unified_diff(sides[0].splitlines(), sides[1].splitlines(), n=2))[3:]
    return "\n".join(" ..." if line.startswith("@@") else line for line in lines)


def _manner_of_call(kernel: Kernel) -> object:
    forms = {replace(tensor, name="", shape=()) for tensor in kernel.tensors}
    return forms, kernel.earlier_calls, [each for each in kernel.constants if kernel.origins]


def trigger_lines(source: str, kernel: Kernel, twin: Kernel | None, blamed: int) -> tuple[int, ...]:
    """The blamed line and those that the twin changes, each with its thread if that is short."""
    lines, own = source.splitlines(), printer.definition(kernel)
    above = source.partition(own)[0].count("\n")
    matcher = difflib.SequenceMatcher(
        None, own.splitlines(), printer.definition(twin or kernel).splitlines(), autojunk=False
    )
    edits = (range(start, stop) for tag, start, stop, *_ in matcher.get_opcodes() if tag != "equal")
    changed = {above + index + 1 for edit in edits for index in edit} | {blamed} - {0}
    # A twin may be given the tensors and the copies that it needs to show its result.
    changed = {n for n in changed if not lines[n - 1].lstrip().startswith(("pass", "def kernel("))}
    spans = [
        (range(node.lineno, (node.end_lineno or 0) + 1), node)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef | ast.With | ast.For | ast.If)
    ]
    names = {thread.name for thread in kernel.threads}
    shown = set[int]()
    for thread in (span for span, node in spans if getattr(node, "name", "") in names):
        inside = changed.intersection(thread)
        if inside and len(thread) <= _LONGEST_THREAD:
            shown.update(thread)
        shown |= inside | {s[0] for s, _ in spans if s[0] in thread and inside.intersection(s)}
    is_renaming = shown and twin and _buffers(kernel) == _buffers(twin)
    rest = (n for n in changed if not (is_renaming and "make_dataflow_buffer" in lines[n - 1]))
    return tuple(sorted(shown.union(rest)))


def _buffers(kernel: Kernel) -> object:
    return [(each.shape, each.blocks, kernel.dtype_of(each)) for each in kernel.buffers]
