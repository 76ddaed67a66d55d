"""Kernels whose results on the published releases are known.

cases/expected.json is model-labelled, from the C++ that each release emits.
"""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from ttfuzz.generators.kernel.fixed.specimens import storing, with_threads
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.features.catalogue import UNRELEASED
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.meaning import Legality, meaning
from ttfuzz.reference.kernel.rules.legality import has_no_pipe_cycle
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script

TARGET = KernelTarget()
CASES = Path(__file__).parent / "cases"
BUG_ON = json.loads((CASES / "expected.json").read_text())
KINDS = {"crash": "crash", "wrong-reject": "rejected", "wrong-accept": "accepted_illegal"}


# One release for each generation of the emitted C++, and of pipes.
@pytest.mark.parametrize("release", ["1.0.4", "1.1.1", "1.1.6"])
def test_check_agrees_with_the_table(session_of, release):
    found = {}
    for name in BUG_ON:
        ((_, judgement),) = session_of(release).check(CASES / f"{name}.py")
        verdict = judgement.verdict
        found[name] = "miscompiled" if verdict.is_miscompile else KINDS.get(verdict, verdict)
    assert found == {name: bug_on.get(release, "pass") for name, bug_on in BUG_ON.items()}


def test_each_shipped_bug_has_its_trigger_and_shows_on_some_release(session_of, bugs):
    for bug in bugs:
        kernel = from_script(bug.source)
        assert script(kernel) == bug.source
        assert any(t <= TARGET.knowing(t).features(kernel) for t in bug.entry.triggers)
        releases = ("1.1.6", "1.0.4", "1.1.1")
        verdicts = (session_of(release).judge([kernel])[0].verdict for release in releases)
        verdict, expected = next((v for v in verdicts if v.is_bug), None), bug.entry.verdict
        assert verdict, bug.entry.id
        assert verdict == expected or (verdict.is_miscompile and expected.is_miscompile)


def test_each_bug_in_how_a_script_is_written_shows_as_it_says(session):
    paths = sorted((known_bugs.SHIPPED / "written").glob("*.py"))
    said = {path.stem: path.read_text().partition(":")[0].strip('"') for path in paths}
    assert said
    assert {path.stem: session.check(path)[-1][1].verdict for path in paths} == said


def test_what_a_release_lacks_is_found_by_probing(session_of):
    assert session_of("1.1.6").missing_features() == {"extern-release", *UNRELEASED}
    lacking = session_of("1.0.4").missing_features()
    assert {"op:typecast", "raw-read", "batched-tensor", "value-updated-in-place"} <= lacking
    assert not {"op:add", "op:matmul", "op:transpose"} & lacking


@pytest.mark.parametrize(
    ("name", "call"),
    [("fpu_op_on_two_held_blocks", "sub_tiles("), ("accumulate_without_loop", "pack_tile")],
)
def test_the_line_behind_a_wrong_value_is_found(session, name, call):
    ((kernel, judgement),) = session.check(CASES / f"{name}.py")
    (line,) = dict(session.explain(kernel, judgement).marked)["compute"]
    assert call in judgement.listings[0].text.splitlines()[line - 1]


@pytest.mark.parametrize("path", sorted((CASES / "declined").glob("*.py")), ids=lambda p: p.stem)
def test_a_documented_rejection_is_no_finding(session, path):
    (judgement,) = session.judge([from_script(path.read_text())])
    assert (judgement.verdict, judgement.symptom) == ("pass", "declined")


@pytest.mark.parametrize(
    ("trigger", "body"),
    [
        (
            "operation-on-held-blocks",
            """
            a = src.wait()
            b = src.wait()
            v = a
            for i in range(1):
                v = v + b
            with dst.reserve() as o:
                o.store(v)
            """,
        ),
        (
            "value-used-after-release",
            """
            v = ttl.block.fill(-2.0, shape=(1, 1))
            for i in range(2):
                v = v
                with src.wait() as a:
                    v2 = a + v
                if i == 1:
                    with dst.reserve() as o:
                        o.store(v2)
            """,
        ),
        (
            "value-used-after-release",
            """
            with src.wait() as a:
                v = ttl.math.typecast(a, dtype=ttnn.bfloat16)
                v += ttl.math.abs(a)
            with src.wait() as b, dst.reserve() as o:
                o.store(v + b)
            """,
        ),
        (
            "stored-value-also-buffered",
            """
            with src.wait() as a:
                v = a + a
                v2 = v
                for i in range(1):
                    v2 = v2 + v2
                with dst.reserve() as o:
                    o.store(v)
            with src.wait() as b:
                pass
            """,
        ),
    ],
)
def test_a_known_bug_reached_through_a_carried_value_has_its_trigger(
    session, kernel, trigger, body
):
    program = kernel(body, reads=2)
    assert session.judge([program])[0].verdict.is_miscompile
    assert trigger in TARGET.features(program)


@pytest.mark.parametrize(("wide", "symptom"), [(True, "declined"), (False, "")])
def test_an_expression_may_be_declined_only_if_it_can_exceed_the_registers(
    session, kernel, wide, symptom
):
    body = """
    with src.wait() as a, dst.reserve() as o:
        o.store((a + a) + ((a + a) + ((a - a) + ((a + a) - (a + a)))))
    """
    program = replace(kernel(body), fp32_dest_acc_en=wide, dst_full_sync_en=not wide)
    (judgement,) = session.judge([program])
    assert (judgement.verdict, judgement.symptom) == ("pass", symptom)
    assert (meaning(program).legality == Legality.DECLINABLE) == wide


