import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.harness.cli import main
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

sys.path.insert(0, str(Path(__file__).parent))

import ways


@pytest.fixture(scope="session")
def imitate(tmp_path_factory):
    """Makes a compiler with the ways that are named, or with all of them."""

    def make(*names, release=DEFAULT_RELEASE):
        python = resolve(release, print).python
        return ways.Imitation(python, tmp_path_factory.mktemp("main"), names or ways.ALL)

    return make


@pytest.fixture(scope="session")
def _warm(imitate):
    compiler = imitate()
    spec = str(compiler.python)
    session = KernelSession(resolve(spec, print), Setup(spec))
    session.compiler.takes_shortcuts = True
    yield compiler, session
    session.close()


@pytest.fixture
def imitation(_warm):
    """The compiler with every way. It is right until a test calls `go_wrong`."""
    yield _warm[0]
    _warm[0].go_wrong(None)


@pytest.fixture
def session(_warm, imitation):
    return _warm[1]


@pytest.fixture
def gate(imitation, tmp_path, monkeypatch):
    """Runs the gate against the release, expects an exit status, and returns the run as JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def run(count, status, options="", compiler=imitation.python):
        line = f"gate --baseline {DEFAULT_RELEASE} --count {count} --seed 1 --jobs 1 --json"
        line += " --no-reduce"
        words = [*line.split(), *options.split(), "--compiler", str(compiler)]
        result = CliRunner().invoke(main, words)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return run
