import itertools
import json
import os
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.harness.cli import main
from ttfuzz.harness.records import shipped

TOY_FOLDER = Path(__file__).parent / "toy"


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """An empty working folder in which the toy target can be named. Gives that name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(TOY_FOLDER)
    monkeypatch.setenv("PYTHONPATH", str(TOY_FOLDER), prepend=os.pathsep)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    return "toy_target:ToyTarget"


@pytest.fixture
def ttfuzz(toy):
    def run(line, status):
        result = CliRunner().invoke(main, line.replace("TOY", f"--target {toy}").split())
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def campaign(ttfuzz):
    def run(line, status):
        command, _, rest = line.partition(" ")
        return json.loads(ttfuzz(f"{command} TOY --json --jobs 1 --seed 1 {rest}", status).stdout)

    return run


@pytest.fixture
def known_list(toy):
    def write(verdict="wrong-value", **bugs):
        text = "version = 1\n"
        for name, words in bugs.items():
            Path(f"{name}.toy").write_text(words)
            text += f'[[bug]]\nid = "{name}"\ntitle = "{name}"\nverdict = "{verdict}"\n'
            text += f'reproducer = "{name}.toy"\ntriggers = [{json.dumps(words.split())}]\n'
        Path("known.toml").write_text(text)
        return "--known known.toml"

    return write


@pytest.fixture
def save_shipped(toy, monkeypatch):
    """Gives a function that replaces the shipped corpus."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from shipping import save

    path = Path("shipped.json.xz").absolute()
    monkeypatch.setattr(shipped, "path_for", lambda _: path)
    return partial(save, path)


@pytest.fixture
def night(ttfuzz):
    """Fuzzes with the history in `h`, adds the run to it, and gives each bug by its words."""
    numbers = itertools.count(1)

    def run(compiler, status, more=""):
        number = next(numbers)
        line = f"--compiler {compiler} --seed {number} --out n{number} --history h"
        ttfuzz(f"fuzz TOY {line} --count 120 --jobs 1 {more}", status)
        known = "--known known.toml" * Path("known.toml").exists()
        bugs = json.loads(ttfuzz(f"report n{number} --history h --json {known}", 0).stdout)["bugs"]
        words = [" ".join(sorted(Path(bug["reproducer"]).read_text().split())) for bug in bugs]
        assert len({*words}) == len(words)
        return dict(zip(words, bugs, strict=True))

    return run


@pytest.fixture
def github(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from github_stand_in import serving

    with serving() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server
