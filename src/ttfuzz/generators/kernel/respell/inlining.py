"""Blocks that are acquired inside the one statement that uses them."""

from dataclasses import replace
from itertools import count

from ttfuzz.generators.choices import Choices
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

_ODDS = 0.7


def with_inline_acquisitions(body: m.Body, choices: Choices) -> m.Body:
    """Takes the place of a `with` around one statement, whose releases are then omitted."""
    serials = count(1)

    def in_body(statements: m.Body) -> m.Body:
        result: list[m.Statement] = []
        for statement in statements:
            items, inner = _opened(statement)
            if (order := _order_of_use(items, inner)) and choices.chance(_ODDS):
                (user,) = inner
                for item in order:
                    name = f"{m.INLINE}{next(serials)}"
                    result.append(replace(item, name=name))
                    user = tree.renamed(user, item.name, name)
                result.append(user)
            else:
                result.append(tree.with_bodies(statement, *map(in_body, tree.bodies(statement))))
        return tuple(result)

    return in_body(body)


def _opened(statement: m.Statement) -> tuple[list[m.Acquire], m.Body]:
    """What a nest of `with` statements acquires, and its innermost body."""
    items, body = list[m.Acquire](), (statement,)
    while len(body) == 1 and isinstance(body[0], m.With):
        items, body = [*items, *body[0].items], body[0].body  # type: ignore[assignment]
    return items, body


def _order_of_use(items: list[m.Acquire], body: m.Body) -> list[m.Acquire]:
    """Empty unless the body is one statement that names each block, of its own buffer, once."""
    match body:
        case (m.Store(block, value),):
            parts = list(tree.subexpressions(value))
            names = [block, *(part.id for part in parts if isinstance(part, m.Name))]
            names += [part.dtype_of for part in parts if isinstance(part, m.Op)] * 2
        case (m.Copy(source, destination, True, None),):
            names = [end for end in (source, destination) if isinstance(end, str)]
        case _:
            return []
    is_plain = len({item.buffer for item in items}) == len(items)
    if is_plain and all(names.count(item.name) == 1 for item in items):
        return sorted(items, key=lambda item: names.index(item.name))
    return []
