"""Tells ttfuzz in which phases of its tests pytest saw a failure that it expected.

Each phase has a name, which launches carry. It is kept in the environment, for subprocesses.
"""

import os
import uuid
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_FOLDER = Path(os.environ["TTFUZZ_RUN"])


class _Plugin:
    def __init__(self) -> None:
        # A test may itself run pytest.
        self._outer = os.environ.get("TTFUZZ_RUN_PHASES", "")
        self._phase = ""

    def _begin_phase(self) -> None:
        self._phase = uuid.uuid4().hex
        os.environ["TTFUZZ_RUN_PHASES"] = f"{self._outer} {self._phase}"

    def pytest_runtest_logstart(self) -> None:
        self._begin_phase()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.skipped and hasattr(report, "wasxfail"):
            (_FOLDER / f"expected-{self._phase}").touch()
        self._begin_phase()


def install() -> None:
    """Not by PYTEST_PLUGINS, which would break a pytest that the program runs in another Python."""
    initialise = pytest.PytestPluginManager.__init__

    def with_our_plugin(self: pytest.PytestPluginManager) -> None:
        initialise(self)
        self.register(_Plugin(), "ttfuzz-expected-failures")

    pytest.PytestPluginManager.__init__ = with_our_plugin  # type: ignore[method-assign]
