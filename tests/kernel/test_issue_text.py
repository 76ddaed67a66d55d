from dataclasses import replace

import pytest

from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.issue import excerpt, issue_text
from ttfuzz.harness.targets.kernel.explaining.differences import kernel_diff
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import Listing

TARGET = KernelTarget()
ONE = "with src.wait() as a, dst.reserve() as o:\n    o.store({})"


@pytest.fixture
def report(bugs, session):
    """The opening and the evidence, for a shipped bug."""

    def written_up(name, **parts):
        wrong = TARGET.loads(next(bug.source for bug in bugs if bug.entry.id == name))
        (judgement,) = session.judge([wrong])
        written = session.write_up(wrong, judgement, ())
        finding = Finding(
            **dict.fromkeys(("id", "target", "compiler", "compiler_version", "origin"), "x"),
            verdict=judgement.verdict,
            symptom=judgement.symptom,
            detail=judgement.detail,
            explanation=replace(written.explanation, suspects=("f1", "f2", "f3", "f4")),
            source=written.source,
            suffix=".py",
            listings=written.listings or judgement.listings,
            features=(),
            reduction="complete",
            size=1,
            original_size=1,
            **parts,
        )
        opening, _, rest = issue_text(finding).partition("## To Reproduce")
        return opening, rest.partition("## Evidence")[2]

    return written_up


def test_a_race_opens_in_plain_words_and_the_simulators_come_later(report):
    opening, evidence = report("multicast-to-unequal-slots", cures=("--an-option",))
    assert "Different addresses overwrite each other" in opening.partition("\n")[0]
    assert "write different addresses to one word" in opening
    assert "ttl.copy(pipe, " in opening
    assert "It passes under `--an-option`" in opening
    assert "not on hardware" in opening
    for jargon in ("scratch word", "prompt signals"):
        assert jargon not in opening
        assert jargon in evidence
    assert "Scratch is the L1 memory" in evidence
    assert "`f1`, `f2`, `f3`." in evidence.rpartition("```")[2]


def test_operands_that_held_one_tile_are_told_apart(script, session):
    compute = "with src.wait() as a, other.wait() as b, dst.reserve() as o:\n    o.store({})"
    load = "with {}.reserve() as block: ttl.copy(inp[0, 0], block).wait()\n"
    text = script(compute, reader=load.format("src") + load.format("other")).replace(
        "    dst =",
        "    other = ttl.make_dataflow_buffer_like(inp, shape=(1, 1), block_count=2)\n    dst =",
    )
    wrong, twin = (TARGET.loads(text.format(v)) for v in ("ttl.math.eq(a, b) + a * b", "a * b"))
    written = session.write_up(wrong, session.judge([wrong])[0], [twin])
    assert "`eq(a, b) + a * b` gives `eq(a, b) + a * b + b`" in written.explanation.title
    assert written.twin == twin
    assert all("ttl.copy(inp_2[0, 0]" in each for each in (written.source, written.twin_source))


def test_only_the_ir_near_the_fault_is_shown_and_the_init_at_fault_is_marked(report):
    cures = ("dst_full_sync_en=True", "without --no-ttl-maximize-dst")
    opening, evidence = report("unscheduled-broadcast", cures=cures)
    assert "passes under `dst_full_sync_en=True` or without `--no-ttl-maximize-dst`" in opening
    assert "noc_async_read" not in evidence
    assert any(line[:1] == ">" and "unary_bcast_init" in line for line in evidence.splitlines())


def test_no_value_is_claimed_for_memory_that_was_never_written(report):
    opening, _ = report("two-blocks-in-data-movement")
    assert "reads a tile that holds nothing" in opening
    assert " got " not in opening


def test_a_threads_def_is_not_given_as_the_line_at_fault(report):
    opening, _ = report("negative-step")
    assert "a loop that counts down" in opening
    assert "is from line" not in opening


def test_a_missing_diagnostic_opens_with_the_harm(report):
    opening, _ = report("accepts-double-release")
    assert "should be refused: the second release gives up a block" in opening


def test_the_diff_is_of_the_kernel_and_has_the_call_only_if_that_differs(kernel, script):
    def changed(one, other):
        return [line for line in kernel_diff(one, other).splitlines() if line[0] in "+-"]

    wrong = kernel(ONE.format("a + a"))
    assert [line[1:].strip() for line in changed(wrong, kernel(ONE.format("a")))] == [
        "o.store(a + a)",
        "o.store(a)",
    ]
    wider = TARGET.loads(script(ONE.format("a")).replace("bfloat16", "float32"))
    assert any("float32" in line for line in changed(wrong, wider))


def test_a_long_excerpt_keeps_the_other_calls_on_the_marked_buffer():
    lines = ["void kernel_main() {", "  cb.wait_front(1);", "  other.wait_front(1);"]
    lines += ["  work();"] * 40 + ["  cb.pop_front(1);"]
    listing = Listing("compute", "cpp", "\n".join(lines), (len(lines),))
    shown = [line[1] for line in excerpt(listing) if line]
    assert "  cb.wait_front(1);" in shown
    assert "  other.wait_front(1);" not in shown