def test_a_copy_beside_a_matmul_may_exceed_the_registers(session, kernel):
    body = """
    with src.wait() as a, dst.reserve() as o:
        v = a @ a
        v2 = ttl.math.neg(v)
        o.store(v2 + a + ttl.math.min(v2, v))
    """
    (judgement,) = session.judge([kernel(body)])
    assert (judgement.verdict, judgement.symptom) == ("pass", "declined")


@pytest.mark.parametrize(("first", "is_bug"), [("a * 0.25", False), ("a + a * 0.25", True)])
def test_a_broadcast_goes_wrong_late_in_a_large_expression(session, kernel, first, is_bug):
    body = f"""
    with src.wait() as a, dst.reserve() as o:
        o.store({first} + ttl.block.broadcast(a, dims=[0], shape=(1, 5)))
    """
    program = kernel(body, width=5)
    assert session.judge([program])[0].verdict.is_miscompile == is_bug
    assert ("unscheduled-broadcast" in TARGET.features(program)) == is_bug


def test_a_fill_after_any_sum_is_the_known_bug_once_the_matrix_unit_is_off(kernel):
    total = "a + a + ttl.block.fill(1.0, shape=(1, 1))"
    plain = kernel(f"with src.wait() as a, dst.reserve() as o:\n    o.store({total})")
    for options in ((), ("--no-ttl-fpu-binary-ops",)):
        features = TARGET.features(replace(plain, options=options))
        assert ("fill-after-register-operation" in features) == bool(options)


def test_a_raw_write_that_widens_may_be_declined(session):
    element = m.Op("raw_element_read", (m.Name("slot"), m.Const(0), m.Const(0)))
    write = m.RawWrite("wide", (m.Const(0), m.Const(0)), element)
    inner = m.With((m.Acquire("wide", "extra", "reserve"),), (write,))
    plain = storing(after_save=(inner,))
    judgements = session.judge(
        [
            replace(
                plain,
                tensors=(*plain.tensors, m.Tensor("other", (32, 32), dtype)),
                buffers=(*plain.buffers, m.Buffer("extra", "other", (1, 1), 2)),
            )
            for dtype in ("bfloat16", "float32")
        ]
    )
    assert [each.verdict for each in judgements] == [Verdict.PASS] * 2
    assert [bool(each.refusal) for each in judgements] == [False, True]


@pytest.mark.parametrize(("other", "is_known"), [("out", False), ("dest", True)])
def test_printing_the_first_tensor_is_the_known_bug_if_its_name_sorts_later(other, is_known):
    text = script(storing()).replace("def reader():\n", "def reader():\n        print(inp)\n")
    printing = from_script(re.sub(r"\bout\b", other, text))
    assert ("print-of-later-tensor" in TARGET.features(printing)) == is_known


def test_a_cast_to_its_own_dtype_is_part_of_a_fused_expression(session, kernel):
    body = """
    with src.wait() as a:
        o = dst.reserve()
        o.store(ttl.math.typecast(a, dtype=ttnn.bfloat16) + a)
        with ttl.signpost("push"):
            o.push()
    """
    program = kernel(body, width=2)
    assert session.judge([program])[0].verdict is Verdict.CRASH
    assert "signpost-half-in-fused-expression" in TARGET.features(program)


@pytest.mark.parametrize(("guard", "is_roundabout"), [("x != 0", True), ("", False)])
def test_a_ring_is_no_plain_deadlock_if_one_node_never_sends(script, guard, is_roundabout):
    receive = (
        "def get(p):\n  with dst.reserve() as b:\n    ttl.copy(p, b).wait()\nnet.if_dst(get)\n"
    )
    send = "def put(p):\n  with src.reserve() as b:\n    ttl.copy(b, p).wait()\n"
    reader = (
        f"x, y = ttl.node(dims=2)\n{receive}{send}"
        + f"if {guard}:\n  " * bool(guard)
        + "net.if_src(put)"
    )
    pipes = "ttl.Pipe(src=(0, 0), dst=(1, 0)), ttl.Pipe(src=(1, 0), dst=(0, 0))"
    text = script("pass", reader=reader, writer="pass", grid=(2, 1))
    ring = from_script(text.replace("    src = ", f"    net = ttl.PipeNet([{pipes}])\n    src = "))
    assert ("roundabout-pipe-deadlock" in TARGET.features(ring)) == is_roundabout


@pytest.mark.parametrize("path", sorted((CASES / "variants").glob("*.py")), ids=lambda p: p.stem)
def test_another_form_of_a_bug_fails_and_has_its_trigger(session, bugs, path):
    (entry,) = (bug.entry for bug in bugs if bug.entry.id == path.stem.partition(".")[0])
    program = from_script(path.read_text())
    assert session.judge([program])[0].verdict.is_bug
    assert any(trigger <= TARGET.features(program) for trigger in entry.triggers)


def test_a_verdict_does_not_hang_on_whether_two_arms_are_one_object(script):
    receive = "def get(p):\n  with dst.reserve() as b:\n    ttl.copy(p, b).wait()\nnet.if_dst(get)"
    send = "def put(p):\n  with src.reserve() as b:\n    ttl.copy(inp[0, 0], b).wait()\n"
    send += "    ttl.copy(b, p).wait()\nnet.if_src(put)"
    net = "    net = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst=(1, 0))])\n    src = "
    text = script("pass", reader=receive, writer=send, grid=(2, 1)).replace("    src = ", net)
    plain = from_script(text)
    arm = plain.threads[1].body
    branch = m.If(m.Op("<", (m.Name("x"), m.Const(0))), arm, arm)
    shared = with_threads(plain, reader=(m.Coordinates("x", "y"), branch))
    for program in (shared, from_script(TARGET.dumps(shared))):
        assert not has_no_pipe_cycle(meaning(program).outlines, meaning(program).run)
