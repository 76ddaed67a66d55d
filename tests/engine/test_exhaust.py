import json
from pathlib import Path

import pytest

from ttfuzz.harness.records.output_folder import OutputFolder

# Twelve words, alone or in pairs.
TOTAL = 12 + 12 * 11
NONE = f"None of the {TOTAL} kernels up to size 2 is miscompiled, outside the known list"


@pytest.fixture
def exhaust(ttfuzz):
    def run(options, status):
        line = f"fuzz --target small_toy:SmallToy --exhaust 2 --jobs 1 {options}"
        return " ".join(ttfuzz(line, status).output.split())

    return run


def programs(folder):
    return OutputFolder(Path(folder)).program_hashes().tolist()


def test_a_whole_run_vouches_for_all_but_the_known_bugs(exhaust, known_list):
    said = exhaust(f"--compiler sub-loop,declines {known_list(old='sub loop')}", 0)
    assert f"{NONE} (140 right, 2 rightly refused, 2 with known bugs)." in said
    assert len(set(programs("ttfuzz-out"))) == TOTAL


@pytest.mark.parametrize(
    ("compiler", "status", "doubt"),
    [("sub-loop", 1, "2 failed outside the known list"), ("new-call", 2, "2 not judged")],
)
def test_one_failure_or_gap_withholds_the_statement(exhaust, ttfuzz, compiler, status, doubt):
    for said in (
        exhaust(f"--compiler {compiler}", status),
        ttfuzz("report ttfuzz-out", 2 * (status == 2)).output,
    ):
        assert doubt in said
        assert "None of" not in said


def test_a_run_that_a_limit_ended_goes_on(exhaust):
    assert f"{TOTAL - 50} not judged" in exhaust("--count 50", 2)
    said = exhaust("", 0)
    assert NONE in said
    assert "Resuming" in said
    assert len(set(programs("ttfuzz-out"))) == TOTAL


def test_a_random_run_is_not_taken_up(exhaust, ttfuzz):
    exhaust("--count 50", 2)
    line = "fuzz --target small_toy:SmallToy --jobs 1 --count 60 --json"
    run = json.loads(ttfuzz(line, 0).stdout)
    assert (run["cases"], run["exhaustion"]) == (60, None)


def test_shards_add_up_and_a_missing_one_is_noticed(exhaust, ttfuzz):
    for shard, folder in ((1, "a"), (3, "c"), (0, "again")):
        said = exhaust(f"--shard {shard}/3 --out all/{folder}", 0)
        assert f"None of this shard's 48 of the {TOTAL} kernels" in said
    exhaust("--shard 2/3 --compiler slow --out all/another-compiler", 0)
    said = ttfuzz("report all", 2).output
    assert (
        "48 not judged (96 right, 0 rightly refused, 0 with known bugs). Missing shard: 2/3" in said
    )
    assert "None of" not in said

    exhaust("--shard 2/3 --out all/b", 0)
    assert NONE in ttfuzz("report all/a all/b all/c all/again", 0).output
    assert NONE in Path("ttfuzz-report/index.html").read_text()
    assert len({each for folder in "abc" for each in programs(f"all/{folder}")}) == TOTAL


@pytest.mark.parametrize(
    ("options", "words"),
    [("TOY --exhaust 2", "cannot list"), ("--target small_toy:SmallToy --exhaust 3", "1 to 2")],
)
def test_what_cannot_be_listed_is_refused(ttfuzz, options, words):
    assert words in ttfuzz(f"fuzz --jobs 1 {options}", 2).output
