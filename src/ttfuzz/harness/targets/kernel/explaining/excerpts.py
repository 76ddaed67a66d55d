"""The lines of IR that show what a pass did wrong, and the line of Python that they came from."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ttfuzz.harness.compilers.dumps import Dump, Operation, PassDumps
from ttfuzz.harness.records.findings import FRONT_END, Explanation
from ttfuzz.harness.targets.kernel.explaining.blame import Blame
from ttfuzz.harness.targets.kernel.explaining.ir import tiles
from ttfuzz.harness.targets.kernel.explaining.trials import Trial
from ttfuzz.oracles.verdict import Listing

_MOST_MARKS, _FEW_CHANGES = 8, 3
# These only lead up to the operations that do something.
_INCIDENTAL = re.compile(r"constant|cast|attach_cb|bind_cb|empty|iter_index|yield|get_|Accessor")
_BOOKKEEPING = re.compile(r"^(arith|affine|tensor)\.|tile_regs")


def excerpts(dumps: PassDumps, found: Blame) -> Explanation:
    """Where both results are known as expressions, the sentence on the fault ends with them."""
    named = found.explanation()
    if found.name and dumps.failure and found.right is not None and found.wrong is None:
        dump = dumps.dumps[found.right]
        return replace(named, ir_before=_listing(f"IR before {found.name}", dump, _stores(dump)))
    if not found.name or found.wrong is None or not found.after:
        return named
    after, wrong = dumps.dumps[found.wrong], found.after
    if found.right is None or not found.before:
        made = wrong.written.get(wrong.wrong_tile) if wrong.wrong_tile else None
        shown = wrong.operations or (tiles.makers(made) if made else ())
        contrast = f"It computes that tile as `{made.text()}`." if made else ""
        listing = _listing(f"IR from the {FRONT_END}", after, shown)
    else:
        before = dumps.dumps[found.right]
        earlier, later, contrast = _telling(before, after, found.before, wrong)
        shown = (*later, *earlier)
        named = replace(named, ir_before=_listing(f"IR before {found.name}", before, earlier))
        listing = _listing(f"IR after {found.name}", after, later)
    fault = f"{found.sentence} {contrast}".strip()
    return replace(named, pass_fault=fault, ir_after=listing, source_line=_line(shown, wrong))


def _telling(
    before: Dump, after: Dump, right: Trial, wrong: Trial
) -> tuple[Sequence[Operation], Sequence[Operation], str]:
    """The operations on each side: by the values, by the fault, or else by the change."""
    due, made = (
        t.written.get(wrong.wrong_tile) if wrong.wrong_tile else None for t in (right, wrong)
    )
    if due and made and (parts := tiles.parting(due, made)):
        contrast = f"It computes `{parts[1].text()}` in place of `{parts[0].text()}`."
        return tiles.makers(parts[0]), tiles.makers(parts[1]), contrast
    if wrong.outcome == "unsure":
        # Only its C++ could be run.
        return (), (), ""
    if before is after:
        return wrong.operations, wrong.operations, ""
    removed, added = _changes(before, after)
    if wrong.operations:
        # A pass that changes little is best shown by all that it changes.
        also = added if len(added) <= _FEW_CHANGES else []
        return _from_lines_of(wrong.operations, before), [*wrong.operations, *also], ""
    if due:
        return (makers := tiles.makers(due)), _from_lines_of(makers, after), ""
    return removed or _beside(added, after, before), added or _beside(removed, before, after), ""


def _working(dump: Dump) -> list[Operation]:
    operations = (op for thread in dump.threads for op in thread.walk() if op is not thread)
    return [op for op in operations if op in dump.rows and not _INCIDENTAL.search(op.name)]


def _stores(dump: Dump) -> list[Operation]:
    return [op for op in _working(dump) if op.name.endswith("store")]


def _from_lines_of(operations: Sequence[Operation], dump: Dump) -> list[Operation]:
    """The same operations in another dump, or else whatever came from their lines of Python."""
    lines = dict.fromkeys(op.source_line for op in operations if op.source_line)
    near = [op for line in lines for op in _working(dump) if op.source_line == line]
    kinds = {(op.name, op.source_line) for op in operations}
    same = [op for op in near if (op.name, op.source_line) in kinds]
    if kinds == {(op.name, op.source_line) for op in same}:
        return same
    return [op for op in near if not op.blocks and not _BOOKKEEPING.search(op.name)]


def _changes(before: Dump, after: Dump) -> tuple[list[Operation], list[Operation]]:
    old, new = _working(before), _working(after)
    removed, added = [], []
    for tag, start, stop, new_start, new_stop in _matcher(old, new).get_opcodes():
        if tag != "equal":
            removed += old[start:stop]
            added += new[new_start:new_stop]
    return removed, added


def _beside(operations: Sequence[Operation], dump: Dump, other: Dump) -> list[Operation]:
    """For each operation that the other dump lacks, the one that follows its place there."""
    mine, theirs = _working(dump), _working(other)
    return [
        theirs[min(start, len(theirs) - 1)]
        for _, first, last, start, _ in _matcher(mine, theirs).get_opcodes()
        if theirs and any(op in operations for op in mine[first:last])
    ]


def _matcher(*sides: list[Operation]) -> "difflib.SequenceMatcher[str]":
    old, new = ([f"{op.name} {op.attributes} {op.source_line}" for op in side] for side in sides)
    return difflib.SequenceMatcher(None, old, new, autojunk=False)


def _line(operations: Iterable[Operation], wrong: Trial) -> int:
    """None for a hang, where the operations that wait are only its victims."""
    lines = (op.source_line for op in operations if op.source_line)
    return 0 if wrong.text.startswith("hangs") else next(lines, 0)


def _with_operands(dump: Dump, operations: Sequence[Operation]) -> list[Operation]:
    """After them come the operations that give them their tiles."""
    definitions = {result: op for op in dump.module.walk() for result in op.results}
    found = list(operations)
    for value in (value for op in operations for value in op.operands):
        maker = definitions.get(value)
        while maker and maker.name in ("tensor.extract", "ttl.attach_cb"):
            maker = definitions.get(maker.operands[0])
        if maker and not maker.name.startswith("arith.") and not _INCIDENTAL.search(maker.name):
            found.append(maker)
    return found


def _listing(name: str, dump: Dump, operations: Sequence[Operation]) -> Listing:
    rows = [dump.rows[op] for op in _with_operands(dump, operations) if op in dump.rows]
    return Listing(name, "mlir", dump.text, tuple(sorted([*dict.fromkeys(rows)][:_MOST_MARKS])))
