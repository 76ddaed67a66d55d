"""Edits for the reducer that take away calls, idioms, prints and signposts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from ttfuzz.generators.kernel.editing.places import Place, places
from ttfuzz.reference.kernel.language import call_sequence, tree
from ttfuzz.reference.kernel.language import model as m


def ornaments(kernel: m.Kernel) -> int:
    """Counts what these edits take away that is neither a call nor a statement."""
    statements = list(tree.all_statements(kernel))
    prints = (s for s in statements if isinstance(s, m.Print))
    return (
        len(kernel.idioms)
        + len(kernel.origins)
        + sum(len(call.tensors) for call in kernel.earlier_calls)
        + sum(len(s.items) + len(s.options) for s in prints)
        + sum(isinstance(s, m.Acquire) and s.name.startswith(m.INLINE) for s in statements)
    )


def fewer_calls(kernel: m.Kernel) -> Iterator[m.Kernel]:
    """Each call alone, then each pair in order, then all but one."""
    each = call_sequence.each_call(kernel)
    for count in sorted({1, 2, len(each) - 1}.intersection(range(1, len(each)))):
        yield from (call_sequence.in_turn(kept[::-1]) for kept in combinations(each[::-1], count))


def plainer_spelling(kernel: m.Kernel) -> Iterator[m.Kernel]:
    unmarked = tree.map_threads(kernel, tree.without_signposts)
    silent = tree.map_threads(unmarked, tree.without_prints)
    yield replace(tree.map_threads(silent, _with_named_blocks), idioms=frozenset(), origins=())
    yield from (silent, unmarked, tree.map_threads(kernel, tree.without_prints))
    yield tree.map_threads(kernel, _with_named_blocks)
    yield from (replace(kernel, idioms=kernel.idioms - {each}) for each in sorted(kernel.idioms))
    for origin in kernel.origins:
        yield replace(kernel, origins=tuple(each for each in kernel.origins if each != origin))
    for place in places(kernel, m.Signpost, m.Print):
        yield from _plainer(place)


def _plainer(place: Place) -> Iterator[m.Kernel]:
    match place.statement:
        case m.Signpost(_, body):
            yield place.replaced(*body)
        case m.Print(items, declared, options):
            for position in range(len(items) * (len(items) + bool(declared) > 1)):
                yield place.changed(items=items[:position] + items[position + 1 :])
            for option in options if items or declared else options[1:]:
                yield place.changed(options=tuple(each for each in options if each != option))


def _with_named_blocks(body: m.Body) -> m.Body:
    def named(statement: m.Statement) -> m.Body:
        for name in sorted({*tree.names_read(statement), *tree.names_bound(statement)}):
            if name.startswith(m.INLINE):
                statement = tree.renamed(statement, name, name.replace(m.INLINE, "block_"))
        return (statement,)

    return tree.rewrite(body, named)
