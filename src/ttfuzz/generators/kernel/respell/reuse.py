"""Names used again, as people write them. A draft gives every block and index a name of its own."""

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree


def with_reused_names(body: m.Body) -> m.Body:
    """Each `with` and `for` takes over the names of the last one of its kind beside it."""
    last: dict[type, tuple[str, ...]] = {}
    result = []
    for statement in body:
        statement = tree.with_bodies(statement, *map(with_reused_names, tree.bodies(statement)))
        if isinstance(statement, m.With | m.For):
            earlier = last.get(type(statement), ())
            for old, new in zip(tree.names_bound(statement), earlier, strict=False):
                statement = tree.renamed(statement, old, new)
            last[type(statement)] = tree.names_bound(statement)
        result.append(statement)
    return tuple(result)
