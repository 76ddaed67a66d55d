"""A released name for `backends.simulator.simulator`."""

from ttfuzz.harness.backends.simulator.simulator import MODELLED_CALLS, Simulator, emitted_calls

__all__ = ["MODELLED_CALLS", "Simulator", "emitted_calls"]
