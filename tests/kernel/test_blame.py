import math
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.generator import generate
from ttfuzz.harness.compilers.coverage.sites import (
    Change,
    ChangedFunction,
    Function,
    SiteMap,
    sites_of,
)
from ttfuzz.harness.engine.triage.jobs import UnderTest, investigate
from ttfuzz.harness.engine.triage.repeats import find_hidden
from ttfuzz.harness.engine.triage.suspects import Spectra, ranked
from ttfuzz.harness.engine.workers.case import case_of
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.findings import Explanation
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.explaining.blame import blame
from ttfuzz.harness.targets.kernel.explaining.location import Locator
from ttfuzz.harness.targets.kernel.explaining.regression import checks_hold
from ttfuzz.harness.targets.kernel.explaining.trials import Trials
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.model import Call
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script

CASES = Path(__file__).parent / "cases"
STORE = "with src.wait() as a, dst.reserve() as o:\n    o.store(ttl.math.{}(a))"
HELD = "a = src.wait()\nb = src.wait()\nwith dst.reserve() as o:\n    o.store({})"


@pytest.fixture(scope="module")
def known(bugs):
    return lambda name: from_script(next(bug.source for bug in bugs if bug.entry.id == name))


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


def located(session, kernel):
    return Locator(session.compiler, session.simulator).locate(kernel, session.judge([kernel])[0])


def blamed(session, kernel, dumps):
    return blame(Trials(dumps, meaning(kernel), session.simulator))


def marked(listing):
    return "\n".join(listing.text.splitlines()[row - 1] for row in listing.marked)


def passes_on(compiler, test):
    result = compiler.run_passes(test, re.search(r"--pass-pipeline='(.*?)'", test)[1])
    return isinstance(result, str) and checks_hold(test, result)


@pytest.mark.parametrize(
    ("bug", "name", "before", "after", "python"),
    [
        ("copy-waited-in-region", "ttl-insert-copy-wait", "ttl.copy", "ttl.cb_push", "ttl.copy("),
        ("accumulation-outside-loop", "convert-ttl-to-compute", "accumulate", "tile_store", "+="),
        ("product-after-register-operation", "ttl-assign-dst", "tile_mul", "tile_mul", "a * b"),
        ("operation-on-held-blocks", "convert-ttl-to-ttkernel", "tile_sub", "sub_tiles", "- rhs"),
        ("output-format-changes", "ttkernel-insert-inits", "pack_tile", "init_sfpu", "store"),
        ("multi-tile-overwrite", "ttkernel-combine-pack-tiles", "pack_tile(", "_block", "store(b)"),
    ],
)
def test_a_pass_is_named_with_its_ir_and_python(session, known, bug, name, before, after, python):
    location = located(session, kernel := known(bug))
    assert location.first_bad_pass == name
    assert before in marked(location.ir_before) and after in marked(location.ir_after)
    assert python in script(kernel).splitlines()[location.source_line - 1]


@pytest.mark.parametrize(
    ("bug", "name", "said"),
    [
        ("rebound-in-loop-without-reading", "front end", "`abs(inp[0, 0])`"),
        ("negative-step", "front end", "counts down"),
        ("loop-crosses-zero", "convert-ttkernel-to-emitc", "hangs"),
        ("float32-in-narrow-registers", "runner", "`fp32_dest_acc_en` is False"),
        ("unstored-buffer-result", "", "may only be the first to notice"),
    ],
)
def test_the_ends_of_the_pipeline_are_answers_too(session, known, bug, name, said):
    location = located(session, known(bug))
    assert location.first_bad_pass == name and said in location.pass_fault


def test_a_likely_pass_is_named_only_if_it_is_the_one(session, known):
    kernel = known("product-after-register-operation")
    for likely in ("ttl-assign-dst", "ttl-insert-cb-sync", "convert-ttl-to-ttkernel", "runner"):
        assert session.likely_bad_pass(kernel, [likely]) == "ttl-assign-dst"


