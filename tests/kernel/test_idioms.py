"""Kernels spelt as people write them: stored, compiled, reduced and probed."""

from dataclasses import replace

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import idiom_specimens, storing
from ttfuzz.generators.kernel.shrink.plainer import plainer_spelling
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, tree
from ttfuzz.reference.kernel.meaning import meaning

TARGET = KernelTarget()
SPELLINGS = {
    "factory": "def make_kernel(",
    "captured-list": " = sizes[0]",
    "captured-tuple": "shape=block_shape",
    "tensor-shape": ".shape[",
    "grid-size": "ttl.grid_size(dims=2)",
    "auto-grid": 'grid="auto"',
    "full-grid": 'grid="full"',
    "grid-function": "grid=lambda",
    "global-net": "\nnet0 = ttl.PipeNet(",
    "block-shape": ".shape",
    "torch-dtype": "dtype=torch.",
    "multicast-to-line": "slice(",
    "lambda-callback": "(lambda pipe",
    "acquire-in-expression": "()",
    "range-of-one-tile": "[x:x + 1, ",
    "signpost": "with ttl.signpost(",
    "print": "    print(",
}


def having(feature, steering=Steering()):  # noqa: B008 - it is immutable
    return TARGET.generate(SeededChoices(feature), replace(steering, wanted=frozenset({feature})))


@pytest.mark.parametrize("feature", SPELLINGS)
def test_an_idiom_is_written_read_back_and_dropped(feature):
    kernel = having(feature)
    assert SPELLINGS[feature] in TARGET.dumps(kernel)
    assert TARGET.loads(TARGET.dumps(kernel)) == kernel
    assert feature in TARGET.features(TARGET.tidy(kernel))
    alone = replace(kernel, earlier_calls=())
    plain = next(TARGET.smaller(alone))
    assert plain == next(plainer_spelling(alone)) and feature not in TARGET.features(plain)
    assert meaning(plain).leftovers() == meaning(alone).leftovers()


def test_the_release_compiles_each_idiom_rightly(session, around_known_bugs):
    kernels = [having(feature, around_known_bugs) for feature in SPELLINGS]
    judgements = session.judge(kernels)
    assert {judgement.verdict for judgement in judgements} == {Verdict.PASS}
    assert sum(judgement.compared for judgement in judgements) >= len(kernels) - 3


def test_an_older_release_is_seen_to_lack_idioms(session, session_of):
    specimens = idiom_specimens()
    assert all(name in TARGET.features(kernel) for name, kernel in specimens.items())
    assert not session.lacking(frozenset(specimens))
    lacking = session_of("1.0.4").lacking(frozenset(specimens))
    assert {"full-grid", "block-shape", "is-active"} <= lacking
    assert lacking.isdisjoint({"auto-grid", "print", "signpost"})


def test_work_is_shared_out_unevenly_and_every_item_is_done():
    kernel = having("full-grid")
    written = meaning(kernel).run.tensors[kernel.tensors[-1].name].written
    working = {node for (node, _), queue in meaning(kernel).run.queues.items() if queue.pushed}
    assert 1 < len(working) < len(kernel.nodes)
    on_smaller_chip = replace(kernel, earlier_calls=(m.Call(grid=(3, 2)),))
    (other,) = meaning(on_smaller_chip).earlier
    assert other.run.tensors[kernel.tensors[-1].name].written.keys() == written.keys()


def test_a_formula_stays_true_when_its_tensor_changes():
    once = m.For("i", m.Const(0), m.Name("n"), m.Const(1), ())
    plain = tree.map_threads(storing(), lambda body: (replace(once, body=body),))
    formula = op("//", origins.size_of("inp", 1), 32)
    kernel = replace(plain, constants=(("n", 1),), origins=(("n", formula),))
    assert "n = inp.shape[1] // 32 - 2\n" in TARGET.dumps(kernel)
    assert TARGET.loads(TARGET.dumps(kernel)) == kernel


def test_blocks_are_acquired_inside_a_statement_only_in_the_order_of_their_use():
    first, second = (m.Acquire(f"{m.INLINE}{n}", b, "wait") for n, b in ((1, "left"), (2, "right")))

    def text(*operands):
        store = m.Store("o", op("-", *(each.name for each in operands)))
        body = (m.With((m.Acquire("o", "dst", "reserve"),), (first, second, store)),)
        return TARGET.dumps(tree.with_thread(storing(), 0, body))

    assert "o.store(left.wait() - right.wait())" in text(first, second)
    assert f"{first.name} = left.wait()" in text(second, first)


@pytest.mark.parametrize(
    ("old", "new"),
    [("get_absolute_logical_y()", "get_absolute_logical_x()"), ('DPRINT("node', '(void)(0, "')],
)
def test_a_wrong_or_missing_print_is_caught(session, old, new):
    shown = m.Coordinates("x", "y"), m.Print(("node", m.Name("x"), m.Name("y")))
    plain = storing(before_store=shown)
    on_first = m.Coordinates("x", "y"), m.If(op("==", "x", 0), plain.threads[2].body)
    job = session.prepare(replace(tree.with_thread(plain, 2, on_first), grid=(2, 1)))
    threads = tuple(replace(t, cpp=t.cpp.replace(old, new)) for t in job.compiled.threads)
    faulty = replace(job, compiled=replace(job.compiled, threads=threads))
    right, wrong = session.finish([job, faulty])
    assert (right.verdict, wrong.symptom) == (Verdict.PASS, "misprint")


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        ("a * a + a", "a @ a + a", True),
        ("a * a + a", "a + a", False),
        ("print(b)", "print(a)", False),
        ("    with late.wait() as b:\n    ", "with late.wait() as b:\n", False),
    ],
)
def test_only_a_print_that_fusion_lifts_has_that_trigger(session, bugs, old, new, is_refused):
    (bug,) = (each for each in bugs if each.entry.id == "print-after-fused-store")
    assert old in bug.source
    kernel = TARGET.loads(bug.source.replace(old, new))
    (judgement,) = session.judge([kernel])
    assert judgement.verdict is (Verdict.WRONG_REJECT if is_refused else Verdict.PASS)
    assert (bug.entry.id in TARGET.features(kernel)) == is_refused


def test_a_printed_index_that_a_branch_binds_again_may_be_declined(kernel, session):
    body = "x, y = ttl.node(dims=2)\nv = y\nif y == 0:\n    v = y\nprint(v)\n"
    program = kernel(body + "with src.wait() as a, dst.reserve() as o:\n    o.store(a)")
    assert "print-of-computed-value" in TARGET.features(program)
    assert session.judge([program])[0].verdict is Verdict.PASS
