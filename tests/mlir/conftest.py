import shlex
import sys
from pathlib import Path

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets import registry
from ttfuzz.harness.targets.mlir import tools

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def cases():
    return HERE / "cases"


@pytest.fixture(scope="session")
def open_session():
    """open_session(target, compiler, **settings): a prepared session, shared between tests."""
    sessions = {}

    def open_(name, compiler, **settings):
        key = name, Setup(str(compiler), **settings)
        if key not in sessions:
            registry.load(name).prepare(key[1], print)
            sessions[key] = registry.load(name).open(key[1])
        return sessions[key]

    yield open_
    for session in sessions.values():
        session.close()


@pytest.fixture(scope="session")
def programs():
    def generate(name, count, avoid=()):
        steering = Steering(avoid=tuple(frozenset(trigger) for trigger in avoid))
        return [
            registry.load(name).generate(SeededChoices(name, k), steering) for k in range(count)
        ]

    return generate


@pytest.fixture
def script(tmp_path):
    def write(body):
        path = tmp_path / f"compiler-{len(list(tmp_path.iterdir()))}"
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def wrapper(script):
    """A faulty compiler: a real one, with sed scripts run on its input and on its output."""

    def wrap(spec, before="", after=""):
        real, before, after = map(shlex.quote, (str(tools.locate(spec)), before, after))
        return script(
            f'for last; do :; done\n[ -f "$last" ] && sed -E -i -e {before} "$last"\n'
            f'output=$({real} "$@"); status=$?\n'
            f"printf '%s\\n' \"$output\" | sed -E -e {after}\nexit $status"
        )

    return wrap


@pytest.fixture
def stand_in(script):
    def with_omissions(*rules, custom_syntax=False):
        command = [sys.executable, "-S", str(HERE / "loom_stand_in.py")]
        command += [f"--omit={rule}" for rule in rules]
        refuse = 'case "$*" in *generic*) exit 1;; esac\n' * custom_syntax
        return script(f'{refuse}exec {shlex.join(command)} "$@"')

    return with_omissions


@pytest.fixture
def check_text(tmp_path):
    def check(session, text):
        path = tmp_path / "checked.mlir"
        path.write_bytes(text.encode())
        return [judgement for _, judgement in session.check(path)]

    return check


@pytest.fixture(scope="session")
def first_failure():
    """The first program that fails (with this verdict), shrunk greedily, and its judgement."""

    def find(name, session, candidates, verdict=None):
        def failing(programs):
            for start in range(0, len(programs), 16):
                batch = programs[start : start + 16]
                for program, judgement in zip(batch, session.judge(batch), strict=True):
                    if judgement.verdict.is_bug and verdict in (None, judgement.verdict):
                        return program, judgement
            return None

        found = failing(candidates)
        assert found, "no program fails"
        while smaller := failing(list(registry.load(name).smaller(found[0]))):
            found = smaller
        return found

    return find
