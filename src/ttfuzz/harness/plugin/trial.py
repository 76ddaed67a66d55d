"""One test's examples: what they tested, the time to shrink a failure, and its least program."""

import functools
import math
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException, InvalidArgument
from hypothesis.internal.conjecture import engine

from ttfuzz.harness.plugin.failures import CompilerBug
from ttfuzz.harness.plugin.program import Program
from ttfuzz.harness.records.causes import kind_of
from ttfuzz.harness.support import storage
from ttfuzz.oracles.verdict import Judgement

# From a test's first failure. A reduction that begins in time has as long again.
SECONDS_FOR_CAUSES = 20.0
SECONDS_TO_SHRINK = 35.0
# After an early failure, Hypothesis by itself looks for other causes in ten examples only.
_EXAMPLES_FOR_CAUSES = 100

_FAILURES = (Exception, pytest.fail.Exception)


class Trial:
    def __init__(self) -> None:
        # How many programs `assert_correct` has passed, and why it discarded each other one.
        self.passed = 0
        self.discarded: list[str] = []
        self.unpursued = 0
        self._failed_at = math.inf
        self._seen: set[int] = set()
        # For each of the test's own assertions that failed, where its least program is.
        self._notes: dict[object, str] = {}
        self._is_reducing = False
        # Of the judgements that the test's latest call asked for.
        self._kinds: list[str] = []
        self._longer_search = pytest.MonkeyPatch()

    @property
    def seconds_for_a_cause(self) -> float:
        is_late = time.monotonic() > self._failed_at + SECONDS_FOR_CAUSES
        return 0 if is_late or self._is_reducing else SECONDS_FOR_CAUSES

    def admit(self, program: Program) -> None:
        """When the time is up, Hypothesis gets no further, and soon reports what it has."""
        is_late = time.monotonic() > self._failed_at + SECONDS_TO_SHRINK
        if is_late and hash(program) not in self._seen:
            self._longer_search.undo()
            hypothesis.reject()
        self._seen.add(hash(program))

    def tell(self, program: Program, judgement: Judgement) -> None:
        self._kinds.append(kind_of(judgement.verdict, judgement.symptom))
        if self._is_reducing or not hypothesis.currently_in_test_context():
            return
        why = "" if judgement.compared else judgement.symptom
        hypothesis.event(f"verdict: {judgement.verdict}" + f" ({why})" * bool(why))
        features = program.features if judgement.compared else frozenset()
        for feature in features:
            hypothesis.event(f"compared: {feature}")
        # Only the first judgement of an example can count.
        with suppress(InvalidArgument):
            hypothesis.target(len(features), label="features compared")
            hypothesis.target(len(judgement.emitted), label="calls and pairs of calls emitted")

    @contextmanager
    def watching(self, test: Any, folder: Path) -> Iterator[None]:
        """While a `@given` test runs. If an assertion of its own fails, the program is reduced."""
        body = test.hypothesis.inner_test
        test.hypothesis.inner_test = self._watched(body, folder)
        self._longer_search.setattr(engine, "MIN_TEST_CALLS", _EXAMPLES_FOR_CAUSES, raising=False)
        try:
            yield
        finally:
            test.hypothesis.inner_test = body
            self._longer_search.undo()

    def _watched(self, test: Callable[..., None], folder: Path) -> Callable[..., None]:
        @functools.wraps(test)
        def watched(*positional: Any, **given: Any) -> None:
            __tracebackhide__ = True
            began, self._kinds = time.monotonic(), []
            try:
                test(*positional, **given)
            except HypothesisException:
                raise
            except _FAILURES as error:
                self._failed_at = min(self._failed_at, began)
                if not isinstance(error, CompilerBug):
                    self._finish(functools.partial(test, *positional), given, error, folder)
                elif self.unpursued:
                    error.add_note("Failures of further causes were met too late to be reduced.")
                raise

        return watched

    def _finish(
        self, test: Callable[..., None], given: dict[str, Any], error: BaseException, folder: Path
    ) -> None:
        names = [name for name, value in given.items() if isinstance(value, Program)]
        # To call a test that draws would change the example that Hypothesis is recording.
        if len(names) != 1 or any(isinstance(value, st.DataObject) for value in given.values()):
            return
        origin, program, kinds = _origin(error), given[names[0]], self._kinds

        def fails(candidate: Program) -> bool:
            self._kinds = []
            try:
                test(**given | {names[0]: candidate})
            except _FAILURES as other:
                return (_origin(other), self._kinds) == (origin, kinds)
            return False

        if origin not in self._notes and (seconds := self.seconds_for_a_cause):
            self._is_reducing = True
            try:
                least = _least(program, fails, time.monotonic() + seconds)
            finally:
                self._is_reducing = False
            path = folder / f"{storage.short_hash(least.source)}{least.suffix}"
            storage.write_file(path, least.source)
            self._notes[origin] = f"Saved at size {least.size}, from {program.size}: {path}"
        if origin in self._notes:
            error.add_note(self._notes[origin])


def _origin(error: BaseException) -> object:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return type(error), frame.f_code, line


def _least(program: Program, fails: Callable[[Program], bool], deadline: float) -> Program:
    position, passing = 0, set[int]()
    while True:
        for number, candidate in takewhile(
            lambda _: time.monotonic() < deadline, program.smaller_from(position)
        ):
            if hash(candidate) not in passing and candidate.is_as_asked() and fails(candidate):
                position, program = number, candidate
                break
            passing.add(hash(candidate))
        else:
            if not position:
                return program
            position = 0
