"""From a reproducer that checks itself, the stored form of its kernel."""

import ast
import copy


def unwrapped(module: ast.Module) -> ast.Module:
    """Without the checks, and with each tensor written out in the call that is given it."""
    statements = [
        each
        for node in module.body
        for each in (node.body if isinstance(node, ast.Try) else [node])
    ]
    made: dict[str, ast.Call] = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call() as call):
                made[name] = _with_data(call, made)
            case ast.Expr(ast.Call(ast.Name()) as call):
                _write_out(call, made)
    return ast.Module(statements, [])


def _with_data(call: ast.Call, made: dict[str, ast.Call]) -> ast.Call:
    match call:
        case ast.Call(ast.Attribute(_, "from_torch"), [ast.Name(data)]) if data in made:
            call = copy.copy(call)
            call.args = [made[data]]
    return call


def _write_out(call: ast.Call, made: dict[str, ast.Call]) -> None:
    left = dict(made)
    for position, argument in enumerate(call.args):
        if isinstance(argument, ast.Name) and argument.id in left:
            named = ast.NamedExpr(argument, left.pop(argument.id))
            call.args[position] = ast.copy_location(named, argument)
