"""The sentences on a compiler's options: which were tested, and which were not, and why."""

from collections.abc import Iterator, Sequence

from ttfuzz.harness.compilers.options import Option
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support.phrases import counted, toml_line
from ttfuzz.reference.kernel.language.options import feature_of


def of_new(run: Run) -> Iterator[str]:
    new = [each for option in run.options for each in option.new if each in option.drawn]
    if new:
        tested = (f"{each} in {counted(run.features[feature_of(each)], 'case')}" for each in new)
        yield f"Options that are new since the baseline were compared: {', '.join(tested)}."
    yield from not_drawn("New options", [each for each in run.options if _is_newly_left(each)])


def of_others(run: Run) -> Iterator[str]:
    if run.exhaustion:
        return
    drawn = (each for option in run.options for each in option.drawn if each != option.default)
    if run.cases and (never := [each for each in drawn if not run.features[feature_of(each)]]):
        yield f"Options never exercised: {', '.join(never)}."
    yield from not_drawn("Options", [each for each in run.options if not _is_newly_left(each)])


def _is_newly_left(option: Option) -> bool:
    return not {*option.new}.isdisjoint(option.undrawn)


def not_drawn(subject: str, options: Sequence[Option]) -> Iterator[str]:
    if not (left := [each for each in options if each.undrawn]):
        return
    listed = ", ".join(f"{' and '.join(each.undrawn)} ({each.why_not})" for each in left)
    advice = ""
    if first := next((each for each in left if each.why_not == each.doubt), None):
        value = {"": "", "number": "=N", "text": "=TEXT"}[first.takes]
        advice = f" To draw one, set {toml_line('draw_options', [first.undrawn[0] + value])}."
    yield f"{subject} not drawn: {listed}.{advice}"
