"""Run a user's script on the stand-in device, and note each call of an operation.

A call is first tried in a fork, so the script goes on whatever becomes of the compiler. It is then
made for real, in the script's own process, where the compiler's cache sees every call in order.
"""

import contextlib
import functools
import inspect
import math
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

import ttl

from . import describing, endings, failures, hosting, scripts
from .channel import Channel, Child, Message
from .launch import launch
from .standin import Tensor

MAX_CALLS = 200


class _Refused(BaseException):
    """Ends the script; no `except Exception` of the script's stops it."""


def capture(request: Message, scratch: Path, server: Channel) -> str:
    """Returns why the script did not finish, or "" if it did."""
    path = Path(request["path"])
    recorder = _Recorder(request, scratch, server)
    sys.path.insert(0, str(path.resolve().parent))
    describing.listen()
    try:
        os.chdir(request["cwd"])
        hosting.run(path, recorder.handle, lambda: recorder.has_seen_a_call)
    except BaseException as error:
        return recorder.refusal or endings.why_unfinished(error, path)
    return recorder.refusal


class _Recorder:
    def __init__(self, request: Message, scratch: Path, server: Channel) -> None:
        self._request, self._scratch, self._server = request, scratch, server
        self._launches: dict[object, Message] = {}
        self._distinct: list[Message] = []
        # Kept here as well, since a bare `except:` would swallow it.
        self.refusal = ""

    @property
    def has_seen_a_call(self) -> bool:
        return bool(self._distinct)

    def handle(self, call: scripts.Call) -> Any:
        try:
            self._check_limits(call)
            self._record(call)
        except _Refused as refusal:
            self.refusal = self.refusal or str(refusal)
            raise
        hosting.let_checks_succeed()
        return call.arguments[-1]

    def _check_limits(self, call: scripts.Call) -> None:
        place = _place(call.function)
        tensors = [argument for argument in call.arguments if isinstance(argument, Tensor)]
        if not tensors or any("TILE" not in str(tensor.layout) for tensor in tensors):
            raise _Refused(f"{place}: it needs ttnn tensors in TILE_LAYOUT")
        if len(tensors) < len(call.arguments) or any(
            isinstance(value, Tensor) for value in call.keywords.values()
        ):
            raise _Refused(f"{place}: its tensors must be all that is positional")
        tiles, limit = sum(tensor.tiles for tensor in tensors), self._request["max_tiles"]
        if limit is not None and tiles > limit:
            raise _Refused(
                f"{place}: the tensors of {call.function.__name__} have "
                f"{tiles} tiles, and the limit is {limit}"
            )
        (columns, rows), most = describing.grid_of(call), self._request["max_grid"]
        if most and (columns > most[0] or rows > most[1]):
            raise _Refused(
                f"{place}: the grid is {columns}x{rows}, and the chip has {most[0]}x{most[1]} nodes"
            )

    def _record(self, call: scripts.Call) -> None:
        fingerprint = _fingerprint(call)
        earlier = self._launches.get(fingerprint)
        if earlier and ("kind" in earlier or _launch(call) == earlier):
            return
        trial = self._in_fork(functools.partial(_compile_and_describe, call))
        if trial.keys() == {"compilation"}:
            trial = self._in_fork(functools.partial(_describe_only, call)) | trial
        if problem := trial.get("worker_error"):
            raise _Refused(problem.strip().splitlines()[-1].rpartition("MachineFault: ")[2])
        if problem := trial.get("script_error"):
            raise _Refused(problem)
        if "call" not in trial:
            reason = trial["compilation"].get("message")
            raise _Refused(f"{_place(call.function)}: {reason or 'it cannot be read'}")
        if trial["call"] not in self._distinct:
            if len(self._distinct) == MAX_CALLS:
                raise _Refused(f"more than {MAX_CALLS} distinct calls of operations, the limit")
            self._distinct.append(trial["call"])
        self._server.send({"note": trial | {"place": _caller()}})
        failed = "kind" in trial["compilation"]
        self._launches[fingerprint] = trial["compilation"] if failed else _launch(call)
        self._server.send({"note": self._launches[fingerprint]})

    def _in_fork(self, body: Callable[[Channel], None]) -> Message:
        failures.clear_stderr()
        child, timeout = Child(body, self._server), self._request["timeout"]
        reply: Message = {}
        try:
            while reply.keys() <= {"call"}:
                reply |= child.channel.receive(timeout)
            child.stop()
        except TimeoutError:
            child.stop()
            reply["compilation"] = failures.from_timeout(timeout, "")
        except EOFError:
            status = child.stop()
            reply["compilation"] = failures.from_death(status, failures.read_stderr(self._scratch))
        return reply


def _fingerprint(call: scripts.Call) -> object:
    """What a body can see that may change between calls, so that a repeat needs no fork."""
    function = inspect.unwrap(call.function)
    forms = [(tuple(t.shape), t.dtype, t.memory, call.arguments.index(t)) for t in call.arguments]
    seen = [function.__globals__.get(name) for name in describing.names_in(function.__code__)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # Never assigned.
            seen.append(cell.cell_contents)
    settings = (describing.grid_of(call), describing.options_of(call), call.keywords)
    return call.operation, repr((forms, settings, seen))


def _launch(call: scripts.Call) -> Message:
    beside = Path(inspect.unwrap(call.function).__code__.co_filename).parent
    try:
        return launch(call.operation, call.arguments, dict(call.keywords), beside)
    except Exception as error:
        return failures.from_exception(error)


def _compile_and_describe(call: scripts.Call, script: Channel) -> None:
    describing.forget()
    body = inspect.unwrap(call.function).__code__

    def watch(frame: FrameType, event: str, _: Any) -> None:
        # The threads' closures are complete once the body ends, and no pass has run yet.
        if event == "return" and frame.f_code is body:
            sys.setprofile(None)
            try:
                script.send({"call": describing.describe(call)})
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
            script.send({"script_error": endings.why_unfinished(error, Path(body.co_filename))})
        else:
            script.send({"compilation": failures.from_exception(error)})


def _describe_only(call: scripts.Call, script: Channel) -> None:
    """For a compiler that failed before it ran the body, or had it cached: run that ourselves."""
    describing.forget()
    grid = tuple(describing.grid_of(call))
    scripts.replace_everywhere(
        ttl.grid_size, lambda *, dims=2: grid if dims == 2 else math.prod(grid)
    )
    with contextlib.suppress(Exception):
        call.function(*call.arguments, **{k: v for k, v in call.keywords.items() if k != "options"})
        script.send({"call": describing.describe(call)})


def _place(function: Callable[..., Any]) -> str:
    code = inspect.unwrap(function).__code__
    return f"{code.co_filename}:{code.co_firstlineno}"


def _caller() -> str:
    ours = str(Path(__file__).parent)
    frames = traceback.walk_stack(None)
    frame, line = next(f for f in frames if not f[0].f_code.co_filename.startswith(ours))
    return f"{frame.f_code.co_filename}:{line}"
