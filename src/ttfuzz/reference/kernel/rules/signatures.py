"""What an operation's own definition may be declined for. A kernel's model keeps none of it."""

import ast
from collections.abc import Iterator


def declinable_in_definition(operation: ast.FunctionDef) -> Iterator[str]:
    parameters = operation.args
    if parameters.defaults or any(parameters.kw_defaults):
        yield "parameter-with-default"
    if parameters.vararg or parameters.kwarg:
        yield "variadic-parameters"
    if any(map(_returns, operation.body)):
        yield "operation-returns"


def _returns(node: ast.AST) -> bool:
    """A thread or a callback is a function of its own."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    return isinstance(node, ast.Return) or any(map(_returns, ast.iter_child_nodes(node)))
