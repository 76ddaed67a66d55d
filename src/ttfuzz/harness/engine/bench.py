"""What a job has at hand in its worker: the target, the compiler and the baseline, kept warm."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ttfuzz.harness import targets
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.settings import Settings
from ttfuzz.harness.target import Session, Setup, Target
from ttfuzz.oracles.verdict import Judgement, Verdict


@dataclass(frozen=True)
class Assessment:
    judgement: Judgement
    # The baseline's verdict, if there is one and it was asked.
    baseline: Verdict | None = None

    @property
    def is_failure(self) -> bool:
        return self.judgement.verdict.is_bug and self.baseline in (None, Verdict.PASS)


def internal_error(error: Exception) -> Judgement:
    """A fault of ours is neither a pass nor the compiler's bug."""
    detail = "".join(traceback.format_exception(error, limit=-4))
    return Judgement(Verdict.UNSUPPORTED, detail, f"ttfuzz raised {type(error).__name__}")


class Bench:
    def __init__(
        self,
        settings: Settings,
        baseline: str | None = None,
        slot: int = 0,
        report: Callable[[object], None] = lambda _: None,
    ) -> None:
        self.settings, self.baseline = settings, baseline
        # Sends the parent a result before the job ends; None only shows that the job is alive.
        self.report = report
        self._slot = slot
        self._sessions: dict[bool, Session[Any]] = {}

    @cached_property
    def target(self) -> Target[Any]:
        return targets.load(self.settings.target)

    @property
    def compiler(self) -> str:
        compiler = self.settings.compiler or self.target.default_compiler
        if compiler is None:
            raise SetupError(
                f"The {self.target.name} target has no default compiler: name one with --compiler."
            )
        return compiler

    def setup(self, compiler: str) -> Setup:
        settings, devices = self.settings, sorted(self.settings.device.ids)
        return Setup(
            compiler=compiler,
            backend=settings.backend,
            compile_timeout=settings.compile_timeout,
            waived_calls=settings.waived_calls,
            passes=settings.passes,
            device_id=devices[self._slot % len(devices)],
            device_timeout=settings.device.timeout,
            reset_command=settings.device.reset_command,
        )

    def session(self, on_baseline: bool = False) -> Session[Any]:
        if on_baseline not in self._sessions:
            compiler = self.baseline if on_baseline and self.baseline else self.compiler
            self._sessions[on_baseline] = self.target.open(self.setup(compiler))
        return self._sessions[on_baseline]

    def judge(self, programs: Sequence[Any], on_baseline: bool = False) -> list[Judgement]:
        """An exception of ours costs only the program that raised it."""
        if not programs:
            return []
        self.report(None)
        session = self.session(on_baseline)
        try:
            return session.judge(programs)
        except (SetupError, OSError):
            raise
        except Exception as error:
            if len(programs) == 1:
                return [internal_error(error)]
        return [self.judge([program], on_baseline)[0] for program in programs]

    def assess(self, programs: Sequence[Any]) -> list[Assessment]:
        return self.consult_baseline(programs, self.judge(programs), lambda j: j.verdict.is_bug)

    def consult_baseline(
        self,
        programs: Sequence[Any],
        judgements: Sequence[Judgement],
        in_doubt: Callable[[Judgement], bool],
    ) -> list[Assessment]:
        assessments = [Assessment(judgement) for judgement in judgements]
        if self.baseline:
            doubts = [i for i, judgement in enumerate(judgements) if in_doubt(judgement)]
            answers = self.judge([programs[i] for i in doubts], on_baseline=True)
            for i, answer in zip(doubts, answers, strict=True):
                assessments[i] = replace(assessments[i], baseline=answer.verdict)
        return assessments

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()