def test_a_fault_in_any_pass_is_put_down_to_that_pass(session, kernel):
    """From one pass on, the dumps are those of a kernel that computes something else."""
    right, other = (kernel(STORE.format(function)) for function in ("neg", "abs"))
    due, wrong = (session.compiler.pass_dumps(script(each)) for each in (right, other))
    names = ["front end", *due.names]
    for position in range(names.index("convert-ttkernel-to-emitc") + 1):
        spliced = replace(wrong, dumps=due.dumps[:position] + wrong.dumps[position:])
        assert blamed(session, right, spliced).name == names[position]


def test_an_operation_with_no_meaning_gives_a_range_and_no_name(session, known):
    dumps = session.compiler.pass_dumps(script(kernel := known("product-after-register-operation")))
    novel = dumps.dumps[dumps.names.index("ttl-assign-dst")]
    next(op for op in novel.module.walk() if op.name == "ttl.tile_eq").__dict__["name"] = "ttl.new"
    found = blamed(session, kernel, dumps)
    assert not found.name
    assert found.among == ("ttl-set-compute-kernel-config", "ttl-assign-dst")


def test_faults_planted_around_the_passes_are_put_down_to_their_stage(benchmarks, tmp_path):
    from blame import planted

    faults = ["or-in-loop-becomes-and", "read-barrier-dropped", "buffers-capped-at-two-blocks"]
    assert [row[1] for row in planted(faults, tmp_path)] == ["front end", "C++ writer", "runner"]


def test_a_kernel_that_passes_is_right_after_every_pass(session, around_known_bugs):
    kernels = [generate(SeededChoices(3, n), around_known_bugs, TRIGGERS) for n in range(6)]
    outcomes = []
    for kernel, judgement in zip(kernels, session.judge(kernels), strict=True):
        if judgement.verdict is Verdict.PASS and judgement.compared:
            dumps = session.compiler.pass_dumps(script(kernel))
            trials = Trials(dumps, meaning(kernel), session.simulator)
            assert not blame(trials).among
            outcomes += [trials[n].outcome for n in range(len(dumps.dumps) - 2)]
    assert "wrong" not in outcomes and outcomes.count("right") > 50


def test_a_test_from_a_faulty_release_fails_there_and_passes_on_a_mended_one(session_of, kernel):
    held = kernel(HELD.format("ttl.math.abs(a) - ttl.math.abs(b)"), reads=2)
    location = located(old := session_of("1.0.4"), held)
    assert (location.first_bad_pass, location.regression_test_suffix) == (
        "ttl-insert-cb-sync",
        ".mlir",
    )
    assert not passes_on(old.compiler, location.regression_test)
    assert passes_on(session_of(DEFAULT_RELEASE).compiler, location.regression_test)
    assert located(session_of(DEFAULT_RELEASE), held).first_bad_pass == ""


@pytest.mark.parametrize("bug", ["value-used-after-release", "value-stored-in-two-regions"])
def test_an_early_release_and_an_abort_get_a_test_of_their_pass(session, known, bug):
    location = located(session, known(bug))
    assert location.first_bad_pass == "convert-ttl-to-compute"
    assert not passes_on(session.compiler, location.regression_test)


def test_an_accepted_illegal_program_gets_an_expected_error(session, known):
    location = located(session, known("accepts-double-release"))
    assert location.first_bad_pass == ""
    assert re.search(r"// expected-error @below.*\n *ttl.cb_pop", location.regression_test)


