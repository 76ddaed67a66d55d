"""Run a user's script on the stand-in device, and note each distinct call of an operation.

Each call is compiled in a fork, so the script goes on whatever becomes of the compiler.
"""

import contextlib
import functools
import inspect
import math
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
import ttl
import ttnn

from . import failures, hosting, scripts, standin
from .channel import Channel, Child, Message
from .launch import launch
from .standin import Tensor, dtype_name

MAX_CALLS = 200


class _Refused(BaseException):
    """Ends the script; no `except Exception` of the script's stops it."""


def capture(request: Message, scratch: Path, server: Channel) -> Message:
    """Returns how the script ended, if badly, as the fields of a `Capture`."""
    path = Path(request["path"])
    recorder = _Recorder(request, scratch, server)
    sys.path.insert(0, str(path.resolve().parent))
    try:
        os.chdir(request["cwd"])
        hosting.run(path, recorder.handle, lambda: recorder.has_seen_a_call)
    except _Refused as refusal:
        return {"error": str(refusal), "incomplete": True}
    except SystemExit as error:
        return {"error": f"{path}: the script exited with {error.code!r}"} if error.code else {}
    except BaseException as error:
        return {"error": _ending(error, path), "incomplete": isinstance(error, failures.Unreadable)}
    return {}


def _ending(error: BaseException, path: Path) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename or path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
    steps = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in steps if frame.f_code.co_filename == str(path)]
    place = f"{path}:{lines[-1]}" if lines else path
    text = str(error).strip().partition("\n")[0]
    if isinstance(error, failures.Unreadable):
        return f"{place}: the stand-in device does not support {text}"
    return f"{place}: {type(error).__name__}: {text}".removesuffix(": ")


class _Recorder:
    def __init__(self, request: Message, scratch: Path, server: Channel) -> None:
        self._request, self._scratch, self._server = request, scratch, server
        self._compiled: set[object] = set()
        self._noted: list[Message] = []

    @property
    def has_seen_a_call(self) -> bool:
        return bool(self._noted)

    def handle(self, call: scripts.Call) -> Any:
        tensors = [argument for argument in call.arguments if isinstance(argument, Tensor)]
        if not tensors or any("TILE" not in str(tensor.layout) for tensor in tensors):
            raise _Refused(f"{_place(call.function)}: it needs ttnn tensors in TILE_LAYOUT")
        if len(tensors) < len(call.arguments) or any(
            isinstance(value, Tensor) for value in call.keywords.values()
        ):
            raise _Refused(f"{_place(call.function)}: its tensors must be all that is positional")
        tiles, limit = sum(tensor.tiles for tensor in tensors), self._request["max_tiles"]
        if limit is not None and tiles > limit:
            raise _Refused(
                f"{_place(call.function)}: the tensors of {call.function.__name__} have "
                f"{tiles} tiles, and the limit is {limit}"
            )
        # What tt-lang itself compiles only once.
        forms = [(tuple(t.shape), t.dtype, t.memory, call.arguments.index(t)) for t in tensors]
        key = (call.operation, repr((forms, _grid(call), _options(call))))
        if key not in self._compiled:
            self._compiled.add(key)
            self._compile(call)
        hosting.let_checks_succeed()
        return tensors[-1]

    def _compile(self, call: scripts.Call) -> None:
        reply = self._in_fork(functools.partial(_compile_and_describe, call))
        if reply.keys() == {"compilation"}:
            reply = self._in_fork(functools.partial(_describe_only, call)) | reply
        if problem := reply.get("script_error") or reply.get("worker_error"):
            raise _Refused(problem)
        if "call" not in reply:
            raise _Refused(f"{_place(call.function)}: {reply['compilation']['message']}")
        if reply["call"] not in self._noted:
            if len(self._noted) == MAX_CALLS:
                raise _Refused(f"more than {MAX_CALLS} distinct calls of operations, the limit")
            self._noted.append(reply["call"])
            self._server.send({"note": reply})

    def _in_fork(self, body: Callable[[Channel], None]) -> Message:
        failures.clear_stderr()
        child, timeout = Child(body, self._server), self._request["timeout"]
        reply: Message = {}
        try:
            while reply.keys() <= {"call"} and reply.get("call") not in self._noted:
                reply |= child.channel.receive(timeout)
            child.stop()
        except TimeoutError:
            child.stop()
            reply["compilation"] = failures.from_timeout(timeout, "")
        except EOFError:
            status = child.stop()
            reply["compilation"] = failures.from_death(status, failures.read_stderr(self._scratch))
        return reply


def _compile_and_describe(call: scripts.Call, script: Channel) -> None:
    threads = _record_threads()
    body = inspect.unwrap(call.function).__code__

    def watch(frame: FrameType, event: str, _: Any) -> None:
        # The threads' closures are complete once the body ends, and no pass has run yet.
        if event == "return" and frame.f_code is body:
            sys.setprofile(None)
            try:
                script.send({"call": _describe(call, threads)})
            except Exception as error:
                script.send({"script_error": f"{_place(call.function)}: cannot be read: {error}"})

    sys.setprofile(watch)
    try:
        kernel = launch(
            call.operation, call.arguments, call.keywords, Path(body.co_filename).parent
        )
        script.send({"compilation": kernel})
    except Exception as error:
        sys.setprofile(None)
        if any(frame.f_code is body for frame, _ in traceback.walk_tb(error.__traceback__)):
            script.send({"script_error": _ending(error, Path(body.co_filename))})
        else:
            script.send({"compilation": failures.from_exception(error)})


