import json
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from ttfuzz.harness.records import settings
from ttfuzz.harness.support.markdown import fenced, inline


def test_check_gives_each_file_its_worst_verdict(ttfuzz):
    for name, text in {
        "ok": "add",
        "odd": "add --- what",
        "bad": "what --- sub loop",
        "no": "",
    }.items():
        Path(name).write_text(text)
    lines = ttfuzz("check TOY --compiler sub-loop --json ok odd bad no", 1).stdout.splitlines()
    verdicts = [json.loads(line)["verdict"] for line in lines]
    assert verdicts == ["pass", "unsupported", "wrong-value", "unsupported"]
    ttfuzz("check TOY ok odd", 2)
    ttfuzz("check TOY ok", 0)


def test_reduce_does_not_drift_and_bisect_adds_to_its_report(ttfuzz):
    Path("a.toy").write_text("add sub mul loop push if")
    ttfuzz("reduce TOY a.toy", 0)
    finding = json.loads(ttfuzz("reduce TOY a.toy --compiler sub-loop --json", 1).stdout)
    reproducer = Path(finding["reproducer"])
    assert reproducer.read_text() == "sub\nloop\n"
    answer = json.loads(ttfuzz(f"bisect TOY {reproducer} --json --jobs 1", 1).stdout)
    assert list(answer["releases"].values()) == ["pass", "wrong-value", "wrong-value", "pass"]
    assert (answer["broken_in"], answer["fixed_in"]) == (["sub-loop"], ["pop-if"])
    assert "Releases: pass on good" in reproducer.with_name("issue.md").read_text()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("fuzz --time soon", "length of time"),
        ("fuzz --time 0s", "length of time"),
        ("fuzz --shard 3/2", "not a shard"),
        ("fuzz --target kernal", "no target"),
        ("fuzz TOY --compiler absent --jobs 1", "no such toy"),
        ("check missing.py", "does not exist"),
        ("report .", "no output"),
    ],
)
def test_bad_usage_exits_2_with_its_cause(ttfuzz, line, said):
    assert said in ttfuzz(line, 2).stderr


def test_typos_in_settings_and_triggers_are_named(ttfuzz, known_list):
    known = known_list(bug="sub loop")
    Path("known.toml").write_text(Path("known.toml").read_text().replace('"loop"', '"lop"'))
    assert "did you mean 'loop'" in ttfuzz(f"fuzz TOY --jobs 1 {known}", 2).stderr
    Path("ttfuzz.toml").write_text('[gate]\nbaselin = "1.1.6"')
    assert "'gate.baselin' (did you mean 'baseline'?)" in ttfuzz("gate", 2).stderr


def test_settings_paths_are_relative_to_the_file_however_it_was_saved(tmp_path):
    path = tmp_path / "ttfuzz.toml"
    path.write_bytes(b'\xef\xbb\xbfcompiler = "env/python"\r\n[fuzz]\r\ntime = "1h30m"\r\n')
    loaded = settings.load(path)
    assert (loaded.compiler, loaded.fuzz.time) == (str(tmp_path / "env/python"), 5400)


def test_help_and_the_plugin_import_nothing_heavy():
    code = (
        "import sys, ttfuzz.harness.plugin\n"
        "assert 'pydantic' not in sys.modules\n"
        "from ttfuzz.harness.cli import main\n"
        "main(['fuzz', '--help'], standalone_mode=False)\n"
        "assert not {'torch', 'numpy', 'hypothesis'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_shards_merge_and_a_compilers_words_stay_text(campaign, ttfuzz, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    for shard in (1, 2):
        campaign(f"fuzz --compiler abort,pop-if --count 60 --shard {shard}/2 --out all/{shard}", 1)
    assert ttfuzz("report all", 0).stdout.startswith("2 findings from 2 runs")
    suite = ElementTree.parse("all/1/junit.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == ("2", "0")
    documents = [Path("summary.md"), *Path("ttfuzz-report").rglob("issue.md")]
    markdown = "".join(MarkdownIt().render(path.read_text()) for path in documents)
    for html in (markdown, Path("ttfuzz-report/index.html").read_text()):
        assert "&lt;b&gt;failed" in html
        assert "<b>" not in html


@pytest.mark.parametrize("text", ["# a *b* _c_ <i>", "![x](y) &amp; a\\", "1. ``` `", "- [a]: b"])
def test_any_text_survives_markdown(text):
    (paragraph,) = [t for t in MarkdownIt().parse(inline(text)) if t.type == "inline"]
    assert [(child.type, child.content) for child in paragraph.children] == [("text", text)]
    assert [token.content for token in MarkdownIt().parse(fenced(text))] == [text + "\n"]


def test_an_interrupted_known_add_keeps_a_trigger_that_is_no_wider(ttfuzz):
    Path("bug.toy").write_text("add sub loop")
    ttfuzz("reduce bug.toy TOY --compiler slow,sub-loop", 1)
    (folder,) = Path("ttfuzz-out/findings").iterdir()
    command = [sys.executable, "-m", "ttfuzz", "known", "add", folder, "--known=k.toml"]
    # A shell's background job would pass on that Ctrl-C is to be ignored.
    how = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*command, "--count=100000"], stderr=subprocess.PIPE, **how) as process:
        assert any(said.startswith(b"Trying") for said in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"Interrupted" in process.stderr.read()
    (entry,) = tomllib.loads(Path("k.toml").read_text())["bug"]
    assert process.returncode == 2
    assert {*entry["triggers"][0]} >= {"sub", "loop"}
