"""A kernel is compiled, run and judged for its own chip."""

import subprocess
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given, settings

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import idiom_specimens, storing
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.compilers.coverage.sites import SiteMap
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search.batches import BatchOrders, run_batch
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.search.recipe_choice import RecipeChoice
from ttfuzz.harness.engine.status import problems
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.corpus import Entry, Stock, StoredFile
from ttfuzz.harness.records.runs import ChipCount, Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles import chips as of_simulator
from ttfuzz.oracles.verdict import DECLINED, Judgement, Verdict
from ttfuzz.reference.kernel.language import chips as of_reference
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.testing import kernels, tosa_programs

TARGET = KernelTarget()
PLAIN = storing(op("+", "a", "b"))


def on_both(kernel):
    return [replace(kernel, arch=arch) for arch in TARGET.chips]


def test_the_two_tables_agree():
    assert [*of_simulator.CHIPS] == [*of_reference.CHIPS]
    for arch, limits in of_reference.CHIPS.items():
        chip = of_simulator.CHIPS[arch]
        assert (limits.name, limits.grid, limits.buffers) == (chip.name, chip.grid, chip.buffers)
        assert limits.l1_bytes == chip.l1_size - chip.firmware_bytes - 69 * 1024 <= chip.l1_bytes


def test_the_compiler_takes_each_chips_own_way(session):
    columns = storing(m.Op("reduce_sum", (m.Name("a"),), dims=(0,)))
    judgements = session.judge(on_both(columns))
    assert all(each.verdict is Verdict.PASS and each.compared for each in judgements)
    made = [(each.compilation.arch, each.compilation.fp32_dest_acc_en) for each in judgements]
    assert made == [("blackhole", True), ("wormhole", False)]


def test_a_script_that_hides_its_chip_is_compiled_as_written(session, tmp_path):
    text = TARGET.dumps(storing(m.Op("reduce_sum", (m.Name("a"),), dims=(0,))))
    for told, is_wide in (('"blackhole"', False), ("None", True)):
        (path := tmp_path / "own.py").write_text(text.replace('"blackhole"', told))
        ((_, judgement),) = session.check_on(path, "wormhole")
        assert judgement.compilation.fp32_dest_acc_en is is_wide


def test_what_fits_only_a_blackhole_is_declined_for_a_wormhole(session):
    wide = storing(op("+", "a", "b"), shape=(1, 8))
    deep = replace(
        wide,
        tensors=tuple(replace(each, shape=(32, 512)) for each in wide.tensors),
        buffers=tuple(replace(each, blocks=29) for each in wide.buffers),
    )
    for kernel in (replace(PLAIN, grid=(9, 1)), deep):
        there, here = session.judge(on_both(kernel))
        assert (there.compared, here.symptom) == (True, DECLINED)
        assert TARGET.on_chip(kernel, "wormhole") is None


def test_the_whole_grid_is_the_chips(session):
    kernel = TARGET.on_chip(idiom_specimens()["full-grid"], "wormhole")
    assert kernel.grid == session.compiler.compile(TARGET.dumps(kernel)).grid == (8, 8)
    assert TARGET.loads(TARGET.dumps(kernel)) == kernel


@pytest.mark.parametrize("kernel", on_both(PLAIN))
def test_a_stored_kernel_and_a_reproducer_keep_their_chip(kernel):
    for text in (TARGET.dumps(kernel), TARGET.reproducer(kernel)):
        assert TARGET.loads(text).arch == kernel.arch
        assert TARGET.loads(f"# Not for a wormhole_b0?\r\n{text}").arch == kernel.arch


def test_a_stored_kernel_with_the_whole_grid_compiles_with_no_device(session, tmp_path):
    kernel = TARGET.on_chip(idiom_specimens()["full-grid"], "wormhole")
    (tmp_path / "full.py").write_text(TARGET.dumps(kernel))
    command = [session.compiler.toolchain.python, "full.py"]
    assert "COMPILED" in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.mark.parametrize(
    ("text", "arch"),
    [
        ("\ufeff# ttfuzz arch: wormhole\r\n{}", "wormhole"),
        ("#ttfuzz  arch:\tWormhole_B0\n{}", "wormhole"),
        ("{}# ttfuzz arch: wormhole\n", "wormhole"),
        ('"""Add `# ttfuzz arch: wormhole` for the other chip."""\n{}', "blackhole"),
    ],
)
def test_a_comment_names_the_chip_however_it_is_typed(text, arch, session, tmp_path):
    (path := tmp_path / "own.py").write_bytes(text.format(TARGET.dumps(PLAIN)).encode())
    ((kernel, judgement),) = session.check(path)
    assert (kernel.arch, judgement.arch, judgement.verdict) == (arch, arch, Verdict.PASS)


