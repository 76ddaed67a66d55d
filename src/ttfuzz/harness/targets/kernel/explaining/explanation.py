"""Puts together all that a report says of a kernel that fails."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ttfuzz.harness.records.findings import STAGES, Explanation, WriteUp
from ttfuzz.harness.targets.kernel.explaining import wording
from ttfuzz.harness.targets.kernel.explaining.conditions import tried_without
from ttfuzz.harness.targets.kernel.explaining.differences import kernel_diff, trigger_lines
from ttfuzz.harness.targets.kernel.explaining.distinct_inputs import with_distinct_inputs
from ttfuzz.harness.targets.kernel.explaining.faulty_line import mend_of
from ttfuzz.harness.targets.kernel.explaining.location import Locator
from ttfuzz.harness.targets.kernel.explaining.mechanism import mechanism, terms
from ttfuzz.harness.targets.kernel.explaining.titles import title
from ttfuzz.harness.targets.kernel.explaining.wrong_tile import wrong_tile
from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.harness.targets.kernel.judging import KernelJudge
from ttfuzz.harness.targets.kernel.proving import scripts
from ttfuzz.harness.targets.kernel.proving.expectation import Recipe
from ttfuzz.harness.targets.kernel.proving.trial import Trial, most_telling, trial
from ttfuzz.oracles.compilation import source_name
from ttfuzz.oracles.device import ONLY_ON_DEVICE
from ttfuzz.oracles.header_notes import unbuilt_cause
from ttfuzz.oracles.kernel import listings
from ttfuzz.oracles.observation import Observation
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning, meaning_or_none
from ttfuzz.reference.kernel.text.printer import script

_COMMAND = "python {file}"
_TWINS_TRIED = 3
_LINE = re.compile(r"(?<=\bkernel\.py:)\d+|^\d+(?= \| )", re.MULTILINE)
_BUILDS = "The emitted C++ builds against the compiler's own tt-metal."
_BUILT = (
    "To establish this, the fuzzer ttfuzz gave the emitted C++ and tt-metal's headers to g++, "
    "with stand-ins for sfpi."
)


def write_up(
    judge: KernelJudge,
    locator: Locator,
    kernel: Kernel,
    judgement: Judgement,
    passing: Sequence[Kernel],
) -> WriteUp[Kernel]:
    if judgement.detail.startswith(ONLY_ON_DEVICE):
        # The simulator has no fault to trace to a line or a pass.
        heading = f"{title(kernel, judgement, passing)} (on the device only)"
        return WriteUp(Explanation(heading, wording.expected(kernel, None), _COMMAND))
    if cause := unbuilt_cause(judgement.symptom):
        return WriteUp(Explanation(f"[ttl] {cause}", _BUILDS, "ttfuzz check {file}", method=_BUILT))
    apart = with_distinct_inputs(kernel)
    if apart == kernel or not (alike := _failing_alike(judge, kernel, apart, judgement, passing)):
        return _write_up(judge, locator, kernel, judgement, passing)
    originals = {with_distinct_inputs(each): each for each in passing}
    written = _write_up(judge, locator, apart, alike, list(originals))
    twin = written.twin and originals[written.twin]
    return replace(written, twin=twin, listings=alike.listings, detail=alike.detail)


def _failing_alike(
    judge: KernelJudge,
    kernel: Kernel,
    variant: Kernel,
    judgement: Judgement,
    passing: Sequence[Kernel],
) -> Judgement | None:
    """The variant's judgement, if what the finding says of the kernel's values holds of it too."""
    if not judgement.verdict.is_miscompile or judgement.verdict is Verdict.HANG:
        return None
    found = meaning_or_none(variant)
    if not found or not found.features >= meaning(kernel).features:
        return None
    cured = [each for each in passing if each.threads == kernel.threads]
    own, *others = judge.judge([variant, *map(with_distinct_inputs, [*passing[:1], *cured])])
    is_alike = (own.verdict, own.symptom) == (judgement.verdict, judgement.symptom)
    return own if is_alike and all(each.verdict is Verdict.PASS for each in others) else None


def _write_up(
    judge: KernelJudge,
    locator: Locator,
    kernel: Kernel,
    judgement: Judgement,
    passing: Sequence[Kernel],
) -> WriteUp[Kernel]:
    location = locator.locate(kernel, judgement)
    # Of several calls, the judgement may have an earlier one's compilation.
    prepared = judge.prepare(kernel, None if kernel.earlier_calls else judgement.compilation)
    job = prepared if isinstance(prepared, Job) else None
    seen, tried, mend, wrong = Observation(), None, None, None
    if job:
        tried = most_telling(judge.compiler, judge.simulator, kernel, job.compiled)
        (seen,) = judge.simulator.run([(job.compiled, job.inputs)], timeline=True, keep_going=True)
        wrong = wrong_tile(job, seen.tensors)
    if job and judgement.verdict is Verdict.WRONG_VALUE:
        mend = mend_of(job, judge.simulator, seen)
        places = [mend.place] if mend else []
        judgement = replace(judgement, listings=listings(job.compiled, places))
    twin, twin_source = _twin(judge, passing, tried.recipe if tried else Recipe())
    passing = sorted(passing, key=lambda each: each != twin)
    dying = "" if location.first_bad_pass in STAGES else location.first_bad_pass
    actual = wording.actual(kernel, wrong) or _difference(judgement, tried)
    if judgement.symptom == "poison-read":
        actual = ""  # It is whatever a chip's memory held.
    source = tried.source if tried else scripts.reproducer(kernel)
    line = scripts.line_in(source, kernel, location.source_line)
    if line and source.splitlines()[line - 1].lstrip().startswith("def "):
        line = 0  # The front end gives its thread's place to an operation that has none.
    others, failing = tried_without(judge, kernel, judgement, passing)
    heading = title(kernel, judgement, [*passing, *others], wrong, dying, failing)
    explanation = replace(
        location,
        title=heading,
        expected=wording.expected(kernel, wrong),
        command=_COMMAND,
        marked=_marked(kernel, judgement, twin),
        pass_fault=wording.without_message(location.pass_fault),
        source_line=line,
        trigger_lines=trigger_lines(source, kernel, twin, line),
        timeline=seen.timeline,
        actual=actual,
        mechanism=mechanism(judgement, meaning(kernel).violation),
        method=wording.method(location, was_run=bool(job)),
        terms=terms(judgement),
        mend=mend.sentence if mend else "",
        twin_diff=kernel_diff(kernel, twin) if twin else "",
        proof=wording.proof(judgement, tried),
    )
    if tried and tried.verdict and not tried.passes:
        explanation = replace(
            explanation,
            regression_test=scripts.pytest_file(kernel, tried.recipe, heading, _remark(tried)),
            regression_test_suffix=".py",
            pass_test=location.regression_test,
        )
    shown = tuple(_with_lines_of(source, kernel, each) for each in judgement.listings)
    return WriteUp(explanation, source, twin, twin_source, () if job else shown)


def _with_lines_of(source: str, kernel: Kernel, listing: Listing) -> Listing:
    """The compiler was given the stored form, whose lines are not the reproducer's."""

    def renumbered(found: re.Match[str]) -> str:
        line = scripts.line_in(source, kernel, int(found[0]))
        return f"{line:{len(found[0])}}" if line else found[0]

    is_diagnostic = listing.language not in ("cpp", "mlir")
    return replace(listing, text=_LINE.sub(renumbered, listing.text)) if is_diagnostic else listing


