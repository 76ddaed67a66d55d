"""Walking and rewriting statements without a case for each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from operator import is_
from typing import TYPE_CHECKING, Any, TypeAlias, assert_never, get_args

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.memo import remembered

# Every statement is in a group below or has a case of its own, or else mypy says so.
_Bare: TypeAlias = m.Coordinates | m.Acquire | m.Release | m.Await | m.Print | m.ImplicitRelease
_Simple: TypeAlias = _Bare | m.Assign | m.Update | m.Store | m.RawWrite | m.Copy
_WithoutExpressions: TypeAlias = _Bare | m.With | m.OnPipes | m.Signpost
_WithOneBody: TypeAlias = m.With | m.For | m.OnPipes | m.Signpost
# For the hottest loops, where a test of many classes would be slow.
_SIMPLE = frozenset(get_args(_Simple))
_NOTHING = frozenset[str]()
_NAMING_FIELDS = ("name", "block", "source", "destination", "index")


def bodies(statement: m.Statement) -> tuple[m.Body, ...]:
    if type(statement) in _SIMPLE:
        return ()
    if isinstance(statement, m.If):
        return (statement.then, statement.otherwise)
    if TYPE_CHECKING:
        assert not isinstance(statement, _Simple)
    return (statement.body,) if isinstance(statement, _WithOneBody) else assert_never(statement)


def with_bodies(statement: m.Statement, *new: m.Body) -> m.Statement:
    if all(map(is_, new, bodies(statement))):
        return statement
    if isinstance(statement, m.If):
        return m.If(statement.condition, *new, line=statement.line)
    if isinstance(statement, m.With):
        return m.With(statement.items, *new, line=statement.line)
    assert isinstance(statement, _WithOneBody)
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
    if isinstance(statement, m.Copy):
        return tuple([e for s in slices(statement) for e in s.starts + s.stops if e])
    if isinstance(statement, (m.Assign, m.Store, m.Update)):
        return (statement.value,)
    if isinstance(statement, m.If):
        return (statement.condition,)
    if isinstance(statement, m.For):
        return (statement.start, statement.stop, statement.step)
    if isinstance(statement, m.RawWrite):
        return (*statement.position, statement.value)
    return () if isinstance(statement, _WithoutExpressions) else assert_never(statement)


def map_expressions(statement: m.Statement, change: Callable[[m.Expr], m.Expr]) -> m.Statement:
    def in_slice(old: m.Slice) -> m.Slice:
        starts = tuple(map(change, old.starts))
        return m.Slice(old.tensor, starts, tuple(s and change(s) for s in old.stops))

    if isinstance(statement, _WithoutExpressions):
        return statement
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
    assert_never(statement)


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
    if isinstance(statement, (m.Acquire, m.With, m.ImplicitRelease, m.OnPipes, m.Signpost)):
        return _NOTHING
    if isinstance(statement, m.Release):
        return frozenset((statement.block,))
    names = names_in(*expressions(statement))
    if isinstance(statement, m.Copy):
        names.update(e for e in (statement.source, statement.destination) if isinstance(e, str))
    elif isinstance(statement, (m.Store, m.RawWrite)):
        names.add(statement.block)
    elif isinstance(statement, m.Update):
        names.add(statement.name)
    elif isinstance(statement, m.Await):
        names.add(statement.handle)
    elif isinstance(statement, m.Print):
        names.update(item.id for item in statement.items if isinstance(item, m.Name))
    elif isinstance(statement, m.Coordinates):
        names.update(filter(None, [statement.pipe]))
    elif not isinstance(statement, (m.Assign, m.If, m.For)):
        assert_never(statement)
    return frozenset(names)


def names_bound(statement: m.Statement) -> tuple[str, ...]:
    if isinstance(statement, (m.Acquire, m.Assign, m.Update)):
        return (statement.name,)
    if isinstance(statement, m.Copy):
        return (statement.handle,) if statement.handle else ()
    if isinstance(statement, (m.Release, m.Store, m.If, m.Await, m.ImplicitRelease, m.RawWrite)):
        return ()
    if isinstance(statement, m.With):
        return tuple([item.name for item in statement.items])
    if isinstance(statement, m.For):
        return (statement.index,)
    if isinstance(statement, m.Coordinates):
        return (statement.x, statement.y)
    if isinstance(statement, m.OnPipes):
        return (statement.pipe,)
    return () if isinstance(statement, (m.Print, m.Signpost)) else assert_never(statement)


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
