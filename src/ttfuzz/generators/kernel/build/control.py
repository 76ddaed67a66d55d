"""Index expressions, conditions, branches and loops."""

from collections.abc import Callable, Sequence

from ttfuzz.generators.kernel.build.draft import COMPUTE, THREADS, Build, Draft, Point, evaluate
from ttfuzz.generators.kernel.build.policy import Menus, Odds, Weights
from ttfuzz.generators.kernel.syntax import for_in, op, plus, times
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import COMPARISONS, crosses_zero

# Tiles that one statement may touch, over all nodes and iterations.
_MOST_WORK = 48
_TRIES = 6

Bounds = tuple[m.Expr, m.Expr, m.Expr]


def _variable(draft: Draft, same_on_all_nodes: bool) -> m.Expr:
    names = [n for n in draft.indices if not (same_on_all_nodes and n in draft.node_dependent)]
    varying = [n for n in names if len({point[n] for point in draft.points}) > 1]
    if varying and not draft.chance(Odds.constant_variable):
        names = varying
    return m.Name(draft.choices.pick(names)) if names else constant(draft, 1)


def constant(draft: Draft, value: int) -> m.Expr:
    """A literal, or a name from the operation's body: the compiler types them differently."""
    if draft.may("captured-constant"):
        name = f"n{value}".replace("-", "_")
        draft.constants[name] = value
        return m.Name(name)
    if value < 0 and "negative-literal" not in draft.policy:
        return op("-", 0, -value)
    return m.Const(value)


def index(draft: Draft, same_on_all_nodes: bool = False) -> m.Expr:
    choices, expr = draft.choices, _variable(draft, same_on_all_nodes)
    if tree.names_in(expr) and draft.may("unary-operator-on-index"):
        expr = op(choices.pick(("minus", "~")), expr)
    if draft.may("comparison-as-number"):
        expr = op("+", expr, op(choices.pick(COMPARISONS), expr, choices.integer(0, 2)))
    while draft.may("index-arithmetic"):
        name = choices.pick(("+", "-", "*", "%", "//", "%", "<<", ">>"))
        name = choices.pick("&|^") if draft.may("bitwise-index") else name
        right: m.Expr = m.Const(choices.integer(2, 3) if name in "%//*" else choices.integer(1, 2))
        if name in "+-*" and choices.chance(Odds.variable_operand):
            right = _variable(draft, same_on_all_nodes)
        lowest = min(draft.values(expr))
        if name in "%//" and "negative-division" in draft.policy:
            expr = plus(expr, -max(lowest + 1, 0))
        elif name in "%//<<>>" and lowest < 0:
            expr = plus(expr, -lowest)
        expr = op(name, expr, right)
    return expr


def _comparison(draft: Draft, same_on_all_nodes: bool) -> m.Expr:
    choices = draft.choices
    # Where there are pipes, the compiler has to be able to tell which nodes take a branch.
    plain = "pipe" in draft.policy and not same_on_all_nodes
    if plain and choices.chance(Odds.coordinate_test):
        left: m.Expr = m.Name(choices.pick(("x", "y")))
    else:
        left = index(draft, same_on_all_nodes or plain)
    if not plain and choices.chance(Odds.variable_compared):
        return op(choices.pick(COMPARISONS), left, _variable(draft, same_on_all_nodes))
    return op(choices.pick(COMPARISONS), left, constant(draft, choices.pick(draft.values(left))))


def condition(draft: Draft, same_on_all_nodes: bool = False, always: bool = False) -> m.Expr:
    """Mostly one that holds at some points and not at others."""
    for _ in range(_TRIES):
        test = _comparison(draft, same_on_all_nodes)
        if "pipe" not in draft.policy and draft.may("boolean-operator"):
            name = draft.choices.pick(("and", "or", "not"))
            operands = [test] if name == "not" else [test, _comparison(draft, same_on_all_nodes)]
            test = op(name, *operands)
        outcomes = set(draft.values(test))
        must_hold = always or len(draft.points) == 1
        if outcomes == {True} and (must_hold or draft.chance(Odds.always_true)):
            return test
        if not always and (len(outcomes) == 2 or draft.chance(Odds.one_sided_test)):
            return test
    return op(">=", "x", 0) if always else test


def _depends_on_node(draft: Draft, *exprs: m.Expr) -> bool:
    tests_net = any(isinstance(p, m.NetTest) for expr in exprs for p in tree.subexpressions(expr))
    return tests_net or not draft.node_dependent.isdisjoint(tree.names_in(*exprs))


