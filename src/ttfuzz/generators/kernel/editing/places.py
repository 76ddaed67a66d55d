"""The position of a statement in a kernel, for edits of that one statement."""

from collections.abc import Iterator
from dataclasses import dataclass

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

# From the outside in: a statement's position, and which of its bodies leads on.
Route = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Place:
    thread: int
    route: Route
    position: int
    siblings: m.Body

    @property
    def statement(self) -> m.Statement:
        return self.siblings[self.position]

    def replaced(self, kernel: m.Kernel, *new: m.Statement, count: int = 1) -> m.Kernel:
        """The kernel with `count` statements from here on replaced."""
        body = (*self.siblings[: self.position], *new, *self.siblings[self.position + count :])
        whole = _with_body(kernel.threads[self.thread].body, self.route, body)
        return tree.with_thread(kernel, self.thread, whole)


def _with_body(body: m.Body, route: Route, new: m.Body) -> m.Body:
    if not route:
        return new
    position, arm = route[0]
    inner = list(tree.bodies(body[position]))
    inner[arm] = _with_body(inner[arm], route[1:], new)
    return (*body[:position], tree.with_bodies(body[position], *inner), *body[position + 1 :])


def places(kernel: m.Kernel) -> Iterator[Place]:
    """Every statement, the outermost of all threads first."""
    level: list[tuple[int, Route, m.Body]] = [(i, (), t.body) for i, t in enumerate(kernel.threads)]
    while level:
        found = [Place(t, route, i, body) for t, route, body in level for i in range(len(body))]
        yield from found
        level = [
            (place.thread, (*place.route, (place.position, arm)), inner)
            for place in found
            for arm, inner in enumerate(tree.bodies(place.statement))
        ]
