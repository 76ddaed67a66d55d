"""Where in the compiler a finding arises, and a test that pins it there."""

from dataclasses import dataclass

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.explaining.blame import Blame, blame
from ttfuzz.harness.targets.kernel.explaining.excerpts import excerpts
from ttfuzz.harness.targets.kernel.explaining.misuse import BadPass, misuse_in
from ttfuzz.harness.targets.kernel.explaining.regression import regression_test
from ttfuzz.harness.targets.kernel.explaining.trials import Trials
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning_or_none
from ttfuzz.reference.kernel.text.printer import script


@dataclass(frozen=True)
class Location:
    """As an Explanation has them. Each part is empty where it could not be established."""

    first_bad_pass: str = ""
    passes_in_doubt: tuple[str, ...] = ()
    pass_fault: str = ""
    ir_before: Listing | None = None
    ir_after: Listing | None = None
    source_line: int = 0
    regression_test: str = ""
    suffix: str = ".mlir"


def first_bad_pass(compiler: Compiler, simulator: Simulator, kernel: Kernel) -> str:
    """The name alone, which is quicker."""
    if alone := _of_a_call_alone(compiler, simulator, kernel):
        return alone.name
    return _search(compiler.pass_dumps(script(kernel)), simulator, kernel)[0].name


def locate(
    compiler: Compiler, simulator: Simulator, kernel: Kernel, judgement: Judgement
) -> Location:
    if not judgement.verdict.is_bug:
        return Location()
    if alone := _of_a_call_alone(compiler, simulator, kernel):
        # Its IR and its lines are another script's.
        return Location(alone.name, alone.in_doubt, alone.sentence)
    dumps = compiler.pass_dumps(source := script(kernel))
    found, trials = _search(dumps, simulator, kernel)
    if not trials or judgement.verdict is Verdict.WRONG_ACCEPT:
        test, suffix = regression_test(compiler, source, judgement, dumps, None)
        return Location(regression_test=test, suffix=suffix)
    shown = excerpts(dumps, trials, found)
    return Location(
        found.name,
        found.in_doubt,
        f"{found.sentence} {shown.contrast}".strip(),
        shown.before,
        shown.after,
        shown.source_line,
        *regression_test(compiler, source, judgement, dumps, _bad_pass(dumps, trials, found)),
    )


def _of_a_call_alone(compiler: Compiler, simulator: Simulator, kernel: Kernel) -> Blame | None:
    """Of several calls, one that is miscompiled by itself. The cache only hands that code on."""
    for call in dict.fromkeys(each_call(kernel)) if kernel.earlier_calls else ():
        dumps = compiler.pass_dumps(script(call))
        if not dumps.failure and (found := _search(dumps, simulator, call)[0]).among:
            return found
    return None


def _search(dumps: PassDumps, simulator: Simulator, kernel: Kernel) -> tuple[Blame, Trials | None]:
    meaning = meaning_or_none(kernel)
    if not meaning or meaning.violation:
        return Blame(), None
    trials = Trials(dumps, meaning, simulator)
    return blame(dumps, trials), trials


def _bad_pass(dumps: PassDumps, trials: Trials, found: Blame) -> BadPass | None:
    """One that a test on its own IR can catch: it dies, or it misplaces a release."""
    if found.name not in dumps.names:
        return None
    if found.wrong is None:
        return BadPass(len(dumps.dumps) - 1) if dumps.failure else None
    trial = trials[found.wrong]
    misuse = misuse_in(dumps.dumps[found.wrong], trial.misuse, trial.operations)
    return BadPass(found.wrong - 1, misuse) if misuse else None
