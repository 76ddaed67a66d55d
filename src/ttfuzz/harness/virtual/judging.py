"""One launch in, and what became of it out. All of a run's verdicts are made here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.kernel import listings
from ttfuzz.oracles.observation import Contents, Fault, Place
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.call import OperationCall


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


def judge(launch: Launch, simulator: Simulator) -> Outcome:
    (observation,) = simulator.run(
        [(launch.kernel, launch.tensors)], in_place=True, keep_going=True
    )
    if observation.fault:
        outcome = _at_fault(launch, observation.fault)
    else:
        evidence = "it ran to its end with no race, hang or broken protocol"
        outcome = Outcome(Judgement(Verdict.PASS, evidence=evidence))
    return replace(
        outcome,
        judgement=replace(outcome.judgement, warnings=observation.warnings),
        has_values=bool(observation.tensors),
        printed=observation.printed,
    )


def _at_fault(launch: Launch, fault: Fault) -> Outcome:
    is_call = fault.rule == "unmodelled-call"
    judgement = Judgement(
        Verdict(fault.kind),
        f"unmodelled call: {fault.message}" if is_call else fault.message,
        fault.rule,
        listings=listings(launch.kernel, fault.places),
        cause_unknown=True,
    )
    for place in fault.places:
        if line := launch.source_of(place):
            return Outcome(judgement, line=line, node=fault.node, thread=place.thread)
    thread = fault.places[0].thread if fault.places else None
    return Outcome(judgement, node=fault.node, thread=thread)
