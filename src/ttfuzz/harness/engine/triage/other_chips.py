"""A failing program on the other chips, so that its finding can say where it fails."""

from typing import Any, NamedTuple

from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.chips import arch_in


class Trial(NamedTuple):
    program: Any
    judgement: Judgement


def tried_elsewhere(context: WorkerContext, program: Any) -> dict[str, Trial]:
    """On each other chip that it fits. A device is one chip, and has no say on another."""
    target = context.target
    own = arch_in(target.features(program))
    others = (chip for chip in target.chips if chip != own and not context.on_device)
    moved = {chip: other for chip in others if (other := target.on_chip(program, chip)) is not None}
    return {chip: Trial(each, *context.judge([each])) for chip, each in moved.items()}


def verdicts(trials: dict[str, Trial]) -> dict[str, Verdict]:
    return {chip: trial.judgement.verdict for chip, trial in trials.items()}


def needs_its_chip(failure: Judgement, trials: dict[str, Trial]) -> bool:
    seen = [trial.judgement for trial in trials.values()]
    return bool(seen) and all(j.verdict.is_judged and not same_kind(j, failure) for j in seen)
