"""Each of main's diagnostics is due for a kernel with its feature, and not for one next to it."""

import ast
from dataclasses import replace

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import storing
from ttfuzz.generators.kernel.fixed.unconstructed import unconstructed
from ttfuzz.harness.engine.workers.new_refusals import ACCEPTED, revised
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.refusals import judge_failure
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.rules.signatures import declinable_in_definition
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script

RARE = {feature: script(kernel) for feature, kernel in unconstructed(SeededChoices(0)).items()}
PLAIN = script(storing(m.Op("+", (m.Name("a"), m.Name("b")))))
UNICAST = RARE["opaque-pipe-guard"]


def edited(source, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in source
        source = source.replace(old, new, 1)
    return source


def wide(value):
    kernel = storing(value)
    return script(
        replace(kernel, tensors=tuple(replace(t, dtype="float32") for t in kernel.tensors))
    )


def reacquiring(*arms):
    """The reader loads a second block into `left`, which compute waits for in a branch."""
    again = m.With((m.Acquire("c", "left", "wait"),), ())
    branch = m.If(m.Op("==", (m.Name("x"), m.Const(0))), (*arms[0], again), arms[1])
    kernel = storing(after_store=(m.Coordinates("x", "y"), branch, *arms[2]))
    compute, reader, writer = kernel.threads
    reader = replace(reader, body=(*reader.body, reader.body[0]))
    return script(replace(kernel, threads=(compute, reader, writer)))


A, POP = m.Name("a"), (m.Release("a", "pop"),)
TWO_LOADS = """\
        first = left.reserve()
        second = left.reserve()
        ttl.copy(inp[0, 0], first).wait()
        ttl.copy(inp[0, 1], second).wait()
        with right.reserve()"""
ONE_LOAD = PLAIN[
    PLAIN.index("        with left.reserve()") : PLAIN.index(
        " as slot:\n            ttl.copy(inp[0, 1]"
    )
]
RECEIVING = "        net.if_dst(receive_2)\n"


def in_branch(condition):
    defined = UNICAST[UNICAST.index("        def receive_2") : UNICAST.index(RECEIVING)] + RECEIVING
    inner = "".join(f"        {line}" for line in defined.splitlines(keepends=True))
    opening = f"        for i in range(1):\n            if {condition}:\n"
    return edited(UNICAST, defined, opening + inner)


@pytest.mark.parametrize(
    ("words", "refused", "next_to_it"),
    [
        (
            "has incompatible unpack modes",
            wide(m.Op("+", (m.Op("@", (A, m.Name("b"))), m.Op("neg", (A,))))),
            wide(m.Op("+", (m.Op("*", (A, m.Name("b"))), m.Op("neg", (A,))))),
        ),
        ("block is still acquired", reacquiring((), (), POP), reacquiring(POP, POP, ())),
        (
            "through one write pointer",
            edited(PLAIN, ONE_LOAD, TWO_LOADS),
            RARE["receive-posted-twice"],
        ),
        (
            "pop must follow all uses under the acquiring condition",
            RARE["conditional-block-outlived"],
            edited(RARE["conditional-block-outlived"], "            a.pop()\n", ""),
        ),
        (
            "address sequences are not proven equal",
            RARE["multicast-to-unequal-addresses"],
            edited(
                RARE["multicast-to-unequal-addresses"],
                "incoming.reserve() as own",
                "left.reserve() as own",
            ),
        ),
        ("cannot prove a one-to-one", in_branch("i == 0"), in_branch("net.is_dst()")),
        ("may overwrite an outstanding posted address", RARE["receive-posted-twice"], UNICAST),
    ],
    ids=lambda text: text if "\n" not in text else "",
)
def test_a_refusal_is_accepted_only_by_mains_rule(words, refused, next_to_it):
    def in_a_gate(source):
        judgement = judge_failure(meaning(from_script(source)), CompileFailure("diagnostic", words))
        right = Judgement(Verdict.PASS, compared=True)
        return revised(judgement, right, (), KernelTarget.deliberate_refusals)

    assert in_a_gate(refused).symptom == ACCEPTED
    assert in_a_gate(next_to_it).verdict is Verdict.WRONG_REJECT


@pytest.mark.parametrize(
    ("definition", "features"),
    [
        ("def f(a, *, n=1): pass", ["parameter-with-default"]),
        ("def f(*tensors):\n if x: return", ["variadic-parameters", "operation-returns"]),
        ("def f(a, *, n):\n def thread(): return", []),
    ],
)
def test_what_a_definition_may_be_declined_for(definition, features):
    assert list(declinable_in_definition(ast.parse(definition).body[0])) == features
