"""One launch in, and what became of it out. All of a run's verdicts are made here.

The simulator says what happened. The reference, on the same data, says what should have, and
whether the source is wrong in itself.
"""

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace

from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.reading import Reading, read
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.kernel import judge_fault, judge_values, of_unknown_cause
from ttfuzz.oracles.observation import Contents, Fault, Observation, Place
from ttfuzz.oracles.printed import judge_prints
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.captured_call import OperationCall
from ttfuzz.reference.kernel.language.errors import Site, TooLarge, Undefined, Unordered
from ttfuzz.reference.kernel.language.model import Kernel


@dataclass(frozen=True)
class Launch:
    # None if the launch was made by hand, or the operation's body was not seen to run.
    call: OperationCall | None
    kernel: CompiledKernel
    # Writable. The program takes its results from these very arrays.
    tensors: list[Contents]
    # The Python "file:number" of a line of C++. Asks the program, so keep it for faults.
    source_of: Callable[[Place], str | None]


@dataclass(frozen=True)
class Outcome:
    judgement: Judgement
    # Whether the launch's arrays now hold results that the program can go on with.
    has_values: bool = False
    line: str | None = None
    node: tuple[int, int] | None = None
    thread: str | None = None
    printed: str = ""
    # What the reference read from the call, whether or not that has a meaning.
    kernel: Kernel | None = None


def judge(launch: Launch, simulator: Simulator) -> Outcome:
    # A large launch makes millions of objects, which the collector would visit again and again.
    gc.disable()
    try:
        reading = read(launch.call, launch.kernel, launch.tensors)
        (observation,) = simulator.run(
            [(launch.kernel, launch.tensors)], in_place=True, keep_going=True
        )
        if observation.fault:
            outcome = _at_fault(launch, reading, observation.fault)
        else:
            outcome = _ran_clean(launch, reading, observation)
    finally:
        gc.enable()
    return replace(
        outcome,
        judgement=replace(outcome.judgement, warnings=observation.warnings),
        has_values=bool(observation.tensors),
        printed=observation.printed,
        kernel=reading.kernel,
    )


def _at(site: Site | None, reading: Reading, judgement: Judgement) -> Outcome:
    if not (site and site.line and reading.kernel):
        return Outcome(judgement)
    file = next(thread.file for thread in reading.kernel.threads if thread.name == site.thread)
    return Outcome(judgement, line=f"{file}:{site.line}", node=site.node, thread=site.thread)


def _at_fault(launch: Launch, reading: Reading, fault: Fault) -> Outcome:
    seen, problem = judge_fault(fault, launch.kernel, ()), reading.problem
    if seen.verdict is Verdict.UNSUPPORTED:
        return _as_seen(launch, fault, seen)
    if fault.rule == "runaway-loop" and isinstance(problem, TooLarge):
        detail = f"the source has {problem}, so its loops may end after the simulator's budget"
        return _as_seen(launch, fault, Judgement(Verdict.UNSUPPORTED, detail, problem.construct))
    if reading.expected and not problem:
        problem = reading.expected.meaning.run.flaw
    if isinstance(problem, Undefined) or (
        isinstance(problem, Unordered) and seen.verdict is Verdict.RACE
    ):
        detail = f"the source is wrong: {problem}. On the simulator, {seen.detail}"
        seen = replace(seen, detail=detail, compared=False, own_fault=True)
        if (outcome := _at(problem.site, reading, seen)).line:
            return outcome
    elif problem:
        seen = of_unknown_cause(seen, problem)
    return _as_seen(launch, fault, seen)


def _as_seen(launch: Launch, fault: Fault, judgement: Judgement) -> Outcome:
    for place in fault.places:
        if line := launch.source_of(place):
            return Outcome(judgement, line=line, node=fault.node, thread=place.thread)
    thread = fault.places[0].thread if fault.places else None
    return Outcome(judgement, node=fault.node, thread=thread)


def _ran_clean(launch: Launch, reading: Reading, observation: Observation) -> Outcome:
    problem = reading.problem
    if reading.expected:
        found = reading.expected.compare(launch.tensors)
        meaning = reading.expected.meaning
        judgement = judge_values(
            found.difference,
            found.evidence,
            found.why_none,
            meaning.leftovers(),
            launch.kernel,
            observation,
            meaning.unawaited(),
        )
        judgement, misprinted = judge_prints(
            judgement, meaning, launch.kernel, observation, reading.expected.printed_tiles
        )
        # With tiles that nothing orders, the reference knows one result, but not the only one.
        if not problem or judgement.is_sound:
            if (flaw := reading.expected.meaning.run.flaw) and judgement.is_sound:
                detail = f"{judgement.detail or judgement.evidence}, although it has {flaw}"
                judgement = replace(judgement, detail=detail)
            return _at(found.site or misprinted, reading, judgement)
    assert problem
    # With no race, it gives these results every time, so the program may go on with them.
    is_wrong = isinstance(problem, Undefined)
    cause = f"the source is wrong: {problem}" if is_wrong else str(problem)
    judgement = Judgement(
        Verdict.UNSUPPORTED,
        f"it ran to its end with no fault, but its values were not compared: {cause}",
        problem.reason if isinstance(problem, Undefined) else problem.construct,
        own_fault=is_wrong,
    )
    return _at(problem.site, reading, judgement)
