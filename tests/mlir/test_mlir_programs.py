"""Generation, the stored form and shrinking, for all three targets, with no compiler."""

from collections import Counter
from itertools import islice

import pytest
from hypothesis import given, settings

from ttfuzz.harness.targets import registry
from ttfuzz.reference.mlir import accesses, ir, reader, tosa, tosa_levels
from ttfuzz.testing import programs

NAMES = ("tosa", "ordering", "loom")
each_target = pytest.mark.parametrize("name", NAMES)


@each_target
def test_a_stored_program_reads_back_the_same(name, programs):
    target = registry.load(name)
    for program in programs(name, 25):
        assert target.loads(target.dumps(program)) == program


@each_target
def test_a_target_refuses_the_programs_of_the_others(name, programs):
    text = registry.load(name).dumps(programs(name, 1)[0])
    for other in set(NAMES) - {name}:
        with pytest.raises(ValueError, match="not a program of"):
            registry.load(other).loads(text)


@each_target
def test_every_feature_is_reached(name, programs):
    target, sample = registry.load(name), programs(name, 400)
    counts = Counter(feature for program in sample for feature in target.features(program))
    assert counts.keys() == target.all_features
    assert min(counts.values()) >= 0.02 * len(sample)
    assert len(set(sample)) >= 0.98 * len(sample)


@pytest.mark.parametrize("name", ["ordering", "loom"])
def test_every_kind_of_access_is_generated_with_every_ordering(name, programs):
    ops = (op for program in programs(name, 300) for op in ir.walk(program.body))
    found = {access[:2] for op in ops if (access := accesses.access_of(op))}
    assert found == {(kind, o) for kind, orderings in accesses.ORDERINGS.items() for o in orderings}


@pytest.mark.parametrize(
    ("name", "trigger"),
    [("tosa", {"if-in-if"}), ("ordering", {"volatile-read"}), ("loom", {"needs-atomic-order"})],
)
def test_steering_avoids_a_trigger(name, trigger, programs):
    features = registry.load(name).features
    assert any(trigger <= features(program) for program in programs(name, 40))
    assert not any(trigger <= features(program) for program in programs(name, 40, [trigger]))


def test_a_tosa_program_is_valid_but_for_one_capture_or_limit(programs):
    for program in programs("tosa", 100):
        if limits := tosa_levels.exceeded(program):
            assert (len(limits), tosa.captures(program)) == (1, [])
            continue
        tosa.check_types(program)
        captured = {(id(capture.user), capture.value) for capture in tosa.captures(program)}
        assert len(captured) == 1 or (not captured and tosa.examples(program))
        assert not tosa.captures(tosa.without_captures(program))


@each_target
def test_smaller_programs_keep_their_class_and_can_be_stored(name, programs):
    target = registry.load(name)
    for program in programs(name, 6):
        candidates = list(islice(target.smaller(program), 0, None, 9))
        assert candidates
        for candidate in candidates:
            assert candidate != program
            assert target.loads(target.dumps(candidate)) == candidate
            assert bool(tosa.captures(candidate)) == bool(tosa.captures(program))


@each_target
def test_hypothesis_can_make_the_choices(name):
    target = registry.load(name)

    @settings(max_examples=10, derandomize=True, deadline=None, database=None)
    @given(programs(name, known=False))
    def claimed(program):
        assert target.claims(program.model)

    claimed()


def test_a_remembered_line_does_not_carry_an_alias_into_another_file():
    body = 'func.func @f() {\n  %0 = "a.b"() {x = #n} : () -> i32\n  return\n}\n'
    found = [reader.read_one(f"#n = {n} : i64\n{body}").body[0].ops[0].integer("x") for n in (1, 2)]
    assert found == [1, 2]


def test_a_remembered_line_is_read_like_a_new_one():
    text = """func.func @f(%x: i16) {
      %0:2 = "fresh.op"(%x, %1#1) : (i16, i16) -> (i16, i16)
      %1:2 = "fresh.op"(%0#1, %0) : (i16, i16) -> (i16, i16)
      %a, %b = "fresh.op"(%1#0, %x) : (i16, i16) -> (i16, i16)
      return %b : i16
    }"""
    operands = [[v.number for v in op.operands] for op in reader.read_one(text).body[0].ops]
    assert operands == [[0, 3], [2, 1], [4, 0], [6]]


def test_an_error_in_a_later_part_names_its_line_in_the_file():
    _, second = reader.split("func.func private @f()\n// -----\n// a comment\n%0 = ?\n// -----\n")
    with pytest.raises(ValueError, match="line 4"):
        reader.read(second)
