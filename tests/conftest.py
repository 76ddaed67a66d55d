import os

import hypothesis
import pytest

from ttfuzz.harness.engine.commands import campaign
from ttfuzz.harness.engine.workers import hash_seeds

# Tests run side by side, and torch would otherwise start a thread for each core in each of them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

hypothesis.settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def _one_hash_seed(request, monkeypatch):
    """Each new seed starts a compiler, which takes longer than a test's cases."""
    if not request.node.get_closest_marker("all_hash_seeds"):
        monkeypatch.setattr(hash_seeds, "_PROGRAMS_AT_FIRST", 1000)
        monkeypatch.setattr(hash_seeds, "_DRAWN_FROM", [7])


@pytest.fixture(autouse=True)
def _no_gate_scripts(request, monkeypatch):
    """They are the same in every gate, and take a third of a short one."""
    if not request.node.get_closest_marker("gate_scripts"):
        monkeypatch.setattr(campaign._Campaign, "_queue_gate_scripts", lambda _: None)
