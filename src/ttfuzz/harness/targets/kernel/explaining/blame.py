"""Which pass or stage of the compiler goes wrong: the one after the last IR that is right."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.records.findings import CPP_WRITER, FRONT_END, RUNNER, Explanation
from ttfuzz.harness.targets.kernel.explaining.ir.launch import (
    as_described,
    departures,
    more_usual,
    with_cpp,
)
from ttfuzz.harness.targets.kernel.explaining.ir.rules import Rules, UnsureError
from ttfuzz.harness.targets.kernel.explaining.trials import Trial, Trials

# The ttl dialect has only attributes for a thread's arguments, and the interpreter reads none.
_OF_ARGUMENTS = ("accessor-arguments", "missing-argument")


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


def blame(trials: Trials, likely: Collection[str] = ()) -> Blame:
    """The `likely` passes are tried first, each on its two sides."""
    dumps, launch = trials.dumps, trials.dumps.launch
    if dumps.failure:
        if dumps.failure.kind == "unreadable":
            return Blame()
        if not dumps.dumps:
            return Blame((FRONT_END,), "It fails before any pass has run.")
    # A compiler need not go wrong every time, and these dumps are of one time.
    elif not launch or trials.of_launch(launch).outcome != "wrong":
        return Blame()
    elif not dumps.dumps:
        sentence = "It runs no pass, and launches what it made for an earlier call."
        return Blame((FRONT_END,), sentence)
    right, wrong = _last_turn(trials, likely)
    if launch and _is_at_lowering(dumps, right, wrong):
        # Lowered IR is run with the launch's arguments, and would be blamed for them.
        for words, usual in more_usual(launch):
            if trials.of_launch(usual).outcome == "right":
                sentence = f"The same C++ is right if launched with the usual {words}."
                return Blame((RUNNER,), sentence)
        if wrong is not None and trials[wrong].symptom in _OF_ARGUMENTS:
            shows = f"It first shows after `{dumps.names[wrong - 1]}`"
            return Blame(sentence=f"{shows}, before which a thread's arguments were not checked.")
    if wrong is not None:
        return _or_the_runner(_between(trials, right, wrong, trials[wrong].text), dumps)
    if dumps.failure:
        return _of_failure(dumps, dumps.failure.kind, right)
    return _or_the_runner(_after_the_last_meaning(trials, right), dumps)


def _or_the_runner(found: Blame, dumps: PassDumps) -> Blame:
    """Code that takes values from the launch may be wrong only by those, of which no IR speaks."""
    threads = dumps.launch.threads if dumps.launch else ()
    takes_values = any(thread.defines or thread.node_arguments for thread in threads)
    was_launched = found.wrong is None or dumps.dumps[found.wrong].is_lowered
    if not (takes_values and was_launched and found.among) or RUNNER in found.among:
        return found
    sentence = "The runner gives arguments or defines that no IR speaks of, so those may be wrong."
    return replace(found, among=(*found.among, RUNNER), sentence=f"{sentence} {found.sentence}")


def _is_at_lowering(dumps: PassDumps, right: int | None, wrong: int | None) -> bool:
    """Whether no IR was seen to be right with this launch, nor wrong without it."""
    is_right_with = right is not None and dumps.dumps[right].is_lowered
    return not is_right_with and (wrong is None or dumps.dumps[wrong].is_lowered)


def _last_turn(trials: Trials, likely: Collection[str]) -> tuple[int | None, int | None]:
    """The last dump that is right, and the first after it that is wrong.

    A dump that seems wrong before one that is right was mended, or misread.
    """
    dumps, wrong = trials.dumps.dumps, None
    end = next((n + 1 for n in range(len(dumps)) if trials.has_lasting_loss(n)), len(dumps))

    def is_right(position: int, wrong: int | None) -> bool:
        # Between two levels, what is only right by our indulgence proves nothing.
        is_one_level = wrong is not None and dumps[wrong].is_lowered == dumps[position].is_lowered
        is_lenient_right = trials[position].outcome == "right"
        return is_lenient_right and (is_one_level or trials.is_complete(position))

    for n in reversed(range(end - 1)):
        is_suspect = trials.dumps.names[n] in likely and trials[n + 1].outcome == "wrong"
        if is_suspect and is_right(n, n + 1):
            return n, n + 1
    for position in reversed(range(end)):
        if is_right(position, wrong):
            return position, wrong
        if trials[position].outcome == "wrong":
            wrong = position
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


def _between(trials: Trials, right: int | None, wrong: int, text: str) -> Blame:
    dumps, before = trials.dumps, None if right is None else trials[right]
    among = _acting(dumps, right, wrong)
    if wrong == 0:
        opening = "The IR that it makes"
    elif len(among) > 1:
        opening = "After the last of them, the IR"
    elif dumps.dumps[wrong] is dumps.dumps[right or 0]:
        opening = "It has work to do here, but changes nothing. The IR"
    else:
        opening = "It is given IR that is right, and leaves IR that"
    return Blame(among, f"{opening} {text}.", right, wrong, before, trials[wrong])


def _after_the_last_meaning(trials: Trials, right: int | None) -> Blame:
    """No dump was seen to be wrong. The last can only be judged by the C++ that it prints as."""
    dumps, launch, last = trials.dumps, trials.dumps.launch, len(trials.dumps.dumps) - 1
    assert launch
    described = None
    with suppress(UnsureError):
        described = as_described(dumps, launch, dumps.dumps[-1])
    if not described or dumps.cpp.keys() != {thread.name for thread in described.threads}:
        return Blame((*_acting(dumps, right, last), CPP_WRITER, RUNNER), right=right)
    printed = trials.of_launch(with_cpp(described, dumps.cpp))
    if printed.outcome == "wrong":
        return _between(trials, right, last, printed.text)
    if printed.outcome == "unsure":
        return Blame()
    if trials.of_launch(described).outcome == "right":
        how = ", and ".join(departures(described, launch)[:3])
        return Blame((RUNNER,), f"The IR is right to the end, but in the launch {how}.", last)
    fault = f"The C++ that is launched differs, and {trials.of_launch(launch).text}."
    return Blame((CPP_WRITER,), f"The IR is right to the end. {fault}", last)


def _of_failure(dumps: PassDumps, kind: str, right: int | None) -> Blame:
    last = len(dumps.dumps) - 1
    if last == len(dumps.passes):
        return Blame(sentence="It fails after the last pass, which may have left the cause.")
    if ending := {"abort": "aborts", "timeout": "does not finish"}.get(kind):
        given = " The IR that it is given still does what the source says." * (right == last)
        return Blame((dumps.names[last],), f"It {ending}.{given}", last)
    sentence = f"The error comes from `{dumps.names[last]}`, which may only be the first to notice."
    return Blame(sentence=sentence)
