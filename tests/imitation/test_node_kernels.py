"""`--ttl-specialize-cores`, with arguments and defines for each node."""

from pathlib import Path

import pytest
from ways.node_kernels import PASS

from ttfuzz.harness.records.findings import RUNNER
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.support import storage
from ttfuzz.oracles.verdict import Verdict

# Its compute thread branches on the node. The others only address by it.
SOURCE = """\
import torch, ttl, ttnn


@ttl.operation(grid=(3, 1), options="--ttl-specialize-cores")
def kernel(inp, out):
    given = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)
    made = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        if x == 0:
            with given.wait() as a, made.reserve() as o:
                o.store(ttl.math.abs(a))
        else:
            with given.wait() as b, made.reserve() as p:
                p.store(ttl.math.neg(b))

    @ttl.datamovement()
    def read():
        x, y = ttl.node(dims=2)
        with given.reserve() as a:
            ttl.copy(inp[y, x], a).wait()

    @ttl.datamovement()
    def write():
        x, y = ttl.node(dims=2)
        with made.wait() as o:
            ttl.copy(o, out[y, x]).wait()


def tensor():
    return ttnn.from_torch(torch.zeros(32, 96), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)


kernel(tensor(), tensor())
"""


@pytest.fixture
def kernel(session, tmp_path):
    (tmp_path / "kernel.py").write_text(SOURCE)
    ((kernel, judgement),) = session.check(tmp_path / "kernel.py")
    assert (judgement.verdict, judgement.compared) == (Verdict.PASS, True), judgement.detail
    return kernel


def test_the_launch_has_kernels_arguments_and_defines_for_each_node(session, kernel):
    first, rest, read, *writers = session.judge([kernel])[0].compilation.threads
    assert (first.name, first.nodes) == ("compute_c0_0", ((0, 0),))
    assert (rest.name, rest.nodes) == ("compute_c1_0", ((1, 0), (2, 0)))
    assert (read.nodes, dict(read.node_arguments)[2, 0]) == (None, (2, 0))
    assert [dict(each.defines)["NODE_X"] for each in writers] == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("variant", "symptom", "among", "said"),
    [
        ("neighbours-constant", "wrong-value", PASS, "gives a wrong result"),
        ("neighbours-kernel", "wrong-value", RUNNER, "(1, 0) runs `compute_c0_0`"),
        ("neighbours-argument", "wrong-value", RUNNER, "arguments or defines"),
        ("neighbours-define", "write-races-write", RUNNER, "arguments or defines"),
        ("node-left-out", "deadlock", RUNNER, "(1, 0) runs no compute"),
        ("two-kernels-on-a-node", "two-threads-on-processor", RUNNER, "with `compute_c0_0`"),
        ("arguments-left-out", "missing-argument", RUNNER, "arguments or defines"),
    ],
)
def test_a_mistake_is_caught_and_placed(session, imitation, kernel, variant, symptom, among, said):
    imitation.go_wrong(variant)
    (judgement,) = session.judge([kernel])
    assert (judgement.verdict.is_miscompile, judgement.symptom) == (True, symptom)
    found = session.write_up(kernel, judgement, []).explanation
    assert among in (found.first_bad_pass, *found.passes_in_doubt)
    assert said in found.pass_fault


def test_a_neighbours_kernel_fails_the_gate_though_the_baseline_lacks_the_option(gate, imitation):
    imitation.go_wrong("neighbours-kernel")
    storage.write_file(Path("corpus/nodes.py"), SOURCE)
    gate(1, 1, "--corpus corpus --no-known")
    (finding,) = OutputFolder(Path("ttfuzz-out")).findings()
    assert (finding.verdict, "--ttl-specialize-cores" in finding.source) == ("wrong-value", True)
