"""Holds each dump of a compilation against the reference."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ttfuzz.harness.compilers.dumps import Dump, Operation, PassDumps
from ttfuzz.harness.simulator.emitted_calls import uses_matrix_unit
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.explaining.ir import interpreter, syntax
from ttfuzz.harness.targets.kernel.explaining.ir.launch import as_described, is_lowered, with_cpp
from ttfuzz.harness.targets.kernel.explaining.ir.rules import (
    BrokenError,
    LastingError,
    MisuseRule,
    Rules,
    UnsureError,
)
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


@dataclass(frozen=True)
class Trial:
    outcome: Literal["right", "wrong", "unsure"]
    # Of what is wrong, as the rest of a sentence that begins "The IR"; or of why we are unsure.
    text: str = ""
    # Those that show it, the most telling first.
    operations: tuple[Operation, ...] = ()
    # The first wrong tile: the position of its tensor, and its own in that.
    wrong_tile: tuple[int, int] | None = None
    # Where the IR was interpreted: each tile that it wrote.
    written: dict[tuple[int, int], Tile] = field(default_factory=dict, repr=False)
    misuse: MisuseRule = ""
    is_lasting: bool = False

    @classmethod
    def of(cls, broken: BrokenError) -> "Trial":
        lasts = isinstance(broken, LastingError)
        return cls("wrong", broken.text, broken.operations, misuse=broken.misuse, is_lasting=lasts)


class Trials:
    """`trials[n]` is of `dumps[n]`. Nothing is run until it is asked for, or more than once."""

    def __init__(self, dumps: PassDumps, meaning: Meaning, simulator: Simulator) -> None:
        self._dumps, self._meaning, self._simulator = dumps, meaning, simulator
        self._tensors = meaning.tensors(not dumps.launch or uses_matrix_unit(dumps.launch))
        self._done: dict[tuple[int, Rules], Trial] = {}

    def __getitem__(self, position: int) -> Trial:
        return self._trial(self._readings(position)[0])

    def is_complete(self, position: int) -> bool:
        """Whether it is right without the help of a usual pass that this pipeline lacks."""
        return self._trial(self._readings(position)[-1]).outcome == "right"

    def of_launch(self, launch: CompiledKernel) -> Trial:
        return self._simulated([launch], [{}])[0]

    def _readings(self, position: int) -> list[tuple[int, Rules]]:
        dumps = self._dumps.dumps
        first = next(n for n, dump in enumerate(dumps) if dump is dumps[position])
        return [(first, rules) for rules in Rules.readings(self._dumps.names, position)]

    def _trial(self, reading: tuple[int, Rules]) -> Trial:
        if reading not in self._done:
            position, rules = reading
            if is_lowered(dump := self._dumps.dumps[position]):
                self._simulate_all()
            else:
                self._done[reading] = self._interpreted(dump, rules)
        return self._done[reading]

    def _interpreted(self, dump: Dump, rules: Rules) -> Trial:
        grid = self._dumps.launch.grid if self._dumps.launch else self._meaning.run.kernel.grid
        try:
            result = interpreter.run(dump, rules, grid, self._fresh_tensors())
            interpreter.check_nets(dump, self._meaning.run.kernel.nets)
        except UnsureError as error:
            return Trial("unsure", str(error))
        except BrokenError as error:
            return Trial.of(error)
        written = {
            (position, place): tile
            for position, tensor in enumerate(result.tensors)
            for place, tile in tensor.written.items()
        }
        contents = tuple(tensor.contents() for tensor in result.tensors)
        trial = self._judged(Observation(contents, leftovers=result.leftovers))
        if trial.wrong_tile and (tile := written.get(trial.wrong_tile)) and tile.flaw:
            return Trial.of(tile.flaw)
        return replace(
            trial, written=written, operations=() if trial.wrong_tile else (*result.waits,)
        )

    def _fresh_tensors(self) -> list[Tensor]:
        """One that is passed twice holds the same under both names."""
        tensors = [*map(Tensor, self._tensors)]
        for tensor, declared in zip(tensors, self._meaning.run.kernel.tensors, strict=True):
            if declared.same_as is not None:
                tensor.written = tensors[declared.same_as].written
        return tensors

    def _simulate_all(self) -> None:
        """One call of g++ serves them all."""
        launch, dumps = as_described(self._dumps), self._dumps.dumps
        lowered = [n for n, dump in enumerate(dumps) if is_lowered(dump)]
        spelled = {}
        for position, rules in dict.fromkeys(r for n in lowered for r in self._readings(n)):
            try:
                threads = {syntax.name_of(t): t for t in dumps[position].threads}
                if not launch or threads.keys() != {thread.name for thread in launch.threads}:
                    raise UnsureError("there is no launch of these threads")
                spelled[position, rules] = {name: spell(t, rules) for name, t in threads.items()}
            except UnsureError as error:
                self._done[position, rules] = Trial("unsure", str(error))
        if launch and spelled:
            launches = [
                with_cpp(launch, {name: "\n".join(t for t, _ in ls) for name, ls in each.items()})
                for each in spelled.values()
            ]
            trials = self._simulated(launches, list(spelled.values()))
            self._done.update(zip(spelled, trials, strict=True))

    def _simulated(
        self,
        launches: Sequence[CompiledKernel],
        origins: Sequence[dict[str, list[tuple[str, Operation]]]],
    ) -> list[Trial]:
        runs = [(each, Job(self._meaning, each, self._tensors).inputs) for each in launches]
        trials = []
        for observation, lines in zip(self._simulator.run(runs), origins, strict=True):
            fault = observation.fault
            if fault and lines and fault.rule in ("invalid-cpp", "wrong-thread"):
                trials.append(Trial("unsure", fault.message))
                continue
            places = [p for p in (fault.places if fault else ()) if p.thread in lines]
            shown = (op for p in places for _, op in lines[p.thread][p.line - 1 : p.line])
            trials.append(replace(self._judged(observation), operations=tuple(shown)))
        return trials

    def _judged(self, observation: Observation) -> Trial:
        job = Job(self._meaning, _NO_LAUNCH, self._tensors)
        judgement = judge_run(_NO_LAUNCH, observation, job, with_prints=False).judgement
        if not judgement.verdict.is_bug:
            return Trial("right" if judgement.is_sound else "unsure", judgement.detail)
        is_value = judgement.verdict is Verdict.WRONG_VALUE
        return Trial(
            "wrong",
            _text(judgement),
            (),
            first_wrong(self._tensors, observation.tensors) if is_value else None,
        )


def _text(judgement: Judgement) -> str:
    """Without numbers of our own inputs, or lines of our own C++, which no reader sees."""
    if judgement.verdict is Verdict.WRONG_VALUE:
        return "gives a wrong result"
    detail = re.sub(r" \[schedule: .*\]| \(line \d+ of [^)]*\)| at line \d+", "", judgement.detail)
    kind = {Verdict.HANG: "hangs", Verdict.RACE: "has a race"}
    return f"{kind.get(judgement.verdict, 'breaks a contract')}: {detail}"
