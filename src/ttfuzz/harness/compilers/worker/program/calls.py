"""Watches each call of an operation, so that its launch can say where it came from."""

import contextlib
import functools
import inspect
import json
import os
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import ttnn  # noqa: F401  # First, since the hook then loads the modules below, which import it.
from ttl import ttl_api

from .. import describing, scripts, single_body, tracing
from ..channel import Message
from ..virtual_ttnn.tensor import Tensor
from . import launching, source_lines


@dataclass
class _Compilation:
    """What was seen while a call compiled. tt-lang runs no body for a call that it has cached."""

    call: Message | None = None
    # For each thread, the last IR of its module, with source locations.
    ir: dict[str, str] = field(default_factory=dict)

    def lines(self, thread: str, cpp: str) -> dict[int, str]:
        return source_lines.of(self.ir[thread], thread, cpp) if thread in self.ir else {}


_seen: "weakref.WeakKeyDictionary[Any, dict[str, _Compilation]]" = weakref.WeakKeyDictionary()
_under_way: list[_Compilation] = []


def install() -> None:
    scripts.intercept_operations()
    scripts.handle_calls_with(_handle)
    describing.listen()
    if (plan := launching.FOLDER / "trace").exists():
        tracing.arm(str(plan))
    if emit := getattr(ttl_api, "ttkernel_to_cpp_by_name", None):
        ttl_api.ttkernel_to_cpp_by_name = functools.partial(_keeping_ir, emit)


def _keeping_ir(emit: Any, module: Any, thread: str, *rest: Any, **options: Any) -> Any:
    if _under_way:
        kept = _under_way[-1].ir
        # As text, since a module would keep its context's threads alive.
        kept[thread] = next(iter(kept.values()), "") or source_lines.text_of(module)
    return emit(module, thread, *rest, **options)


def _handle(call: scripts.Call) -> Any:
    __tracebackhide__ = True
    tensors = [argument for argument in call.arguments if isinstance(argument, Tensor)]
    known = _seen.setdefault(call.operation, {})
    key = _key(call, tensors)
    is_new = key not in known
    compilation = known.setdefault(key, _Compilation())
    launching.current.origin = launching.Origin(
        call.function.__name__,
        tensors,
        Path(inspect.unwrap(call.function).__code__.co_filename).parent,
        lambda: compilation.call,
        compilation.lines,
    )
    if os.environ.get("TTLANG_COMPILE_ONLY") == "1":
        (launching.FOLDER / "compile-only").touch()
    try:
        with _compiling(call, compilation) if is_new else contextlib.nullcontext():
            return call.operation(*call.arguments, **call.keywords)
    except BaseException:
        if not compilation.ir:  # It will be compiled again.
            known.pop(key, None)
        raise
    finally:
        launching.current.origin = None


def _key(call: scripts.Call, tensors: list[Tensor]) -> str:
    """Calls with one key have one description. It tells more apart than tt-lang's own key does."""
    forms = [
        (t.paging.shape, t.dtype, t.memory, t.paging.tile, [t is other for other in tensors])
        for t in tensors
    ]
    keywords = {name: id(v) if isinstance(v, Tensor) else v for name, v in call.keywords.items()}
    return repr((forms, keywords, describing.options_of(call)))


@contextlib.contextmanager
def _compiling(call: scripts.Call, compilation: _Compilation) -> Iterator[None]:
    """Keeps a note of the call on disk, which outlives the process if the compiler aborts it."""
    body = inspect.unwrap(call.function).__code__
    path = launching.FOLDER / f"compiling-{os.getpid()}"
    line = f"{body.co_filename}:{body.co_firstlineno}"
    note = launching.heading(call.function.__name__) | {"line": line}
    profiler = sys.getprofile()

    def describe() -> None:
        # A call that we cannot describe still runs, and is judged without its source.
        with contextlib.suppress(Exception):
            compilation.call = describing.describe(call)
        path.write_text(json.dumps(note | {"call": compilation.call}))

    def watch(frame: FrameType, event: str, _: Any) -> None:
        # The threads' closures are complete once the body ends, and no pass has run yet.
        if event == "return" and frame.f_code is body:
            sys.setprofile(None)
            describe()

    path.write_text(json.dumps(note))
    describing.forget()
    _under_way.append(compilation)
    if single_body.is_one(call.function):
        describe()
    elif profiler is None:
        sys.setprofile(watch)
    try:
        yield
    finally:
        if profiler is None:
            sys.setprofile(None)
        _under_way.pop()
        describing.forget()
        path.unlink(missing_ok=True)
