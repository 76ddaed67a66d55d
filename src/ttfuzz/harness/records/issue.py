"""`issue.md`: a finding as a report that can be filed upstream as it stands."""

import difflib
import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from ttfuzz.harness.escaping import shell_line
from ttfuzz.harness.records.findings import Finding, in_words
from ttfuzz.harness.records.on_baseline import OnBaseline
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support.markdown import fenced, inline
from ttfuzz.harness.support.phrases import at_commit, how_often
from ttfuzz.oracles.verdict import Listing, Verdict
from ttfuzz.reference.kernel.language.chips import CHIPS

_CONTEXT_LINES = 6
_IR_CONTEXT_LINES = 2
_LONGEST_UNMARKED = 60
_LONGEST_WHOLE = 32
_SUSPECTS = 3
_METHOD_CALL = re.compile(r"\s*(\w+)\.\w+\(")
_CONSTANT = re.compile(r"\s*\w+ (\w+) = -?\d+;")
# They make up most of a line of tt-lang's IR, and the lines around a fault can do without them.
_TYPES = re.compile(r" : [^{}]*!tt[^{}]*$")
_LAYOUT = re.compile(r"(#ttl\.layout<)shape = .*?memory = interleaved>")
# With a thread for each node there may be hundreds.
_MOST_UNMARKED = 6
_IDLE = re.compile(r"kernel_main\(\) \{\s*return;")
_FOLDERS = re.compile(r"""(?<![^\s'"(<=])/(?:[^\s/:*'"]+/)+""")
_LANGUAGES = {".py": "python", ".mlir": "mlir"}


def excerpt(listing: Listing) -> list[tuple[int, str] | None]:
    """The numbered lines around the marked ones, with None for each stretch left out."""
    lines = list(enumerate(listing.text.splitlines(), 1))
    # C++ opens with includes and helpers; diagnostics say most at their start.
    first = next((number for number, text in lines if text.startswith("void kernel_main")), 1)
    marked = [text for number, text in lines if number in listing.marked]
    mentioned = set(re.findall(r"\w+", " ".join(marked)))
    # What a call on a buffer does depends on the other calls on that buffer.
    is_cpp = listing.language == "cpp"
    objects = set(map(_object_of, marked)) - {""} if is_cpp else set()
    is_short = is_cpp and len(lines) - first < _LONGEST_WHOLE

    def shown(line: tuple[int, str]) -> bool:
        if not listing.marked:
            return 0 <= line[0] - first < _LONGEST_UNMARKED
        if (is_short and line[0] >= first) or _object_of(line[1]) in objects:
            return True
        reach = _IR_CONTEXT_LINES if listing.language == "mlir" else _CONTEXT_LINES
        near = any(abs(line[0] - mark) <= reach for mark in listing.marked)
        constant = _CONSTANT.fullmatch(line[1])
        return near or bool(constant and constant[1] in mentioned)

    if listing.language == "mlir" and listing.marked:
        lines = [(n, text if n in listing.marked else _TYPES.sub("", text)) for n, text in lines]
        lines = [(n, _LAYOUT.sub(r"\1...>", text)) for n, text in lines]
    return _with_gaps(lines, shown)


def trigger_excerpt(finding: Finding) -> list[tuple[int, str] | None]:
    numbers = finding.explanation.trigger_lines
    kept = _with_gaps(enumerate(finding.source.splitlines(), 1), lambda line: line[0] in numbers)
    return kept[kept[:1] == [None] : len(kept) - (kept[-1:] == [None])]


def _object_of(line: str) -> str:
    return call[1] if (call := _METHOD_CALL.match(line)) else ""


def _with_gaps(
    lines: Iterable[tuple[int, str]], shown: Callable[[tuple[int, str]], bool]
) -> list[tuple[int, str] | None]:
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
    if (
        ir_listings(finding)
        or finding.explanation.pass_diff
        or finding.verdict is Verdict.WRONG_ACCEPT
    ):
        return [listing for listing in listings if listing.language != "cpp"]
    working = [listing for listing in listings if not _IDLE.search(listing.text)]
    return ([listing for listing in working if listing.name in found] or working)[:_MOST_UNMARKED]


def summary(finding: Finding) -> str:
    """What goes wrong. The numbers in a wrong value's detail are of ttfuzz's own inputs."""
    actual, detail = finding.explanation.actual, finding.detail.strip()
    if actual and finding.verdict is Verdict.WRONG_VALUE:
        return actual
    if mechanism := finding.explanation.mechanism:
        return f"{actual} {mechanism}".strip()
    first_line, _, rest = detail.partition("\n")
    if first_line.partition(" ")[0] in ("a", "the", "compiled,", "page", "tile", "node"):
        first_line = first_line[0].upper() + first_line[1:]
    stop = "" if rest or first_line.endswith((".", ":")) else "."
    return f"{first_line}{stop} {actual}".strip() + f"\n{rest}" * bool(rest)


