from dataclasses import replace
from itertools import product

import pytest

from ttfuzz.generators.kernel.fixed.arrangements import Step, arrangements
from ttfuzz.generators.kernel.fixed.small import kernel_of, small_kernels
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.meaning import meaning, run_draft
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script

ACQUIRE = Step("acquire")
SIMPLE = [Step(*each) for each in product(("acquire", "use", "release", "halve"), "abc")]


def every_text(size):
    """With names for the blocks, and with no regard to sense."""
    if not size:
        yield ()
    for first in range(1, size + 1):
        heads = SIMPLE if first == 1 else [Step("for", body=body) for body in every_text(first - 1)]
        for then in range(1, first):
            arms = product(every_text(then), every_text(first - 1 - then))
            heads = [*heads, *(Step("if", 0, *pair) for pair in arms)]
        yield from ((head, *rest) for head, rest in product(heads, every_text(size - first)))


def by_position(steps, scope=()):
    """Raises ValueError for a name that is not in scope, or is so twice."""
    for step in steps:
        if step.kind in ("if", "for"):
            yield Step(step.kind, 0, *(tuple(by_position(body, scope)) for body in step[2:]))
        elif step.kind != "acquire":
            yield Step(step.kind, scope.index(step.block))
        elif step.block in scope:
            raise ValueError
        else:
            scope += (step.block,)
            yield ACQUIRE


def paths(steps, scope=(), body=None, before=()):
    """Each as its events: a kind, a block, the blocks in scope, and the body that it is in."""
    body = body or object()
    if not steps:
        yield before
        return
    step, rest = steps[0], steps[1:]
    if step.kind == "if":
        ways = [way for arm in step[2:] for way in paths(arm, scope)]
    elif step.kind == "for":
        ways = [one + two for one in paths(step.body, scope) for two in paths(step.body, scope)]
    else:
        scope += ((object(), body),) * (step.kind == "acquire")
        ways = [((step.kind, scope[-1 if step.kind == "acquire" else step.block], scope, body),)]
    for way in ways:
        yield from paths(rest, scope, body, before + way)


def is_sound(path, side):
    released, halved, taken, spoilt, filled, blocks = (set() for _ in range(6))
    for kind, block, scope, body in path:
        if kind == "acquire":
            blocks.add(block)
            taken |= halved
        elif block in released:
            return False
        elif kind == "use":
            filled.add(block)
            if block in spoilt | (halved - taken):
                return False
        elif kind == "release":
            released.add(block)
            spoilt.update(older for older in scope[: scope.index(block)] if older[1] is block[1])
            if block in taken or (side == "reserve" and block not in filled):
                return False
        elif side == "reserve" or block in halved or len(scope) > 1 or block[1] is not body:
            return False
        else:
            halved.add(block)
    return side == "wait" or blocks == filled


@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_arrangements_are_those_that_brute_force_finds(size):
    texts = set()
    for text in every_text(size):
        try:
            texts.add(tuple(by_position(text)))
        except ValueError:
            continue
    for side in ("wait", "reserve"):
        found = [t for t in texts if "use" in repr(t) and all(is_sound(p, side) for p in paths(t))]
        assert sorted(arrangements(side, size)) == sorted(found)


def test_each_is_another_kernel_with_a_result_to_compare():
    kernels = list(small_kernels(4))
    assert len(set(kernels)) == len(kernels) == 406
    assert kernels[:46] == list(small_kernels(3))
    larger = small_kernels(6)
    for kernel in (*kernels, *(larger[n] for n in range(0, len(larger), 1249))):
        found = meaning(kernel)
        assert found.violation in ("", "read-after-partial-pop")
        assert any(tensor.written for tensor in found.run.tensors.values())
    assert all(from_script(script(kernel)) == kernel for kernel in kernels[::9])


def test_conditions_go_every_way_and_loops_repeat():
    use = (Step("use"),)
    branch, loop = Step("if", 0, use), Step("for", body=(Step("if", 0, use),))
    kernel = kernel_of((ACQUIRE, branch, branch, branch, loop), "compute", "wait")
    alone = replace(kernel, threads=kernel.threads[:1])
    ways = set(map(tuple, run_draft(alone).paths.values()))
    both = (True, False)
    assert ways == {(a, b, c, 3, d, not d, d) for a, b, c, d in product(both, repeat=4)}


@pytest.mark.parametrize(
    ("release", "kind", "steps", "feature"),
    [
        # A block that is used after a later acquisition is popped too early.
        ("1.0.4", "compute", (ACQUIRE, ACQUIRE, Step("use", 0), Step("use", 1)), "held-blocks"),
        # A partial release hides that a block is still held when a loop acquires again.
        (
            "1.1.6",
            "datamovement",
            (ACQUIRE, Step("halve"), Step("for", body=(ACQUIRE,)), Step("use")),
            "illegal:read-after-partial-pop",
        ),
    ],
)
def test_reported_bugs_lie_among_them(session_of, release, kind, steps, feature):
    assert any(steps in iter(arrangements("wait", size)) for size in (4, 5))
    kernel = kernel_of(steps, kind, "wait")
    assert feature in TRIGGERS.features(meaning(kernel))
    assert session_of(release).judge([kernel])[0].verdict.is_bug


def test_the_smallest_are_all_right(session):
    kernels = list(small_kernels(3))
    plain = [k for k in kernels if not TRIGGERS.features(meaning(k)) & TRIGGERS.hard]
    assert len(plain) > 20
    assert {judgement.verdict for judgement in session.judge(plain)} == {Verdict.PASS}
