"""An operation that is written as one body, and the three threads that the language makes of it.

Block arithmetic goes to compute, a net's `if_src` callbacks to the second data-movement thread, and
all other copies to the first. An acquisition and its release go where the block is used. Indices
and control flow go to every thread that needs them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.errors import Site, Unsupported
from ttfuzz.reference.kernel.language.memo import remembered
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SCALAR_OPERATORS

_COMPUTE, _READER, _WRITER = range(3)
_THREADS: tuple[tuple[str, m.ThreadKind], ...] = (
    ("compute", "compute"),
    ("reader", "datamovement"),
    ("writer", "datamovement"),
)
_Owners: TypeAlias = dict[str, int]


def split(body: m.Body, file: str = "") -> tuple[m.Thread, ...]:
    owners = _owners(body, file)
    return tuple(
        m.Thread(name, kind, tree.without_unread_names(_part(body, thread, owners)), file)
        for thread, (name, kind) in enumerate(_THREADS)
    )


def _outside_callbacks(body: m.Body) -> Iterator[m.Statement]:
    for statement in body:
        yield statement
        if not isinstance(statement, m.OnPipes):
            for inner in tree.bodies(statement):
                yield from _outside_callbacks(inner)


def _free_names(statement: m.Statement) -> frozenset[str]:
    return tree.mentioned(statement) - _bound_names(statement)


def _bound_names(statement: m.Statement) -> set[str]:
    return {name for each in tree.statements((statement,)) for name in tree.names_bound(each)}


def _functions(statement: m.Statement) -> set[str]:
    return {op.name for op in tree.operations(statement)} - {*SCALAR_OPERATORS, "/"}


def _owners(body: m.Body, file: str) -> _Owners:
    """The thread of each block, and of each value that is computed from blocks."""
    statements = list(_outside_callbacks(body))
    acquired = {item.name: item for each in statements for item in tree.acquisitions(each)}
    owners: _Owners = {}
    tiles = set(acquired)
    for statement in statements:
        if isinstance(statement, m.Release | m.With | m.Acquire):
            continue
        callback = isinstance(statement, m.OnPipes)
        used = tiles & (_free_names(statement) if callback else tree.names_read(statement))
        thread = _fixed_thread(statement)
        if thread is None and "raw_element_read" in _functions(statement):
            thread = _READER
        elif thread is None and (used or _functions(statement)):
            thread = _COMPUTE
            used.update(tree.names_bound(statement))
            tiles |= used
        elif thread is None:
            continue
        for name in sorted(used):
            if owners.setdefault(name, thread) != thread:
                raise _unsplittable(f"`{name}`, which several threads use", statement, file)
    for name in sorted(acquired.keys() - owners.keys()):
        raise _unsplittable(f"`{name}`, whose thread no use tells", acquired[name], file)
    return owners


def _unsplittable(what: str, statement: m.Statement, file: str) -> Unsupported:
    error = Unsupported(f"a single body with the block {what}", f"{file}:{statement.line}")
    error.site = Site((0, 0), _THREADS[_COMPUTE][0], statement.line)
    return error


def _fixed_thread(statement: m.Statement) -> int | None:
    if isinstance(statement, m.OnPipes):
        return _WRITER if statement.role == "if_src" else _READER
    if isinstance(statement, m.Copy | m.Await | m.RawWrite):
        return _READER
    return _COMPUTE if isinstance(statement, m.Store) else None


def _thread_of(statement: m.Statement, owners: _Owners) -> int | None:
    """None for what any thread may need."""
    if isinstance(statement, m.Acquire | m.Assign | m.Update):
        return owners.get(statement.name)
    if isinstance(statement, m.Release):
        return owners.get(statement.block)
    return _fixed_thread(statement)


def _part(body: m.Body, thread: int, owners: _Owners) -> m.Body:
    kept: list[m.Statement] = []
    for statement in body:
        if isinstance(statement, m.With):
            items = tuple(item for item in statement.items if owners[item.name] == thread)
            inner = _part(statement.body, thread, owners)
            kept += (m.With(items, inner, line=statement.line),) if items else inner
        elif isinstance(statement, m.If | m.For):
            parts = (_part(inner, thread, owners) for inner in tree.bodies(statement))
            kept.append(tree.with_bodies(statement, *parts))
        elif _thread_of(statement, owners) in (thread, None):
            kept.append(statement)
    return tuple(kept)


@remembered
def joined(kernel: m.Kernel) -> m.Body | None:
    """One body that splits into the kernel's threads, if there is one that compilers take."""
    if len(kernel.threads) != len(_THREADS) or kernel.constants or kernel.named_pipes:
        return None
    compute, reader, writer = (thread.body for thread in kernel.threads)
    body = _interleaved([writer, reader, compute])
    try:
        return body if split(body) == kernel.threads and _is_accepted(body) else None
    except Unsupported:
        return None


