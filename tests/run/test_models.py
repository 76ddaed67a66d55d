"""What real models do: meshes, long sums, many calls, and mistakes that are their own."""

import json
import re
import subprocess
import sys
from pathlib import Path

from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.running import program, progress
from ttfuzz.harness.running.options import Options
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

CASES = Path(__file__).parents[1] / "kernel/cases/programs"
MESH = """
from kernels import *
from ttl import ttl_api

assert ttnn.get_num_devices() == 4
mesh = ttnn.open_mesh_device()
assert tuple(mesh.shape) == (2, 2)


def spread(values, mapper):
    form = {"layout": ttnn.TILE_LAYOUT, "device": mesh, "mesh_mapper": mapper}
    return ttnn.from_torch(values, ttnn.bfloat16, **form)


rows, same = ttnn.ShardTensorToMesh(mesh, dim=0), ttnn.ReplicateTensorToMesh(mesh)
a, b = torch.randint(-30, 30, (128, 64)).float(), torch.randint(-30, 30, (32, 64)).float()
add, out = make(), spread(torch.zeros(32, 64), same)
add(spread(a, rows), spread(b, same), out)
whole = ttnn.to_torch(out, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=0))
assert torch.equal(whole.float(), a + b.repeat(4, 1))
add(spread(b, same), spread(b, same), spread(b, same))
assert len(ttnn.get_device_tensors(ttnn.all_gather(out, dim=0).cpu())) == 4

# Of these chips, only the third has data on which a difference is not a sum.
write = ttl_api._write_kernel_to_tmp
ttl_api._write_kernel_to_tmp = lambda name, cpp: write(name, cpp.replace("add_tiles", "sub_tiles"))
a[:64] = a[96:] = 0
make()(spread(b, same), spread(a, rows), out)
"""


def run(project, compiler, name, *arguments):
    done = project.run("--compiler", compiler, str(CASES / f"{name}.py"), *arguments)
    return done, project.launches()


def line_with(name, text):
    lines = (CASES / f"{name}.py").read_text().splitlines()
    return f"{CASES / name}.py:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def test_each_chip_of_a_mesh_runs_the_kernel_on_its_own_shard(project):
    done = project.run("--mesh", "2x2", "-c", MESH)
    seen = [(entry["chip"], entry["verdict"]) for entry in project.launches()]
    passes = [(chip, "pass") for chip in (0, 1, 2, 3, None, 0, 1)]
    assert seen == [*passes, (2, "wrong-value")], done.stderr
    assert "wrong-value in add, chip 2, node" in done.stderr


def test_a_long_float32_sum_is_held_to_a_narrow_bound_that_is_stated(project):
    done, launches = run(project, "1.1.1", "finite_result_called_undefined", "1024", "2048")
    assert [entry["verdict"] for entry in launches] == ["pass", "pass"]
    assert all(0 < entry["bound"] < 0.02 for entry in launches)
    assert "The widest error bounds of a pass were ±1" in done.stderr


def test_a_carried_float32_sum_may_be_cut_on_its_way_out(project):
    _, launches = run(project, "1.1.6", "carried_float32_sum")
    assert [entry["verdict"] for entry in launches] == ["pass"] * 3


def test_buffers_that_cannot_fit_are_the_kernels_fault(project):
    done, (entry,) = run(project, "1.0.1", "l1_overflow_blamed_on_compiler")
    assert (done.returncode, entry["blame"], entry["finding"]) == (1, "kernel", None)
    assert "own buffers take 1,572,864 bytes" in entry["detail"]


def test_the_first_bad_read_is_named(project):
    _, (entry,) = run(project, "1.1.6", "reads_back_reserved_block")
    assert entry["line"] == line_with("reads_back_reserved_block", "the first bad read")


def test_a_send_before_its_receive_is_compared_where_it_runs(project):
    done, (entry,) = run(project, "1.1.1", "loopback_legal_on_1_1_1")
    assert (done.returncode, entry["verdict"]) == (0, "pass")
    assert "Later ones wait for it, and refuse the kernel" in done.stderr


def test_a_call_after_its_constant_has_changed_is_not_held_to_the_old_one(project):
    text = (known_bugs.SHIPPED / "written/keyword-not-in-cache-key.py").read_text()
    text = text.replace("out, row=0):", "out):").replace(
        "kernel(inp, out, row=", "kernel(inp, out, "
    )
    (project.folder / "stale.py").write_text(
        re.sub(r"kernel\(inp, out, (\d)\)", r"row = \1; kernel(inp, out)", text)
    )
    # A global that only shares its name with an attribute is no constant of the kernel.
    with (project.folder / "stale.py").open("a") as file:
        file.write("row = 0\nfor copy in range(2):\n    kernel(inp, out)\n")
    project.run("stale.py")
    verdicts = [entry["verdict"] for entry in project.launches()]
    assert verdicts == ["pass", "unsupported", "pass", "pass"]


def test_a_long_run_says_how_it_is_going(project, monkeypatch, capfd):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.02)
    options = Options(DEFAULT_RELEASE, project.folder / "out", keeps_all=False, raises=True)
    script = "from kernels import *; check(make()); check(make(), dtype=ttnn.float32)"
    assert program.run(resolve(DEFAULT_RELEASE, print), ["-c", script], options).status == 0
    assert "ttfuzz: 1 launch done after" in (said := capfd.readouterr().err)
    assert "; add has been running for " in said


def test_a_gate_names_every_kept_kernel_that_regressed(project, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from faults.planting import faulty_compiler

    # More than one batch of replays, each of which is enough to fail the gate.
    script = "from kernels import *\nfor n in range(1, 8): check(make(prints=n - 1))"
    assert project.run("-c", script).returncode == 0
    kept = sorted((project.folder / "kept/corpus/kernel").iterdir())
    assert [path.name.rpartition("-")[0] for path in kept] == ["kernels-add"] * 7
    python = faulty_compiler(
        resolve(DEFAULT_RELEASE, print).python, "read-barrier-dropped", project.folder
    )
    line = f"gate --corpus kept --baseline {DEFAULT_RELEASE} --no-known --count 1 --jobs 1"
    (project.folder / "ttfuzz.toml").write_text("shipped_corpus = false")
    command = [sys.executable, "-m", "ttfuzz", *line.split(), "--compiler", python]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "Of your own programs, 7 regressed:" in done.stdout
    assert all(f"{path.name}: race: " in done.stdout for path in kept)
    run = json.loads((project.folder / "ttfuzz-out/run.json").read_text())
    assert len(run["failed_files"]) == 7
