"""Walking and rewriting statements without a case for each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import is_
from typing import Any, NamedTuple, assert_never, get_args

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.memo import remembered

_NAMING_FIELDS = ("name", "block", "source", "destination", "index")


class _Parts(NamedTuple):
    """Where one kind of statement has the names that it binds, and all that it reads."""

    binds: Callable[[Any], tuple[str, ...]] = lambda _: ()
    reads: Callable[[Any], tuple[m.Expr, ...]] = lambda _: ()
    # The names that it reads outside any expression.
    names: Callable[[Any], Iterable[str]] = lambda _: ()


_PARTS: dict[type, _Parts] = {
    m.Coordinates: _Parts(binds=lambda s: (s.x, s.y), names=lambda s: filter(None, [s.pipe])),
    m.Assign: _Parts(binds=lambda s: (s.name,), reads=lambda s: (s.value,)),
    m.Update: _Parts(lambda s: (s.name,), lambda s: (s.value,), lambda s: [s.name]),
    m.Acquire: _Parts(binds=lambda s: (s.name,)),
    m.With: _Parts(binds=lambda s: tuple([item.name for item in s.items])),
    m.Release: _Parts(names=lambda s: [s.block]),
    m.Store: _Parts(reads=lambda s: (s.value,), names=lambda s: [s.block]),
    m.RawWrite: _Parts(reads=lambda s: (*s.position, s.value), names=lambda s: [s.block]),
    m.Copy: _Parts(
        binds=lambda s: (s.handle,) if s.handle else (),
        reads=lambda s: tuple([e for end in slices(s) for e in end.starts + end.stops if e]),
        names=lambda s: [end for end in (s.source, s.destination) if isinstance(end, str)],
    ),
    m.Await: _Parts(names=lambda s: [s.handle]),
    m.If: _Parts(reads=lambda s: (s.condition,)),
    m.For: _Parts(binds=lambda s: (s.index,), reads=lambda s: (s.start, s.stop, s.step)),
    m.OnPipes: _Parts(binds=lambda s: (s.pipe,)),
    m.Print: _Parts(names=lambda s: [item.id for item in s.items if isinstance(item, m.Name)]),
    m.Signpost: _Parts(),
    m.ImplicitRelease: _Parts(),
}
assert _PARTS.keys() == {*get_args(m.Statement)}
_SIMPLE = frozenset(kind for kind in _PARTS if kind is not m.If and not hasattr(kind, "body"))


def bodies(statement: Any) -> tuple[m.Body, ...]:
    if type(statement) in _SIMPLE:
        return ()
    return (statement.then, statement.otherwise) if type(statement) is m.If else (statement.body,)


def with_bodies(statement: m.Statement, *new: m.Body) -> m.Statement:
    if all(map(is_, new, bodies(statement))):
        return statement
    if isinstance(statement, m.If):
        return m.If(statement.condition, *new, line=statement.line)
    if isinstance(statement, m.With):
        return m.With(statement.items, *new, line=statement.line)
    assert isinstance(statement, m.For | m.OnPipes | m.Signpost)
    return replace(statement, body=new[0])


def statements(body: m.Body) -> Iterator[m.Statement]:
    """Every statement, in source order, at any depth."""
    return iter(_flattened(body))


def _flattened(body: m.Body) -> list[m.Statement]:
    found = []
    for statement in body:
        found.append(statement)
        if type(statement) not in _SIMPLE:
            found += inside(statement)
    return found


@remembered
def inside(region: m.Statement) -> list[m.Statement]:
    """The statements of its bodies, at any depth."""
    return _flattened(sum(bodies(region), ()))


def rewrite(body: m.Body, change: Callable[[m.Statement], m.Body]) -> m.Body:
    """Replace each statement, innermost first, with what `change` returns for it."""
    new: list[m.Statement] = []
    for statement in body:
        if type(statement) not in _SIMPLE:
            inner = [rewrite(each, change) for each in bodies(statement)]
            statement = with_bodies(statement, *inner)
        new += change(statement)
    # What did not change is shared, which makes it quick to compare.
    return body if len(new) == len(body) and all(map(is_, new, body)) else tuple(new)


def map_threads(kernel: m.Kernel, change: Callable[[m.Body], m.Body]) -> m.Kernel:
    return replace(kernel, threads=tuple(with_body(t, change(t.body)) for t in kernel.threads))


def with_body(thread: m.Thread, body: m.Body) -> m.Thread:
    """The same thread if it is the same body, so that what is known of it stays."""
    return thread if body is thread.body else m.Thread(thread.name, thread.kind, body, thread.file)


def rewrite_kernel(kernel: m.Kernel, change: Callable[[m.Statement], m.Body]) -> m.Kernel:
    return map_threads(kernel, lambda body: rewrite(body, change))


def with_thread(kernel: m.Kernel, position: int, body: m.Body) -> m.Kernel:
    threads = list(kernel.threads)
    threads[position] = with_body(threads[position], body)
    return replace(kernel, threads=tuple(threads))


def all_statements(kernel: m.Kernel) -> Iterator[m.Statement]:
    return chain.from_iterable(_flattened(thread.body) for thread in kernel.threads)


def acquisitions(statement: m.Statement) -> tuple[m.Acquire, ...]:
    if isinstance(statement, m.With):
        return statement.items
    return (statement,) if isinstance(statement, m.Acquire) else ()


def slices(statement: m.Statement) -> list[m.Slice]:
    if not isinstance(statement, m.Copy):
        return []
    return [end for end in (statement.source, statement.destination) if isinstance(end, m.Slice)]


def map_slices(statement: m.Statement, change: Callable[[m.Slice], m.Slice]) -> m.Statement:
    if not isinstance(statement, m.Copy):
        return statement
    ends = (statement.source, statement.destination)
    source, destination = (end if isinstance(end, str) else change(end) for end in ends)
    return m.Copy(source, destination, statement.waited, statement.handle)


def expressions(statement: m.Statement) -> tuple[m.Expr, ...]:
    """The statement's own expressions, without those of its bodies."""
    return _PARTS[type(statement)].reads(statement)


