"""The expression graphs, which are there to find faults in the allocation of DST."""

from itertools import product

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.graph_functions import flaws, functions_for
from ttfuzz.generators.kernel.fixed.graph_kernels import bundle
from ttfuzz.generators.kernel.fixed.graphs import Graph, Value, graphs, larger_graph
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.meaning import meaning

BLOCK = Value("block")
ARITIES = {"block": 0, "unary": 1, "extremum": 2, "arithmetic": 2}


def first_met(values, at, met):
    for operand in values[at].operands:
        first_met(values, operand, met)
    met.setdefault(at)
    return [*met]


@pytest.mark.parametrize("size", [3, 4, 5])
def test_every_graph_is_listed_once(size):
    found = []
    for count in range(2, size):
        choices = [
            [
                Value(kind, read)
                for kind, n in ARITIES.items()
                for read in product(range(at), repeat=n)
            ]
            for at in range(count)
        ]
        for values in product(*choices):
            if first_met(values, count - 1, {}) == [*range(count)]:
                orders = product(range(count), repeat=size - count)
                found += [Graph(values, stores) for stores in orders if count - 1 in stores]
    assert sorted(graphs(size)) == sorted(found)


def test_functions_are_chosen_so_that_a_wrong_register_shows():
    graph = Graph((BLOCK, Value("unary", (0,)), Value("unary", (1,))), (2,))
    assert flaws(graph, ("", "neg", "abs")) == (False, 1)
    assert flaws(graph, functions_for(graph, multiplies_blocks=False)) == (False, 0)


def test_larger_graphs_overwrite_a_value_that_has_many_readers():
    def has_one(graph):
        reads = [at for value in graph.values for at in value.operands]
        overwritten = (v.operands[0] for v in graph.values if v.kind in ("unary", "extremum"))
        return any(reads.count(at) > 3 for at in overwritten)

    assert sum(has_one(larger_graph(SeededChoices(seed), 6)) for seed in range(100)) > 10


def test_bundles_are_legal_and_most_are_compared(session):
    bundles = [bundle(SeededChoices(seed)) for seed in range(12)]
    assert not any(meaning(each).violation for each in bundles)
    verdicts = [judgement.verdict for judgement in session.judge(bundles)]
    assert Verdict.UNSUPPORTED not in verdicts
    assert verdicts.count(Verdict.PASS) > 8