def test_a_misspelt_chip_is_not_taken_for_blackhole(session, tmp_path):
    (path := tmp_path / "own.py").write_text(f"# ttfuzz arch: wormhol\n{TARGET.dumps(PLAIN)}")
    with pytest.raises(SetupError, match="takes blackhole or wormhole, not 'wormhol'"):
        session.check(path)


def test_generation_draws_both_chips_and_keeps_to_their_limits():
    drawn, moved = Counter(), 0
    for seed in range(24):
        choices, steering = SeededChoices(seed), Steering(favoured=frozenset({"wide-grid"}))
        kernel = TARGET.generate(choices, steering)
        drawn[kernel.arch] += 1
        assert "grid-exceeds-chip" not in TARGET.features(kernel)
        moved += next(TARGET.variants(kernel, choices, steering), kernel).arch != kernel.arch
    assert min(drawn[arch] for arch in TARGET.chips) >= 5
    assert moved >= 8


def test_a_strategy_takes_a_chip():
    @settings(max_examples=5, suppress_health_check=["too_slow", "large_base_example"])
    @given(kernels(arch="wormhole"))
    def all_are_for_it(kernel):
        assert '"wormhole_b0"' in kernel.source

    all_are_for_it()
    with pytest.raises(ValueError, match="compiles for no chip"):
        tosa_programs(arch="wormhole")


def test_a_run_that_compared_nothing_on_one_chip_has_no_answer():
    run = Run(command="fuzz", target="kernel", compiler="", backend="sim", seed=0, shard=(1, 1))
    run.chips, run.finished = {arch: ChipCount() for arch in TARGET.chips}, True
    right = Judgement(Verdict.PASS, compared=True)

    def problems_after(arch, judgement, times):
        for _ in range(times):
            run.count("", frozenset({f"arch:{arch}"}), judgement)
        return [each.text for each in problems.of_run(run, Plan("fuzz", Settings()), frozenset())]

    assert problems_after("blackhole", right, 12) == []
    (problem,) = problems_after("wormhole", Judgement(Verdict.UNSUPPORTED), 6)
    assert problem.startswith("Of 6 cases for Wormhole, none was compared")
    assert problems_after("wormhole", right, 1) == []


def test_a_gate_gives_a_corpus_file_that_reaches_the_change_to_both_chips(tmp_path):
    change = SimpleNamespace(first=lambda stored: stored[:1], scouts=0)
    files = [partial(Entry, TARGET.dumps(PLAIN), path=tmp_path / name) for name in "ab"]
    choice = RecipeChoice((0, 1), SiteMap(), Stock(files), Stock(), change, (), TARGET.chips)
    turns = [(file.path.name, file.chip) for some in choice.replays(None, False) for file in some]
    assert turns == [("a", ""), ("a", "wormhole"), ("b", "")]


def test_a_gate_gives_shipped_kernels_to_both_chips():
    shipped = Stock([partial(Entry, str(number)) for number in range(4)])
    choice = RecipeChoice((0, 1), SiteMap(), Stock(), shipped, None, (), TARGET.chips)
    choice.replays(None, has_new_options=False)
    recipes = [recipe for recipe in map(choice.recipe, range(8)) if recipe.shipped]
    assert [recipe.chip for recipe in recipes] == [*TARGET.chips] * 2


def test_a_turn_on_the_other_chip_lapses_if_the_file_does_not_fit(tmp_path):
    wide = replace(PLAIN, grid=(9, 1))
    files = [
        StoredFile(tmp_path / "own.py", TARGET.dumps(kernel), chip="wormhole", is_extra=True)
        for kernel in (PLAIN, wide)
    ]
    with closing(WorkerContext(Settings())) as context:
        (case,) = run_batch(context, CaseSource(0, (1, 1), frozenset(), ()), files, BatchOrders())
    assert "arch:wormhole" in case.features
    assert case.judgement.compared
