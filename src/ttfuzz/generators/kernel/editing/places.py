"""Finding things in a kernel, and the position of a statement, for edits of that one statement."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

D = TypeVar("D", m.Buffer, m.Tensor, m.Net)


@dataclass(slots=True)
class Place:
    kernel: m.Kernel
    thread: int
    # The statement around it, and which of that one's bodies it is in.
    outer: "Place | None"
    arm: int
    siblings: m.Body
    position: int

    @property
    def statement(self) -> m.Statement:
        return self.siblings[self.position]

    @property
    def following(self) -> m.Body:
        return self.siblings[self.position + 1 :]

    def regions(self) -> m.Body:
        """The statements around it, from the outside in."""
        return (*self.outer.regions(), self.outer.statement) if self.outer else ()

    def replaced(self, *new: m.Statement, count: int = 1) -> m.Kernel:
        """The kernel with `count` statements from here on replaced."""
        body = (*self.siblings[: self.position], *new, *self.siblings[self.position + count :])
        if not self.outer:
            return tree.with_thread(self.kernel, self.thread, body)
        arms = list(tree.bodies(self.outer.statement))
        arms[self.arm] = body
        return self.outer.replaced(tree.with_bodies(self.outer.statement, *arms))

    def changed(self, **fields: Any) -> m.Kernel:
        return self.replaced(replace(self.statement, **fields))


def places(kernel: m.Kernel, *kinds: type) -> list[Place]:
    """Every statement, or those of these kinds, the outermost of all threads first."""
    found: list[Place] = []

    def add(thread: int, outer: Place | None, arm: int, body: m.Body) -> None:
        found.extend(Place(kernel, thread, outer, arm, body, i) for i in range(len(body)))

    for position, thread in enumerate(kernel.threads):
        add(position, None, 0, thread.body)
    for place in found:
        for arm, body in enumerate(tree.bodies(place.statement)):
            add(place.thread, place, arm, body)
    return [place for place in found if isinstance(place.statement, kinds)] if kinds else found


def named(declarations: Iterable[D], name: str) -> D:
    return next(each for each in declarations if each.name == name)


def acquired_in(*body: m.Statement) -> Iterator[m.Acquire]:
    return (item for statement in tree.statements(body) for item in tree.acquisitions(statement))


def copies_on_pipes(*body: m.Statement) -> bool:
    return any(isinstance(each, m.Copy) and not tree.slices(each) for each in tree.statements(body))


def local_names(kernel: m.Kernel) -> set[str]:
    return {name for each in tree.all_statements(kernel) for name in tree.names_bound(each)}


def saved_tensors(kernel: m.Kernel) -> set[str]:
    ends = (each.destination for each in tree.all_statements(kernel) if isinstance(each, m.Copy))
    return {end.tensor for end in ends if isinstance(end, m.Slice)}
