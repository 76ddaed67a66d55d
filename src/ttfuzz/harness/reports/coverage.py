"""The functions that a run reached least, alone or beside another run."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ttfuzz.harness.compilers.coverage.sites import place_of
from ttfuzz.harness.records.coverage import Coverage, FunctionCoverage
from ttfuzz.harness.support.phrases import counted

_UNITS = {"native": "blocks of the passes", "python": "lines of the front end"}


@dataclass
class Row:
    """A function with its lambdas, or all the functions of one kind."""

    name: str
    kind: str
    file: str = ""
    sites: int = 0
    reached: int = 0
    # What the other run reached, and what only this one did. None if there is no other run.
    other_reached: int | None = None
    only_here: int | None = None
    # How many sites this run missed: of all, or of those that the other run reached.
    missed: int = 0
    places: list[str] = field(default_factory=list)

    def add(self, function: FunctionCoverage, other: FunctionCoverage | None) -> list[int]:
        """Returns the offsets that count as missed."""
        missed = function.missed
        if other:
            missed = sorted(set(other.reached) - set(function.reached))
            self.other_reached = (self.other_reached or 0) + len(other.reached)
            self.only_here = (self.only_here or 0) + len(set(function.reached) - set(other.reached))
        self.sites += len(function.reached) + len(function.missed)
        self.reached += len(function.reached)
        self.missed += len(missed)
        return missed


@dataclass
class Report:
    compiler: str
    totals: list[Row]
    # Those with the most missed sites first.
    functions: list[Row]
    gaps: list[str]
    version: int = 1


def report(run: Coverage, other: Coverage | None = None) -> Report:
    theirs = {function.key: function for function in other.functions} if other else {}
    totals: dict[str, Row] = {}
    rows: dict[tuple[str, str], Row] = {}
    unlike = 0
    for f in run.functions:
        twin = theirs.pop(f.key, None)
        if other and (not twin or twin.offsets != f.offsets):
            unlike += 1
            continue
        totals.setdefault(f.kind, Row(_UNITS[f.kind], f.kind)).add(f, twin)
        row = rows.setdefault((f.file, f.name), Row(f.name, f.kind, f.file))
        row.places += [place_of(f.kind, f.file, f.start + at) for at in row.add(f, twin)]
    gaps = list(dict.fromkeys([*run.gaps, *(other.gaps if other else ())]))
    if unlike := unlike + len(theirs):
        gaps.append(f"Left out: {counted(unlike, 'function')} that the runs do not have alike.")
    ranked = sorted(rows.values(), key=lambda row: (-row.missed, row.name))
    return Report(run.compiler, [totals[kind] for kind in sorted(totals)], ranked, gaps)


def lines(found: Report, most: int = 10, with_places: bool = False) -> Iterator[str]:
    for total in found.totals:
        share = total.reached / max(total.sites, 1)
        text = f"Reached {total.reached:,} of {total.sites:,} {total.name} ({share:.1%})"
        if total.other_reached is not None:
            text += (
                f", {total.only_here:,} of them alone. The other run reached "
                f"{total.other_reached:,}, of which this one missed {total.missed:,} "
                f"({total.missed / max(total.other_reached, 1):.1%})"
            )
        yield f"{text}."
    yield from found.gaps
    rows = [row for row in found.functions if row.missed]
    if with_places and not rows:
        yield f"No site was missed in the {counted(len(found.functions), 'function')} of that name."
    has_other = any(row.other_reached is not None for row in rows)
    if rows[:most]:
        yield f"  missed  reached{'  other' * has_other}  sites  function"
    for row in rows[:most]:
        other = f"{row.other_reached:7}" if has_other else ""
        name = f"{row.name} ({row.file})" if row.kind == "python" else row.name
        yield f"{row.missed:8}{row.reached:9}{other}{row.sites:7}  {name}"
        if with_places:
            yield from (f"{'':10}{place}" for place in row.places)
    if rows[most:] and most:
        yield f"  and {counted(len(rows) - most, 'more function')}"
