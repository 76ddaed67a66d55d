"""What a run leaves behind serves `reduce` and the gate."""

import json
import subprocess
import sys

# 1.1.6 reads the first of two held blocks twice.
MISCOMPILED = """\
import kernels

source = open("kernels.py").read()
source = source.replace("rhs.wait() as y", "lhs.wait() as y")
source = source.replace(
    "with lhs.reserve() as x, rhs.reserve() as y:\\n                ttl.copy(a[0, n], x).wait()",
    "with lhs.reserve() as x:\\n                ttl.copy(a[0, n], x).wait()\\n"
    "            with lhs.reserve() as y:",
)
source = source.replace("        rhs = ", "        # rhs = ")
open("held.py", "w").write(source)
import held

kernels.check(kernels.make())
held.check(held.make())
"""


def ttfuzz(project, *arguments):
    command = [sys.executable, "-m", "ttfuzz", *arguments, "--json"]
    result = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    return result.returncode, json.loads(result.stdout)


def test_a_compilers_fault_can_be_reduced_and_every_call_replayed(project):
    (project.folder / "program.py").write_text(MISCOMPILED)
    result = project.run("program.py")
    right, wrong = project.launches()
    assert (result.returncode, right["finding"]) == (1, None)
    assert (wrong["verdict"], wrong["blame"]) == ("wrong-value", "compiler")
    assert "ttfuzz reduce" in result.stderr

    status, reduced = ttfuzz(project, "reduce", wrong["finding"].removesuffix("/reproducer.py"))
    assert (status, reduced["known_as"]) == (1, "operation-on-held-blocks")
    assert reduced["size"] < reduced["original_size"]

    gate = ("gate", "--corpus", "kept", "--no-known", "--count", "4", "--seed", "1", "--jobs", "1")
    status, gated = ttfuzz(project, *gate, "--baseline", "1.1.6", "--out", "gated")
    assert (status, gated["replayed"]) == (0, 2)


def test_an_abort_is_saved_as_a_finding(project):
    aborting = """\
import kernels, os
from ttl import ttl_api

ttl_api.ttkernel_to_cpp_by_name = lambda *_: os.abort()
kernels.check(kernels.make())
"""
    (project.folder / "program.py").write_text(aborting)
    project.run("program.py")
    (entry,) = project.launches()
    assert (entry["verdict"], entry["blame"]) == ("crash", "compiler")
    assert "def kernel(a, b, out)" in (project.folder / entry["finding"]).read_text()
