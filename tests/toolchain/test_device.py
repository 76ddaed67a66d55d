import sys

import numpy as np
import pytest

from ttfuzz.harness.device import requirements
from ttfuzz.harness.device.backend import Device
from ttfuzz.harness.device.requirements import device_count
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.target import Setup
from ttfuzz.harness.toolchains.toolchain import resolve

# A chip for one process at a time. It doubles its input, and after a hang gives zeros
# until its file is removed.
MOCK_STACK = {
    "ttnn.py": """
import fcntl
from types import SimpleNamespace as Thing
from unittest.mock import Mock

bfloat16 = TILE_LAYOUT = None
close_device = deallocate = lambda _: None
to_torch = lambda tensor: tensor.value
get_memory_view = lambda *_: Thing(largest_contiguous_bytes_free_per_bank=8192)
int32 = BufferType = ShardOrientation = TensorMemoryLayout = Mock()
CoreCoord = CoreRange = CoreRangeSet = ShardSpec = MemoryConfig = Mock()


def from_torch(value, dtype, layout=None, **_):
    return Thing(value=value, shape=value.shape, dtype=0, layout=0, memory_config=lambda: 0)


def open_device(device_id):
    global lock
    fcntl.flock(lock := open(__file__), fcntl.LOCK_EX | fcntl.LOCK_NB)
    grid = Thing(x=8, y=7)
    return Thing(arch=lambda: Thing(name="MOCK"), compute_with_storage_grid_size=lambda: grid)
""",
    "ttl/__init__.py": """
import os
import time
from pathlib import Path

WEDGED = Path(__file__).parent.parent / "wedged"


def operation(grid):
    def run(name, inp, out):
        if name == "hangs":
            WEDGED.touch()
            time.sleep(600)
        if name.endswith(("Functionality", "Behavior")):
            os.write(1, f"[9] ERROR: {name}: noc_cmd: multicast\\n".encode())
            os._exit(1)
        if name == "marks_rows":
            text = "clear_zero_flags=1: dst=0 row=1: dst_row_valid not already set"
            os.write(1, f"[9] ERROR: UndefinedBehavior: tensix_zeroacc: 16 rows: {text}".encode())
            os._exit(1)
        out.value = inp.value * (0 if WEDGED.exists() else 2)

    return lambda function: lambda inp, out: run(function.__name__, inp, out)
""",
    "ttl/ttl_api.py": "",
    "ttl/_src/ttl_ast.py": "class TTLGenericCompiler: pass",
}
TILE = np.arange(1024, dtype=np.float32).reshape(1, 32, 32) % 50
INPUTS = [TILE, np.zeros_like(TILE)]


@pytest.fixture
def chip(tmp_path, monkeypatch):
    for name, text in MOCK_STACK.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "runtime/sfpi").mkdir(parents=True)
    (tmp_path / "devices/0").mkdir(parents=True)
    monkeypatch.setattr(requirements, "DEVICE_FILES", tmp_path / "devices")
    monkeypatch.setattr(requirements, "SYSTEM_SFPI", tmp_path / "absent")
    monkeypatch.delenv("TT_METAL_SIMULATOR", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("TT_METAL_RUNTIME_ROOT", str(tmp_path))
    opened = []

    def open_with(*reset_command):
        setup = Setup("mock", "device", device_timeout=1.5, reset_command=reset_command)
        opened.append(Device(resolve(sys.executable, print), setup))
        return opened[-1]

    yield open_with
    for device in opened:
        device.close()


def test_after_a_hang_the_chip_is_reset_and_goes_on(chip, script, tmp_path):
    device = chip("rm", "-f", str(tmp_path / "wedged"))
    assert (device.architecture, device_count()) == ("mock", 1)
    assert device.run_script(script(name="hangs"), INPUTS).fault.kind == "hang"
    assert not (tmp_path / "wedged").exists()
    assert np.array_equal(device.run_script(script(), INPUTS).tensors[1], 2 * TILE)
    assert (
        device.run_script(script(name="UnimplementedFunctionality"), INPUTS).fault.kind
        == "unsupported"
    )
    assert device.run_script(script(name="UndefinedBehavior"), INPUTS).fault.kind == "crash"


def test_a_workaround_of_tt_metal_that_ttsim_refuses_is_no_crash(chip, script):
    assert chip().run_script(script(name="marks_rows"), INPUTS).fault.kind == "unsupported"


def test_a_chip_that_stays_unwell_is_blamed_and_not_the_next_case(chip, script):
    device = chip()
    device.run_script(script(name="hangs"), INPUTS)
    with pytest.raises(SetupError, match=r"fails a known-good kernel.*tt-smi -r"):
        device.run_script(script(), INPUTS)


def test_a_reset_that_fails_stops_the_run(chip, script):
    device = chip("sh", "-c", "echo no board >&2; exit 1")
    with pytest.raises(SetupError, match=r"reset command.*no board"):
        device.run_script(script(name="hangs"), INPUTS)


def test_two_compilers_take_turns_at_one_chip(chip, script):
    first, second = chip(), chip()
    for device in (first, second):
        assert np.array_equal(device.run_script(script(), INPUTS).tensors[1], 2 * TILE)


def test_no_device_is_said_at_once(chip, tmp_path):
    (tmp_path / "devices/0").rmdir()
    with pytest.raises(SetupError, match=r"no Tenstorrent device.*tt-kmd"):
        chip()


def test_no_sfpi_is_said_with_its_remedy(chip, release, tmp_path):
    (tmp_path / "runtime/sfpi").rmdir()
    with pytest.raises(SetupError, match="tt-lang-setup-sfpi"):
        Device(release, Setup(release.spec, "device"))


def test_a_real_device_runs_a_right_kernel_and_shows_a_wrong_one(release, script):
    try:
        requirements.require_device(release)
    except SetupError as missing:
        pytest.skip(str(missing))
    held = "a = src.wait()\nb = src.wait()\nwith dst.reserve() as o:\n    o.store(a - b)"
    two = np.concatenate([TILE, TILE + 1])
    device = Device(release, Setup(release.spec, "device"))
    try:
        assert np.array_equal(device.run_script(script(), INPUTS).tensors[1], -TILE)
        # 1.1.6 reads the first block twice.
        assert not device.run_script(script(held, tiles=2), [two, TILE]).tensors[1].any()
        # This one reads the first page of L1 without writing it, where TILE lay a moment ago.
        bugs = {bug.entry.id: bug for bug in known_bugs.load("kernel", None)}
        seen = device.run_script(bugs["two-blocks-in-data-movement"].source, [two, two])
        assert (seen.tensors[1][0] < -1e8).all()
    finally:
        device.close()