def operations(statement: m.Statement) -> list[m.Op]:
    """Those in its own expressions, at any depth."""
    return [op for e in expressions(statement) for op in subexpressions(e) if isinstance(op, m.Op)]


def map_expressions(statement: m.Statement, change: Callable[[m.Expr], m.Expr]) -> m.Statement:
    def in_slice(old: m.Slice) -> m.Slice:
        starts = tuple(map(change, old.starts))
        return m.Slice(old.tensor, starts, tuple(s and change(s) for s in old.stops))

    match statement:
        case m.Assign() | m.Update() | m.Store():
            return replace(statement, value=change(statement.value))
        case m.RawWrite(block, position, value):
            return m.RawWrite(block, tuple(map(change, position)), change(value))
        case m.If(condition, then, otherwise):
            return m.If(change(condition), then, otherwise)
        case m.For(index, start, stop, step, body):
            return m.For(index, change(start), change(stop), change(step), body)
        case m.Copy():
            return map_slices(statement, in_slice)
    assert not expressions(statement)
    return statement


def subexpressions(expr: m.Expr) -> Iterator[m.Expr]:
    yield expr
    if isinstance(expr, m.Op):
        for arg in expr.args:
            yield from subexpressions(arg)


def transform(expr: m.Expr, change: Callable[[m.Expr], m.Expr]) -> m.Expr:
    """Apply `change` to each subexpression, innermost first."""
    if isinstance(expr, m.Op):
        args = tuple(transform(arg, change) for arg in expr.args)
        expr = m.Op(expr.name, args, expr.dims, expr.shape, expr.dtype, expr.dtype_of, expr.options)
    return change(expr)


def substitute(body: m.Body, name: str, value: m.Expr) -> m.Body:
    def in_expression(expr: m.Expr) -> m.Expr:
        return transform(expr, lambda e: value if e == m.Name(name) else e)

    return rewrite(body, lambda statement: (map_expressions(statement, in_expression),))


def renamed(whole: m.Statement, old: str, new: str) -> m.Statement:
    """Wherever it binds or uses the name of a block or an index, at any depth."""

    def rename(part: Any) -> m.Body:
        fields: dict[str, Any] = {f: new for f in _NAMING_FIELDS if getattr(part, f, None) == old}
        if isinstance(part, m.With):
            fields["items"] = rewrite(part.items, rename)
        return (replace(part, **fields) if fields else part,)

    return rewrite(substitute((whole,), old, m.Name(new)), rename)[0]


def names_in(*exprs: m.Expr) -> set[str]:
    names, pending = set(), list(exprs)
    for expr in pending:
        if isinstance(expr, m.Op):
            pending += expr.args
        elif isinstance(expr, m.Name):
            names.add(expr.id)
        elif not isinstance(expr, (m.Const, m.NetTest)):
            assert_never(expr)
    return names


@remembered
def names_read(statement: m.Statement) -> frozenset[str]:
    """The thread's own names that the statement reads, without those of its bodies."""
    parts = _PARTS[type(statement)]
    return frozenset((*names_in(*parts.reads(statement)), *parts.names(statement)))


def names_bound(statement: m.Statement) -> tuple[str, ...]:
    return _PARTS[type(statement)].binds(statement)


@remembered
def mentioned(statement: m.Statement) -> frozenset[str]:
    """Every name that it reads or binds, at any depth."""
    inner = [mentioned(each) for body in bodies(statement) for each in body]
    return names_read(statement).union(names_bound(statement), *inner)


def without_signposts(body: m.Body) -> m.Body:
    if m.Signpost not in map(type, _flattened(body)):
        return body
    return rewrite(body, lambda s: s.body if isinstance(s, m.Signpost) else (s,))


def without_prints(body: m.Body) -> m.Body:
    return rewrite(body, lambda s: () if isinstance(s, m.Print) else (s,))


def without_unread_names(body: m.Body) -> m.Body:
    """Drops assignments that nothing depends on, and the regions that this leaves empty."""
    while True:
        every, read = _flattened(body), set[str]()
        for statement in every:
            names = names_read(statement)
            read |= names - {statement.name} if isinstance(statement, m.Assign) else names

        def keep(statement: m.Statement, read: set[str] = read) -> m.Body:
            if isinstance(statement, (m.Assign, m.Coordinates)):
                return () if read.isdisjoint(names_bound(statement)) else (statement,)
            if type(statement) in _SIMPLE or isinstance(statement, m.With):
                return (statement,)
            return (statement,) if any(bodies(statement)) else ()

        if all(map(keep, every)):
            return body
        body = rewrite(body, keep)
