"""What the gate makes of costs that moved, on a toy whose costs are known."""

import json
from pathlib import Path

import pytest

from ttfuzz.harness.records.output_folder import read_finding

TARGET = "--target costly_target:CostlyTarget"


@pytest.fixture
def gate(ttfuzz):
    def run(compiler, status, baseline="good", count=160):
        sides = f"--compiler {compiler} --baseline {baseline}"
        line = f"gate {TARGET} {sides} --count {count} --seed 1 --jobs 1 --json"
        return json.loads(ttfuzz(line, status).stdout)

    return run


def only_finding(run):
    (line,) = run["findings"]
    return read_finding(Path(line["reproducer"]).parent)


def test_a_loss_is_reduced_to_one_finding_which_stands_until_it_is_accepted(gate, ttfuzz):
    compiler = "reads-again,thrifty"
    run = gate(compiler, 1)
    finding = only_finding(run)
    assert (finding.verdict, finding.symptom) == ("costlier", "noc-transfers")
    assert (sorted(finding.source.split()), finding.reduction) == (["copy", "pipe"], "complete")
    assert finding.title.endswith("from 8,192 to 81,920 (10.0 times), with a rise in barriers")
    folder = Path(run["findings"][0]["reproducer"]).parent
    issue = (folder / "issue.md").read_text()
    assert "+noc-transfers" in issue
    assert "It fails" not in issue
    assert "passes on the baseline" not in issue
    inits = run["costs"]["measures"]["inits"]
    assert (inits["worse"], inits["better"]["ratio"]) == (None, 0.5)
    assert len(Path(inits["better"]["example"]).read_text().split()) == inits["better"]["size"]
    said = Path("ttfuzz-out/junit.xml").read_text()
    assert (
        "Inits: better in 16 of 40, by up to 50% (costs/inits-better.toy: 8,192 to 4,096)." in said
    )
    assert "some from none (costs/dst-sections-worse.toy: 0 to 1)." in said

    check = f"check {folder / 'reproducer.toy'} {TARGET} --compiler {compiler}"
    assert "give --baseline" in ttfuzz(check, 2).output
    assert "81,920" in ttfuzz(f"{check} --baseline good", 1).output
    assert "accepted_costs" in ttfuzz(f"known add {folder} --known known.toml", 2).output
    # This run's own cases are too few to show it.
    assert only_finding(gate(compiler, 1, count=1)).id == finding.id

    assert run["settings_lines"] == ["accepted_costs = { noc-transfers = 20, barriers = 20 }"]
    Path("ttfuzz.toml").write_text(run["settings_lines"][0])
    assert gate(compiler, 0)["costs"]["measures"]["barriers"]["worse"]["ratio"] == 10
    assert not folder.exists()


def test_a_file_is_reduced_against_a_baseline(ttfuzz):
    Path("big.toy").write_text("add copy sub pipe exp")
    line = f"reduce big.toy {TARGET} --compiler reads-again --baseline good --json"
    found = json.loads(ttfuzz(line, 1).stdout)
    assert (found["verdict"], found["size"], found["original_size"]) == ("costlier", 2, 5)


def test_twice_the_cost_fails_only_if_it_is_broad(gate):
    assert gate("doubles-a-few", 0)["costs"]["measures"]["l1"]["worse"]["ratio"] == 2
    assert only_finding(gate("doubles", 1)).symptom == "l1"


def test_a_loss_does_not_end_the_search_for_a_miscompile(gate):
    gate("doubles", 1)
    # The earlier finding is confirmed before the first case is made.
    folder = next(Path("ttfuzz-out/findings").iterdir())
    stored = json.loads((folder / "finding.json").read_text())
    stored["compiler"] = "doubles,deep"
    (folder / "finding.json").write_text(json.dumps(stored))
    found = gate(stored["compiler"], 1)["findings"]
    assert [each["verdict"] for each in found] == ["wrong-value", "costlier"]


def test_a_baseline_that_is_cheap_for_being_wrong_or_careless_sets_no_standard(gate):
    run = gate("plain", 0, "sub-loop,cheap-sub-loop,no-barrier,cheap-pipe-copy")
    assert run["outputs"]["changed"] >= run["costs"]["left_out"] > 0
    assert "Costs were not compared for" in Path("ttfuzz-out/junit.xml").read_text()
    assert not any(each["worse"] for each in run["costs"]["measures"].values())


def test_a_compiler_that_is_slow_on_a_few_programs_fails_with_the_same_output(gate):
    finding = only_finding(gate("slow-on-a-few", 1))
    assert finding.symptom == "compile-time"
    assert sorted(finding.source.split()) == ["fill", "if", "mul", "push"]


def test_the_line_that_accepts_a_loss_names_nothing_that_would_pass(gate):
    (line,) = gate("reads-again,doubles-a-few", 1)["settings_lines"]
    assert "l1" not in line


def test_a_run_removes_its_old_examples_and_no_file_of_a_users(gate):
    names = "costs/notes.txt", "warnings/mine.toy", "costs/l1-worse.toy", "warnings/0123456789.toy"
    for path in (paths := [Path("ttfuzz-out", name) for name in names]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("add")
    gate("plain", 0, count=20)
    assert [path.exists() for path in paths] == [True, True, False, False]


def test_noise_convicts_no_compiler(gate):
    assert gate("noisy", 0, count=1500)["costs"]["measures"]["compile-time"]["programs"] > 100


def test_a_build_that_differs_throughout_may_be_slower_throughout(gate):
    run = gate("debug,sweeping", 0)
    assert run["costs"]["measures"]["compile-time"]["worse"]["ratio"] == pytest.approx(10)
    finding = only_finding(gate("debug,sweeping,slow-on-a-few", 1))
    assert (finding.loss.limit, finding.size) == (40, 4)


@pytest.mark.parametrize("entry", ["speed = 2", "l1 = 0.5", "l1 = inf"])
def test_a_bad_acceptance_is_an_error(ttfuzz, entry):
    Path("ttfuzz.toml").write_text(f"accepted_costs = {{ {entry} }}")
    assert "accepted_costs" in ttfuzz(f"gate {TARGET}", 2).output
