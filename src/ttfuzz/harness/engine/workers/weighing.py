"""What one program costs on the compiler and on its baseline, taken so as to be comparable."""

from collections.abc import Sequence
from typing import Any

from ttfuzz.harness.engine.workers.context import WorkerContext, new_warnings
from ttfuzz.oracles.costs import Comparison, Measure
from ttfuzz.oracles.header_notes import is_of_headers
from ttfuzz.oracles.verdict import Judgement, Verdict

TIME = Measure.COMPILE_TIME
# Times that are within this ratio of each other need no second look.
NOISE = 1.25
_MOST_ROUNDS, _ROUNDS_TO_CONVICT = 3, 5


def is_right(judgement: Judgement) -> bool:
    return judgement.verdict is Verdict.PASS and judgement.compared


def counted(
    context: WorkerContext, programs: Sequence[Any], judgements: Sequence[Judgement]
) -> list[Comparison | None]:
    """None unless both builds get it right, since a wrong translation may well be a cheap one."""
    pairs = list(zip(programs, judgements, strict=True))
    asked = [p for p, j in pairs if is_right(j) and j.costs and is_shared(context, p)]
    answers = dict(zip(asked, context.judge(asked, on_baseline=True), strict=True))
    return [
        Comparison(old.costs, new.costs)
        if (old := answers.get(program)) and is_right(old) and not _cuts_corners(old, new)
        else None
        for program, new in pairs
    ]


def is_shared(context: WorkerContext, program: Any) -> bool:
    """A new option may be meant to cost more."""
    return not context.lacking_options(program, on_baseline=True)


def _cuts_corners(old: Judgement, new: Judgement) -> bool:
    """Whether the baseline breaks a contract that the compiler keeps, as by leaving out a wait."""
    return not all(map(is_of_headers, new_warnings(old, new).values()))


def timed(context: WorkerContext, source: str) -> Comparison | None:
    """None unless both compile it. Noise only ever adds time, so each gets its best."""
    old: list[float] = []
    new: list[float] = []
    for _ in range(_MOST_ROUNDS):
        if not _time_both(context, source, old, new):
            return None
        if 1 / NOISE < min(new) / min(old) < NOISE:
            break
    return Comparison({TIME: min(old)}, {TIME: min(new)})


def timed_to_convict(context: WorkerContext, source: str) -> Comparison | None:
    """The compiler's best time against the baseline's usual one, so luck is on its side."""
    old: list[float] = []
    new: list[float] = []
    if not all(_time_both(context, source, old, new) for _ in range(_ROUNDS_TO_CONVICT)):
        return None
    return Comparison({TIME: sorted(old)[len(old) // 2]}, {TIME: min(new)})


def _time_both(context: WorkerContext, source: str, old: list[float], new: list[float]) -> bool:
    """In turns, so that a spell of load falls on both."""
    for on_baseline, times in ((True, old), (False, new)):
        context.report(None)
        if not (seconds := context.session(on_baseline).cpu_seconds(source)):
            return False
        times.append(seconds)
    return True
