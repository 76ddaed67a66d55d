"""Run a script as `__main__`, with each call of an operation handed to a function of ours."""

import contextlib
import functools
import inspect
import linecache
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import ttl
from ttl import ttl_api
from ttl._src import ttl_ast

from .channel import Message
from .virtual_ttnn.tensor import Tensor

_DEVICE_QUERIES = ("_require_device", "get_min_remaining_l1_for_device")
_DETECT_ARCHITECTURE = getattr(ttl_api, "_device_target_arch", None)


@dataclass
class Call:
    # The function as written, the same as tt-lang decorated it, and the decorator's arguments.
    function: Callable[..., Any]
    operation: Callable[..., Any]
    settings: Message
    arguments: tuple[Any, ...]
    keywords: Message

    @property
    def tensors(self) -> list[Tensor]:
        return [argument for argument in self.arguments if isinstance(argument, Tensor)]

    @property
    def body(self) -> CodeType:
        code: CodeType = inspect.unwrap(self.function).__code__
        return code

    @property
    def place(self) -> str:
        """Where the operation is defined."""
        return f"{self.body.co_filename}:{self.body.co_firstlineno}"

    @property
    def folder(self) -> Path:
        return Path(self.body.co_filename).parent

    def ask_the_device(self) -> None:
        """A script with no device tells tt-lang the architecture. Now it can find out itself.

        A script that hides the architecture gets what tt-lang then does, as it would on a chip.
        """
        told = getattr(ttl_api, "_device_target_arch", None)
        if told and told is not _DETECT_ARCHITECTURE and told(self.arguments):
            ttl_api._device_target_arch = _DETECT_ARCHITECTURE


_handlers: list[Callable[[Call], Any]] = []
# The function as written, for each operation that the script has defined.
written: "weakref.WeakKeyDictionary[Any, Callable[..., Any]]" = weakref.WeakKeyDictionary()


def replace_everywhere(original: Any, replacement: Any) -> None:
    """Under each name by which tt-lang's modules export it."""
    for name in ("ttl", "ttl.ttl", "ttl.ttl_api"):
        for attribute, value in list(getattr(sys.modules.get(name), "__dict__", {}).items()):
            if value is original:
                setattr(sys.modules[name], attribute, replacement)


def intercept_operations() -> None:
    """Wrap the public decorator from outside, so that all of the compiler's own code still runs."""
    original = ttl.operation

    @functools.wraps(original)
    def operation(*positional: Any, **settings: Any) -> Any:
        decorator = original(*positional, **settings)
        if positional:
            settings["grid"] = positional[0]

        def decorate(function: Callable[..., Any]) -> Any:
            handled = _handled(function, decorator(function), settings)
            written[handled] = function
            return handled

        return decorate

    replace_everywhere(original, operation)


def _handled(function: Callable[..., Any], decorated: Any, settings: Message) -> Any:
    is_function = isinstance(decorated, FunctionType)
    real = decorated if is_function else functools.partial(type(decorated).__call__, decorated)

    def call(*arguments: Any, **keywords: Any) -> Any:
        return _handlers[-1](Call(function, real, settings, arguments, keywords))

    if is_function:
        return functools.wraps(decorated)(call)
    # An operation that others may call is an object, of which the compiler asks many things.
    kind = type(decorated)
    decorated.__class__ = type(kind.__name__, (kind,), {"__call__": staticmethod(call)})
    return decorated


def handle_calls_with(handler: Callable[[Call], Any]) -> None:
    """For the rest of this process."""
    _handlers.append(handler)


def run(code: CodeType, handler: Callable[[Call], Any]) -> None:
    module = ModuleType("__main__")
    module.__file__ = code.co_filename
    previous, sys.modules["__main__"] = sys.modules["__main__"], module
    sys.argv[:] = [code.co_filename]
    _handlers.append(handler)
    try:
        with _undoing_changes():
            exec(code, vars(module))
    finally:
        _handlers.pop()
        sys.modules["__main__"] = previous


def save(source: str, folder: Path) -> CodeType:
    """tt-lang reads a thread's source back from its file."""
    path = folder / "kernel.py"
    path.write_text(source, encoding="utf-8")
    linecache.cache.pop(str(path), None)
    return compile(source, str(path), "exec", dont_inherit=True)


@contextlib.contextmanager
def _undoing_changes() -> Iterator[None]:
    """Undo what generated scripts change. A user's script gets a process of its own."""
    calls = getattr(ttl_ast.TTLGenericCompiler, "_syntax", {})
    calls_before = dict(calls)
    options = os.environ.get("TTLANG_COMPILER_OPTIONS")
    queries = {name: getattr(ttl_api, name, None) for name in _DEVICE_QUERIES}
    try:
        yield
    finally:
        vars(ttl_api).update(queries)
        if calls != calls_before:
            for name in [n for n, f in calls.items() if getattr(f, "__module__", "") == "__main__"]:
                del calls[name]
            calls.update(calls_before)
        os.environ.pop("TTLANG_COMPILER_OPTIONS", None)
        if options is not None:
            os.environ["TTLANG_COMPILER_OPTIONS"] = options
