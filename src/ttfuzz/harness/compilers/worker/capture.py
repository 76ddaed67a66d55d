"""The policy of `check`: a user's script on the virtual device, within limits and past failures.

A call is first tried in a fork, so the script goes on whatever becomes of the compiler. It is then
made for real, in the script's own process, where the compiler's cache sees every call in order.
It is watched, and its launch is judged, as under `ttfuzz run`.
"""

import atexit
import contextlib
import functools
import gc
import math
import os
import random
import sys
import threading
import traceback
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import ttl

from . import describing, endings, failures, scripts, sharing, single_body, standin
from .channel import Channel, Child, Message
from .launch import launch
from .virtual_ttnn.paging import chip
from .virtual_ttnn.spreading import on_each_chip
from .virtual_ttnn.tensor import Tensor

MAX_CALLS = 200


class _Refused(BaseException):
    """Ends the script; no `except Exception` of the script's stops it."""


def capture(request: Message, scratch: Path, server: Channel) -> str:
    """Returns why the script did not finish, or "" if it did."""
    path = Path(request["path"])
    recorder = _Recorder(request, scratch, server)
    sys.path.insert(0, str(path.resolve().parent))
    describing.listen()
    standin.install_for_programs()
    _write_no_bytecode_under(path.resolve().parent)

    def note_ending(error: BaseException | None) -> None:
        if error and not recorder.refusal:
            recorder.refusal = endings.why_unfinished(error, path)

    threading.excepthook = lambda failed: note_ending(failed.exc_value)
    atexit._clear()
    os.chdir(request["cwd"])
    scripts.handle_calls_with(recorder.handle)
    try:
        scripts.run(compile(path.read_bytes(), path, "exec", dont_inherit=True), recorder.handle)
    except BaseException as error:
        note_ending(error)
    # As Python would at exit, since either may make further calls.
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    sys.unraisablehook = lambda failed: note_ending(failed.exc_value)
    atexit._run_exitfuncs()
    return recorder.refusal


def _write_no_bytecode_under(folder: Path) -> None:
    """Leave nothing beside the user's files. The libraries still need theirs, to load quickly."""
    write = SourceFileLoader.set_data

    def set_data(loader: Any, path: str, *arguments: Any, **keywords: Any) -> None:
        if not Path(path).is_relative_to(folder):
            write(loader, path, *arguments, **keywords)

    SourceFileLoader.set_data = set_data  # type: ignore[assignment, method-assign]


class _Recorder:
    def __init__(self, request: Message, scratch: Path, server: Channel) -> None:
        self._request, self._scratch, self._server = request, scratch, server
        self._distinct: list[Message] = []
        # Kept here as well, since a bare `except:` would swallow it.
        self.refusal = ""

    def handle(self, call: scripts.Call) -> Any:
        try:
            self._check_limits(call)
            trial = self._trial(call)
        except _Refused as refusal:
            self.refusal = self.refusal or str(refusal)
            raise
        self._server.send({"note": trial | {"place": _caller()}})
        real = trial["compilation"] if "kind" in trial["compilation"] else _compiled(call)
        self._server.send({"note": {"real": real}})

        def ask(descriptor: int, places: list[int]) -> Message:
            memory = f"/proc/{os.getpid()}/fd/{descriptor}"
            note = {"call": trial["call"], "kernel": real, "places": places, "memory": memory}
            self._server.send({"note": note, "wants_answer": True})
            return self._server.receive()

        if "kind" not in real and os.environ.get("TTLANG_COMPILE_ONLY") != "1":
            on_each_chip(sharing.judged)(call.tensors, ask)
        return call.arguments[-1]

    def _check_limits(self, call: scripts.Call) -> None:
        if not call.tensors:
            raise _Refused(f"{call.place}: it needs ttnn tensors")
        if len(call.tensors) < len(call.arguments) or any(
            isinstance(value, Tensor) for value in call.keywords.values()
        ):
            raise _Refused(f"{call.place}: its tensors must be all that is positional")
        tiles, limit = sum(tensor.tiles for tensor in call.tensors), self._request["max_tiles"]
        if limit is not None and tiles > limit:
            raise _Refused(
                f"{call.place}: the tensors of {call.function.__name__} have "
                f"{tiles} tiles, and the limit is {limit}"
            )
        (columns, rows), most = describing.grid_of(call), chip.grid
        if limit is not None and (columns > most[0] or rows > most[1]):
            has = f"the chip has {most[0]}x{most[1]} nodes"
            raise _Refused(f"{call.place}: the grid is {columns}x{rows}, and {has}")

    def _trial(self, call: scripts.Call) -> Message:
        """The call as it is described, and what the compiler made of it in a fork."""
        trial = self._in_fork(functools.partial(_attempt, call))
        if trial.keys() == {"compilation"}:
            trial = self._in_fork(functools.partial(_describe_only, call)) | trial
        if problem := trial.get("worker_error") or trial.get("script_error"):
            raise _Refused(problem)
        if "call" not in trial:
            reason = trial["compilation"].get("message")
            raise _Refused(f"{call.place}: {reason or 'it cannot be read'}")
        if trial["call"] not in self._distinct:
            if len(self._distinct) == MAX_CALLS:
                raise _Refused(f"more than {MAX_CALLS} distinct calls of operations, the limit")
            self._distinct.append(trial["call"])
        return trial

    def _in_fork(self, body: Callable[[Channel], None]) -> Message:
        failures.clear_stderr()
        state = random.getstate()

        def like_the_script(script: Channel) -> None:
            random.setstate(state)  # Python seeds a fork afresh, and a body may draw numbers.
            # If freed, an MLIR context of the script's would wait for threads that are not here.
            _held = gc.get_objects()
            gc.freeze()
            body(script)

        child, timeout = Child(like_the_script, self._server), self._request["timeout"]
        reply: Message = {}
        try:
            while reply.keys() <= {"call"}:
                reply |= self._next_from(child, reply, timeout)
            child.stop()
        except TimeoutError:
            child.stop()
            reply["compilation"] = failures.from_timeout(timeout, "")
        except EOFError:
            status = child.stop()
            reply["compilation"] = failures.from_death(status, failures.read_stderr(self._scratch))
        return reply

    def _next_from(self, child: Child, so_far: Message, timeout: float) -> Message:
        """ttfuzz is told of a call that is slow to compile, and may end the wait."""
        if "call" in so_far and (slow := self._request["slow"]) < timeout:
            with contextlib.suppress(TimeoutError):
                return child.channel.receive(slow)
            self._server.send({"note": {"slow": so_far["call"]}, "wants_answer": True})
            if self._server.receive()["is_hopeless"]:
                raise TimeoutError
            timeout -= slow
        return child.channel.receive(timeout)


def _compiled(call: scripts.Call) -> Message:
    try:
        return launch(call)
    except Exception as error:
        return failures.from_exception(error)


def _attempt(call: scripts.Call, script: Channel) -> None:
    try:
        with describing.watching(call, script.send):
            script.send({"compilation": launch(call)})
    except Exception as error:
        running = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
        if any(code is call.body for code in running) and not single_body.is_one(call.function):
            script.send(
                {"script_error": endings.why_unfinished(error, Path(call.body.co_filename))}
            )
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
        if "call" in (seen := describing.described(call)):
            script.send(seen)


def _caller() -> str:
    ours = str(Path(__file__).parent)
    frames = traceback.walk_stack(None)
    frame, line = next(f for f in frames if not f[0].f_code.co_filename.startswith(ours))
    return f"{frame.f_code.co_filename}:{line}"
