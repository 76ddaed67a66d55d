"""The sentences that sum a run up, shared by the terminal, the step summary and the page."""

import re
import textwrap
from collections.abc import Iterator

from ttfuzz.harness.records.runs import CorpusGrowth, NewWarning, Run
from ttfuzz.harness.reports import changes, costs, exhaustion, options
from ttfuzz.harness.support.phrases import counted, first_few
from ttfuzz.oracles.header_notes import DEPRECATED, about_headers

_REASONS_SHOWN, _LONGEST_ANSWER = 6, 200
_OPENINGS = {
    "accepted_refusals": "If the refusal is deliberate",
    "accepted_growth": "If that growth is a price worth paying",
    "accepted_costs": "If the cost is deliberate",
    "declinable_options": "If the option may refuse any kernel",
}
_NO_LONGER_FAILING = {
    "fixed": "fixed",
    "refused": "refused, and so not compiled",
    "unchecked": "unchecked, as this build has MLIR's assertions off",
}


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def where_to_put(line: str) -> str:
    opening = _OPENINGS.get(line.partition(" ")[0], "To waive what was not tested")
    return f"{opening}, put this line at the top of ttfuzz.toml:"


def warning(new: NewWarning) -> str:
    return (
        f"New warning, which the baseline's output lacks, in at least "
        f"{counted(new.cases, 'case')}: {new.text} (example: {new.example})"
    )


def what_was_tested(run: Run) -> str:
    against = f" against {run.baseline}" if run.baseline else ""
    shard = f", shard {run.shard[0]}/{run.shard[1]}" if run.shard != (1, 1) else ""
    device = ", on the device" if run.backend == "device" else ""
    return f"{run.compiler_version}{against} ({run.target}{device}, seed {run.seed}{shard})"


def outcome(run: Run) -> str:
    """The answer in one line. Only a gate passes or fails."""
    noun, is_gate = "regression" if run.baseline else "new finding", run.command == "gate"
    if run.new_findings:
        known = sum(bool(finding.lets_through) for finding in run.new_findings)
        kinds = [counted(new, noun)] if (new := len(run.new_findings) - known) else []
        kinds += [f"{counted(known, 'known bug')} newly let through"] if known else []
        return f"{'Failed: ' * is_gate}{', and '.join(kinds)}."
    if run.status:
        why = re.split(r"(?<=\.) (?=[A-Z])", run.problems[0])[0] if run.problems else ""
        return textwrap.shorten(f"No answer. {why}", _LONGEST_ANSWER, placeholder=" ...")
    warned = f", but {counted(len(run.new_warnings), 'new warning')}" if run.new_warnings else ""
    return f"{'Passed: no' if is_gate else 'No'} {noun}s{warned}."


def failed_files(run: Run) -> Iterator[str]:
    """With no finding, triage has cleared them."""
    if run.failed_files and run.new_findings:
        verb = "regressed" if run.baseline else "failed"
        yield f"Of your own programs, {len(run.failed_files):,} {verb}:"
        for each in sorted(run.failed_files, key=lambda each: each.path):
            yield f"  {each.path}: {each.verdict}: {each.detail}"


def _was_cut_short(run: Run) -> bool:
    """A gate stops at its answer, so what it did not come to says nothing."""
    return run.command == "gate" and bool(run.new_findings)


def _known_bugs(run: Run) -> Iterator[str]:
    if met := sorted((f for f in run.findings if f.known), key=lambda finding: -finding.hits):
        bugs, hits = counted(len(met), "known bug"), counted(sum(f.hits for f in met), "hit")
        yield f"Met {bugs}, with {hits}: {first_few([finding.id for finding in met], 3)}."
    for state, words in _NO_LONGER_FAILING.items():
        if ids := [entry.id for entry in run.known if entry.state == state]:
            yield f"{counted(len(ids), 'known bug')} {words}: {first_few(ids, 3)}."


def _growth(corpus: CorpusGrowth) -> str:
    sites = f", which reach {counted(corpus.new_sites, 'new site')}" if corpus.new_sites else ""
    return (
        f"The corpus gained {counted(corpus.added, 'program')}{sites}, lost {corpus.removed:,} "
        f"that others cover, and now has {corpus.size:,}."
    )


