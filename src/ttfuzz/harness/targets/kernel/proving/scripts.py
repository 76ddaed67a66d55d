"""A kernel as a script that proves itself, and as a test for upstream's pytest suite."""

import re
import textwrap

from ttfuzz.harness.targets.kernel.proving.expectation import Expectation, Recipe, expectation
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS
from ttfuzz.reference.kernel.text import printer
from ttfuzz.reference.kernel.text.tensor_spelling import tensor_source
from ttfuzz.reference.kernel.text.top_level import ARCH_MARK

_OPENING = """import os

import torch
import ttl
import ttnn
"""

_DEVICE = """try:
    device = ttnn.open_device(device_id=0)
except RuntimeError as error:
    print("No device, so this only compiles and prints the C++:", str(error).splitlines()[0])
    device = None
    os.environ["TTLANG_COMPILE_ONLY"] = "1"
    ttl.ttl_api._device_target_arch = lambda _: "{}"
"""

_TEST_OPENING = """import pytest
import torch

ttnn = pytest.importorskip("ttnn", exc_type=ImportError)

import ttl  # noqa: E402


@pytest.fixture
def device():
    \"\"\"Delete this in tt-lang's test/python, whose conftest.py has it.\"\"\"
    opened = ttnn.open_device(device_id=0)
    yield opened
    ttnn.close_device(opened)
"""
_LONGEST_TEST_NAME = 60


def reproducer(kernel: m.Kernel, recipe: Recipe | None = None) -> str:
    """The stored form, which only compiles, where the result cannot be stated."""
    try:
        if violation := meaning(kernel).violation:
            return _must_be_rejected(kernel, violation)
        stated = expectation(kernel, recipe or Recipe())
    except (Undefined, Unsupported):
        return printer.script(kernel)
    parts = [
        f"{printer.format_line(kernel)}\n{_chip_line(kernel)}{_OPENING}{_definition(kernel)}\n",
        "\n".join(stated.draw) + "\n",
        _device(kernel) + "\n" + _launch(kernel, stated),
    ]
    checks = [*stated.assertions, "ttnn.close_device(device)", 'print("The result is right.")']
    is_launched = 'os.environ.get("TTLANG_COMPILE_ONLY") != "1"'
    return "\n\n".join(parts) + f"\n\nif {is_launched}:\n{_indented(checks)}\n"


def pytest_file(kernel: m.Kernel, recipe: Recipe, title: str, remark: str = "") -> str:
    """Raises Undefined or Unsupported if the result cannot be stated."""
    stated, sentence = expectation(kernel, recipe), re.sub(r"^(\[.*?\])+ ", "", title)
    words = " ".join(re.findall("[a-z0-9]+", sentence.lower()))
    name = textwrap.shorten(words, _LONGEST_TEST_NAME, placeholder="").replace(" ", "_")
    about = textwrap.wrap(f"Regression test: {sentence}. {remark}", 86)
    body = [_launch(kernel, stated), "", *stated.assertions]
    defined = _definition(kernel)
    return (
        "".join(f"# {line}\n" for line in about)
        + f"{_chip_line(kernel)}\n"
        + "import os\n\n" * ("os." in defined)
        + f"{_TEST_OPENING}{defined}\n\n\n"
        + "\n".join(stated.draw)
        + f"\n\n\n@pytest.mark.requires_device\ndef test_{name}(device):\n{_indented(body)}\n"
    )


def line_in(source: str, kernel: m.Kernel, line: int) -> int:
    """From a line of the operation in the stored form, the same line of a reproducer."""
    own = printer.definition(kernel)
    before, now = (text.partition(own)[0].count("\n") for text in (printer.script(kernel), source))
    return line - before + now if before < line <= before + own.count("\n") + 1 else 0


def _definition(kernel: m.Kernel) -> str:
    """With the helpers that the stored form puts between its opening and the operation."""
    own, opened = printer.definition(kernel), printer.script(kernel)
    return opened.removeprefix(printer.opening(kernel)).partition(own)[0] + own


def _chip_line(kernel: m.Kernel) -> str:
    """A script that opens a device gets this one from `ttfuzz check` and `ttfuzz run`."""
    return "" if kernel.arch == "blackhole" else f"{ARCH_MARK} {kernel.arch}\n"


def _device(kernel: m.Kernel) -> str:
    stub = printer.without_device(kernel).replace("ttl_api", "ttl.ttl_api")
    return _DEVICE.format(kernel.chip.name) + _indented([stub.replace("\n\n\n", "\n\n")])


def _indented(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def _launch(kernel: m.Kernel, stated: Expectation) -> str:
    tensors = dict(zip(stated.names, kernel.tensors, strict=True))
    placing = [f"{name}_tt = {_on_device(tensor, name)}" for name, tensor in tensors.items()]

    def argument(tensor: m.Tensor, position: int, is_last_call: bool) -> str:
        if is_last_call:
            return f"{stated.names[position]}_tt"
        return _on_device(tensor, f"draw({', '.join(map(str, tensor.shape))})")

    *earlier, last = printer.calls(kernel, argument).rpartition("kernel(\n")
    last = re.sub(r"tensor_(\d+)(?: := \w+)?", lambda n: f"{stated.names[int(n[1])]}_tt", last)
    calls = f"{''.join(earlier).rstrip()}{' '.join(last.split()).removesuffix(', )')})"
    return "\n".join([*stated.inputs, *stated.expected, "", *placing, calls])


def _on_device(tensor: m.Tensor, data: str) -> str:
    on_host = tensor_source(tensor).replace(f"torch.zeros{tensor.shape}", data)
    return f"{on_host.removesuffix(')')}, device=device)"


def _must_be_rejected(kernel: m.Kernel, violation: str) -> str:
    """It is never launched, since it may hang a chip."""
    calls = printer.calls(kernel)
    before = printer.script(kernel).rpartition(calls)[0].partition("\n")[2]
    before = before.replace("import os\n", "import os\nimport traceback\n", 1)
    return (
        f"{printer.format_line(kernel)}\n{before}try:\n{_indented([calls])}\n"
        "except Exception as error:\n"
        "    if ttl.__path__[0] not in traceback.format_exc():\n"
        "        raise  # It is not the compiler's.\n"
        '    print("Rejected, as it should be:", error)\n'
        f'else:\n    raise AssertionError("compiled, although {VIOLATIONS[violation]}")\n'
    )