def _describe_only(call: scripts.Call, script: Channel) -> None:
    """For a compiler that failed before it ran the body: run that ourselves."""
    threads, grid = _record_threads(), tuple(_grid(call))
    ttl.grid_size = lambda *, dims=2: grid if dims == 2 else math.prod(grid)
    with contextlib.suppress(Exception):
        call.function(*call.arguments, **{k: v for k, v in call.keywords.items() if k != "options"})
        script.send({"call": _describe(call, threads)})


def _place(function: Callable[..., Any]) -> str:
    code = inspect.unwrap(function).__code__
    return f"{code.co_filename}:{code.co_firstlineno}"


def _record_threads() -> list[tuple[str, Any]]:
    """Threads are decorated while the body runs, through names that it may have imported."""
    threads: list[tuple[str, Any]] = []
    hosting.thread_listeners.append(lambda kind, function: threads.append((kind, function)))
    return threads


def _grid(call: scripts.Call) -> list[int]:
    grid: Any = call.settings.get("grid")
    if callable(grid):
        grid = grid(*call.arguments, **{k: v for k, v in call.keywords.items() if k != "options"})
    return list(standin.GRID) if isinstance(grid, str) else [*map(int, grid), 1][:2]


def _options(call: scripts.Call) -> str:
    given = call.keywords.get("options", call.settings.get("options")) or ""
    from_argv = [word for word in sys.argv[1:] if word.startswith(("--ttl-", "--no-ttl-"))]
    return " ".join([given, os.environ.get("TTLANG_COMPILER_OPTIONS", ""), *from_argv]).strip()


def _describe(call: scripts.Call, threads: list[tuple[str, Any]]) -> Message:
    tensors = [argument for argument in call.arguments if isinstance(argument, Tensor)]
    parameters = inspect.signature(call.function).parameters
    names = [name for name, p in parameters.items() if p.kind != p.VAR_POSITIONAL]
    names += [f"tensor{position}" for position in range(len(names), len(call.arguments))]
    nets: list[Any] = []
    return {
        "name": call.function.__name__,
        "grid": _grid(call),
        "tensors": [
            {"name": name, "shape": list(t.shape), "dtype": dtype_name(t.dtype), "memory": t.memory}
            for name, t in zip(names, call.arguments, strict=False)
            if isinstance(t, Tensor)
        ],
        "threads": [_thread(kind, function, tensors, nets) for kind, function in threads],
        "options": _options(call),
        "fp32_dest_acc_en": call.settings.get("fp32_dest_acc_en"),
        "dst_full_sync_en": call.settings.get("dst_full_sync_en"),
    }


def _thread(kind: str, function: Any, tensors: list[Tensor], nets: list[Any]) -> Message:
    lines, first_line = inspect.getsourcelines(function)
    code, known = function.__code__, function.__globals__
    values = {name: known[name] for name in _names(code) if name in known}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        values.pop(name, None)
        with contextlib.suppress(ValueError):  # Never assigned.
            values[name] = cell.cell_contents
    bindings = {name: _binding(value, tensors, nets) for name, value in values.items()}
    return {
        "kind": kind,
        "file": code.co_filename,
        "text": "".join(lines),
        "first_line": first_line,
        "bindings": {name: bound for name, bound in bindings.items() if bound is not None},
    }


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _binding(value: Any, tensors: list[Tensor], nets: list[Any]) -> Any:
    if isinstance(value, (ttnn.DataType, torch.dtype)):
        return {"dtype": dtype_name(value)}
    if isinstance(value, (bool, int, float, str)):
        return None if isinstance(value, float) and math.isnan(value) else value
    if isinstance(value, Tensor):
        # tt-lang knows a tensor that is passed twice by its last position.
        positions = [position for position, tensor in enumerate(tensors) if tensor is value]
        return {"position": positions[-1]} if positions else None
    if hasattr(value, "_cb_index"):
        return {
            "index": value._cb_index,
            "shape": list(value.shape),
            "block_count": value.block_count,
            "dtype": dtype_name(value.dtype),
        }
    if isinstance(value, ttl.Pipe):
        return _pipe(value)
    if isinstance(value, ttl.PipeNet):
        if value not in nets:
            nets.append(value)
        return {"identity": nets.index(value), "pipes": [_pipe(pipe) for pipe in value.pipes]}
    return None


def _pipe(pipe: Any) -> Message:
    return {
        "source": list(pipe.src),
        "first": list(pipe.dst_start),
        "last": list(pipe.dst_end),
        "multicast": any(isinstance(part, slice) for part in pipe.dst),
    }
