"""Reads what a stored script says outside its operation: the factory, globals and the calls."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class WrittenCall:
    node: ast.Call
    # What the operation can name at the time: globals, and the arguments of its factory.
    assigned: dict[str, ast.expr] = field(default_factory=dict)
    given: dict[str, ast.expr] = field(default_factory=dict)


def not_stored(node: ast.stmt | ast.expr) -> ValueError:
    return ValueError(
        f"line {node.lineno}: `{ast.unparse(node).splitlines()[0]}` needs the script to be run; "
        "`ttfuzz reduce` turns any script into the stored form"
    )


def literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError as error:
        raise not_stored(node) from error


def find_operation(module: ast.Module) -> tuple[ast.FunctionDef, ast.Call]:
    """With its decorator. It stands at the top level, or is all that a factory makes."""
    for node in module.body:
        match node:
            case ast.FunctionDef("make_kernel", _, [ast.FunctionDef() as made, ast.Return()]):
                node = made
        match node:
            case ast.FunctionDef(decorator_list=[ast.Call(ast.Attribute(_, "operation")) as call]):
                # One that has no grid is only for others to call.
                if call.args or call.keywords:
                    return node, call
    raise ValueError("no @ttl.operation at the top level")


def find_calls(module: ast.Module, operation: ast.FunctionDef) -> Iterator[WrittenCall]:
    assigned: dict[str, ast.expr] = {}
    given: dict[str, ast.expr] = {}
    for node in module.body:
        match node:
            case ast.Assign([ast.Name(operation.name)], ast.Call(ast.Name(), [], keywords)):
                given = {keyword.arg or "": keyword.value for keyword in keywords}
            case ast.Assign([ast.Name(name)], value):
                assigned = assigned | {name: value}
            case ast.Expr(ast.Call(ast.Name(operation.name), args, keywords) as call):
                if len(args) != len(operation.args.args) or any(
                    keyword.arg != "options" for keyword in keywords
                ):
                    raise not_stored(call)
                yield WrittenCall(call, assigned, given)
