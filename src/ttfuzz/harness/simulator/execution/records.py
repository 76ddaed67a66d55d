"""Turns a thread's records of its calls into steps for its streams."""

import signal
from collections.abc import Sequence
from typing import TypeAlias

from ttfuzz.harness.simulator.compute import dst, tile_calls
from ttfuzz.harness.simulator.compute.lowering import MATH, PACK, UNPACK, UnusableBuffer
from ttfuzz.harness.simulator.compute.tile_calls import ComputeCalls
from ttfuzz.harness.simulator.host.declarations import RECORDS
from ttfuzz.harness.simulator.machine import buffers, printing
from ttfuzz.harness.simulator.machine.buffers import Processor
from ttfuzz.harness.simulator.machine.streams import Handler, Step, Stream
from ttfuzz.harness.simulator.noc import transfers

# A call's name, its line of C++, and its arguments.
Record: TypeAlias = tuple[str, int, list[int]]
# The steps of some records, for each of the thread's streams.
Chunk: TypeAlias = Sequence[Sequence[Step]]

_SIGNALS: dict[int, tuple[str, str]] = {
    signal.SIGFPE: ("division-by-zero", "divides by zero"),
    signal.SIGSEGV: ("wild-pointer", "follows a wild pointer or overflows its stack"),
}


def _crashed(stream: Stream, number: int) -> None:
    if not number:
        text = "accesses L1 through a pointer that is not marked tt_l1_ptr"
        raise stream.error("unsupported", "plain-l1-pointer", text)
    rule, text = _SIGNALS.get(number, ("trap", f"stops with {signal.Signals(number).name}"))
    raise stream.error("crash", rule, f"{text}, at or after that line")


def runaway(stream: Stream, _: int = 0) -> None:
    raise stream.error("hang", "runaway-loop", "is in a loop that outlasts the step budget")


def _missing_argument(stream: Stream, index: int) -> None:
    text = f"reads common runtime argument {index}, which the runtime does not pass"
    raise stream.error("protocol", "missing-argument", text)


def _missing_node_argument(stream: Stream, index: int) -> None:
    text = f"reads runtime argument {index}, which the runtime does not pass to that node"
    raise stream.error("protocol", "missing-argument", text)


def _lost_state(stream: Stream, is_set: int) -> None:
    text = "makes a transfer with a state that was never set, or that another transfer has replaced"
    if is_set:
        text = "makes a write that differs from its state in whether it is posted"
    raise stream.error("protocol", "lost-state", text)


def _oversized_packet(stream: Stream, size: int) -> None:
    text = f"moves {size:,} bytes as one packet, which is more than NOC_MAX_BURST_SIZE"
    raise stream.error("protocol", "oversized-packet", text)


def _wrong_thread(stream: Stream, name: str) -> None:
    if name in ("load_word", "store_word", "peek"):
        raise stream.error("unsupported", "raw-access-in-compute", "accesses L1 directly")
    raise stream.error("crash", "wrong-thread", f"uses {name}, which its kind of thread lacks")


def _unusable_buffer(stream: Processor, index: int) -> None:
    form = stream.buffers[index].form
    text = f"computes on buffer {index}, whose tiles need {form.used} bytes and get {form.size}"
    raise stream.error("protocol", "page-too-small", text, index)


_ENDINGS: dict[str, Handler] = {
    "crashed": _crashed,
    "runaway": runaway,
    "missing_argument": _missing_argument,
    "missing_node_argument": _missing_node_argument,
    "lost_state": _lost_state,
    "oversized_packet": _oversized_packet,
}
_MOVEMENT = transfers.HANDLERS | _ENDINGS
_COMPUTE_BUFFER_CALLS: dict[str, tuple[int, Handler]] = {
    "reserve": (PACK, buffers.reserve),
    "push": (PACK, buffers.push),
    "wait": (UNPACK, buffers.wait),
    "pop": (UNPACK, dst.pop),
} | {name: (UNPACK, handler) for name, handler in _ENDINGS.items()}
_PRINTS = {handler.__name__: handler for handler in printing.HANDLERS}


def parse(records: bytes) -> list[Record]:
    words, at, parsed = memoryview(records).cast("I").tolist(), 0, []
    size = len(words)
    while at < size:
        end = at + 3 + words[at + 2]
        parsed.append((RECORDS[words[at]], words[at + 1], words[at + 3 : end]))
        at = end
    return parsed


def lower_compute(lowering: ComputeCalls, records: list[Record]) -> Chunk:
    lowering.steps = ([], [], [])
    for name, lowering.line, arguments in records:
        lowering.call = name
        if call := tile_calls.CALLS.get(name):
            try:
                call(lowering, *arguments)
            except UnusableBuffer as unknown:
                lowering.emit(UNPACK, _unusable_buffer, *unknown.args)
        elif name == "only":
            lowering.restrict(arguments[0])
        elif name in _PRINTS:
            for part in (UNPACK, MATH, PACK):
                lowering.emit(part, _PRINTS[name], *arguments)
        elif name in _COMPUTE_BUFFER_CALLS:
            if name in ("reserve", "wait"):
                lowering.note_acquire(name, *arguments)
            elif name in _ENDINGS:
                lowering.streams = 7
            lowering.emit(*_COMPUTE_BUFFER_CALLS[name], *arguments)
        else:
            lowering.streams = 7
            for part in (UNPACK, MATH, PACK):
                lowering.emit(part, _wrong_thread, name)
    return lowering.steps


def lower_movement(records: list[Record]) -> Chunk:
    steps: list[Step] = []
    for name, line, arguments in records:
        if handler := _MOVEMENT.get(name):
            steps.append((handler, line, arguments))
        elif name != "only":
            steps.append((_wrong_thread, line, (name,)))
    return (steps,)
