"""`report` says so when it was not given the whole of a run. A corpus leaves users' files be."""

import json
from html import unescape
from pathlib import Path

import pytest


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
    terminal = ttfuzz(f"report {folders}", 2).output
    stored = json.loads(Path("ttfuzz-report/report.json").read_text())
    page = unescape(Path("ttfuzz-report/index.html").read_text())
    assert (stored["status"], len(stored["problems"])) == (2, len(causes))
    for cause in causes:
        assert all(cause in text for text in (terminal, " ".join(stored["problems"]), page))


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
