"""Which pass or stage of the compiler goes wrong: the one after the last IR that is right."""

from dataclasses import dataclass

from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.records.findings import CPP_WRITER, FRONT_END, RUNNER, Explanation
from ttfuzz.harness.targets.kernel.explaining.ir.launch import (
    as_described,
    departures,
    is_lowered,
    with_cpp,
)
from ttfuzz.harness.targets.kernel.explaining.ir.rules import Rules
from ttfuzz.harness.targets.kernel.explaining.trials import Trial, Trials
from ttfuzz.oracles.compilation import CompiledKernel


@dataclass(frozen=True)
class Blame:
    # The passes and stages of which one is at fault, in their order. None, if nothing is known.
    among: tuple[str, ...] = ()
    sentence: str = ""
    # The positions of the last dump that is right, and of the first that is wrong.
    right: int | None = None
    wrong: int | None = None
    # What came of running those two, if the second is known.
    before: Trial | None = None
    after: Trial | None = None

    @property
    def name(self) -> str:
        return self.among[0] if len(self.among) == 1 else ""

    def explanation(self) -> Explanation:
        doubt = () if self.name else self.among
        return Explanation(
            "", first_bad_pass=self.name, passes_in_doubt=doubt, pass_fault=self.sentence
        )


def blame(dumps: PassDumps, trials: Trials) -> Blame:
    if dumps.failure:
        return _of_failure(dumps, trials)
    # A compiler need not go wrong every time, and these dumps are of one time.
    if not dumps.launch or (end := trials.of_launch(dumps.launch)).outcome != "wrong":
        return Blame()
    if not dumps.dumps:
        return Blame(
            (FRONT_END,), "It runs no pass, and launches what it made for an earlier call."
        )
    right, wrong = _last_turn(dumps, trials)
    if wrong is not None:
        return _between(dumps, trials, right, wrong)
    return _after_the_last_meaning(dumps, trials, dumps.launch, right, end)


def _last_turn(dumps: PassDumps, trials: Trials) -> tuple[int | None, int | None]:
    """The last dump that is right, and the first after it that is wrong.

    A dump that seems wrong before one that is right was mended, or misread.
    """
    wrong, count = None, len(dumps.dumps)
    lowered = [*map(is_lowered, dumps.dumps)]
    lost = (n + 1 for n in range(count) if not lowered[n] and trials[n].is_lasting)
    for position in reversed(range(next(lost, count))):
        if trials[position].outcome == "wrong":
            wrong = position
        elif trials[position].outcome == "right":
            # Between two levels, what is only right by our indulgence proves nothing.
            is_one_level = wrong is not None and lowered[wrong] == lowered[position]
            if is_one_level or trials.is_complete(position):
                return position, wrong
    return None, wrong


def _acting(dumps: PassDumps, right: int | None, wrong: int) -> tuple[str, ...]:
    """Those between two dumps that change the IR, or should have."""
    names = dumps.names
    return (FRONT_END,) * (right is None) + tuple(
        dict.fromkeys(
            names[n]
            for n in range(right or 0, wrong)
            if dumps.dumps[n] is not dumps.dumps[n + 1]
            or Rules.after(names[:n]) != Rules.after(names[: n + 1])
        )
    )


def _between(
    dumps: PassDumps, trials: Trials, right: int | None, wrong: int, text: str = ""
) -> Blame:
    among, before = _acting(dumps, right, wrong), None if right is None else trials[right]
    if wrong == 0:
        opening = "The IR that it makes"
    elif len(among) > 1:
        opening = "After the last of them, the IR"
    elif dumps.dumps[wrong] is dumps.dumps[right or 0]:
        opening = "It has work to do here, but changes nothing. The IR"
    else:
        opening = "It is given IR that is right, and leaves IR that"
    return Blame(
        among, f"{opening} {text or trials[wrong].text}.", right, wrong, before, trials[wrong]
    )


def _after_the_last_meaning(
    dumps: PassDumps, trials: Trials, launch: CompiledKernel, right: int | None, end: Trial
) -> Blame:
    """No dump was seen to be wrong. The last can only be judged by the C++ that it prints as."""
    described, last = as_described(dumps), len(dumps.dumps) - 1
    assert described
    if dumps.cpp.keys() != {thread.name for thread in launch.threads}:
        return Blame((*_acting(dumps, right, last), CPP_WRITER, RUNNER), right=right)
    printed = trials.of_launch(with_cpp(described, dumps.cpp))
    if printed.outcome == "wrong":
        return _between(dumps, trials, right, last, printed.text)
    if printed.outcome == "unsure":
        return Blame()
    if trials.of_launch(described).outcome == "right":
        how = ", and ".join(departures(described, launch)[:3])
        return Blame((RUNNER,), f"The IR is right to the end, but in the launch {how}.", last)
    sentence = f"The IR is right to the end. The C++ that is launched differs, and {end.text}."
    return Blame((CPP_WRITER,), sentence, last)


def _of_failure(dumps: PassDumps, trials: Trials) -> Blame:
    assert dumps.failure
    if dumps.failure.kind == "unreadable":
        return Blame()
    if not dumps.dumps:
        return Blame((FRONT_END,), "It fails before any pass has run.")
    right, wrong = _last_turn(dumps, trials)
    if wrong is not None:
        return _between(dumps, trials, right, wrong)
    last = len(dumps.dumps) - 1
    if last == len(dumps.passes):
        return Blame(sentence="It fails after the last pass, which may have left the cause.")
    if dumps.failure.kind in ("abort", "timeout"):
        ending = "aborts" if dumps.failure.kind == "abort" else "does not finish"
        given = " The IR that it is given still does what the source says." * (right == last)
        return Blame((dumps.names[last],), f"It {ending}.{given}", last)
    sentence = f"The error comes from `{dumps.names[last]}`, which may only be the first to notice."
    return Blame(sentence=sentence)