def message(finding: Finding) -> str:
    """The simulator's own words, where the summary has put them plainly."""
    is_retold = finding.explanation.mechanism and finding.verdict.is_miscompile
    return finding.detail.strip() if is_retold else ""


def ir_listings(finding: Finding) -> list[Listing]:
    sides = (finding.explanation.ir_before, finding.explanation.ir_after)
    # Their marks are where the fault shows, and a diff from the baseline has the fault itself.
    shown = [ir for ir in sides if ir and ir.marked and not finding.explanation.pass_diff]
    if len(shown) == 2 and excerpt(shown[0]) == excerpt(shown[1]):
        return [replace(shown[1], name=f"{shown[1].name}, which leaves these lines as they were")]
    return shown


def place_of_fault(finding: Finding) -> str:
    """The pass or stage, what it does wrong, and to which line. Empty if none is known."""
    explanation = finding.explanation
    if name := explanation.first_bad_pass:
        place = in_words(name)
    elif doubt := explanation.passes_in_doubt:
        place = f"one of the steps from {in_words(doubt[0])} to {in_words(doubt[-1])}"
    else:
        place = ""
    sentences = [place and f"It first goes wrong in {place}.", explanation.pass_fault]
    lines = finding.source.splitlines()
    if 0 < (number := explanation.source_line) <= len(lines):
        sentences.append(f"The marked IR is from line {number}, `{lines[number - 1].strip()}`.")
    return " ".join(filter(None, sentences))


def on_chips(finding: Finding) -> str:
    """Where it fails, as far as that was tried. Empty if its target has no chips."""
    if not finding.chips:
        return ""
    if finding.loss:
        return f"It was compiled for {finding.arch.title()}."
    failing = [chip for chip, verdict in finding.chips.items() if verdict is finding.verdict]
    text = f"It fails on {' and on '.join(map(str.title, failing or [finding.arch]))}"
    for chip in (chip for chip in CHIPS if chip not in (*failing, finding.arch)):
        said = {None: "was not tried", Verdict.PASS: "passes"}
        verdict = finding.chips.get(chip)
        text += f", and {said.get(verdict, f'gives `{verdict}`')} on {chip.title()}"
    return f"{text}."


def on_baseline(finding: Finding) -> str:
    """What the baseline did with the reproducer. Empty if there is none, or a loss tells it."""
    if not finding.baseline or finding.loss:
        return ""
    lacks, stops = finding.baseline_lacks, finding.baseline_stops
    # Of a finding that was stored without it, no more may be known than that it is a regression.
    did = finding.on_baseline or ((lacks or stops) and OnBaseline.of(None, stops, bool(lacks)))
    name = "" if "/" in finding.baseline else f", {finding.baseline},"
    text = f"The baseline{name} {did.words if did else 'does no wrong with it'} {', '.join(lacks)}"
    said = portable(finding.baseline_refusal)
    text = text.rstrip() + (f': "{said}".' if said else ".")
    if finding.lets_through:
        text += (
            f" The failure fits the known bug {finding.lets_through},"
            " so all that is new may be that the program is let through."
        )
    return text


def suspects_of(finding: Finding) -> str:
    return ", ".join(f"`{name}`" for name in finding.explanation.suspects[:_SUSPECTS])


def about_suspects(finding: Finding) -> str:
    if finding.baseline:
        return "Changed functions that it runs"
    return "Leads in that pass, with code that it runs and some similar programs that pass do not"


def twin_diff(finding: Finding) -> str:
    assert finding.twin is not None
    if finding.explanation.twin_diff:
        return finding.explanation.twin_diff
    old, new = finding.source.splitlines(), finding.twin.source.splitlines()
    names = finding.reproducer_name, f"twin{finding.suffix}"
    return "\n".join(difflib.unified_diff(old, new, *names, lineterm="", n=2))


def command_of(finding: Finding) -> str:
    command = finding.explanation.command.replace("{file}", finding.reproducer_name)
    if command and finding.passing_hash_seed is not None:
        return f"export PYTHONHASHSEED={finding.hash_seeds[-1]}\n{command}"
    return command


def proof(finding: Finding) -> str:
    """Its commands name the compiler, but for a path, which only this machine has."""
    compiler = "BUILD" if "/" in finding.compiler else finding.compiler
    option = shell_line("--compiler", compiler)
    return re.sub(r"`ttfuzz (check|run)\b", lambda m: f"{m[0]} {option}", finding.explanation.proof)


def releases_by_verdict(finding: Finding) -> str:
    stretches = groupby(finding.releases, finding.releases.get)
    return "; ".join(f"{verdict} on {', '.join(releases)}" for verdict, releases in stretches)


