"""An operation that has no thread functions. A compiler reads its body, and never calls it.

This reads the script's own source, and nothing that the compiler made of it, so that a compiler
which expands a call wrongly is caught.
"""

import ast
import contextlib
import copy
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from . import scripts

_THREADS = {"compute", "datamovement"}
_RESOURCES = {"make_dataflow_buffer_like", "make_dfb", "make_tensor_backed_dfb", "Pipe", "PipeNet"}


@dataclass
class Body:
    # With the operations that it calls written out, and without its declarations.
    function: ast.FunctionDef
    # What its free names stand for.
    values: dict[str, Any]
    calls_others: bool


def _parsed(function: Callable[..., Any]) -> ast.FunctionDef:
    lines, first = inspect.getsourcelines(function)
    is_indented = lines[0][:1].isspace()
    module = ast.parse("if True:\n" * is_indented + "".join(lines))
    ast.increment_lineno(module, first - 1 - is_indented)
    return next(node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))


def _called(node: ast.AST) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def is_one(function: Callable[..., Any]) -> bool:
    """Older compilers run the body, which may get its threads from a function that it calls."""
    try:
        nodes = list(ast.walk(_parsed(function)))
    except (OSError, TypeError, SyntaxError, StopIteration):
        return False
    inner = [node for node in nodes[1:] if isinstance(node, ast.FunctionDef)]
    scope, calls = _scope(function), [node for node in nodes if isinstance(node, ast.Call)]
    marks = {_called(call) for call in calls if not _callee(call, scope)}
    if any(node.decorator_list for node in inner) or marks & _THREADS:
        return False
    return any(_called(c) in ("wait", "reserve", "copy") or _callee(c, scope) for c in calls)


def _scope(function: Callable[..., Any]) -> dict[str, Any]:
    plain = inspect.unwrap(function)
    scope = dict(plain.__globals__)
    for name, cell in zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # Never assigned.
            scope[name] = cell.cell_contents
    return scope


def _callee(call: ast.Call, scope: dict[str, Any]) -> Callable[..., Any] | None:
    value = scope.get(call.func.id) if isinstance(call.func, ast.Name) else None
    return next((written for each, written in scripts.written.items() if each is value), None)


def _is_declaration(node: ast.stmt) -> bool:
    if not (isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)):
        return False
    calls = (part for part in ast.walk(node.value) if isinstance(part, ast.Call))
    return any(_called(call) in _RESOURCES for call in calls)


def _bound(function: ast.FunctionDef) -> set[str]:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return names | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}


def read(call: scripts.Call) -> Body:
    """Evaluates the declarations of buffers and nets, as a compiler does."""
    function, scope = _parsed(call.function), _scope(call.function)
    expansion = _Expansion(scope, inspect.getfile(inspect.unwrap(call.function)))
    function.body = expansion.of(function.body) or [ast.Pass(lineno=function.lineno)]
    keywords = {name: value for name, value in call.keywords.items() if name != "options"}
    scope.update(inspect.signature(call.function).bind(*call.arguments, **keywords).arguments)
    for declaration in expansion.declarations:
        exec(compile(ast.Module([declaration], []), expansion.file, "exec"), scope)
    function.decorator_list, function.returns = [], None
    function.args = ast.arguments([], [], None, [], [], None, [])
    named = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    declared = {node.id for each in expansion.declarations for node in each.targets}  # type: ignore[attr-defined]
    free = (named | declared) - _bound(function)
    values = {name: value for name, value in scope.items() if name in free}
    return Body(function, values, expansion.calls > 0)


class _Expansion:
    def __init__(self, scope: dict[str, Any], file: str) -> None:
        self._scope, self.file = scope, file
        self.declarations: list[ast.Assign] = []
        self.calls = 0

    def of(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return list(itertools.chain.from_iterable(map(self._statement, statements)))

    def _statement(self, node: ast.stmt) -> Iterator[ast.stmt]:
        call = node.value if isinstance(node, ast.Expr) else None
        if isinstance(node, ast.Assign) and _is_declaration(node):
            self.declarations.append(node)
        elif isinstance(call, ast.Call) and (callee := _callee(call, self._scope)):
            yield from self.of(self._written_out(call, callee))
        else:
            for part in ("body", "orelse"):
                if inner := getattr(node, part, None):
                    setattr(node, part, self.of(inner) or [ast.Pass(lineno=node.lineno)])
            yield node

    def _written_out(self, call: ast.Call, callee: Callable[..., Any]) -> list[ast.stmt]:
        """Each parameter becomes its argument, and each other name one of this call's own."""
        self.calls += 1
        function, outside = _parsed(callee), _scope(callee)
        keywords = {str(keyword.arg): keyword.value for keyword in call.keywords}
        meanings = dict(inspect.signature(callee).bind(*call.args, **keywords).arguments)
        own = _bound(function)
        nodes = [node for statement in function.body for node in ast.walk(statement)]
        own.update(node.arg for node in nodes if isinstance(node, ast.arg))
        for name in {node.id for node in nodes if isinstance(node, ast.Name)} | own:
            is_captured = name in outside and not _is_spelling(outside[name])
            if name not in meanings and (name in own or is_captured):
                meanings[name] = ast.Name(fresh := f"{name}__{self.calls}", ast.Load())
                if name not in own:
                    self._scope[fresh] = outside[name]
            elif name not in meanings and name in outside:
                self._scope.setdefault(name, outside[name])
        body = [_Substitution(meanings).visit(statement) for statement in function.body]
        if inspect.getfile(inspect.unwrap(callee)) != self.file:
            for node in (part for statement in body for part in ast.walk(statement)):
                ast.copy_location(node, call)
        return body


def _is_spelling(value: Any) -> bool:
    """Whether it is known by its name, as `ttl` and its functions are."""
    is_operation = any(value is each for each in scripts.written)
    return not is_operation and (inspect.ismodule(value) or callable(value))


class _Substitution(ast.NodeTransformer):
    def __init__(self, meanings: dict[str, Any]) -> None:
        self._meanings = meanings

    def _renamed(self, name: str) -> str:
        return str(getattr(self._meanings.get(name), "id", name))

    def visit_Name(self, node: ast.Name) -> ast.AST:
        new = copy.deepcopy(self._meanings.get(node.id, node))
        if isinstance(new, ast.Name):
            new.ctx = node.ctx
        return ast.copy_location(new, node)  # type: ignore[no-any-return]

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.arg = self._renamed(node.arg)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name = self._renamed(node.name)
        return self.generic_visit(node)
