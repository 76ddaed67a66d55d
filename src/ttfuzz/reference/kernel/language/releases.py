"""Places the releases that a thread omits.

A block is released after the last statement, at its own level, that uses it or a value computed
from it. A use inside a loop or a branch puts the release after that whole statement, and an unused
block is released at once.
"""

from dataclasses import replace
from itertools import count

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.memo import remembered


@remembered
def with_implicit_releases(thread: m.Thread) -> m.Body:
    """The body with each bare acquisition numbered, and an ImplicitRelease for it."""
    every = list(tree.statements(body := thread.body))
    if m.Acquire not in map(type, every):
        return body
    reserved = {a.name for s in every for a in tree.acquisitions(s) if a.side == "reserve"}
    return _Placer(reserved).place(body, ())[0]


class _Placer:
    def __init__(self, reserved: set[str]) -> None:
        self._reserved = reserved
        self._sites = count(1)

    def place(self, body: m.Body, after: m.Body) -> tuple[m.Body, list[m.Acquire]]:
        """Also returns the acquisitions that `after`, which follows this branch, still names."""
        placed: list[m.Statement] = []
        due: dict[int, list[m.Statement]] = {}
        escaping = []
        for position, statement in enumerate(body):
            acquired = []
            if isinstance(statement, m.Acquire):
                statement = replace(statement, site=next(self._sites))
                acquired.append(statement)
            elif (inner := tree.bodies(statement)) and m.Acquire in map(
                type, tree.inside(statement)
            ):
                goes_on = isinstance(statement, (m.If, m.With))
                following = body[position + 1 :] + after if goes_on else ()
                results = [self.place(each, following) for each in inner]
                statement = tree.with_bodies(statement, *(new for new, _ in results))
                acquired = [acquire for _, escaped in results for acquire in escaped]
            for acquire in acquired:
                rest = body[position + 1 :]
                if self._still_named(acquire.name, rest, after):
                    escaping.append(acquire)
                else:
                    last = position + self._last_use(rest, {acquire.name})
                    due.setdefault(last, []).append(m.ImplicitRelease(acquire.site))
            placed += [statement, *due.pop(position, ())]
        return tuple(placed), escaping

    def _still_named(self, name: str, rest: m.Body, after: m.Body) -> bool:
        naming = tuple(statement for statement in after if name in tree.mentioned(statement))
        if not naming or any(name in _rebound(statement) for statement in rest):
            return False
        for statement in tree.statements(naming):
            if name in tree.names_read(statement):
                return True
            if name in tree.names_bound(statement):
                break
        return False

    def _last_use(self, body: m.Body, derived: set[str]) -> int:
        """How many statements run up to the last use of `derived`, which follows assignments."""
        last = 0
        for position, statement in enumerate(body, 1):
            if derived.isdisjoint(tree.mentioned(statement)):
                continue
            used = not derived.isdisjoint(tree.names_read(statement))
            # `+=` stores into a reserved block at once, but makes any other name a computed value.
            updates = isinstance(statement, m.Update) and statement.name not in self._reserved
            if used and (updates or isinstance(statement, m.Assign | m.Copy)):
                derived.update(tree.names_bound(statement))
            else:
                derived.difference_update(_rebound(statement))
            if isinstance(statement, m.With):
                used |= self._last_use(statement.body, derived) > 0
            elif inner := tree.bodies(statement):
                outcomes = [set(derived) for _ in inner]
                used |= sum(map(self._last_use, inner, outcomes)) > 0
                derived.update(*outcomes)
            if used:
                last = position
        return last


def _rebound(statement: m.Statement) -> tuple[str, ...]:
    return () if isinstance(statement, m.Update) else tree.names_bound(statement)
