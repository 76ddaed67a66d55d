import errno
import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.harness.engine.commands.campaign import run_campaign
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search import lanes
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.search.recipe import Recipe
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.reports.terminal import follow
from ttfuzz.harness.support import storage
from ttfuzz.harness.targets import registry
from ttfuzz.oracles.verdict import Verdict


def reproducers(run, known=False):
    paths = [Path(f["reproducer"]) for f in run["findings"] if f["known"] == known]
    return sorted(" ".join(sorted(path.read_text().split())) for path in paths)


def test_each_planted_bug_gives_one_minimal_finding(campaign):
    run = campaign("fuzz --compiler sub-loop,pop-if,deep,abort --count 300", 1)
    assert reproducers(run) == ["exp pipe sub", "fill mul", "if pop", "loop sub"]
    assert sum(run["verdicts"].values()) == run["cases"] == 300
    assert run["compared"] + sum(run["not_compared"].values()) == 300
    assert run["never_emitted"] == ["never"]
    for finding in OutputFolder(Path("ttfuzz-out")).findings():
        assert finding.cures == ("--safe",)
        assert finding.twin.source.split() == [*finding.source.split(), "--safe"]
        assert finding.reduction_judgements < 40
    assert not list(Path("ttfuzz-out/pending").rglob("*.toy"))


def test_programs_depend_on_seed_and_shard_but_not_on_jobs(campaign):
    first = campaign("fuzz --count 100", 0)
    assert campaign("fuzz --count 100 --jobs 2", 0)["digest"] == first["digest"]
    assert campaign("fuzz --count 100 --shard 2/2 --out other", 0)["digest"] != first["digest"]
    assert campaign("fuzz --count 100 --seed 2", 0)["mutated"] > first["mutated"] + 5


@pytest.mark.parametrize(("name", "count", "parent"), [("loom", 1500, ""), ("", 400, "add")])
def test_shards_share_no_program_where_plain_streams_do(toy, name, count, parent):
    target = registry.load(name or toy)

    def shared(one, other):
        first, second = (
            {
                target.dumps(source.program(target, i, Recipe(parent=parent))[0])
                for i in range(count)
            }
            for source in (one, other)
        )
        return first & second

    assert not shared(CaseSource(1, (1, 2)), CaseSource(1, (2, 2)))
    assert shared(CaseSource(1, (1, 1)), CaseSource(2, (1, 1)))


def test_known_bugs_are_mostly_avoided_and_fixed_ones_named(campaign, known_list):
    known = known_list(live="sub loop", gone="pop if", needs_pipe="pipe add")
    run = campaign(f"fuzz --compiler sub-loop,no-pipe --count 600 {known}", 0)
    assert [entry["state"] for entry in run["known"]] == ["live", "fixed", "skipped"]
    assert reproducers(run, known=True) == ["loop sub"]
    assert 0 < run["verdicts"]["wrong-value"] < 30
    assert "pipe" not in run["features"]


def test_known_bugs_are_visited_in_turn_and_less_once_they_were_met():
    names = ("never", "once", "often", "just now")
    known = [Cause(name, Verdict.CRASH, "", (frozenset({name}),), known=True) for name in names]
    met = {"once": [0], "often": [0, 1, 2, 3], "just now": [10**6]}
    visits = Counter(
        feature
        for number in range(200, 200 + 28 * 400)
        for feature in lanes.allowed(SeededChoices(number), number, 0, known, met, False)[1]
    )
    assert visits["never"] == visits["just now"] == 100
    assert 0 < visits["often"] < visits["once"] < 40


def test_meetings_with_a_known_bug_are_kept_and_do_not_depend_on_jobs(campaign, known_list):
    line = f"fuzz --count 3000 --compiler sub-loop {known_list(live='sub loop')}"
    run = campaign(line, 0)
    assert len(OutputFolder(Path("ttfuzz-out")).run().met["live"]) == run["known"][0]["hits"] > 0
    assert campaign(f"{line} --jobs 2", 0)["digest"] == run["digest"]


def test_repeats_of_a_finding_that_are_not_checked_are_still_counted(campaign):
    run = campaign("fuzz --compiler abort --count 600", 1)
    assert [finding["hits"] for finding in run["findings"]] == [run["verdicts"]["crash"]]
    assert run["verdicts"]["crash"] > 20


def test_a_new_bug_beside_a_known_trigger_is_not_swallowed(campaign, known_list):
    known = known_list(live="sub loop")
    Path("corpus/toy").mkdir(parents=True)
    Path("corpus/toy/both.toy").write_text("add sub loop pipe exp")
    run = campaign(f"gate --compiler sub-loop,deep --count 1 --corpus corpus {known}", 1)
    assert reproducers(run) == ["exp pipe sub"]
    assert OutputFolder(Path("ttfuzz-out")).findings()[0].origin.endswith("both.toy")


