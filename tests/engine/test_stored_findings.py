"""A stored finding keeps its id and its folder, and counts for as long as it fails."""

import json
from pathlib import Path

import pytest

from ttfuzz.harness.records.output_folder import OutputFolder

OUT = OutputFolder(Path("ttfuzz-out"))


@pytest.fixture
def stored(ttfuzz):
    """A finding that is changed as given, with a user's notes beside it."""

    def store(words, compiler, **changes):
        Path("a.toy").write_text(words)
        ttfuzz(f"reduce TOY a.toy --compiler {compiler}", 1)
        finding = OUT.findings()[0].model_copy(update=changes)
        OUT.save(finding)
        (OUT.folder_of(finding) / "notes.md").write_text("filed")
        return OUT.folder_of(finding)

    return store


def test_a_form_of_a_known_bug_fails_a_gate_that_has_no_list(ttfuzz, campaign, known_list):
    Path("a.toy").write_text("add sub loop")
    ttfuzz(f"reduce TOY a.toy --compiler sub-loop {known_list(old='sub loop')}", 1)
    assert OUT.findings()[0].known_as == "old"
    (line,) = campaign("gate --compiler sub-loop --no-known --count 40", 1)["findings"]
    assert not line["known"]


@pytest.mark.parametrize("command", ["gate", "fuzz"])
def test_a_partly_reduced_finding_is_finished_in_its_own_folder(campaign, stored, command):
    larger = {"source": "add\nsub\nloop\n", "size": 3, "trigger": ("add", "loop", "sub")}
    folder = stored("sub loop", "sub-loop", reduction="partial", **larger)
    (line,) = campaign(f"{command} --compiler sub-loop --count 40", 1)["findings"]
    assert (line["id"], line["reduction"]) == (folder.name, "complete")
    assert (folder / "notes.md").exists()
    assert [path.read_text() for path in folder.glob("related-*.toy")] == [larger["source"]]


def test_a_gate_that_fails_for_one_finding_keeps_the_others(campaign, stored):
    partial = stored("mul fill", "abort")
    (finding,) = OUT.findings()
    OUT.save(finding.model_copy(update={"id": "first"}))
    OUT.save(finding.model_copy(update={"reduction": "partial"}))
    campaign("gate --compiler abort --count 40", 1)
    assert (partial / "notes.md").exists()


def test_a_smaller_form_goes_under_the_id_that_was_filed(campaign, stored):
    # Its trigger is too narrow to explain the forms that the run meets.
    narrow = {"source": "exp\nfill\nloop\nsub\n", "size": 4, "cures": None}
    folder = stored("sub loop", "sub-loop", trigger=("exp", "fill", "loop", "sub"), **narrow)
    (line,) = campaign("fuzz --compiler sub-loop --count 100", 1)["findings"]
    assert line["id"] == folder.name
    assert sorted((folder / "reproducer.toy").read_text().split()) == ["loop", "sub"]
    assert (folder / "notes.md").exists()


def test_an_unreduced_finding_keeps_its_id_when_it_is_reduced(campaign):
    (before,) = campaign("fuzz --compiler sub-loop --count 40 --no-reduce", 1)["findings"]
    (after,) = campaign("fuzz --compiler sub-loop --count 1", 1)["findings"]
    assert (after["id"], after["reduction"]) == (before["id"], "complete")


def test_a_bug_that_returns_gets_its_old_folder_back(campaign, stored):
    Path("build").write_text("sub-loop")
    folder = stored("sub loop", "built")
    for faults, status in (("good", 0), ("sub-loop", 1)) * 2:
        Path("build").write_text(faults)
        campaign("fuzz --compiler built --count 60", status)
        (notes,) = OUT.folder.rglob("notes.md")
        assert notes.parts[1:3] == ("findings" if status else "retired", folder.name)


def test_a_report_that_the_user_edited_is_not_overwritten(ttfuzz, stored):
    folder = stored("sub loop", "sub-loop")
    (folder / "issue.md").write_text("my own words")
    ttfuzz(f"bisect TOY {folder / 'reproducer.toy'} --jobs 1", 1)
    assert "Releases" in (folder / "issue.md").read_text()
    assert [path.read_text() for path in folder.glob("issue-edited-*")] == ["my own words"]


def test_a_finding_is_not_retired_by_a_baseline_that_cannot_judge_it(campaign):
    Path("build").write_text("good")
    line = "gate --compiler deep --baseline built --count"
    (finding,) = campaign(f"{line} 200", 1)["findings"]
    Path("build").write_text("unread-pipe")
    assert finding["id"] in campaign(f"{line} 1", 2)["problems"][0]
    assert Path(finding["reproducer"]).exists()


def test_a_folder_that_was_renamed_goes_by_its_new_name(campaign, stored):
    Path("build").write_text("sub-loop")
    folder = stored("sub loop", "built")
    folder.rename(folder.with_name("filed-as-123"))
    assert campaign("gate --compiler built --count 4", 1)["findings"][0]["id"] == "filed-as-123"
    Path("build").write_text("good")
    campaign("gate --compiler built --count 4", 0)
    assert Path("ttfuzz-out/retired/filed-as-123/notes.md").exists()


def test_a_finding_that_is_met_again_unreduced_stays_reduced(stored):
    folder = stored("add sub loop", "sub-loop")
    (finding,) = OUT.findings()
    OUT.offer(finding.model_copy(update={"reduction": "none", "source": "add", "twin": None}))
    assert OUT.findings() == [finding]
    assert (folder / "twin.toy").exists()


def test_reducing_a_file_again_loses_nothing(ttfuzz, stored):
    folder = stored("add sub mul loop", "sub-loop")
    ttfuzz("reduce TOY a.toy --compiler sub-loop --time 0.000001", 1)
    assert json.loads((folder / "finding.json").read_text())["reduction"] == "complete"
