"""The lines of IR that show what a pass did wrong, and the line of Python that they came from."""

import difflib
import re
from collections.abc import Sequence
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
        stores = [op for op in _working(dump) if op.name.endswith("store")]
        return replace(named, ir_before=_listing(f"IR before {found.name}", dump, stores))
    if not found.name or found.wrong is None or not found.after:
        return named
    after, wrong = dumps.dumps[found.wrong], found.after
    if found.right is None or not found.before:
        made = wrong.written.get(wrong.wrong_tile)
        shown = wrong.operations or (tiles.makers(made) if made else ())
        contrast = f"It computes that tile as `{made.text()}`." if made else ""
        listing = _listing(f"IR from the {FRONT_END}", after, shown)
    else:
        before = dumps.dumps[found.right]
        earlier, later, contrast = _telling(before, after, found.before, wrong)
        shown = (*later, *earlier)
        named = replace(named, ir_before=_listing(f"IR before {found.name}", before, earlier))
        listing = _listing(f"IR after {found.name}", after, later)
    # In a hang, the operations that wait are only its victims.
    lines = filter(None, () if wrong.text.startswith("hangs") else (op.source_line for op in shown))
    fault = f"{found.sentence} {contrast}".strip()
    return replace(named, pass_fault=fault, ir_after=listing, source_line=next(lines, 0))


def _telling(
    before: Dump, after: Dump, right: Trial, wrong: Trial
) -> tuple[Sequence[Operation], Sequence[Operation], str]:
    """The operations on each side: by the values, by the fault, or else by the change."""
    due, made = right.written.get(wrong.wrong_tile), wrong.written.get(wrong.wrong_tile)
    if due and made and (parts := tiles.parting(due, made)):
        contrast = f"It computes `{parts[1].text()}` in place of `{parts[0].text()}`."
        return tiles.makers(parts[0]), tiles.makers(parts[1]), contrast
    if wrong.outcome == "unsure":
        # Only its C++ could be run.
        return (), (), ""
    if before is after:
        return wrong.operations, wrong.operations, ""
    if wrong.operations:
        added = _changes(before, after)[1]
        # A pass that changes little is best shown by all that it changes.
        also = added if len(added) <= _FEW_CHANGES else []
        return _from_lines_of(wrong.operations, before), [*wrong.operations, *also], ""
    if due:
        return (makers := tiles.makers(due)), _from_lines_of(makers, after), ""
    return *_changes(before, after, or_beside=True), ""


def _working(dump: Dump) -> list[Operation]:
    operations = (op for thread in dump.threads for op in thread.walk() if op is not thread)
    return [op for op in operations if op in dump.rows and not _INCIDENTAL.search(op.name)]


def _from_lines_of(operations: Sequence[Operation], dump: Dump) -> list[Operation]:
    """The same operations in another dump, or else whatever came from their lines of Python."""
    lines = dict.fromkeys(op.source_line for op in operations if op.source_line)
    near = [op for line in lines for op in _working(dump) if op.source_line == line]
    kinds = {(op.name, op.source_line) for op in operations}
    same = [op for op in near if (op.name, op.source_line) in kinds]
    if kinds == {(op.name, op.source_line) for op in same}:
        return same
    return [op for op in near if not op.blocks and not _BOOKKEEPING.search(op.name)]


def _changes(
    before: Dump, after: Dump, or_beside: bool = False
) -> tuple[list[Operation], list[Operation]]:
    """Those removed and those added. `or_beside` fills an empty side with what follows each gap."""
    sides = _working(before), _working(after)
    old, new = ([f"{op.name} {op.attributes} {op.source_line}" for op in side] for side in sides)
    opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    edits = [edit for edit in opcodes if edit[0] != "equal"]

    def marked(side: list[Operation], spans: list[tuple[int, int]]) -> list[Operation]:
        beside = [side[min(start, len(side) - 1)] for start, _ in spans if side and or_beside]
        return [op for start, stop in spans for op in side[start:stop]] or beside

    return marked(sides[0], [e[1:3] for e in edits]), marked(sides[1], [e[3:] for e in edits])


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
