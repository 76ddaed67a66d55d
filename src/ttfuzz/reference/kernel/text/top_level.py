"""Reads what a stored script says outside its operation: the factory, globals and the calls."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ttfuzz.reference.kernel.language.chips import CHIPS, Arch

ARCH_MARK = "# ttfuzz arch:"
# In quotes, the comment is only spoken of.
_MARKED_ARCH = re.compile(
    r"""#(?<!["'`]#)[ \t]*ttfuzz[ \t]+arch[ \t]*:[ \t]*["']?(\w*)""", re.IGNORECASE
)
_TOLD_ARCH = re.compile(
    r"""^[^#\n]*_device_target_arch\s*=[\s(]*lambda\b[^:]*:[\s(]*["'](\w+)""", re.MULTILINE
)


class WrittenCall(NamedTuple):
    node: ast.Call
    # What the operation can name at the time: globals, and the arguments of its factory.
    assigned: dict[str, ast.expr]
    given: dict[str, ast.expr]


def marked_arch(text: str) -> str | None:
    """The word in the first comment that names a chip, which may be no chip's name."""
    return marked[1] if (marked := _MARKED_ARCH.search(text)) else None


def arch_spelled(word: str) -> Arch | None:
    return next((arch for arch, chip in CHIPS.items() if word.lower() in (arch, chip.name)), None)


def arch_named(text: str) -> Arch:
    """The chip that a script names in a comment, or else by telling tt-lang."""
    word = marked_arch(text)
    if word is None and any(arch in text for arch in [*CHIPS][1:]):
        word = told[1] if (told := _TOLD_ARCH.search(text)) else None
    return arch_spelled(word or "") or "blackhole"


def naming_arch(text: str, arch: str) -> str:
    """A script that was judged for another chip than it names must say so, to fail by itself."""
    return text if arch_named(text) == arch else f"{ARCH_MARK} {arch}\n{text}"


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


def unwrapped(module: ast.Module) -> ast.Module:
    """A reproducer without its checks, and with each tensor written out where it is passed."""
    bodies = (node.body if isinstance(node, ast.Try) else [node] for node in module.body)
    statements, made = [each for body in bodies for each in body], dict[str, ast.Call]()
    for statement in statements:
        match statement:
            case ast.Assign(
                [ast.Name(name)], ast.Call(ast.Attribute(_, "from_torch"), [ast.Name(data)]) as call
            ) if data in made:
                filled = ast.Call(call.func, [made[data]], call.keywords)
                made[name] = ast.copy_location(filled, call)
            case ast.Assign([ast.Name(name)], ast.Call() as call):
                made[name] = call
            case ast.Expr(ast.Call(ast.Name(), args)):
                left = dict(made)
                for position, argument in enumerate(args):
                    if isinstance(argument, ast.Name) and argument.id in left:
                        named = ast.NamedExpr(argument, left.pop(argument.id))
                        args[position] = ast.copy_location(named, argument)
    return ast.Module(statements, [])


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
                others = {keyword.arg for keyword in keywords} - {"options"}
                if others or len(args) != len(operation.args.args):
                    raise not_stored(call)
                yield WrittenCall(call, assigned, given)
