"""Numbers that come from outside the threads: from a factory, a global, or a tensor's shape."""

from dataclasses import replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.policy import Policy
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, tree

# In the order in which a script defines them.
_PLACES: dict[str, m.Origin] = {
    "global-constant": "global",
    "factory": "factory",
    "captured-list": "list",
}


def with_captures(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    kinds = [kind for kind in (*_PLACES, "tensor-shape", "grid-size") if kind in policy]
    if not kinds or "captured-constant" in policy.barred:
        return kernel
    kernel, found = _with_names(kernel, len(kinds), choices), dict(kernel.origins)
    free = choices.shuffled([pair for pair in kernel.constants if pair[0] not in found])
    for kind, (name, value) in zip(choices.shuffled(kinds) * 2, free, strict=False):
        if kind in _PLACES:
            found[name] = _PLACES[kind]
        elif isinstance(value, int):
            found[name] = _formula(kernel, kind, value, choices)
    rank = {"global": 0, "factory": 1}
    constants = sorted(kernel.constants, key=lambda pair: rank.get(str(found.get(pair[0])), 2))
    ordered = tuple((name, found[name]) for name, _ in constants if name in found)
    return replace(kernel, constants=tuple(constants), origins=ordered)


def _formula(kernel: m.Kernel, kind: str, value: int, choices: Choices) -> m.Expr:
    """One that gives the value as it stands, if there is one."""
    options: list[m.Expr] = [m.Name(name) for name in origins.GRID_NAMES]
    if kind == "tensor-shape":
        options = [
            op("//", origins.size_of(tensor.name, len(tensor.shape) - back), tensor.tile[-back])
            for tensor in kernel.tensors
            for back in (1, 2)[: len(tensor.shape)]
        ]
    known = origins.sizes(kernel.grid, kernel.tensors)
    return choices.pick([o for o in options if origins.value_of(o, known) == value] or options)


def _liftable(statement: m.Statement) -> list[m.Expr]:
    """The ends of a loop, where a slice starts, and the numbers in a block's expression."""
    if isinstance(statement, m.For):
        return [statement.stop]
    if isinstance(statement, m.Store):
        parts = (part for part in tree.subexpressions(statement.value) if isinstance(part, m.Op))
        return [arg for part in parts for arg in part.args]
    pairs = (zip(tiles.starts, tiles.stops, strict=True) for tiles in tree.slices(statement))
    return [start for each in pairs for start, stop in each if stop is None]


def _with_names(kernel: m.Kernel, count: int, choices: Choices) -> m.Kernel:
    """Some literals become constants, those of loops first."""
    by_loops = sorted(tree.all_statements(kernel), key=lambda s: not isinstance(s, m.For))
    literals = (e for statement in by_loops for e in _liftable(statement) if isinstance(e, m.Const))
    numbers = [literal for literal in dict.fromkeys(map(_typed, literals)) if literal[0] >= 0]
    chosen = choices.shuffled(numbers[: count + 1])[:count]
    names = {
        number: f"size{serial}" if number[1] else f"factor{serial}"
        for serial, number in enumerate(chosen)
    }

    def lifted(statement: m.Statement) -> m.Body:
        own = _liftable(statement)

        def named(expr: m.Expr) -> m.Expr:
            is_chosen = isinstance(expr, m.Const) and _typed(expr) in names
            if is_chosen and any(expr is each for each in own):
                return m.Name(names[_typed(expr)])  # type: ignore[arg-type]
            return expr

        return (tree.map_expressions(statement, lambda e: tree.transform(e, named)),)

    added = ((name, value) for (value, _), name in names.items())
    return replace(tree.rewrite_kernel(kernel, lifted), constants=(*kernel.constants, *added))


def _typed(literal: m.Const) -> tuple[int | float, bool]:
    """Python takes 1 and 1.0 for the same key."""
    return literal.value, isinstance(literal.value, int)
