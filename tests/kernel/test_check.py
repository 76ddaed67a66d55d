"""Scripts as people write and save them."""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.errors import Unsupported
from ttfuzz.reference.kernel.text.printer import FORMAT_MARK
from ttfuzz.reference.kernel.text.printer import script as stored_form
from ttfuzz.reference.kernel.text.reader import from_script

NET = "    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])\n    src = "
BODY = """
with src.wait() as a, dst.reserve() as o:  # the only block, né `a`
    o.store(ttl.math.neg(a))
"""
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("    ", "\t"),
    "another name for torch": lambda text: text.replace("torch\n", "torch as t\n").replace(
        "(torch.", "(t."
    ),
}


@pytest.fixture
def check(session, tmp_path):
    def run(text, using=session):
        path = tmp_path / "kernel.py"
        path.write_bytes(text.encode())
        (result,) = using.check(path)
        return result

    return run


@pytest.mark.parametrize("form", SAVED_AS)
def test_how_a_file_is_saved_does_not_matter(check, script, form):
    text = SAVED_AS[form](script(BODY))
    kernel, judgement = check(text)
    assert (judgement.verdict, judgement.compared) == (Verdict.PASS, True)
    assert kernel.threads == from_script(text).threads == from_script(script(BODY)).threads


def test_what_cannot_be_read_is_named_with_its_line(check, script):
    text = script("while True:\n    pass")
    _, judgement = check(text)
    line = text.splitlines().index("        while True:") + 1
    assert judgement.verdict == Verdict.UNSUPPORTED
    assert f"kernel.py:{line}: cannot read `while True:`" in judgement.detail


@pytest.mark.parametrize(
    ("reader", "unread"),
    [
        ("def f(p):\n  pass\nif 0 > 1:\n  def f(p):\n    k = 1\nnet.if_src(f)", "f"),
        (
            "def f(p):\n  pass\nfor i in range(2):\n  net.if_src(f)\n  def f(p):\n    pass",
            "def f(p):",
        ),
        (
            "def f(p):\n  pass\ndef g(p):\n  net.if_src(f)\n"
            "def h(p):\n  def f(p):\n    k = 1\n  net.if_src(g)\nnet.if_dst(h)",
            "g",
        ),
        ("if 0 > 1:\n  def f(p):\n    pass\nnet.if_src(f)", "f"),
        ("k = 0\ndef f(p):\n  n = k\ndef g(p):\n  k = 1\n  net.if_src(f)\nnet.if_dst(g)", "f"),
        ("def f(p):\n  net.if_src(f)\nnet.if_dst(f)", "f"),
    ],
)
def test_a_callback_whose_meaning_hangs_on_its_scope_is_not_guessed_at(script, reader, unread):
    with pytest.raises(Unsupported, match=re.escape(f"cannot read `{unread}`")):
        from_script(script("pass", reader=reader).replace("    src = ", NET))


@pytest.mark.parametrize(
    "reader",
    [
        "def f(p):\n  pass\nfor i in range(2):\n  def f(p):\n    pass\n  net.if_src(f)",
        "def f(p):\n  pass\nif 0 > 1:\n  def f(p):\n    pass\nelse:\n  net.if_src(f)",
        "def f(q):\n  net.if_dst(lambda p: print(p))\ndef g(p):\n  net.if_src(f)\nnet.if_dst(g)",
    ],
)
def test_a_callback_may_share_its_name_or_its_parameters(script, reader):
    assert from_script(script("pass", reader=reader).replace("    src = ", NET)).threads[1].body


def test_two_threads_of_one_name_are_not_taken_for_one(script):
    with pytest.raises(Unsupported, match="two threads of one name"):
        from_script(script(BODY).replace("def writer", "def reader"))


def test_a_narrow_copy_of_a_wide_slot_is_a_warning(check, script):
    body = "with src.wait() as a, dst.reserve() as o:\n  t = {}\n  o.store(t - ttl.math.abs(t))"
    wide, narrow = (check(script(body.format(value)))[1] for value in ("a @ a", "a + a"))
    assert [each.partition(":")[0] for each in wide.warnings] == ["narrow-copy"]
    assert not narrow.warnings


def test_a_script_that_calls_no_operation_is_unsupported(check):
    _, judgement = check("print('nothing to see')")
    assert judgement.verdict == Verdict.UNSUPPORTED
    assert "calls no operation" in judgement.detail


def test_a_kernel_at_fault_is_invalid(check, script):
    _, judgement = check(script("with dst.reserve() as o:\n    a = src.wait()"))
    assert judgement.verdict == Verdict.INVALID


def test_a_fault_names_its_line(check, script):
    text = script(BODY + "never = src.wait()\n")
    _, judgement = check(text.replace('os.environ["TTLANG_COMPILE_ONLY"] = "1"', ""))
    line = text.splitlines().index("        never = src.wait()") + 1
    assert judgement.line.endswith(f"kernel.py:{line}")


def test_a_function_that_the_release_lacks_is_unsupported(check, script, session_of):
    text = script(BODY.replace("neg(a)", "typecast(a, ttnn.bfloat16)"))
    _, judgement = check(text, using=session_of("1.0.4"))
    assert judgement.verdict == Verdict.UNSUPPORTED
    assert "lacks op:typecast" in judgement.detail


def test_a_newer_stored_format_is_refused(kernel):
    text = stored_form(kernel(BODY)).replace(f"{FORMAT_MARK} 3", f"{FORMAT_MARK} 999")
    with pytest.raises(ValueError, match="upgrade"):
        from_script(text)


def test_the_stored_form_runs_with_nothing_of_ours(session, kernel, tmp_path):
    path = tmp_path / "reproducer.py"
    path.write_text(stored_form(kernel(BODY)))
    command = [session.compiler.toolchain.python, path]
    assert "COMPILED" in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.fixture(scope="module")
def tutorials(session):
    return next(session.compiler.toolchain.python.parent.rglob("tutorials"))


@pytest.mark.parametrize(
    "name",
    ["elementwise/step_4_multinode_grid_full", "broadcast/single_node_broadcast_multitile_blocks"],
)
def test_a_tutorial_passes_unedited(session, tutorials, name):
    ((_, judgement),) = session.check(tutorials / f"{name}.py")
    assert (judgement.verdict, judgement.compared) == (Verdict.PASS, True)


def test_a_tutorial_over_the_limit_is_refused_by_name(session, tutorials):
    ((_, judgement),) = session.check(tutorials / "matmul/step_2_single_node_multitile_block.py")
    assert judgement.verdict == Verdict.UNSUPPORTED
    assert "the limit is 131072" in judgement.detail


def test_a_net_that_outlives_its_compilations_hangs_none_of_them(session, tmp_path):
    text = Path(__file__).with_name("cases").joinpath("pipe_unicast_once_control.py").read_text()
    net = "link = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])\n"
    head, rest = text.replace(f"    {net}", "").split("@ttl.operation")
    again = textwrap.indent(f"@ttl.operation{rest}", "    ").replace("32, 32", "32, width")
    (path := tmp_path / "kernel.py").write_text(f"{head}{net}for width in 32, 64, 96:\n{again}")
    assert [judgement.verdict for _, judgement in session.check(path)] == [Verdict.PASS] * 3