def test_a_new_bug_with_a_known_trigger_is_no_repeat(benchmarks, tmp_path, kernel, known):
    from faults.planting import choose, faulty_compiler

    python = faulty_compiler(resolve(DEFAULT_RELEASE, print).python, "", tmp_path)
    passes, trigger = frozenset(["convert-ttl-to-ttkernel"]), frozenset(["held-blocks"])
    causes = [Cause("old", Verdict.WRONG_VALUE, "", (trigger,), known=True, passes=passes)]
    with closing(WorkerContext(Settings(compiler=str(python)))) as context:

        def failure(program):
            case = case_of(context.target, program, "here", context.assess([program])[0])
            assert case.assessment.is_failure and case.is_explained_by(causes[0])
            return case

        assert find_hidden(context, failure(known("operation-on-held-blocks")), causes) is None
        choose("third-held-block-reads-first", tmp_path)
        value = "ttl.math.abs(c) + ttl.math.abs(a) + ttl.math.neg(b)"
        three = kernel("c = src.wait()\n" + HELD.format(value), reads=3)
        stranger = find_hidden(context, failure(three), causes)
        assert not stranger.is_explained_by(causes[0])
        under_test = UnderTest("kernel", ".py", str(python), "1")
        finding = investigate(context, under_test, stranger, causes, (), 3)
    assert finding.explanation.first_bad_pass == "C++ writer"


def test_the_suspects_begin_with_the_code_that_only_the_failure_reaches(session, known):
    context = WorkerContext(Settings())
    context.session = lambda on_baseline=False: session
    program = known("multi-tile-overwrite")
    case = case_of(context.target, program, "here", context.assess([program])[0])
    finding = investigate(context, UnderTest("kernel", ".py", "it", "1"), case, (), (), math.inf)
    assert finding.explanation.suspects[0].startswith("TTKernelCombinePackTilesPass")


def test_a_suspect_is_in_the_stage_at_fault_and_is_changed_or_run_more_by_failures():
    names = "common", "rare", "changed", "changed in another stage", "changed and not run"
    functions = [Function(key, name, "native", "", 0, (0,)) for key, name in enumerate(names)]
    common, _, changed, *_ = functions
    site_map = SiteMap({function.key: function for function in functions})
    passing = [sites_of([common, changed]), sites_of([changed])]
    seen = Spectra([sites_of(functions[:4])], passing, scope=sites_of(functions[:3]))
    edits = tuple(ChangedFunction(each, "changed", each.sites) for each in functions[2:])
    assert ranked(site_map, seen) == ("rare", "common")
    assert ranked(site_map, seen, Change(edits)) == ("changed",)
    unplaced = replace(seen, scope=frozenset())
    assert ranked(site_map, unplaced) == ranked(site_map, unplaced, Change(edits)) == ()
    assert ranked(site_map, unplaced, Change(edits[1:])) == ("changed in another stage",)


def test_the_cache_is_not_blamed_for_a_call_that_is_wrong_alone(session, known):
    twice = replace(known("product-after-register-operation"), earlier_calls=(Call(),))
    assert session.first_bad_pass(twice) == "ttl-assign-dst"
    assert located(session, twice).first_bad_pass == "ttl-assign-dst"
    assert session.first_bad_pass(known("call-after-repeated-argument")) == "front end"


def test_a_missing_wait_is_not_put_down_to_the_pass_that_adds_the_release(session, kernel):
    reader = (
        "x, y = ttl.node(dims=2)\nblock = src.reserve()\ntx = ttl.copy(inp[0, 0], block)\n"
        "if x != 0:\n    tx.wait()"
    )
    racing = kernel(STORE.format("abs"), reader=reader)
    assert session.first_bad_pass(racing) == "ttl-insert-copy-wait"
    # The barrier of a later copy would serve, but for the push that is put before it.
    reader += "\nwith dst.reserve() as other:\n    ttl.copy(inp[0, 0], other).wait()"
    drain = "with {}.wait() as block:\n    ttl.copy(block, out[0, {}]).wait()\n"
    racing = kernel("pass", reader=reader, writer=drain.format("src", 0) + drain.format("dst", 1))
    assert session.first_bad_pass(racing) == "ttl-insert-copy-wait"