def _heading(statement: m.Statement) -> object:
    """Equal for statements of several threads that can be written once."""
    if isinstance(statement, m.If | m.For):
        return tree.names_bound(statement), tree.expressions(statement)
    return statement


def _interleaved(bodies: Sequence[m.Body]) -> m.Body:
    result: list[m.Statement] = []
    waiting = [list(body) for body in bodies]
    while waiting := [rest for rest in waiting if rest]:
        later = [{_heading(statement) for statement in rest[1:]} for rest in waiting]
        ready = (
            rest
            for rest in waiting
            if not any(
                _heading(rest[0]) in headings and _heading(other[0]) != _heading(rest[0])
                for other, headings in zip(waiting, later, strict=True)
            )
        )
        chosen = next(ready, waiting[0])
        heading = _heading(chosen[0])
        first, *twins = (rest.pop(0) for rest in waiting if _heading(rest[0]) == heading)
        if isinstance(first, m.If | m.For):
            arms = zip(*map(tree.bodies, (first, *twins)), strict=True)
            first = tree.with_bodies(first, *map(_interleaved, arms))
        result.append(first)
        waiting = [*(rest for rest in waiting if rest is not chosen), chosen]
    return tuple(result)


def _is_accepted(body: m.Body) -> bool:
    """Compilers tell threads apart by spelling alone, and refuse where that tells too little."""
    statements = list(tree.statements(body))
    if any(map(_is_only_for_threads, statements)):
        return False
    acquired = {item.name for statement in statements for item in tree.acquisitions(statement)}
    if acquired - {name for statement in statements for name in _plain_uses(statement)}:
        return False
    owners = _owners(body, "")
    in_with = [s for each in statements if isinstance(each, m.With) for s in each.body]
    inside = list(tree.statements(tuple(in_with)))
    confined = {name for statement in inside for name in tree.names_bound(statement)}
    for statement in statements:
        is_open = not any(statement is each for each in inside)
        if is_open and isinstance(statement, m.Assign | m.Update) and not _functions(statement):
            # Every thread gets it, so it must read nothing that only one of them has.
            is_sum = isinstance(statement, m.Update) and statement.name in acquired
            if not is_sum and tree.names_read(statement) & (owners.keys() | confined):
                return False
    return True


def _is_only_for_threads(statement: m.Statement) -> bool:
    match statement:
        case m.Copy(handle=str()) | m.RawWrite() | m.Release(tiles=int()):
            return True
    return "raw_element_read" in _functions(statement)


def _plain_uses(statement: m.Statement) -> set[str]:
    if isinstance(statement, m.Copy):
        return set(tree.names_read(statement))
    arithmetic = (op for op in tree.operations(statement) if op.name not in COMPARISONS)
    operands = [arg for op in arithmetic for arg in op.args]
    if isinstance(statement, m.Store | m.Update):
        target = statement.block if isinstance(statement, m.Store) else statement.name
        operands += (m.Name(target), statement.value)
    return {operand.id for operand in operands if isinstance(operand, m.Name)}


def separable(body: m.Body) -> dict[int, list[str]]:
    """The statements that can be operations of their own, each with the thread's names it reads."""
    found = {}
    for position, statement in enumerate(body):
        taken = set[str]().union(*map(tree.mentioned, body[:position] + body[position + 1 :]))
        if tree.bodies(statement) and taken.isdisjoint(_bound_names(statement)):
            found[position] = sorted(_free_names(statement))
    return found


def in_nearest_form(kernel: m.Kernel, form: m.Form) -> m.Kernel:
    """In that form if it can be written so, and otherwise in a plainer one."""
    body = None if form == "threads" else joined(kernel)
    form = "threads" if not body else form if separable(body) else "single-body"
    return kernel if form == kernel.form else replace(kernel, form=form)
