"""The compiler as a test sees it. It runs in a worker, so nothing that it does ends pytest."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import hypothesis

from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.commands import check_files
from ttfuzz.harness.engine.events import result_of
from ttfuzz.harness.engine.search import options, survey
from ttfuzz.harness.engine.status.problems import UNDISCOVERED
from ttfuzz.harness.engine.workers import screening
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import log_lines
from ttfuzz.harness.plugin.failures import Failure, Failures, described
from ttfuzz.harness.plugin.program import Program
from ttfuzz.harness.plugin.trial import Trial
from ttfuzz.harness.records.settings import DEFAULT_TARGET, Settings
from ttfuzz.harness.targets.detection import target_of
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, arch_in


class Compiler:
    """The settings' compiler for the settings' target, and the default one for any other."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._pools: dict[str, Pool] = {}
        self._failures: dict[str, Failures] = {}
        # Hypothesis tries a failing program again, and must be told the same.
        self._failing: dict[Program, Failure] = {}
        self._steerings: dict[str, Steering] = {}
        self._stack = ExitStack()
        # That of the test which is running.
        self.trial = Trial()

    def judge(self, program: Program | Path) -> Judgement:
        """The verdict on a generated program, or the worst on those in a file."""
        if isinstance(program, Program):
            return self._judged(program)[1]
        named = "target" in self.settings.model_fields_set
        target = target_of([program], self.settings.target if named else None)
        job = partial(check_files.check_file, path=program.absolute())
        (message,) = self._pool(target).stream([job])
        return on_evidence(check_files.answer_in(message))

    def assert_correct(self, program: Program | Path) -> Judgement:
        """Fail on anything but a pass. Under `@given`, what cannot be judged is discarded."""
        __tracebackhide__ = True
        outcome = self._outcome(program) if isinstance(program, Program) else self.judge(program)
        if isinstance(outcome, Failure):
            raise outcome.raised()
        if outcome.verdict is Verdict.PASS:
            self.trial.passed += 1
            return outcome
        if not outcome.verdict.is_bug and hypothesis.currently_in_test_context():
            self.trial.discarded.append(f"{outcome.verdict}: {outcome.symptom}")
            hypothesis.reject()
        about = program if isinstance(program, Path) else Path()
        raise AssertionError("\n".join(log_lines(described(outcome), about)))

    def _outcome(self, program: Program) -> Failure | Judgement:
        if failure := self._failing.get(program):
            return failure
        model, judgement = self._judged(program)
        if not judgement.verdict.is_bug:
            return judgement
        error = self._failures[program.target].of(model, judgement, self.trial.seconds_for_a_cause)
        if error is None:
            self.trial.unpursued += 1
            hypothesis.reject()
        self._failing[program] = Failure(error, judgement)
        return self._failing[program]

    def _judged(self, program: Program) -> tuple[Any, Judgement]:
        """With the program as it was compiled, which may be for another chip."""
        self.trial.admit(program)
        (message,) = self._pool(program.target).stream([partial(_judge, model=program.model)])
        is_done = message.kind == "done"
        model, judgement = message.value if is_done else (None, check_files.answer_in(message))
        self.trial.tell(program, judgement)
        return model, judgement

    def steering(self, target: str) -> Steering:
        """What this compiler lacks, and the options to draw for it."""
        if target not in self._steerings:
            (message,) = self._pool(target).stream([_steering])
            if message.kind != "done":
                raise SetupError(*str(message.value).splitlines())
            self._steerings[target] = message.value
        return self._steerings[target]

    def close(self) -> None:
        self._pools.clear()
        self._stack.close()

    def _pool(self, target: str) -> Pool:
        if target not in self._pools:
            settings = self.settings
            if target != settings.target:
                arch = settings.arch if target == DEFAULT_TARGET else None
                update = {"target": target, "compiler": None, "arch": arch}
                settings = settings.model_copy(update=update)
            pool = self._stack.enter_context(Pool(settings, 1))
            (prepared,) = result_of(pool.gather([_prepare]))
            self._pools[target], self._failures[target] = pool, Failures(settings, pool, prepared)
        return self._pools[target]


def _prepare(context: WorkerContext) -> survey.TargetInfo:
    context.counts_costs = True
    return survey.prepare(context)


def _steering(context: WorkerContext) -> Steering:
    session = context.session()
    offer = options.settled(session.options())
    if offer.error and UNDISCOVERED not in context.settings.waived_causes:
        raise SetupError(f"The compiler's options cannot be discovered: {offer.error}")
    return Steering(session.missing_features(), is_probed=True, options=options.pool_of(offer))


def _judge(context: WorkerContext, model: Any) -> tuple[Any, Judgement]:
    target, missing = context.target, context.session().missing_features()
    model = target.respelled(model, missing.intersection(CHIP_FEATURES.values()))
    if lacking := target.features(model) & missing:
        detail = f"The compiler lacks {', '.join(sorted(lacking))}."
        return model, Judgement(Verdict.UNSUPPORTED, detail, "missing feature")
    (judgement,) = screening.screen(context, [model])
    return model, replace(judgement, arch=arch_in(target.features(model)))
