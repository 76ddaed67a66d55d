"""Shortcuts that spare tt-lang the work that it repeats for every kernel.

Each of these replaces something that the compiler calls (Python's `inspect` and `ast`, MLIR's
context and crash notes, `print`). Some compiler may notice, so what they give is only a suspect.
"""

import ast
import functools
import gc
import inspect
import io
import linecache
import sys
from types import FunctionType, MethodType
from typing import Any

from ttl import ir, ttl_api

# Python finds a method far sooner by a name that it has seen before.
_METHODS = {k: sys.intern(f"visit_{k.__name__}") for k in vars(ast).values() if isinstance(k, type)}


def apply() -> None:
    inspect.stack = _stack
    inspect.getsourcelines = functools.partial(_source_lines, inspect.getsourcelines)
    inspect.signature = functools.partial(_signature, inspect.signature, {})
    ast.NodeVisitor.visit = _visit  # type: ignore[assignment]
    ast.NodeVisitor.generic_visit = _visit_children  # type: ignore[assignment]
    sys.stdout = _Discard()
    gc.set_threshold(50_000)
    if getattr(ttl_api, "Context", None) is ir.Context:
        ttl_api.Context = _shared_context
    if native := sys.modules.get("ttl._mlir_libs._ttlang"):
        # It makes a note before each pass, for a crash. We find that pass by running them singly.
        vars(native)["enable_pretty_stack_traces"] = lambda _: None


class _Discard(io.TextIOBase):
    write = staticmethod(len)


def _visit(visitor: ast.NodeVisitor, node: ast.AST) -> Any:
    method = _METHODS.get(type(node)) or f"visit_{type(node).__name__}"
    return (getattr(visitor, method, None) or visitor.generic_visit)(node)


def _visit_children(visitor: ast.NodeVisitor, node: ast.AST) -> None:
    """As the standard one, without its generator: each region is walked once for each around it."""
    for name in node._fields:
        field = getattr(node, name, None)
        for child in field if isinstance(field, list) else (field,):
            if isinstance(child, ast.AST):
                visitor.visit(child)


def _stack(context: int = 1) -> list[inspect.FrameInfo]:
    """Without each frame's source text, to find which Python searches every loaded module."""
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        frames.append(
            inspect.FrameInfo(frame, code.co_filename, frame.f_lineno, code.co_name, None, None)
        )
        frame = frame.f_back  # type: ignore[assignment]
    return frames


def _signature(afresh: Any, known: dict[Any, Any], thing: Any, **options: Any) -> Any:
    """The front end asks for the signature of a visitor method at every node of the syntax tree."""
    if options or not isinstance(thing, MethodType):
        return afresh(thing, **options)
    if thing.__func__ not in known:
        known[thing.__func__] = afresh(thing)
    return known[thing.__func__]


def _source_lines(by_tokens: Any, thing: Any) -> Any:
    """Find the end of a function by indentation, wherever that cannot differ from tokenizing."""
    function = inspect.unwrap(thing)
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        return by_tokens(thing)
    code = function.__code__
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    depth = len(lines[0]) - len(lines[0].lstrip(" ")) if lines else 0
    inside, end = " " * (depth + 1), 0
    for number, line in enumerate(lines):
        if line.isspace():
            continue
        if end and not line.startswith(inside):
            if line.lstrip().startswith(("#", ")", "\t")):
                return by_tokens(thing)
            break
        if end or line.startswith("def ", depth):
            end = number + 1
    text = "".join(lines[:end])
    is_plain = end and not any(mark in text for mark in ("#", "\\", "\t", '"""', "'''"))
    if not is_plain or any(text.count(a) != text.count(b) for a, b in ("()", "[]", "{}")):
        return by_tokens(thing)
    return lines[:end], code.co_firstlineno


@functools.cache
def _shared_context() -> Any:
    """A new context loads every dialect and starts a pool of threads."""
    context = ir.Context()
    context.enable_multithreading(False)
    return context
