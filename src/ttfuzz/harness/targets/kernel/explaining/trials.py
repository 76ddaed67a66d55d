"""Holds each dump of a compilation against the reference."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from ttfuzz.harness.compilers.dumps import Dump, Operation, PassDumps
from ttfuzz.harness.simulator.emitted_calls import uses_matrix_unit
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.explaining.ir import interpreter, syntax
from ttfuzz.harness.targets.kernel.explaining.ir.launch import as_described, with_cpp
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, Rules, UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.spelling import spell
from ttfuzz.harness.targets.kernel.explaining.ir.tiles import Tile
from ttfuzz.harness.targets.kernel.explaining.ir.transfers import Tensor
from ttfuzz.harness.targets.kernel.explaining.wrong_tile import first_wrong
from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Observation
from ttfuzz.oracles.run import judge_run
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.meaning import Meaning

_NO_LAUNCH = CompiledKernel((1, 1), (), (), ())
_PARTIAL_RELEASES = ("partial-pop", "partial-push")


@dataclass(frozen=True)
class Trial:
    outcome: Literal["right", "wrong", "unsure"]
    # Of what is wrong, as the rest of a sentence that begins "The IR"; or of why we are unsure.
    text: str
    # Those that show it, the most telling first.
    operations: tuple[Operation, ...] = ()
    # That of the BrokenError, if the interpreter met one.
    kind: str = ""
    # That of the oracle's judgement, if it was one.
    symptom: str = ""
    # The first wrong tile: the position of its tensor, and its own in that.
    wrong_tile: tuple[int, int] | None = None
    # Where the IR was interpreted: each tile that it wrote, by the same key.
    written: dict[object, Tile] = field(default_factory=dict, repr=False)


class Trials:
    """`trials[n]` is of `dumps[n]`. Nothing is run until it is asked for, or more than once."""

    def __init__(self, dumps: PassDumps, meaning: Meaning, simulator: Simulator) -> None:
        self.dumps, self._meaning, self._simulator = dumps, meaning, simulator
        self._tensors = meaning.tensors(not dumps.launch or uses_matrix_unit(dumps.launch))
        self._done: dict[tuple[Dump, Rules], Trial] = {}

    def __getitem__(self, position: int) -> Trial:
        return self._trial(position, self.dumps.names[:position])

    def is_complete(self, position: int) -> bool:
        """Whether it is right without the help of a usual pass that this pipeline lacks."""
        lacking = Rules.passes_lacking(self.dumps.names)
        return self._trial(position, [*self.dumps.names[:position], *lacking]).outcome == "right"

    def has_lasting_loss(self, position: int) -> bool:
        """Only a store that accumulates can have one, which spares running most dumps."""
        dump = self.dumps.dumps[position]
        stores = dump.module.named("ttl.store") if "accumulate" in dump.generic else ()
        sums = any("accumulate" in op.attributes for op in stores)
        return sums and self[position].kind == "lasting-loss"

    def of_launch(self, launch: CompiledKernel) -> Trial:
        return self._judged(self._simulated(launch))

    def _trial(self, position: int, done: list[str]) -> Trial:
        dump, rules = key = self.dumps.dumps[position], Rules.after(done)
        if key not in self._done:
            try:
                trial = (self._spelled if dump.is_lowered else self._interpreted)(dump, rules)
            except UnsureError as error:
                trial = Trial("unsure", str(error))
            except BrokenError as error:
                trial = Trial("wrong", error.text, error.operations, error.kind)
            self._done[key] = trial
        return self._done[key]

    def _interpreted(self, dump: Dump, rules: Rules) -> Trial:
        kernel, tensors = self._meaning.run.kernel, [*map(Tensor, self._tensors)]
        for tensor, declared in zip(tensors, kernel.tensors, strict=True):
            if declared.same_as is not None:
                # One that is passed twice holds the same under both names.
                tensor.written = tensors[declared.same_as].written
        queues = interpreter.run(dump, rules, (self.dumps.launch or kernel).grid, tensors)
        left = {key: q for key, q in queues.items() if q.consumer.acquired and q.unreleased}
        interpreter.check_nets(dump, kernel.nets)
        counts = {key: queue.unreleased for key, queue in left.items()} if rules.releases else None
        contents = tuple(tensor.contents() for tensor in tensors)
        trial = self._judged(Observation(contents, leftovers=counts))
        is_countable = self._meaning.features.isdisjoint(_PARTIAL_RELEASES)
        if trial.outcome == "right" and is_countable and not rules.releases:
            interpreter.check_traffic(dump, queues, self._meaning.run)
        written: dict[object, Tile] = {
            (position, place): tile
            for position, tensor in enumerate(tensors)
            for place, tile in tensor.written.items()
        }
        if (tile := written.get(trial.wrong_tile)) and tile.flaw:
            raise tile.flaw
        waits = filter(None, (queue.consumer.last_acquire for queue in left.values()))
        return replace(trial, written=written, operations=() if trial.wrong_tile else (*waits,))

    def _spelled(self, dump: Dump, rules: Rules) -> Trial:
        launch, threads = self.dumps.launch, {syntax.name_of(t): t for t in dump.threads}
        if not launch:
            raise UnsureError("there is no launch")
        described = as_described(self.dumps, launch, dump)
        lines = {name: spell(thread, rules) for name, thread in threads.items()}
        cpp = {name: "\n".join(text for text, _ in each) for name, each in lines.items()}
        seen = self._simulated(with_cpp(described, cpp))
        if seen.fault and seen.fault.rule in ("invalid-cpp", "wrong-thread"):
            raise UnsureError(seen.fault.message)
        places = seen.fault.places if seen.fault else ()
        shown = (op for p in places for _, op in lines.get(p.thread, [])[p.line - 1 : p.line])
        return replace(self._judged(seen), operations=tuple(shown))

    def _simulated(self, launch: CompiledKernel) -> Observation:
        return self._simulator.run([(launch, Job(self._meaning, launch, self._tensors).inputs)])[0]

    def _judged(self, seen: Observation) -> Trial:
        job = Job(self._meaning, _NO_LAUNCH, self._tensors)
        judgement = judge_run(_NO_LAUNCH, seen, job, with_prints=False).judgement
        if judgement.verdict is Verdict.WRONG_VALUE:
            tile = first_wrong(self._tensors, seen.tensors)
            return Trial("wrong", "gives a wrong result", wrong_tile=tile)
        if judgement.verdict.is_bug:
            return Trial("wrong", _text(judgement), symptom=judgement.symptom)
        return Trial("right" if judgement.is_sound else "unsure", judgement.detail)


def _text(judgement: Judgement) -> str:
    """Without the lines of our own C++, which no reader sees."""
    detail = re.sub(r" \[schedule: .*\]| \(line \d+ of [^)]*\)| at line \d+", "", judgement.detail)
    kind = {Verdict.HANG: "hangs", Verdict.RACE: "has a race"}
    return f"{kind.get(judgement.verdict, 'breaks a contract')}: {detail}"
