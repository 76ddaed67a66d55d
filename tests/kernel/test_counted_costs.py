"""The simulator's counts, on kernels whose costs follow from their source."""

import pytest

from ttfuzz.reference.kernel.text.printer import script as source_of

TILE = 2048
TWICE = """
for i in range(2):
    with src.wait() as x, dst.reserve() as y:
        y.store(ttl.math.exp(x))
"""


# Two nodes run in lockstep, where one stands for both.
@pytest.mark.parametrize("nodes", [1, 2])
def test_the_calls_of_all_nodes_are_counted_and_the_memory_of_one(
    session, kernel, monkeypatch, nodes
):
    program = kernel(TWICE, reads=2, writes=2, width=3, grid=(nodes, 1))
    assert not session.judge([program])[0].costs
    monkeypatch.setattr(session, "_counts", True)
    costs, tiles = dict(session.judge([program])[0].costs), 2 * 3 * nodes
    assert costs.pop("code-size") > 0
    assert costs == {
        "l1": (4 + 2) * 3 * TILE,
        "noc-bytes": 2 * tiles * TILE,
        "noc-transfers": 2 * tiles,
        "barriers": 4 * nodes,
        # For each block: the units, the copy and the exponential.
        "inits": 3 * 2 * nodes,
        "dst-sections": 2 * nodes,
        # Each tile is copied in, computed and packed.
        "tile-operations": 3 * tiles,
    }
    assert session.cpu_seconds(source_of(program)) > 0