def compiler_of(tested: Finding | Run) -> str:
    return at_commit(tested.compiler_version, tested.commit)


def commits_of(finding: Finding) -> Iterator[str]:
    for words, commit in (("came with", finding.brought_by), ("was fixed by", finding.fixed_by)):
        if commit:
            yield f'It {words} commit {commit.id[:12]} of {commit.date[:10]}, "{commit.subject}".'


def issue_text(finding: Finding) -> str:
    return "\n\n".join(paragraphs(finding)) + "\n"


def portable(text: str) -> str:
    """Without this machine's folders, which say nothing to a reader and may be private."""
    return _FOLDERS.sub("", text)


def paragraphs(finding: Finding) -> Iterator[str]:
    yield f"# {inline(portable(finding.title))}"
    yield from _opening(finding)
    yield "## To Reproduce"
    if finding.reduction != "complete":
        yield f"This program is {'not' if finding.reduction == 'none' else 'only partly'} reduced."
    yield fenced(finding.source, _LANGUAGES.get(finding.suffix, ""))
    if finding.explanation.command:
        yield fenced(command_of(finding), "sh")
    if finding.explanation.proof:
        yield inline(proof(finding))
    yield "## Evidence"
    yield from _evidence(finding)
    if suspects := suspects_of(finding):
        yield inline(f"{about_suspects(finding)}: {suspects}.")
    yield f"Found by ttfuzz ({inline(finding.origin.rpartition('/')[2])})."


def _opening(finding: Finding) -> Iterator[str]:
    explanation = finding.explanation
    first_line, _, rest = portable(summary(finding)).partition("\n")
    yield inline(first_line)
    if rest:
        yield fenced(rest)
    if explanation.terms and not message(finding):
        yield inline(explanation.terms)
    if lines := trigger_excerpt(finding):
        language = _LANGUAGES.get(finding.suffix, "")
        yield fenced(_numbered(lines, [explanation.source_line]), language)
    yield from filter(None, [on_chips(finding)])
    if finding.cures:
        yield f"It passes {inline(' or '.join(map(_cure, finding.cures)))}."
    if said := on_baseline(finding):
        yield inline(said)
    yield from map(inline, commits_of(finding))
    if finding.known_as:
        yield f"It fits the known bug `{finding.known_as}`."
    if finding.cause_unknown:
        yield "It is not known that the compiler is at fault."
    if finding.passing_hash_seed is not None:
        yield (
            f"It fails with `PYTHONHASHSEED={finding.hash_seeds[-1]}`, and passed in a process "
            f"with `PYTHONHASHSEED={finding.passing_hash_seed}`."
        )
    if finding.is_flaky and finding.repeated:
        yield (
            f"It does not fail every time: as first found, the program "
            f"{how_often(finding.repeated)}. The output below is from a try that failed."
        )
    yield from map(inline, filter(None, [place_of_fault(finding), explanation.method]))


def _cure(name: str) -> str:
    option = name.removeprefix("without ")
    return f"{'under' if option == name else 'without'} `{option}`"


def _evidence(finding: Finding) -> Iterator[str]:
    explanation = finding.explanation
    if explanation.expected:
        yield f"**Expected:** {inline(explanation.expected)}"
    listings = [*ir_listings(finding), *listings_that_matter(finding)]
    legend = " The lines that matter are marked with `>`." * any(each.marked for each in listings)
    seeds = " and ".join(f"`PYTHONHASHSEED={seed}`" for seed in finding.hash_seeds)
    yield f"**Observed** on {inline(compiler_of(finding))}: {finding.verdict}.{legend}"
    if seeds:
        yield f"The compiler was run with {seeds}."
    if said := message(finding):
        yield inline(f"The simulator says: {portable(said)}. {explanation.terms}")
    for listing in listings:
        yield f"{inline(listing.name)}:"
        yield fenced(portable(_numbered(excerpt(listing), listing.marked)), listing.language)
    if explanation.pass_diff:
        yield "From what the baseline's pass makes of the same input, to what this one does:"
        yield fenced(portable(explanation.pass_diff), "diff")
    if explanation.mend:
        yield inline(explanation.mend)
    if finding.twin and twin_diff(finding):
        yield "As a control, this variant passes. It need not compute the same thing:"
        yield fenced(twin_diff(finding), "diff")
    if finding.releases:
        yield f"Releases: {inline(portable(releases_by_verdict(finding)))}."
    if finding.on_device:
        yield f"On the device: {inline(portable(finding.on_device))}"


def _numbered(lines: Iterable[tuple[int, str] | None], marked: Container[int]) -> str:
    return "\n".join(
        f"{'>' if line[0] in marked else ' '}{line[0]:4}  {line[1]}" if line else "     ..."
        for line in lines
    )
