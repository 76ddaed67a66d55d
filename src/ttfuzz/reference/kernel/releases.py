"""Places the releases that a thread omits.

A block is released after the last statement, at its own level, that uses it or a value computed
from it. A use inside a loop or a branch puts the release after that whole statement, and an unused
block is released at once.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import tree


def settled(body: m.Body) -> m.Body:
    """The body with each bare acquisition numbered, and a Settle for it."""
    return _place(body, (), count(1))[0]


def _place(body: m.Body, after: m.Body, sites: Iterator[int]) -> tuple[m.Body, list[m.Acquire]]:
    """Also returns the acquisitions that `after`, which follows this branch, still names."""
    placed: list[m.Statement] = []
    due: dict[int, list[m.Statement]] = {}
    escaping = []
    for position, statement in enumerate(body):
        rest = body[position + 1 :]
        acquired = []
        if isinstance(statement, m.Acquire):
            statement = replace(statement, site=next(sites))
            acquired.append(statement)
        elif inner := tree.bodies(statement):
            following = rest + after if isinstance(statement, m.If | m.With) else ()
            results = [_place(each, following, sites) for each in inner]
            statement = tree.with_bodies(statement, *(new for new, _ in results))
            acquired = [acquire for _, escaped in results for acquire in escaped]
        for acquire in acquired:
            if _still_named(acquire.name, rest, after):
                escaping.append(acquire)
            else:
                last = position + _last_use(rest, {acquire.name})
                due.setdefault(last, []).append(m.Settle(acquire.site))
        placed += [statement, *due.pop(position, ())]
    return tuple(placed), escaping


def _still_named(name: str, rest: m.Body, after: m.Body) -> bool:
    if not after or any(name in _rebound(statement) for statement in rest):
        return False
    for statement in tree.statements(after):
        if name in tree.names_read(statement):
            return True
        if name in tree.names_bound(statement):
            return False
    return False


def _rebound(statement: m.Statement) -> tuple[str, ...]:
    return () if isinstance(statement, m.Update) else tree.names_bound(statement)


def _last_use(body: m.Body, derived: set[str]) -> int:
    """How many statements run up to the last use of `derived`, which follows the assignments."""
    last = 0
    for position, statement in enumerate(body, 1):
        used = not derived.isdisjoint(tree.names_read(statement))
        if used and isinstance(statement, m.Assign | m.Copy):
            derived.update(tree.names_bound(statement))
        else:
            derived.difference_update(_rebound(statement))
        if isinstance(statement, m.With):
            used |= _last_use(statement.body, derived) > 0
        elif inner := tree.bodies(statement):
            outcomes = [set(derived) for _ in inner]
            used |= sum(map(_last_use, inner, outcomes)) > 0
            derived.update(*outcomes)
        if used:
            last = position
    return last
