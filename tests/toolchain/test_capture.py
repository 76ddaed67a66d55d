import pytest

from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.reference.kernel.language.captured_call import BoundBuffer, BoundTensor, TensorArgument

ON_A_DEVICE = """\
from sizes import WIDTHS
from torch.testing import assert_close


def helper(width, memory):
    placed = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
    inp = ttnn.from_torch(torch.rand(32, width), **placed)
    out = ttnn.to_memory_config(ttnn.zeros((32, 32), **placed), memory)
    example(ttnn.add(inp, inp), out)
    assert_close(ttnn.to_torch(out), torch.zeros(32, 32).bfloat16())  # Nobody runs the launch.


if __name__ == "__main__":
    device = ttnn.open_device(device_id=0)
    for width in WIDTHS:
        helper(width, ttnn.L1_MEMORY_CONFIG)
    ttnn.close_device(device)
"""


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "user's script.py").write_bytes(text.encode())
        return path

    return save


def test_each_distinct_call_on_a_device_is_captured(published, script, saved, tmp_path):
    (tmp_path / "sizes.py").write_text("WIDTHS = [32, 64, 32]\n")
    capture = published.capture(saved(script(grid='"full"', host=ON_A_DEVICE)))
    assert capture.error == ""
    assert [each.call.tensors[0].shape for each in capture.calls] == [(32, 32), (32, 64)]
    call, (kernel,) = capture.calls[0].call, capture.calls[0].compilations
    assert call.tensors[1] == TensorArgument("out", (32, 32), "bfloat16", "L1")
    assert call.grid == kernel.grid == (13, 10)
    assert not (tmp_path / "__pycache__").exists()


def test_threads_come_with_their_text_and_what_they_name(published, script, saved):
    text = script(prelude="COUNT = 1", settings=', options="--no-ttl-maximize-dst"')
    path = saved(text.replace("range(1)", "range(COUNT)"))
    call = published.capture(path).calls[0].call
    reader = call.threads[1]
    assert call.options == "--no-ttl-maximize-dst"
    assert reader.text.splitlines()[0] == path.read_text().splitlines()[reader.first_line - 1]
    assert reader.bindings == {
        "COUNT": 1,
        "inp": BoundTensor(0),
        "src": BoundBuffer(0, (1, 1), 4, "bfloat16"),
    }


def test_a_file_as_an_editor_saved_it_gives_the_same_kernel(published, script, saved):
    text = script().replace("import ttnn", "import ttnn as nn").replace("ttnn.", "nn.")
    text = "\ufeff# é\n" + text.replace("    ", "\t")
    (captured,) = published.capture(saved(text.replace("\n", "\r\n"))).calls
    assert captured.compilations == (published.compile(script()),)


def test_a_call_is_kept_when_the_compiler_aborts_on_it_and_so_is_the_next(
    faulty, script, saved, aborting_body
):
    capture = faulty.capture(saved(script(aborting_body) + script(name="later")))
    (abort,), (kernel,) = (each.compilations for each in capture.calls)
    assert abort.kind == "abort"
    assert abort.message.startswith("Assertion `")
    assert isinstance(kernel, CompiledKernel)


@pytest.mark.parametrize("name", ["aborts", "refuses"])
def test_a_compiler_that_fails_before_the_body_runs_is_named(faulty, script, saved, name):
    (captured,) = faulty.capture(saved(script(name=name))).calls
    call, (failure,) = captured.call, captured.compilations
    assert (call.name, len(call.threads)) == (name, 3)
    assert failure.kind == {"aborts": "abort", "refuses": "diagnostic"}[name]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("x = (\n", "script.py:1: SyntaxError"),
        ("\nimport nonesuch\n", "script.py:2: ModuleNotFoundError"),
        ("assert False, 'no'\n", "script.py:1: AssertionError: no"),
        ("import os; os._exit(3)\n", "exited with status 3"),
        ("import ttnn; ttnn.open_mesh_device(ttnn.MeshShape(2, 2, 2))\n", "a mesh of more than"),
    ],
)
def test_a_bad_ending_is_reported(published, saved, text, error):
    capture = published.capture(saved(text))
    assert capture.calls == []
    assert error in capture.error


def test_a_mistake_in_the_operations_body_is_not_blamed_on_the_compiler(published, script, saved):
    capture = published.capture(saved(script().replace("block_count=4", "block_count=nonesuch")))
    assert capture.calls == []
    assert "NameError" in capture.error


def test_a_script_cannot_affect_the_next(published, script, saved):
    published.capture(saved("import ttl\nttl.compute = None\n"))
    assert isinstance(published.compile(script()), CompiledKernel)
