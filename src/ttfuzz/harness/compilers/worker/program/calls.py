"""The policy of `run`: each call is made as the program makes it, and only watched."""

import contextlib
import functools
import json
import os
import weakref
from collections.abc import Iterator
from typing import Any

import ttnn  # noqa: F401  # First, since the hook then loads the modules below, which import it.
from ttl import ttl_api

from .. import describing, scripts, tracing
from ..channel import Message
from ..virtual_ttnn.tensor import Tensor
from . import launching, source_lines

_seen: "weakref.WeakKeyDictionary[Any, dict[str, launching.Seen]]" = weakref.WeakKeyDictionary()


def install() -> None:
    scripts.intercept_operations()
    scripts.handle_calls_with(_handle)
    describing.listen()
    if (plan := launching.FOLDER / "trace").exists():
        tracing.arm(str(plan))
    if emit := getattr(ttl_api, "ttkernel_to_cpp_by_name", None):
        ttl_api.ttkernel_to_cpp_by_name = functools.partial(_keeping_ir, emit)


def _keeping_ir(emit: Any, module: Any, thread: str, *rest: Any, **options: Any) -> Any:
    if origin := launching.current.origin:
        kept = origin.seen.ir
        # As text, since a module would keep its context's threads alive.
        kept[thread] = next(iter(kept.values()), "") or source_lines.text_of(module)
    return emit(module, thread, *rest, **options)


def _handle(call: scripts.Call) -> Any:
    __tracebackhide__ = True
    known, key = _seen.setdefault(call.operation, {}), _key(call)
    is_new = key not in known
    seen, outer = known.setdefault(key, launching.Seen()), launching.current.origin
    name = call.function.__name__
    launching.current.origin = launching.Origin(name, call.tensors, call.folder, seen)
    if os.environ.get("TTLANG_COMPILE_ONLY") == "1":
        (launching.FOLDER / "compile-only").touch()
    try:
        with _compiling(call, seen) if is_new else contextlib.nullcontext():
            return call.operation(*call.arguments, **call.keywords)
    except BaseException:
        if not seen.ir:  # It will be compiled again.
            known.pop(key, None)
        raise
    finally:
        launching.current.origin = outer


def _key(call: scripts.Call) -> str:
    """Calls with one key have one description. It tells more apart than tt-lang's own key does."""
    forms = [
        (t.paging.shape, t.dtype, t.memory, t.paging.tile, [t is other for other in call.tensors])
        for t in call.tensors
    ]
    keywords = {name: id(v) if isinstance(v, Tensor) else v for name, v in call.keywords.items()}
    return repr(
        (forms, keywords, describing.options_of(call), describing.numbers_named(call.function))
    )


@contextlib.contextmanager
def _compiling(call: scripts.Call, seen: launching.Seen) -> Iterator[None]:
    """Keeps a note of the call on disk, which outlives the process if the compiler aborts it."""
    path = launching.FOLDER / f"compiling-{os.getpid()}"
    heading = launching.heading(call.function.__name__) | {"line": call.place}

    def note(described: Message) -> None:
        # A call that we cannot describe still runs, and is judged without its source.
        seen.call = described.get("call")
        path.write_text(json.dumps(heading | described))

    note({})
    try:
        with describing.watching(call, note):
            yield
    finally:
        path.unlink(missing_ok=True)
