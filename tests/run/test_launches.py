"""Kernels run on the program's own data, and a fault says where it is."""

import signal
from pathlib import Path

FAULTS = """
from kernels import *

race = make(stride=0)
for operation in (race, race, make(extra_waits=1)):
    try:
        check(operation)
    except Exception as error:
        print("caught", type(error).__name__)
check(make(prints=1))
"""
EDITS = r"""
from ttl import ttl_api

write = ttl_api._write_kernel_to_tmp
ttl_api._write_kernel_to_tmp = lambda name, cpp: write(
    name, "\n" * 7 + (cpp.replace(";", " ;") if name == "compute" else cpp)
)
"""
SUITE = """
import subprocess

import pytest
from kernels import *

NODES = ttnn.CoreGrid(x=2, y=1)
SHARDED = ttnn.create_sharded_memory_config((32, 64), NODES, ttnn.ShardStrategy.WIDTH)
DTYPES = [{"dtype": ttnn.float32}, {"dtype": ttnn.bfloat8_b}]


@pytest.mark.parametrize("form", [*DTYPES, {"memory_config": SHARDED}, {"shape": (20, 50)}])
def test_forms(form):
    check(make(), **form)


def test_a_view_that_is_input_and_output():
    values = put(torch.ones(1, 32, 64))
    view = ttnn.reshape(values, (32, 64))
    make()(view, put(torch.ones(32, 64)), view)
    assert ttnn.to_torch(values).unique().tolist() == [2]


def test_a_subprocess():
    subprocess.run(["python", "-c", "from kernels import *; check(make())"], check=True)


def test_no_plugin_of_ttfuzz(pytestconfig):
    assert not pytestconfig.pluginmanager.has_plugin("ttfuzz")
"""


def caught(done):
    return [line.split()[1] for line in done.stdout.splitlines() if line.startswith("caught")]


def test_a_fault_is_raised_with_its_place_and_reported_even_if_caught(project):
    done = project.run("-c", FAULTS)
    assert (done.returncode, caught(done)) == (1, ["DeviceFault"] * 3)
    launches = project.launches()
    assert [(e["operation"], e["verdict"], e["line"], e["thread"]) for e in launches] == [
        ("add", "race", project.line("writes"), "write"),
        ("add", "race", project.line("writes"), "write"),
        ("add", "hang", project.line("waits"), "compute"),
        ("add", "pass", None, None),
    ]
    assert [entry["blame"] is None for entry in launches] == [False, False, False, True]
    assert [line.split(":")[1:] for line in done.stdout.splitlines() if "NC: " in line] == [
        ["0-0", "NC", " reading"],
        ["1-0", "NC", " reading"],
    ]
    assert "4 launches: 2 race, 1 hang, 1 pass" in done.stderr
    assert f"{project.line('waits')}: hang in add, node (0, 0), thread compute" in done.stderr
    assert "nanobind" not in done.stderr


def test_warnings_go_on_and_lines_survive_a_compiler_that_edits_its_output(project):
    done = project.run("--faults", "warn", "-c", EDITS + FAULTS)
    lines = [entry["line"] for entry in project.launches()]
    assert lines[:2] == [project.line("writes")] * 2
    # Every line of the compute thread was edited, so its place may be lost, but not mistaken.
    assert lines[2] in (None, project.line("waits"))
    assert caught(done) == ["AssertionError", "AssertionError", "DeviceFault"]
    assert "2 race, 1 hang" in done.stderr
    assert done.returncode == 0


def test_a_suite_runs_on_two_workers_beside_unbuilt_sources(project):
    (project.folder / "test_suite.py").write_text(SUITE)
    (project.folder / "pytest.ini").write_text("[pytest]\npythonpath = . sources\n")
    (project.folder / "sources").mkdir()
    (project.folder / "sources/ttl.py").write_text("raise ImportError('not built')")
    done = project.run("-m", "pytest", "-n", "2")
    assert done.returncode == 0, done.stdout
    assert [entry["verdict"] for entry in project.launches()] == ["pass"] * 6
    assert not [name for name in project.leftovers() if "ttfuzz" in name]


def test_a_script_that_only_compiles_is_told_so(project):
    script = "import os; os.environ['TTLANG_COMPILE_ONLY'] = '1'; from kernels import *\n"
    done = project.run("-c", script + "make()(*[put(torch.ones(32, 64)) for _ in range(3)])")
    assert done.returncode == 2
    assert "TTLANG_COMPILE_ONLY=1" in done.stderr


def test_an_abort_of_the_compiler_names_the_call(project):
    script = "import os; from kernels import *\n"
    script += "ttl.ttl_api.Context = os.abort; check(make())"
    done = project.run("-c", script)
    (entry,) = project.launches()
    assert done.returncode == -signal.SIGABRT
    assert (entry["operation"], entry["verdict"], entry["blame"]) == ("add", "crash", "compiler")


def test_the_virtual_ttnn(project):
    cases = Path(__file__).with_name("ttnn_cases.py")
    done = project.run("-m", "pytest", "-p", "no:cacheprovider", "--noconftest", str(cases))
    assert " passed" in done.stdout.splitlines()[-1], done.stdout
    assert (done.returncode, project.launches()) == (2, []), done.stdout
    assert "device driver" not in done.stdout + done.stderr


def test_the_device_can_be_a_wormhole(project):
    (project.folder / "main.py").write_text(
        "import ttnn, kernels\n"
        "device = ttnn.open_device(device_id=0)\n"
        "grid, l1 = device.core_grid, ttnn.get_memory_view(device, ttnn.BufferType.L1)\n"
        "print(device.arch().name, grid.x, grid.y, l1.total_bytes_per_bank)\n"
        "kernels.check(kernels.make())\n"
    )
    done = project.run("--arch", "wormhole", "main.py")
    assert done.returncode == 0, done.stderr
    assert "WORMHOLE_B0 8 8 1393600" in done.stdout
