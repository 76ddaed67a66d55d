"""What CI systems read: JUnit XML and GitHub's step summary."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from ttfuzz.harness.escaping import visible
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.reports import changes, summary
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.markdown import cell, fenced, inline

# GitHub refuses a summary above 1 MiB.
_REPRODUCERS_IN_SUMMARY, _LONGEST_REPRODUCER = 10, 50_000
_FINDINGS_IN_OPENING, _FILES_IN_SUMMARY = 5, 1000
# What junit.xml says until a run has ended.
UNENDED = "The last run here has not ended: it was killed, or is still going on."


def junit(run: Run) -> str:
    """The run is one test, and so is each finding and each known bug that was hit or fixed."""
    suite = ElementTree.Element("testsuite", name=f"ttfuzz {run.command}", time=str(run.seconds))

    def add(name: str, outcome: str = "", message: str = "", text: str = "") -> ElementTree.Element:
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"ttfuzz.{run.target}", name=name
        )
        if outcome:
            ElementTree.SubElement(case, outcome, message=message).text = text
        return case

    whole = add(
        "enough cases were compared", "error" if run.problems else "", " ".join(run.problems)
    )
    ElementTree.SubElement(whole, "system-out").text = "\n".join(
        [*summary.statistics(run), *run.settings_lines]
    )
    for finding in run.findings:
        if finding.known:
            add(f"known {finding.id}", "skipped", finding.title)
        else:
            path = Path(finding.reproducer)
            issue = storage.read_text(path if finding.regressed else path.with_name("issue.md"))
            add(f"{finding.verdict} {finding.id}", "failure", finding.title, issue)
    for entry in run.known:
        if entry.state == "fixed":
            add(f"fixed {entry.id}")
    for warning in run.new_warnings:
        add(f"new warning {warning.rule}", "skipped", summary.warning(warning))
    return _document(suite)


def junit_for_error(command: str, message: str) -> str:
    suite = ElementTree.Element("testsuite", name=f"ttfuzz {command}")
    case = ElementTree.SubElement(suite, "testcase", classname="ttfuzz", name="set-up")
    ElementTree.SubElement(case, "error", message=message)
    return _document(suite)


def error_in_junit(path: Path) -> str:
    """The message that `junit_for_error` wrote there, if it did."""
    try:
        error = ElementTree.parse(path).find(".//testcase[@name='set-up']/error")
    except (OSError, ElementTree.ParseError):
        return ""
    return "" if error is None else error.get("message", "")


def _document(suite: ElementTree.Element) -> str:
    suite.set("tests", str(len(suite)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + visible(text) + "\n"


def add_step_summary(text: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)


def step_summary(run: Run, coverage: str = "") -> str:
    """The answer and what it rests on fit a screen, and the rest is folded away."""
    rest = [*_folded_blocks(run), *[fenced(coverage)] * bool(coverage)]
    folded = ["<details><summary>More</summary>", *rest, "</details>"]
    return "\n\n".join(filter(None, [*_opening_blocks(run), *folded])) + "\n"


def step_summary_for_error(command: str, message: str) -> str:
    return f"## ttfuzz {command}: No answer.\n\n{fenced(message)}\n"


def _opening_blocks(run: Run) -> Iterator[str]:
    yield f"## ttfuzz {run.command}: {inline(summary.outcome(run))}"
    yield "\n".join(
        f"- **{each.verdict}**: {inline(each.title)}. {inline(each.about_baseline)}".rstrip()
        for each in run.new_findings[:_FINDINGS_IN_OPENING]
    )
    if files := [*summary.failed_files(run)]:
        yield fenced("\n".join(files[:_FILES_IN_SUMMARY]))
    yield from (f"**{inline(problem)}**" for problem in run.problems)
    for line in run.settings_lines:
        yield summary.where_to_put(line)
        yield fenced(line, "toml")
    yield inline(summary.what_was_tested(run))
    yield _listed(summary.headlines(run))
    if run.outputs and run.outputs.smallest:
        sentence, *diff = changes.smallest_diff(run.outputs.smallest)
        yield from (inline(sentence), fenced("\n".join(diff), "diff") * bool(diff))


def _folded_blocks(run: Run) -> Iterator[str]:
    yield _listed(summary.details(run))
    rows = [_row(finding) for finding in run.findings]
    rows += [
        f"| fixed | {e.verdict} | {cell(e.title)} | |" for e in run.known if e.state == "fixed"
    ]
    if rows:
        yield "\n".join(["| State | Verdict | Title | Hits |", "|---|---|---|--:|", *rows])
    for finding in run.new_findings[:_REPRODUCERS_IN_SUMMARY]:
        yield f"### {inline(finding.title)}"
        yield fenced(storage.read_text(Path(finding.reproducer))[:_LONGEST_REPRODUCER])


def _listed(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {inline(sentence)}" for sentence in sentences)


def _row(finding: FindingLine) -> str:
    state = "**let through**" if finding.lets_through else "**new**"
    state = "known" if finding.known else "**passed before**" if finding.regressed else state
    return f"| {state} | {finding.verdict} | {cell(finding.title)} | {finding.hits} |"
