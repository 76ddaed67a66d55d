import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import ttfuzz

# `make` takes the user's mistakes as arguments. Tests find lines by the comments.
KERNEL = """\
import torch, ttl, ttnn


def make(extra_waits=0, stride=1, prints=0):
    @ttl.operation(grid=(2, 1))
    def add(a, b, out):
        lhs = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
        rhs = ttl.make_dataflow_buffer_like(b, shape=(1, 1), block_count=2)
        dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

        @ttl.compute()
        def compute():
            for _ in range(1 + extra_waits):
                with lhs.wait() as x, rhs.wait() as y, dst.reserve() as o:  # waits
                    o.store(x + y)

        @ttl.datamovement()
        def read():
            n, _ = ttl.node(dims=2)
            for _i in range(prints):
                print("reading")
            with lhs.reserve() as x, rhs.reserve() as y:
                ttl.copy(a[0, n], x).wait()
                ttl.copy(b[0, n], y).wait()

        @ttl.datamovement()
        def write():
            n, _ = ttl.node(dims=2)
            with dst.wait() as o:
                ttl.copy(o, out[0, n * stride]).wait()  # writes

    return add


def put(values, dtype=ttnn.bfloat16, **form):
    device = ttnn.open_device(device_id=0)
    return ttnn.from_torch(values, dtype, layout=ttnn.TILE_LAYOUT, device=device, **form)


def check(operation, shape=(32, 64), **form):
    a, b = torch.randint(-30, 30, (2, *shape)).float()
    out = ttnn.empty_like(put(torch.zeros(shape), **form))
    operation(put(a, **form), put(b, **form), out)
    assert torch.equal(ttnn.to_torch(out).float(), a + b)
"""


@dataclass
class Project:
    folder: Path

    def start(self, *arguments, **options):
        variables = {
            "TMPDIR": str(self.folder / "temporary"),
            "PYTHONPATH": str(Path(ttfuzz.__file__).parents[1]),
        }
        return subprocess.Popen(
            [sys.executable, "-m", "ttfuzz", "run", "--keep", "kept", *arguments],
            cwd=self.folder,
            env=os.environ | variables,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            **options,
        )

    def run(self, *arguments, stdin=""):
        with self.start(*arguments) as process:
            stdout, stderr = process.communicate(stdin, timeout=600)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def launches(self):
        lines = (self.folder / "kept/launches.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def line(self, comment):
        number = KERNEL[: KERNEL.index(f"# {comment}")].count("\n") + 1
        return f"{self.folder / 'kernels.py'}:{number}"

    def leftovers(self):
        return [path.name for path in (self.folder / "temporary").iterdir()]


@pytest.fixture
def project(tmp_path):
    # Too long for a socket's address, and with what a shell or MLIR would have to quote.
    folder = tmp_path / ("Zoë's kernels " + "x" * 80)
    (folder / "temporary").mkdir(parents=True)
    (folder / "kernels.py").write_text(KERNEL)
    return Project(folder)
