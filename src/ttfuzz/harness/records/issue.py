"""`issue.md`: a finding as a report that can be filed upstream as it stands."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from ttfuzz.harness.records.findings import STAGES, Finding
from ttfuzz.harness.support.markdown import fenced, inline
from ttfuzz.harness.support.phrases import how_often
from ttfuzz.oracles.verdict import Listing, Verdict

_CONTEXT_LINES = 6
_IR_CONTEXT_LINES = 2
_LONGEST_UNMARKED = 60
_SUSPECTS = 5
_CONSTANT = re.compile(r"\s*\w+ (\w+) = -?\d+;")
# They make up most of a line of tt-lang's IR, and the lines around a fault can do without them.
_TYPES = re.compile(r" : [^{}]*!tt[^{}]*$")
_LAYOUT = re.compile(r"(#ttl\.layout<)shape = .*?memory = interleaved>")
_IDLE = re.compile(r"kernel_main\(\) \{\s*return;")
_FOLDERS = re.compile(r"""(?<![^\s'"(<=])/(?:[^\s/:*'"]+/)+""")
_LANGUAGES = {".py": "python", ".mlir": "mlir"}


def excerpt(listing: Listing) -> list[tuple[int, str] | None]:
    """The numbered lines around the marked ones, with None for each stretch left out."""
    lines = list(enumerate(listing.text.splitlines(), 1))
    # C++ opens with includes and helpers; diagnostics say most at their start.
    first = next((number for number, text in lines if text.startswith("void kernel_main")), 1)
    mentioned = {
        word for n, text in lines if n in listing.marked for word in re.findall(r"\w+", text)
    }

    def shown(line: tuple[int, str]) -> bool:
        if not listing.marked:
            return 0 <= line[0] - first < _LONGEST_UNMARKED
        reach = _IR_CONTEXT_LINES if listing.language == "mlir" else _CONTEXT_LINES
        near = any(abs(line[0] - mark) <= reach for mark in listing.marked)
        constant = _CONSTANT.fullmatch(line[1])
        return near or bool(constant and constant[1] in mentioned)

    if listing.language == "mlir" and listing.marked:
        lines = [(n, text if n in listing.marked else _TYPES.sub("", text)) for n, text in lines]
        lines = [(n, _LAYOUT.sub(r"\1...>", text)) for n, text in lines]
    kept: list[tuple[int, str] | None] = []
    for is_shown, stretch in groupby(lines, shown):
        kept += stretch if is_shown else [None]
    return kept


def listings_that_matter(finding: Finding) -> list[Listing]:
    found = dict(finding.explanation.marked)
    listings = [
        replace(each, marked=each.marked or found.get(each.name, ())) for each in finding.listings
    ]
    if marked := [listing for listing in listings if listing.marked]:
        return marked
    if ir_listings(finding):
        return [listing for listing in listings if listing.language != "cpp"]
    working = [listing for listing in listings if not _IDLE.search(listing.text)]
    return [listing for listing in working if listing.name in found] or working


def summary(finding: Finding) -> str:
    """What goes wrong. The numbers in a wrong value's detail are of ttfuzz's own inputs."""
    actual, detail = finding.explanation.actual, finding.detail.strip()
    if actual and finding.verdict is Verdict.WRONG_VALUE:
        return actual
    first_line, _, rest = detail.partition("\n")
    if first_line.partition(" ")[0] in ("a", "the", "compiled,", "page", "tile", "node"):
        first_line = first_line[0].upper() + first_line[1:]
    stop = "" if rest or first_line.endswith((".", ":")) else "."
    return f"{first_line}{stop} {actual}".strip() + f"\n{rest}" * bool(rest)


def ir_listings(finding: Finding) -> list[Listing]:
    sides = (finding.explanation.ir_before, finding.explanation.ir_after)
    shown = [ir for ir in sides if ir and ir.marked]
    if len(shown) == 2 and excerpt(shown[0]) == excerpt(shown[1]):
        return [replace(shown[1], name=f"{shown[1].name}, which leaves these lines as they were")]
    return shown


def place_of_fault(finding: Finding) -> str:
    """The pass or stage, what it does wrong, and to which line. Empty if none is known."""
    explanation = finding.explanation
    if name := explanation.first_bad_pass:
        place = f"the {name}" if name in STAGES else f"`{name}`"
    elif doubt := explanation.passes_in_doubt:
        place = f"one of the passes from `{doubt[0]}` to `{doubt[-1]}`"
    else:
        place = ""
    sentences = [place and f"It first goes wrong in {place}.", explanation.pass_fault]
    lines = finding.source.splitlines()
    if 0 < (number := explanation.source_line) <= len(lines):
        sentences.append(f"That comes from line {number}, `{lines[number - 1].strip()}`.")
    return " ".join(filter(None, sentences))


def suspects_of(finding: Finding) -> str:
    return ", ".join(f"`{name}`" for name in finding.explanation.suspects[:_SUSPECTS])


def twin_diff(finding: Finding) -> str:
    assert finding.twin is not None
    lines = difflib.unified_diff(
        finding.source.splitlines(),
        finding.twin.source.splitlines(),
        finding.reproducer_name,
        f"twin{finding.suffix}",
        lineterm="",
        n=2,
    )
    return "\n".join(lines)


def command_of(finding: Finding) -> str:
    return finding.explanation.command.replace("{file}", finding.reproducer_name)


def releases_by_verdict(finding: Finding) -> str:
    stretches = groupby(finding.releases, finding.releases.get)
    return "; ".join(f"{verdict} on {', '.join(releases)}" for verdict, releases in stretches)


def issue_text(finding: Finding) -> str:
    return "\n\n".join(_paragraphs(finding)) + "\n"


def _portable(text: str) -> str:
    """Without this machine's folders, which say nothing to a reader and may be private."""
    return _FOLDERS.sub("", text)


def _paragraphs(finding: Finding) -> Iterator[str]:
    explanation = finding.explanation
    yield f"# {inline(_portable(finding.title))}"
    first_line, _, rest = _portable(summary(finding)).partition("\n")
    yield inline(first_line)
    if rest:
        yield fenced(rest)
    if finding.cause_unknown:
        yield "It is not known that the compiler is at fault."
    if finding.is_flaky and finding.repeated:
        yield (
            f"It does not fail every time: as first found, the program "
            f"{how_often(finding.repeated)}. The output below is from a try that failed."
        )
    if place := place_of_fault(finding):
        yield inline(place)
    if suspects := suspects_of(finding):
        yield f"Reached by this program and not by its passing neighbours: {inline(suspects)}."

    yield "## To Reproduce"
    if finding.reduction != "complete":
        yield f"This program is {'not' if finding.reduction == 'none' else 'only partly'} reduced."
    yield fenced(finding.source, _LANGUAGES.get(finding.suffix, ""))
    if explanation.command:
        yield fenced(command_of(finding), "sh")
    if explanation.proof:
        yield inline(explanation.proof)

    listings = [*ir_listings(finding), *listings_that_matter(finding)]
    legend = " The lines that matter are marked with `>`." * any(each.marked for each in listings)
    yield f"**Observed** on {inline(finding.compiler_version)}: {finding.verdict}.{legend}"
    for listing in listings:
        yield f"{inline(listing.name)}:"
        yield fenced(_portable("\n".join(_marked_lines(listing))), listing.language)
    if explanation.expected:
        yield f"**Expected:** {inline(explanation.expected)}"

    if finding.twin and twin_diff(finding):
        yield "With this change the compiler gets it right:"
        yield fenced(twin_diff(finding), "diff")
    if finding.cures:
        yield f"It passes under {inline(', '.join(f'`{cure}`' for cure in finding.cures))}."
    if finding.baseline_lacks:
        yield f"The baseline lacks {inline(', '.join(finding.baseline_lacks))}."
    elif finding.baseline:
        named = "" if "/" in finding.baseline else f", {inline(finding.baseline)}"
        yield f"It passes on the baseline{named}."
    if finding.releases:
        yield f"Releases: {inline(_portable(releases_by_verdict(finding)))}."
    if finding.on_device:
        yield f"On the device: {inline(_portable(finding.on_device))}"
    yield f"Found by ttfuzz ({inline(finding.origin.rpartition('/')[2])})."


def _marked_lines(listing: Listing) -> Iterator[str]:
    for line in excerpt(listing):
        if line is None:
            yield "     ..."
        else:
            yield f"{'>' if line[0] in listing.marked else ' '}{line[0]:4}  {line[1]}"
