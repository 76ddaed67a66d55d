"""The features of branches, loops, indices and names."""

from collections.abc import Callable
from itertools import combinations

from ttfuzz.reference.kernel.analysis.outline import Event, Outline
from ttfuzz.reference.kernel.analysis.queries import is_truth_value
from ttfuzz.reference.kernel.features.scopes import COMPUTE, KERNEL, THREAD, events, values
from ttfuzz.reference.kernel.features.table import RUN, Outlines, define, feature
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SCALAR_OPERATORS

BRANCH, LOOP, REGION = events("if"), events("for"), events("if", "for")
_ARITHMETIC = (name for name in SCALAR_OPERATORS if name not in (*COMPARISONS, "and", "or", "not"))
_MERGE = values("if-merge", "loop-merge")


def _arms(event: Event) -> m.Body:
    return tree.bodies(event.statement)[1]


def _depends_on(op: str) -> Callable[[Event], bool]:
    return lambda event: any(op in value.ops for value in event.values)


def _is_nested(depth: int) -> Callable[[Event], bool]:
    return lambda event: sum(r.kind in ("for", "then", "else") for r in event.path) >= depth - 1


def _headers(outline: Outline) -> list[object]:
    return [(event.kind, event.value.expr) for event in outline.of("if", "for")]


# fmt: off
feature("if", BRANCH, bool, ordinary=True, share=70)
feature("for", LOOP, bool, ordinary=True, share=80)
feature("loop-step", LOOP, lambda event: tree.expressions(event.statement)[2] != m.Const(1),
        share=35, words=("control", "a loop's step is not 1"))
feature("loop-start", LOOP, lambda event: tree.expressions(event.statement)[0] != m.Const(0),
        share=40, words=("control", "a loop does not start at 0"))
feature("nested-2", REGION, _is_nested(2), words=("control", "branches or loops are nested"))
feature("nested-3", REGION, _is_nested(3))
feature("nested-4", REGION, _is_nested(4), share=22, odds=0.7)
feature("else", BRANCH, _arms, words=("control", "an `if` has an `else`"))
feature("else-if", BRANCH, lambda event: [*map(type, _arms(event))] == [m.If], share=25)
feature("branch-in-compute", COMPUTE, lambda outline: outline.of("if"),
        words=("control", "the compute thread branches"))
feature("loop-in-compute", COMPUTE, lambda outline: outline.of("for"),
        words=("control", "the compute thread has a loop"))
feature("control-flow-in-data-movement", THREAD, lambda o: not o.computes and o.of("if", "for"),
        ordinary=True)
feature("control-flow-in-every-thread", KERNEL, lambda each: all(o.of("if", "for") for o in each),
        ordinary=True)
feature("node-condition", BRANCH, _depends_on("node"), ordinary=True)
feature("index-condition", BRANCH, _depends_on("index"), ordinary=True)
feature("node-bound", LOOP, _depends_on("node"), share=40)
feature("outer-index-bound", LOOP, _depends_on("index"), share=65, helpful="for")
feature("zero-trips", RUN, lambda run: run.skips_a_loop,
        share=30, odds=0.15, words=("trips", "a loop runs zero times"))
feature("negative-bound", RUN, lambda run: any(min(bounds[:2]) < 0 for bounds in run.loops),
        share=25, odds=0.35)
feature("divergent-nodes", RUN,
        lambda run: len({tuple(run.paths[n]) for n in run.kernel.nodes}) > 1, ordinary=True)
feature("boolean-operator", values("and", "or", "not"), bool, share=35, odds=0.35)
feature("index-arithmetic", values(*_ARITHMETIC), bool, ordinary=True, share=50, odds=0.4)
feature("value-rebound-in-loop", _MERGE, lambda v: (v.kind, v.op) == ("tiles", "loop-merge"),
        share=15, words=("names", "a value is rebound in a loop"))
feature("value-rebound-in-if", _MERGE, lambda v: (v.kind, v.op) == ("tiles", "if-merge"),
        odds=0.8, aim="named-value")
feature("index-rebound-in-if", _MERGE, lambda v: (v.kind, v.op) == ("int", "if-merge"),
        share=28, words=("names", "an index is rebound under an `if`"))
feature("index-rebound-in-loop", _MERGE, lambda v: (v.kind, v.op) == ("int", "loop-merge"),
        share=15, odds=0.6, words=("names", "an index is rebound in a loop"))
feature("name-escapes-region", THREAD, lambda outline: outline.escaped,
        declinable=True, words=("names", "a name that a branch or loop binds is read after it"))
feature("index-updated-in-place", events("assign"),
        lambda e: isinstance(e.statement, m.Update) and e.value.kind != "tiles", declinable=True)
feature("float-equality", values("==", "!=", "<=", ">="), lambda test: test.args[0].kind == "float",
        declinable=True)
# fmt: on


@define(KERNEL, ordinary=True, share=50, only_in_threads=True)
def unmatched_control_flow(outlines: Outlines) -> bool:
    own = [header for each in outlines if each.computes for header in _headers(each)]
    return any(header not in own for o in outlines if not o.computes for header in _headers(o))


@define(THREAD, ordinary=True, share=18)
def reused_name(outline: Outline) -> bool:
    opened = [tree.names_bound(event.statement) for event in outline.of("acquire", "for")]
    return len(set(opened)) < len(opened)


@define(THREAD, share=20)
def recomputed_index(outline: Outline) -> bool:
    named = [e.value for e in outline.of("assign") if e.value.kind == "int"]
    return any(
        part.args[0] is not earlier.args[0] and part.expr == earlier.expr and part.args[0] in named
        for earlier, later in combinations(named, 2)
        for part in later.args
        if part.args and earlier.args
    )


@define(THREAD, declinable=True)
def index_as_condition(outline: Outline) -> bool:
    """`if x % 2:`, where the front end asks for a comparison."""
    tested = [event.value for event in outline.of("if")]
    tested += [arg for value in outline.applying("and", "or") for arg in value.args]
    return not all(map(is_truth_value, tested))
