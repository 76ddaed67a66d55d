"""Names used again, as people write them. A draft gives every block and index a name of its own."""

from dataclasses import replace

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

_NAMING_FIELDS = ("name", "block", "source", "destination")


def with_reused_names(body: m.Body) -> m.Body:
    """Each `with` and `for` takes over the names of the last one of its kind beside it."""
    last: dict[type, tuple[str, ...]] = {}
    result = []
    for statement in body:
        if inner := tree.bodies(statement):
            statement = tree.with_bodies(statement, *map(with_reused_names, inner))
        if isinstance(statement, m.With | m.For):
            earlier = last.get(type(statement), ())
            for old, new in zip(tree.names_bound(statement), earlier, strict=False):
                statement = _renamed(statement, old, new)
            last[type(statement)] = tree.names_bound(statement)
        result.append(statement)
    return tuple(result)


def _renamed(region: m.With | m.For, old: str, new: str) -> m.With | m.For:
    def rename(statement: m.Statement) -> m.Body:
        fields = {field: new for field in _NAMING_FIELDS if getattr(statement, field, None) == old}
        return (replace(statement, **fields) if fields else statement,)  # type: ignore[arg-type]

    body = tree.rewrite(tree.substitute(region.body, old, m.Name(new)), rename)
    if isinstance(region, m.For):
        return replace(region, index=new, body=body)
    return m.With(tuple(replace(a, name=new) if a.name == old else a for a in region.items), body)
