"""Runs a lowered `dataflow.graph` by passing tokens, and records what each access waited for.

Every token carries the set of accesses that had finished before it could exist, as a bit mask. So
one run covers every schedule of one path: a `mux` passes on the causes of the lane that it took,
and a `sync` those of all its inputs.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from ttfuzz.reference.mlir import integers, sequencing
from ttfuzz.reference.mlir.accesses import access_of
from ttfuzz.reference.mlir.execution import MAX_STEPS, is_memory
from ttfuzz.reference.mlir.ir import Function, Op, Undefined, Unsupported
from ttfuzz.reference.mlir.sequencing import Effect

_ROUTERS = ("sync", "mux", "demux", "carry", "invariant", "gate", "stream", "graph.return")
_MAX_FIRINGS = 50 * MAX_STEPS


class Firing(NamedTuple):
    op: Op
    effect: Effect
    # Bit k is set if firing k had finished before this one could start.
    after: int


class Trace(NamedTuple):
    firings: list[Firing]
    # None if the graph never returns.
    results: list[int] | None
    finished_at_return: int


class _Actor:
    def __init__(self, op: Op) -> None:
        self.op, self.access = op, access_of(op)
        self.kind = op.name.removeprefix("dataflow.")
        if op.regions:
            raise Unsupported(f"{op.name} in the lowered graph")
        is_scalar = not self.access and self.kind not in _ROUTERS
        self.scalar = integers.meaning(op, uninterpreted=True) if is_scalar else None
        self.queues: list[deque[tuple[int, int]]] = [deque() for _ in op.operands]
        self.all_inputs = range(len(op.operands))
        self.consumers: list[list[tuple[_Actor, deque[tuple[int, int]]]]] = []
        # Memories are not tokens: they are there for every firing.
        self.memories = [k for k, value in enumerate(op.operands) if is_memory(value)]
        # An actor takes and gives tokens in order, so what it has seen precedes all it does next.
        self.seen = self.finished = 0
        # Inside a loop: the value that an invariant replays; for a carry or gate, anything.
        self.held: int | None = None

    def take(self, positions: Sequence[int]) -> list[int] | None:
        queues = self.queues
        for position in positions:
            if not queues[position]:
                return None
        values = []
        for position in positions:
            queue = queues[position]
            value, causes = queue[0] if position in self.memories else queue.popleft()
            self.seen |= causes
            values.append(value)
        return values


class Network:
    def __init__(self, graph: Function) -> None:
        if len(graph.body) != 1:
            raise Unsupported("a lowered graph of several blocks")
        self._start = _Actor(Op("dataflow.sync", graph.arguments))
        self._actors = [_Actor(op) for op in graph.body[0].ops]
        consumers: dict[int, list[tuple[_Actor, deque[tuple[int, int]]]]] = {}
        for actor in self._actors:
            for value, queue in zip(actor.op.operands, actor.queues, strict=True):
                consumers.setdefault(value.number, []).append((actor, queue))
        for actor in (self._start, *self._actors):
            actor.consumers = [consumers.get(value.number, []) for value in actor.op.results]
        self._ready: deque[_Actor] = deque()
        self._trace = Trace([], None, 0)

    def run(self, arguments: Sequence[int]) -> Trace:
        """Raises Undefined if the tokens never come to rest."""
        self._trace = Trace([], None, 0)
        self._ready.clear()
        for actor in self._actors:
            actor.seen, actor.finished, actor.held = 0, 0, None
            for queue in actor.queues:
                queue.clear()
        self._give_all(self._start, arguments)
        for actor in self._actors:
            if actor.scalar and not actor.queues:
                self._give(actor, 0, actor.scalar())
        for _ in range(_MAX_FIRINGS):
            if not self._ready:
                return self._trace
            actor = self._ready.popleft()
            if self._fire(actor) and any(actor.queues):
                self._ready.append(actor)
            if len(self._trace.firings) > 2 * sequencing.MAX_EFFECTS:
                break
        raise Undefined("its tokens never come to rest")

    def _give(self, actor: _Actor, position: int, value: int) -> None:
        token = (value, actor.seen | actor.finished)
        for consumer, queue in actor.consumers[position]:
            queue.append(token)
            self._ready.append(consumer)

    def _give_all(self, actor: _Actor, values: Sequence[int]) -> None:
        for position, value in enumerate(values):
            self._give(actor, position, value)

    def _fire(self, actor: _Actor) -> bool:
        if actor.kind in ("mux", "carry", "invariant"):
            return self._select(actor)
        inputs = actor.take(actor.all_inputs)
        if inputs is None:
            return False
        if actor.kind == "demux":
            self._give(actor, _lane(inputs[0], len(actor.consumers)), inputs[1])
        elif actor.kind == "sync":
            self._give_all(actor, inputs)
        elif actor.scalar:
            self._give(actor, 0, actor.scalar(*inputs))
        elif actor.access:
            effect, results = sequencing.carry_out(actor.op, actor.access, inputs)
            actor.finished |= 1 << len(self._trace.firings)
            self._trace.firings.append(Firing(actor.op, effect, actor.seen))
            self._give_all(actor, results)
        elif actor.kind == "gate":
            if actor.held is not None:
                self._give(actor, 0, inputs[0])
            if inputs[0]:
                self._give(actor, 1, inputs[1])
            actor.held = inputs[0] or None
        elif actor.kind == "stream":
            self._count(actor, *inputs)
        else:
            self._trace = Trace(self._trace.firings, inputs, actor.seen)
        return True

    def _select(self, actor: _Actor) -> bool:
        """Fire an actor that takes only some of its inputs."""
        selector = actor.queues[0]
        if actor.kind != "mux" and actor.held is None:
            positions = [1]
        elif not selector:
            return False
        elif actor.kind == "mux":
            positions = [0, 1 + _lane(selector[0][0], len(actor.queues) - 1)]
        else:
            positions = [0, 2] if actor.kind == "carry" and selector[0][0] else [0]
        inputs = actor.take(positions)
        if inputs is None:
            return False
        if positions != [0]:
            actor.held = inputs[-1]
        elif not inputs[0]:
            actor.held = None
        if actor.held is not None:
            self._give(actor, 0, actor.held)
        return True

    def _count(self, actor: _Actor, index: int, limit: int, step: int) -> None:
        op, bits = actor.op, integers.width(actor.op.results[0].type)
        if not all(op.attribute(name, "0")[0].isdigit() for name in ("predicate", "step_kind")):
            raise Unsupported("dataflow.stream with attributes that we do not know")
        goes_on = integers.comparison(op.integer("predicate", 2), bits)
        advance = integers.arithmetic(integers.STREAM_STEPS[op.integer("step_kind")], bits, bits)
        assert advance
        for _ in range(MAX_STEPS):
            if not goes_on(index, limit):
                self._give(actor, 1, 0)
                return
            self._give_all(actor, (index, 1))
            index = advance(index, step)
        raise Undefined("a stream does not end")


def _lane(selector: int, lanes: int) -> int:
    if selector >= lanes:
        raise Undefined("a selector names no lane")
    return selector
