import json
from pathlib import Path

from ttfuzz.harness.records.known_bugs import load


def test_random_kernels_give_a_reduced_finding_that_check_agrees_with(ttfuzz):
    run = json.loads(ttfuzz("gate --no-known --count 12 --seed 1 --jobs 1 --json", 1).stdout)
    assert any(finding["reduction"] == "complete" for finding in run["findings"])
    reproducers = [finding["reproducer"] for finding in run["findings"]]
    lines = ttfuzz(f"check --json {' '.join(reproducers)}", 1).stdout.splitlines()
    assert [json.loads(line)["verdict"] for line in lines] == [
        f["verdict"] for f in run["findings"]
    ]
    assert "import ttl" in Path(reproducers[0]).with_name("issue.md").read_text()


def test_a_failure_that_needs_an_earlier_call_is_reduced(ttfuzz):
    (bug,) = (b for b in load("kernel", None) if b.entry.id == "call-after-repeated-argument")
    reduced = json.loads(ttfuzz(f"reduce --json {bug.path}", 1).stdout)
    assert (reduced["reduction"], reduced["known_as"]) == ("complete", bug.entry.id)