def test_a_finding_becomes_an_entry_that_excuses_it(campaign, ttfuzz):
    (finding,) = campaign("fuzz --compiler abort --count 50", 1)["findings"]
    ttfuzz(f"known add {finding['reproducer']} --known k.toml --id first", 0)
    ttfuzz(f"known add {finding['reproducer']} --known k.toml --id first", 2)
    ttfuzz(f"known add {finding['reproducer']} --known k.toml --id second", 0)
    run = campaign("fuzz --compiler abort --count 50 --known k.toml", 0)
    assert [entry["state"] for entry in run["known"]] == ["live", "live"]
    assert Path("ttfuzz-out/retired", finding["id"]).is_dir()


@pytest.mark.parametrize("fault", ["segv", "raises"])
def test_a_fault_in_a_worker_costs_only_its_case(campaign, fault):
    run = campaign(f"fuzz --compiler {fault} --count 30", 0)
    assert 0 < run["verdicts"]["unsupported"] < 4
    assert run["digest"] == campaign("fuzz --count 30 --out sound", 0)["digest"]


def test_a_run_that_tested_nothing_is_not_green(campaign):
    assert campaign("fuzz --compiler all-unsupported --count 20", 2)["compared"] == 0


def test_failures_with_no_time_to_reduce_are_kept_for_the_next_run(campaign):
    run = campaign("fuzz --compiler sub-loop --count 40 --no-reduce", 1)
    assert [finding["reduction"] for finding in run["findings"]] == ["none"]
    assert run["untriaged"] == len(list(Path("ttfuzz-out/pending").rglob("*.toy"))) > 1
    assert reproducers(campaign("fuzz --compiler sub-loop --count 1", 1)) == ["loop sub"]
    assert len(OutputFolder(Path("ttfuzz-out")).findings()) == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_resumes_with_the_same_programs(toy, campaign, how):
    line = "fuzz --compiler slow,sub-loop --count 200"
    command = [sys.executable, "-m", "ttfuzz", *line.split(), "--target", toy, "--seed=1"]
    with subprocess.Popen([*command, "--jobs=1"], stderr=subprocess.PIPE, text=True) as process:
        assert any(said.startswith("Found") for said in process.stderr)
        process.send_signal(how)
    assert not json.loads(Path("ttfuzz-out/run.json").read_text())["finished"]
    resumed = campaign(line, 1)
    assert (resumed["cases"], reproducers(resumed)) == (200, ["loop sub"])
    assert resumed["digest"] == campaign("fuzz --count 200 --out whole", 0)["digest"]


def test_a_full_disk_leaves_nothing_half_written(ttfuzz, campaign, monkeypatch):
    write_file = storage.write_file

    def fill_up(path, text):
        if path.name == "issue.md":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_file(path, text)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_file", fill_up)
        result = ttfuzz("fuzz TOY --compiler sub-loop --count 40 --seed 1 --jobs 1", 2)
    assert "No space left" in result.stderr
    assert not list(Path("ttfuzz-out/findings").iterdir())
    assert reproducers(campaign("fuzz --compiler sub-loop --count 40", 1)) == ["loop sub"]


def test_a_time_limit_ends_a_run_that_has_no_count(toy):
    ticks = iter(range(10**6))
    plan = Plan("fuzz", Settings(target=toy, jobs=1), seconds=300, seed=1, now=ticks.__next__)
    run = follow(run_campaign(plan))
    assert (run.status, run.cases > 0) == (0, True)
    assert 290 <= run.seconds <= 310


def test_the_gate_fails_only_for_what_the_baseline_gets_right(campaign):
    same = campaign("gate --compiler sub-loop --baseline sub-loop,pop-if --count 100", 0)
    assert same["also_on_baseline"] == same["verdicts"]["wrong-value"] > 0
    worse = campaign("gate --compiler sub-loop,deep --baseline sub-loop --count 5000", 1)
    assert reproducers(worse) == ["exp pipe sub"]
    assert worse["cases"] < 500


def test_the_gate_gives_no_excuse_to_a_bug_that_came_back(campaign, known_list):
    known = known_list(back="sub loop", mended="pop if")
    run = campaign(f"gate --compiler sub-loop --baseline pop-if --count 1 {known}", 1)
    assert (reproducers(run), run["fixed"]) == (["loop sub"], ["mended"])


def test_losing_a_feature_is_a_regression(campaign):
    assert reproducers(campaign("gate --compiler no-pipe --baseline good --count 50", 1)) == [
        "pipe"
    ]


def test_the_gate_has_no_answer_for_a_new_call_unless_it_is_waived(campaign):
    line = "gate --compiler new-call --baseline good --count 80"
    assert "noc_magic" in campaign(line, 2)["problems"][0]
    Path("ttfuzz.toml").write_text('waived_calls = ["noc_magic"]')
    assert campaign(line, 0)["compared"] < 80


def test_the_device_in_the_settings_runs_cases_and_confirms_findings(campaign, ttfuzz):
    Path("ttfuzz.toml").write_text("[device]\nids = [3, 5]")
    line = "fuzz TOY --json --compiler all-unsupported --backend device --count 8 --out d"
    assert "on device" in str(json.loads(ttfuzz(line, 2).stdout)["examples"])
    (finding,) = campaign("fuzz --compiler sub-loop --count 30", 1)["findings"]
    ttfuzz("confirm ttfuzz-out TOY", 1)
    assert "on device 3" in Path(finding["reproducer"]).with_name("issue.md").read_text()
