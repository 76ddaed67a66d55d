"""The compiler as a test sees it. It runs in a worker, so nothing that it does ends pytest."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import hypothesis

from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.commands import check_files
from ttfuzz.harness.engine.search import options, survey
from ttfuzz.harness.engine.status.problems import UNDISCOVERED
from ttfuzz.harness.engine.workers import screening
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import log_lines
from ttfuzz.harness.plugin.program import Program
from ttfuzz.harness.records.settings import DEFAULT_TARGET, Settings
from ttfuzz.harness.targets.detection import target_of
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, arch_in


class Compiler:
    """The settings' compiler for the settings' target, and the default one for any other."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pools: dict[str, Pool] = {}
        self._steerings: dict[str, Steering] = {}
        self._stack = ExitStack()
        # How many programs `assert_correct` has passed, and why it discarded each other one.
        self.passed = 0
        self.discarded: list[str] = []

    def judge(self, program: Program | Path) -> Judgement:
        """The verdict on a generated program, or the worst on those in a file."""
        if isinstance(program, Program):
            return self._ask(program.target, partial(_judge, model=program.model))
        named = "target" in self._settings.model_fields_set
        target = target_of([program], self._settings.target if named else None)
        return self._ask(target, partial(check_files.check_file, path=program.absolute()))

    def assert_correct(self, program: Program | Path) -> None:
        """Fail on anything but a pass. Under `@given`, what cannot be judged is discarded."""
        __tracebackhide__ = True
        judgement = self.judge(program)
        if judgement.verdict is Verdict.PASS:
            self.passed += 1
            return
        if not judgement.verdict.is_bug and hypothesis.currently_in_test_context():
            self.discarded.append(f"{judgement.verdict}: {judgement.symptom}")
            hypothesis.event(self.discarded[-1])
            hypothesis.reject()
        message = f"{judgement.verdict}: {judgement.detail}"
        message += f"\nIt was compiled for {judgement.arch.title()}." * bool(judgement.arch)
        lines = log_lines(message, program if isinstance(program, Path) else Path())
        raise AssertionError("\n".join(lines))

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

    def _ask(self, target: str, job: Callable[[WorkerContext], Judgement]) -> Judgement:
        (message,) = self._pool(target).stream([job])
        return on_evidence(check_files.answer_in(message))

    def _pool(self, target: str) -> Pool:
        if target not in self._pools:
            settings = self._settings
            if target != settings.target:
                arch = settings.arch if target == DEFAULT_TARGET else None
                update = {"target": target, "compiler": None, "arch": arch}
                settings = settings.model_copy(update=update)
            pool = self._stack.enter_context(Pool(settings, 1))
            list(pool.gather([survey.prepare]))
            self._pools[target] = pool
        return self._pools[target]


def _steering(context: WorkerContext) -> Steering:
    session = context.session()
    offer = options.settled(session.options())
    if offer.error and UNDISCOVERED not in context.settings.waived_causes:
        raise SetupError(f"The compiler's options cannot be discovered: {offer.error}")
    return Steering(session.missing_features(), is_probed=True, options=options.pool_of(offer))


def _judge(context: WorkerContext, model: Any) -> Judgement:
    target, missing = context.target, context.session().missing_features()
    model = target.respelled(model, missing.intersection(CHIP_FEATURES.values()))
    if lacking := target.features(model) & missing:
        detail = f"The compiler lacks {', '.join(sorted(lacking))}."
        return Judgement(Verdict.UNSUPPORTED, detail, "missing feature")
    return replace(screening.screen(context, [model])[0], arch=arch_in(target.features(model)))
