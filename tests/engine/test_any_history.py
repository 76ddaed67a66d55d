"""Whatever was done in a folder before, a status is true and no finding is lost."""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ttfuzz.harness.cli import main
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.output_folder import OutputFolder

BUGS = {"sub-loop": {"sub", "loop"}, "abort": {"mul", "fill"}, "deep": {"sub", "pipe", "exp"}}
KNOWN = """version = 1
[[bug]]
id = "old"
title = "old"
verdict = "wrong-value"
reproducer = "old.toy"
triggers = [["sub", "loop"]]
"""
OPTIONS = "--target toy_target:ToyTarget --compiler built"
OUT = OutputFolder(Path("ttfuzz-out"))
builds = st.frozensets(st.sampled_from(sorted(BUGS)))
commands = st.sampled_from(["gate", "fuzz", "gate --baseline sub-loop"])
lists = st.sampled_from(["--no-known", "--known known.toml"])


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = chdir(tempfile.mkdtemp(dir="."))
        self.folder.__enter__()
        Path("known.toml").write_text(KNOWN)
        Path("old.toy").write_text("sub loop")
        self.noted = set()

    def teardown(self):
        folder = Path.cwd()
        self.folder.__exit__()
        shutil.rmtree(folder)

    def fails(self, source, faults=None):
        faults = self.faults if faults is None else faults
        return any(BUGS[fault] <= set(source.split()) for fault in faults)

    @initialize(faults=builds.filter(bool))
    def build(self, faults):
        self.rebuild(faults)

    @rule(faults=builds)
    def rebuild(self, faults):
        self.faults = faults
        Path("build").write_text(",".join(["slow", *sorted(faults)]))

    @rule(bug=st.sampled_from(sorted(BUGS)), known=lists)
    def reduce(self, bug, known):
        Path("a.toy").write_text(" ".join(["add", *sorted(BUGS[bug]), "push"]))
        result = CliRunner().invoke(main, f"reduce a.toy {OPTIONS} {known}".split())
        assert result.exit_code == (bug in self.faults), result.output

    @precondition(lambda _: OUT.findings())
    @rule(data=st.data())
    def list_as_known(self, data):
        finding = data.draw(st.sampled_from(OUT.findings()))
        name = f"entry-{len(known_bugs.load('toy', Path('known.toml')))}"
        if finding.reduction == "complete":
            known_bugs.add(Path("known.toml"), finding, name, name, "", finding.trigger)

    @rule(command=commands, known=lists, cue=st.sampled_from(["Testing", "Found"]))
    def kill(self, command, known, cue):
        line = f"-m ttfuzz {command} {OPTIONS} {known} --count 60 --seed 1 --jobs 1".split()
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, *line], **pipes) as process:
            any(said.startswith(cue) for said in process.stderr)
            process.kill()

    @rule(command=commands, known=lists, seed=st.integers(1, 2))
    def run(self, command, known, seed):
        baseline = "sub-loop" if "baseline" in command else None
        entries = known_bugs.load("toy", Path("known.toml")) if "toml" in known else []
        excused = {f for f in self.faults if any(self.fails(e.source, [f]) for e in entries)}
        faults = self.faults - ({baseline} if baseline else excused)

        def is_new(source):
            hidden = self.fails(source, self.faults - faults)
            return self.fails(source, faults) and not hidden

        is_due = any(is_new(f.source) for f in OUT.findings() if f.baseline == baseline)
        line = f"{command} {OPTIONS} {known} --count 60 --seed {seed} --jobs 1 --json"
        result = CliRunner().invoke(main, line.split())
        run = json.loads(result.stdout)
        new = [Path(f["reproducer"]).read_text() for f in run["findings"] if not f["known"]]
        assert result.exit_code == run["status"] == bool(new) >= is_due, result.output
        assert all(self.fails(source, faults) for source in new)
        assert new or (run["cases"] == 60 and run["passed"] >= 10)

    @invariant()
    def each_finding_keeps_its_id_and_its_notes(self):
        for name in self.noted:
            (notes,) = OUT.folder.glob(f"*/{name}/notes.md")
            assert json.loads(notes.with_name("finding.json").read_text())["id"] == name
        for finding in OUT.findings():
            (OUT.folder_of(finding) / "notes.md").write_text("filed")
            self.noted.add(finding.id)


def test_any_history_of_commands_rebuilds_and_kills(toy):
    few = settings(
        max_examples=6,
        stateful_step_count=10,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(History, settings=few)