def statistics(run: Run) -> list[str]:
    return [*failed_files(run), *headlines(run), *details(run)]


def headlines(run: Run) -> Iterator[str]:
    """What the answer rests on, and what weakens it. The weightiest comes first."""
    yield from map(warning, run.new_warnings)
    yield from about_headers(w for w in run.header_warnings if not w.startswith(DEPRECATED))
    if run.cases or not _was_cut_short(run):
        yield (
            f"{counted(run.cases, 'case')} in {duration(run.seconds)}: "
            f"{run.distinct:,} distinct, {run.compared:,} compared."
        )
    else:
        yield f"Stopped after {duration(run.seconds)}, before any generated case."
    if run.costs:
        yield from costs.of_moved(run.costs)
    if run.chips and run.cases:
        yield " ".join(
            f"{name.title()}: {counted(chip.cases, 'case')}, {chip.compared:,} compared."
            for name, chip in run.chips.items()
        )
    if run.replayed:
        yield f"Replayed {counted(run.replayed, 'stored program')}."
    if run.exhaustion:
        yield exhaustion.of_run(run, run.exhaustion)
    if run.untriaged:
        yield f"{counted(run.untriaged, 'failure')} left untriaged."
    for reason, count in run.machine_faults.most_common():
        yield f"{counted(count, 'fault')} of this machine, not of the compiler: {reason}."
    if run.flaky and not run.machine_faults:
        yield f"{counted(run.flaky, 'failure')} did not come back when run again."
    yield from options.of_new(run)
    if run.change:
        yield from changes.of_code(run.change)
    if run.outputs:
        yield from changes.of_outputs(run.outputs)
    if run.costs:
        yield from costs.of_unmoved(run.costs)
    yield from _known_bugs(run)


def details(run: Run) -> Iterator[str]:
    if run.cases:
        yield "Verdicts: " + ", ".join(f"{n:,} {v}" for v, n in run.verdicts.items() if n) + "."
    if not _was_cut_short(run):
        yield from options.of_others(run)
    yield from about_headers(w for w in run.header_warnings if w.startswith(DEPRECATED))
    if run.also_on_baseline:
        yield f"The baseline does not pass {counted(run.also_on_baseline, 'failing case')} either."
    if run.change:
        yield from changes.of_reached(run.change)
    if run.corpus and (run.corpus.added or run.corpus.removed):
        yield _growth(run.corpus)
    lists = {
        "Not generated, as the compiler lacks them": run.missing_features,
        "Held against the reference alone, as the baseline lacks them": run.beyond_baseline,
    }
    if run.cases and not (run.exhaustion or _was_cut_short(run)):
        yield (
            f"Reached {len(run.features)} of {len(run.reachable_features)} features, "
            f"and {run.pairs:,} of at most {run.possible_pairs:,} pairs."
        )
        lists = {"Never reached": run.never_reached, "Never emitted": run.never_emitted} | lists
    yield from (f"{words}: {first_few(names)}." for words, names in lists.items() if names)
    if run.motifs:
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in sorted(run.motifs.items()))
        yield f"Grew {counted(run.motifs.total(), 'motif')}: {kinds}."
    if run.shipped:
        yield f"Of the cases, {run.shipped:,} came from the shipped corpus."
    if run.hash_seeds:
        yield (
            f"Confirmed {counted(run.unaltered, 'verdict')} on the unaltered compiler, "
            f"and met {counted(len(run.hash_seeds), 'hash seed')}."
        )
    if run.unfinished:
        yield f"{counted(len(run.unfinished), 'case')} cut off by the end of the run, not counted."
    reasons = run.not_compared.most_common()
    for reason, count in reasons[:_REASONS_SHOWN]:
        yield f"Not compared: {count:,} {textwrap.shorten(reason, 80, placeholder=' ...')}"
    if others := sum(count for _, count in reasons[_REASONS_SHOWN:]):
        yield f"Not compared: {others:,} for other reasons"
