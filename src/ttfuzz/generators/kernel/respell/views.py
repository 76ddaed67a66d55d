"""Blocks that are given more dimensions and lose them again, which must change nothing."""

from dataclasses import replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.policy import Menus, Odds
from ttfuzz.generators.kernel.editing.places import acquired_in
from ttfuzz.generators.kernel.rewriting import each_statement
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

_ELEMENTWISE = ("+", "-", "*")


def there_and_back(block: m.Expr, dims: tuple[int, ...]) -> m.Op:
    return m.Op("squeeze", (m.Op("unsqueeze", (block,), dims),), dims)


def with_views(kernel: m.Kernel, choices: Choices) -> m.Kernel:
    """Only of waited blocks that are stored or are operands of plain arithmetic."""
    acquired = (item for thread in kernel.threads for item in acquired_in(*thread.body))
    waited = {m.Name(item.name) for item in acquired if item.side == "wait"}

    def viewed(expr: m.Expr) -> m.Expr:
        if isinstance(expr, m.Op) and expr.name in _ELEMENTWISE:
            return replace(expr, args=tuple(map(viewed, expr.args)))
        if expr in waited and choices.chance(Odds.use):
            return there_and_back(expr, choices.pick(Menus.view_dims))
        return expr

    return each_statement(kernel, m.Store, lambda store: (tree.map_expressions(store, viewed),))
