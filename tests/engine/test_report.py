"""`report` says so when it was not given the whole of a run. A corpus leaves users' files be."""

import json
from html import unescape
from pathlib import Path

import pytest

from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.reports import terminal


@pytest.fixture(scope="module")
def records():
    return []


@pytest.fixture
def shard(campaign, records):
    """Writes the record of one real run as that of any shard."""
    if not records:
        campaign("fuzz --count 20", 0)
        records.append(json.loads(Path("ttfuzz-out/run.json").read_text()))

    def write(folder, number, total, **changes):
        Path(folder).mkdir(parents=True, exist_ok=True)
        record = records[0] | {"shard": [number, total]} | changes
        Path(folder, "run.json").write_text(json.dumps(record))

    return write


def assert_said(ttfuzz, folders, *causes):
    printed = ttfuzz(f"report {folders}", 2).output
    stored = json.loads(Path("ttfuzz-report/report.json").read_text())
    page = unescape(Path("ttfuzz-report/index.html").read_text())
    assert (stored["status"], len(stored["problems"])) == (2, len(causes))
    for cause in causes:
        assert all(cause in text for text in (printed, " ".join(stored["problems"]), page))


def test_a_killed_shard_and_a_missing_one(shard, ttfuzz):
    shard("all/1", 1, 3)
    shard("all/3", 3, 3, finished=False)
    assert_said(ttfuzz, "all", "all/3: The run did not finish", "1 shard missing: 2/3")


def test_each_folder_without_an_answer_is_named(shard, ttfuzz):
    for name in ("good", "void", "torn", "stale"):
        shard(f"all/{name}", 1, 1, problems=["Too few."] * (name == "void"))
    Path("all/torn/run.json").write_text("{")
    for folder in ("all/empty", "all/begun/findings/a", "nothing", "all/good/corpus"):
        Path(folder).mkdir(parents=True)
    Path("all/begun/findings/a/finding.json").write_text("[]")
    ttfuzz("fuzz TOY --compiler absent --jobs 1 --out all/stale", 2)
    assert_said(
        ttfuzz,
        "all nothing",
        *("all/void: The run had no answer. Too few.", "all/torn/run.json is not valid"),
        *("all/empty: There is no run.json", "all/begun: There is no run.json", "a/finding.json"),
        *("all/stale: The last run here could not start", "nothing holds no output"),
    )


@pytest.mark.parametrize("seeds", ["the same", "one a night", "one a shard"])
@pytest.mark.parametrize(
    ("nights", "missing"),
    [
        (["123"], ""),
        (["012"], ""),
        (["012", "123"], ""),
        (["12"], "3/3 (or 0/3)"),
        (["02"], "1/3"),
        (["123", "13"], "2/3"),
        (["012", "01"], "2/3"),
        (["123", "1"], "2 shards"),
    ],
)
def test_shards_of_several_nights(shard, ttfuzz, seeds, nights, missing):
    for night, numbers in enumerate(nights):
        for number in map(int, numbers):
            seed = {"the same": 1, "one a night": night, "one a shard": 10 * night + number}[seeds]
            shard(f"night{night}/{number}", number, 3, seed=seed)
    folders = " ".join(f"night{night}" for night in range(len(nights)))
    if missing:
        assert_said(ttfuzz, folders, missing)
    else:
        ttfuzz(f"report {folders}", 0)


def test_a_users_json_neither_stops_a_corpus_nor_is_lost(campaign, ttfuzz):
    data = {"x": b'{"seed": 1, "emitted": []}', "y": b"\xff", "run": b"[1]"}
    Path("mine/deeper").mkdir(parents=True)
    Path("mine/deeper/z.toy").write_text("add add add")
    for (name, content), words in zip(data.items(), ("add", "sub", "mul"), strict=True):
        Path(f"mine/{name}.toy").write_text(words)
        Path(f"mine/{name}.json").write_bytes(content)
    for line in ("mine", "mine", "other mine"):
        assert json.loads(ttfuzz(f"corpus merge {line} TOY --jobs 1 --json", 0).stdout)["kept"] == 4
    assert campaign("gate --corpus mine --count 60", 0)["replayed"] == 4
    for folder in ("mine", "other"):
        assert {name: Path(folder, f"{name}.json").read_bytes() for name in data} == data


def test_a_summary_opens_with_the_answer_and_fits_a_screen(ttfuzz, known_list):
    known = known_list(**{f"bug-{number}": "sub loop" for number in range(20)}, gone="add")
    line = f"fuzz TOY --compiler sub-loop,pop-if {known} --count 200 --seed 1 --jobs 1"
    first, *rest = ttfuzz(line, 1).stdout.splitlines()
    assert first == "1 new finding."
    assert Path(rest[1].strip()).exists()
    assert "1 known bug fixed: gone." in rest
    assert sum(len(line) // 100 + 1 for line in rest) < 24


def test_no_finding_or_problem_is_cut_from_a_summary_in_silence(capsys):
    alike = {"verdict": "crash", "known": False, "hits": 1, "reduction": "complete"}
    findings = [alike | {"id": f"f{n}", "title": f"t{n}", "reproducer": f"r{n}"} for n in range(40)]
    problems = [f"Problem {number}." for number in range(30)]
    named = {"command": "fuzz", "target": "toy", "compiler": "good", "backend": "sim", "seed": 1}
    terminal.print_run(
        Run(**named, shard=(1, 1), findings=findings, problems=problems), Path("out")
    )
    said = capsys.readouterr()
    assert said.out.startswith("40 new findings.")
    assert "And 35 more in out/findings" in said.out and "Left out: 1 line" in said.out
    assert said.err.splitlines() == problems
