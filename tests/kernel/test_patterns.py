"""Patterns as triggers, and their derivation from failing and passing kernels."""

import json
import subprocess
import sys

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.derivation import Example, derive
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.reference.kernel.analysis.pattern import Pattern
from ttfuzz.reference.kernel.analysis.structure import RELATIONS

TARGET = KernelTarget()


def reproducer(name):
    return known_bugs.SHIPPED / "kernel" / f"{name}.py"


def occurs(text, name):
    structures = TARGET.structures(TARGET.loads(reproducer(name).read_text()))
    return any(map(Pattern.parse(text).occurs_in, structures))


@pytest.fixture(scope="module")
def sample():
    kernels = (TARGET.generate(SeededChoices("patterns", k), Steering()) for k in range(200))
    return [Example(frozenset(), TARGET.structures(kernel)) for kernel in kernels]


def test_a_pattern_holds_only_where_all_its_facts_do():
    assert occurs("accumulate is unlooped, accumulate on reserve", "accumulation-outside-loop")
    assert not occurs("accumulate is looped", "accumulation-outside-loop")
    assert not occurs("accumulate on wait", "accumulation-outside-loop")


def test_different_names_are_different_parts():
    assert occurs("write reads fill, write#2 reads fill", "fill-stored-twice")
    assert not occurs("write reads fill, write#2 reads fill#2", "fill-stored-twice")


@pytest.mark.parametrize("relation", RELATIONS)
def test_every_relation_holds_of_some_parts_and_not_of_all(sample, relation):
    structures = (structure for example in sample[:60] for structure in example.structures)
    pairs = ((a, b) for each in structures for a in each.parts for b in each.parts)
    seen = set()
    assert any(seen.add(RELATIONS[relation](*pair)) or len(seen) == 2 for pair in pairs)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("wirte reads fill", "is it 'write'"),
        ("write raeds fill", "is it 'reads'"),
        ("write is loopd", "is it 'looped'"),
        ("write reads", "one word or three"),
        ("", "one word or three"),
        (", ".join(f"store#{number}" for number in range(7)), "6 parts at most"),
    ],
)
def test_a_mistake_in_a_pattern_is_named(tmp_path, text, said):
    path = tmp_path / "known.toml"
    path.write_text(
        'version = 1\n[[bug]]\nid = "a"\ntitle = "a"\nverdict = "hang"\nreproducer = "a.py"\n'
        f'triggers = [["pattern: {text}"]]\n'
    )
    with pytest.raises(SetupError, match=said):
        known_bugs.load("kernel", path)


def test_derivation_recovers_a_planted_rule(sample):
    rule = Pattern.parse("store reads binary, store is looped")

    def fails(example):
        return any(map(rule.occurs_in, example.structures))

    seen, unseen = sample[:130], sample[130:]
    first, *failing = sorted(
        filter(fails, seen), key=lambda e: sum(len(s.parts) for s in e.structures)
    )
    trigger = derive(first, failing, [e for e in seen if not fails(e)], frozenset())
    assert sum(map(fails, unseen)) > 3
    assert sum(trigger.matches(example) != fails(example) for example in unseen) <= 2


def test_known_add_derives_a_trigger_that_the_next_run_uses(tmp_path):
    def ttfuzz(*arguments):
        command = [sys.executable, "-m", "ttfuzz", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    ttfuzz("reduce", reproducer("accumulation-outside-loop"))
    (finding,) = tmp_path.glob("ttfuzz-out/findings/*")
    added = ttfuzz("known", "add", finding, "--known", "known.toml", "--id", "mine", "--count", 100)
    assert added.returncode == 0, added.stderr
    assert "of generation: " in added.stdout
    assert "accumul" in added.stdout.splitlines()[-4]

    # By hand, so that a pattern is in the list whichever trigger was derived.
    with (tmp_path / "known.toml").open("a") as file:
        file.write(
            '[[bug]]\nid = "stores"\ntitle = "t"\nverdict = "wrong-value"\n'
            'reproducer = "known/mine.py"\ntriggers = [["pattern: store is looped"]]\n'
        )
    run = json.loads(
        ttfuzz("fuzz", "--known=known.toml", "--count=12", "--seed=1", "--json").stdout
    )
    states = {entry["id"]: entry["state"] for entry in run["known"]}
    assert (states["mine"], states["stores"], run["problems"]) == ("live", "live", [])


@pytest.mark.parametrize("is_late", [True, False])
def test_a_value_that_outlives_a_partial_pop_has_the_trigger_of_its_bug(session, kernel, is_late):
    pop, store = "pop_tiles(a, 1)", "with dst.reserve() as o:\n    o.store(v)"
    steps = (pop, store) if is_late else (store, pop)
    popping = kernel("\n".join(["a = src.wait()", "v = -0.25 * a", *steps, pop]), width=2)
    assert session.judge([popping])[0].verdict.is_miscompile == is_late
    assert ("value-used-after-release" in TARGET.features(popping)) == is_late