def _twin(
    judge: KernelJudge, passing: Sequence[Kernel], recipe: Recipe
) -> tuple[Kernel | None, str]:
    """The first whose own script is seen to pass, on inputs that are drawn in the same way."""
    for kernel in passing[:_TWINS_TRIED]:
        if meaning(kernel).violation:
            return kernel, scripts.reproducer(kernel)
        if (tried := trial(judge.compiler, judge.simulator, kernel, recipe)).passes:
            return kernel, tried.source
    return (passing[0], script(passing[0])) if passing else (None, "")


def _difference(judgement: Judgement, tried: Trial | None) -> str:
    """In numbers, which must be those of the reproducer's own inputs."""
    if not tried or not judgement.verdict is tried.verdict is Verdict.WRONG_VALUE:
        return ""
    return f"{tried.detail[:1].upper()}{tried.detail[1:]}."


def _marked(
    kernel: Kernel, judgement: Judgement, twin: Kernel | None
) -> tuple[tuple[str, tuple[int, ...]], ...]:
    """Where no line is known, the first thread that the twin changes stands for the rest."""
    marked = tuple((listing.name, listing.marked) for listing in judgement.listings)
    if any(lines for _, lines in marked) or not twin:
        return marked
    changed = [thread.name for thread in kernel.threads if thread not in twin.threads]
    return tuple(entry for entry in marked if source_name(entry[0]) in changed)[:1] or marked


def _remark(tried: Trial) -> str:
    may_not_show = not tried.assertion_fails and tried.verdict is not Verdict.HANG
    return "Values may not show the fault; `ttfuzz run -m pytest` does." * may_not_show