def _inside(
    draft: Draft, kind: str, points: list[Point], uniform: bool, build: Build
) -> list[m.Body]:
    outer = draft.points, draft.indices, draft.uniform
    draft.points, draft.indices = points, list(draft.indices)
    draft.uniform &= uniform
    draft.regions.append(kind)
    bodies = draft.collect(build)
    draft.regions.pop()
    draft.points, draft.indices, draft.uniform = outer
    return bodies


def branch(
    draft: Draft,
    test: m.Expr,
    then: Build,
    otherwise: Build = lambda: None,
    holds: Callable[[Point], bool] | None = None,
) -> None:
    """`holds` stands in for a condition that is no arithmetic."""
    taken = [holds(point) if holds else evaluate(test, point) for point in draft.points]
    uniform = not _depends_on_node(draft, test)
    # The arm that is built first uses up the kernel's size, so either may be.
    arms = {}
    for arm, build in draft.choices.shuffled(((True, then), (False, otherwise))):
        points = [dict(p) for p, outcome in zip(draft.points, taken, strict=True) if outcome == arm]
        arms[arm] = _inside(draft, "if", points, uniform, build)
    for thread, first, second in zip(THREADS, arms[True], arms[False], strict=True):
        own_form = thread != COMPUTE and draft.may("unmatched-control-flow", Odds.inverted_branch)
        if second and (own_form or not first) and (opposite := _opposite(test)):
            draft.emit(thread, m.If(opposite, second, first))
        elif first or second:
            draft.emit(thread, m.If(test, first, second))


def _opposite(test: m.Expr) -> m.Expr | None:
    opposites = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
    if isinstance(test, m.Op) and test.name in opposites:
        return m.Op(opposites[test.name], test.args)
    return None


def counted(trips: int) -> Bounds:
    return m.Const(0), m.Const(trips), m.Const(1)


def _trips(bounds: Bounds, point: Point) -> range:
    return range(*(evaluate(bound, point) for bound in bounds))


def _draw_bounds(draft: Draft, same_on_all_nodes: bool) -> Bounds:
    choices = draft.choices
    step = choices.pick(Menus.loop_steps) if draft.may("loop-step") else 1
    trips = 0 if draft.may("zero-trips") else choices.pick(Menus.trips)
    if trips and draft.may("nested-4"):
        trips = 2  # Leaves work for the loops inside to run more than once.
    elif draft.may("long-loop"):
        trips = choices.pick(Menus.long_trips)
    length = max(trips * step - choices.integer(0, step - 1), 0)
    start = choices.pick(Menus.loop_starts) if draft.may("loop-start") else 0
    if draft.may("negative-bound"):
        start = -trips * step - choices.integer(1, 3)
    if draft.may("loop-crosses-zero"):
        start = -choices.integer(1, 2)
    if draft.may("negative-step"):
        return constant(draft, start + length), constant(draft, start), constant(draft, -step)
    ends = [constant(draft, start), constant(draft, start + length)]
    outer = [name for name in draft.loop_indices if name not in draft.node_dependent]
    names = outer * ("outer-index-bound" in draft.policy)
    if "node-bound" in draft.policy and not same_on_all_nodes:
        names += ["x", "y"]
    if names and choices.chance(Odds.variable_bound):
        variable = m.Name(choices.pick(names))
        from_zero = -min(draft.values(variable))
        for end in choices.pick(((1,), (0,), (0, 1))):
            offset = (start, start + choices.integer(0, length))[end]
            ends[end] = plus(variable, from_zero + offset)
    return ends[0], ends[1], m.Const(step)