def test_a_tensor_that_is_passed_twice_does_not_put_the_blame_on_the_front_end(session, known):
    kernel = known("held-across-reacquisition")
    again = replace(kernel.tensors[-1], name="again", same_as=len(kernel.tensors) - 1)
    aliased = replace(kernel, tensors=(*kernel.tensors, again))
    assert session.first_bad_pass(aliased) == "ttl-insert-cb-sync"


def test_a_defect_of_the_chip_is_put_down_to_the_pass_that_chose_the_settings(session, known):
    kernel = known("row-broadcast-in-wide-registers")
    assert session.first_bad_pass(kernel) == "ttl-set-compute-kernel-config"


def test_a_pass_is_not_blamed_for_the_first_sign_of_what_its_input_lacked(session):
    """The values are right, and no buffer fills up until `ttl-insert-cb-sync` has run."""
    location = located(session, from_script((CASES / "pipes/idle_pipe_hangs.py").read_text()))
    assert location.first_bad_pass == "front end"
    assert "waits for 3 tiles on node (0, 1), where the source waits for 6" in location.pass_fault


def test_a_listed_pass_that_its_own_reproducer_no_longer_has_hides_no_repeat(session, bugs, known):
    context = WorkerContext(Settings())
    context.session = lambda on_baseline=False: session
    paths = {bug.entry.id: bug.path for bug in bugs}
    program = known("operation-on-held-blocks")
    case = case_of(context.target, program, "here", context.assess([program])[0])
    triggers, passes = (frozenset(["held-blocks"]),), frozenset(["ttl-insert-cb-sync"])

    def hidden(bug):
        listed = Cause("old", Verdict.WRONG_VALUE, "", triggers, True, passes)
        return find_hidden(context, case, [replace(listed, reproducer=str(paths[bug]))])

    assert hidden("operation-on-held-blocks") is None
    assert hidden("product-after-register-operation")


def held_to(baseline, session, kernel):
    said = Explanation("", first_bad_pass=session.first_bad_pass(kernel))
    return said.first_bad_pass, session.against(baseline, kernel, said)


def test_a_pass_that_the_baseline_runs_alike_is_not_named(benchmarks, tmp_path, session, known):
    """The builds differ only in the C++ writer, and that is not where the kernel goes wrong."""
    from faults.planting import faulty_compiler

    python = resolve(DEFAULT_RELEASE, print).python
    other = str(faulty_compiler(python, "read-barrier-dropped", tmp_path))
    with closing(KernelSession(resolve(other, print), Setup(other))) as baseline:
        alone, said = held_to(baseline, session, known("product-after-register-operation"))
    assert alone == "ttl-assign-dst"
    assert (said.first_bad_pass, said.differing_stages) == ("C++ writer", ("C++ writer",))


def test_a_pass_that_the_baseline_runs_otherwise_stays_named(session_of, session, kernel):
    held = kernel(HELD.format("ttl.math.abs(a) - ttl.math.abs(b)"), reads=2)
    alone, said = held_to(session, session_of("1.0.4"), held)
    assert alone == said.first_bad_pass == "ttl-insert-cb-sync"
    assert alone in said.differing_stages and "cse" not in said.differing_stages


def test_a_pass_whose_input_the_baseline_cannot_read_is_not_named(session_of, session, known):
    """A verifier that was weakened lets wrong IR through, which then shows only in a later pass."""
    alone, said = held_to(session_of("1.0.4"), session, known("shared-arrival-counter"))
    assert (alone, said.first_bad_pass) == ("convert-ttl-to-ttkernel", "")
    assert "but the baseline cannot read its input" in said.pass_fault


def test_a_diagnostic_has_the_lines_of_the_reproducer(session, known):
    program = known("bitwise-index")
    written = session.write_up(program, session.judge([program])[0], [])
    (text,) = (each.text for each in written.listings if "kernel.py:" in each.text)
    number, line = re.search(r"^ *(\d+) \| (.*)", text, re.MULTILINE).groups()
    assert f"kernel.py:{number}:" in text
    assert written.source.splitlines()[int(number) - 1] == line