def bounds(draft: Draft, same_on_all_nodes: bool = False, never_empty: bool = False) -> Bounds:
    tiles = draft.policy.shape[0] * draft.policy.shape[1]
    for _ in range(_TRIES):
        drawn = _draw_bounds(draft, same_on_all_nodes)
        ranges = [_trips(drawn, point) for point in draft.points]
        if (
            sum(map(len, ranges)) <= max(_MOST_WORK // tiles, 2 * len(ranges) * (not draft.regions))
            and (all(ranges) or not never_empty)
            and ("loop-crosses-zero" in draft.policy or not any(map(crosses_zero, ranges)))
        ):
            return drawn
    return counted(1 + (len(draft.points) * tiles <= _MOST_WORK))


def loop(draft: Draft, limits: Bounds, build: Build) -> None:
    name = draft.name("i")
    points = [point | {name: i} for point in draft.points for i in _trips(limits, point)]
    uniform = not _depends_on_node(draft, *limits)
    if not uniform:
        draft.node_dependent.add(name)

    def body() -> None:
        draft.indices.append(name)
        draft.loop_indices.append(name)
        build()
        draft.loop_indices.pop()

    for thread, inner in enumerate(_inside(draft, "for", points, uniform, body)):
        if not inner:
            continue
        fixed = all(isinstance(limit, m.Const) for limit in limits)
        if thread != COMPUTE and fixed and draft.may("unmatched-control-flow", Odds.recounted_loop):
            draft.emit(thread, _recounted(draft, name, _trips(limits, {}), inner))
        else:
            draft.emit(thread, m.For(name, *limits, inner))


def repeat(draft: Draft, count: int, build: Build) -> None:
    if count == 1:
        build()
    else:
        loop(draft, counted(count), build)


def _recounted(draft: Draft, name: str, trips: range, body: m.Body) -> m.For:
    """The same iterations, counted another way."""
    counter, first = draft.name("j"), draft.choices.integer(0, 2)
    value = plus(times(m.Name(counter), trips.step), trips.start - first * trips.step)
    return for_in(counter, range(first, first + len(trips)), m.Assign(name, value), *body)


def _run(statements: Sequence[m.Statement], point: Point) -> None:
    """Brings a point past statements that only compute indices."""
    for statement in statements:
        match statement:
            case m.Assign(name, value):
                point[name] = evaluate(value, point)
            case m.If(test, then, otherwise):
                _run(then if evaluate(test, point) else otherwise, point)
            case m.For(name, start, stop, step, body):
                for trip in _trips((start, stop, step), point):
                    point[name] = trip
                    _run(body, point)


def define_index(draft: Draft) -> None:
    """Give every thread a new index, perhaps rebound in a branch or a loop."""
    name, first, other = draft.name("k"), index(draft), index(draft)
    form = draft.choices.weighted(
        {
            "plain": 1,
            "recomputed": Weights.rare_index * ("recomputed-index" in draft.policy),
            "if": Weights.rebound_index * ("index-rebound-in-if" in draft.policy),
            "both": Weights.rare_index * ("name-first-bound-in-both-branches" in draft.policy),
            "index": Weights.rare_index * ("loop-index-outlives-loop" in draft.policy),
            "for": Weights.rebound_index * ("index-rebound-in-loop" in draft.policy),
        }
    )
    if draft.may("literal-rebound-to-index"):
        first = m.Const(draft.choices.integer(0, 2))
    statements = _definition(draft, form, m.Assign(name, first), m.Assign(name, other))
    for point in draft.points:
        _run(statements, point)
    parts = (e for s in tree.statements(statements) for e in tree.expressions(s))
    if _depends_on_node(draft, *parts):
        draft.node_dependent.add(name)
    draft.indices.append(name)
    for thread in THREADS:
        draft.emit(thread, *statements)


def _definition(draft: Draft, form: str, first: m.Assign, other: m.Assign) -> m.Body:
    name, choices = first.name, draft.choices
    match form:
        case "if":
            return first, m.If(condition(draft), (other,))
        case "both":
            return (m.If(condition(draft), (other,), (first,)),)
        case "for":
            counter, limits = draft.name("i"), bounds(draft)
            update = op("+", name, counter if draft.chance(Odds.step_by_counter) else 1)
            if draft.may("rebound-in-loop-without-reading"):
                update = op("+", counter, 1)
            return first, m.For(counter, *limits, (m.Assign(name, update),))
        case "index":
            # A loop's index has the name of an older one, and is read after the loop.
            count, limits = draft.name("k"), bounds(draft, never_empty=True)
            loop = m.For(name, *limits, (m.Assign(count, op("+", count, 1)),))
            return first, m.Assign(count, m.Const(0)), loop, m.Assign(name, op("+", name, count))
        case "recomputed":
            # One expression twice, with its operand rebound in between: the two are not the same.
            operand, before = draft.name("k"), draft.name("k")
            twice = op(choices.pick("+*"), operand, choices.integer(2, 3))
            rebound = m.Assign(operand, op("+", operand, choices.integer(1, 3)))
            opening = m.Assign(operand, first.value), m.Assign(before, twice)
            return *opening, rebound, m.Assign(name, op("+", before, twice))
    return (first,)
