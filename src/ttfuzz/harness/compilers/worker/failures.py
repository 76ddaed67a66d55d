"""Why there is no kernel, as the fields of a `CompileFailure`."""

import dis
import errno
import os
import re
import resource
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType, TracebackType

from .channel import Message

_LOG_LIMIT = 20_000
_AT_LAUNCH = "at launch: "
_COMPILER = ("ttl", "pykernel")
_DEVICE_SIDE = ("ttnn", "torch", f"{__package__}.")
_DELIBERATE = (ValueError, TypeError, NotImplementedError)
_MACHINE_FAULTS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.ENFILE),
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.EIO, errno.EAGAIN),
)
# Sent for a limit on files or time, by a person, or for a lack of memory.
_SENT_FROM_OUTSIDE = (signal.SIGXFSZ, signal.SIGXCPU, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
_OUT_OF_MEMORY = re.compile(r"bad_alloc|out of memory|MemoryError|annot allocate memory")
_VARIABLE = re.compile(r"\bTT[A-Z]*_[A-Z_]+\b")
_LOCATED = re.compile(r"^\s*--> .*:\d+:\d+$", re.MULTILINE)
_HEADLINE = re.compile(r"^(?:.*?:\d+:\d+: )?(?:error|\w+Error): (.*\S)", re.MULTILINE)
_IR = re.compile(r'^unknown: |: (%\S+ = )?"\w+\.[\w.]+"\(.*')
_LAST_WORDS = re.compile(
    r"(Assertion .* failed|LLVM ERROR.*|UNREACHABLE executed|what\(\):.*|Fatal Python error.*)"
)
_FOLDERS = re.compile(r"(?<![\w)\]])(?:\.\.)?(?:/[^\s/:'\"]+)+/")
# As a traceback prints it, with its lines of source, or as the handler of a fatal signal does.
_FRAME = re.compile(r'^  File "(.*?)", line \S+ in (.*)\n(?:    .*\n)*', re.MULTILINE)
_LOADED_MODULES = re.compile(r"^Extension modules: .*\n?", re.MULTILINE)


class Unreadable(Exception):
    """The compiler produced something that the harness has no words for."""


class Refused(RuntimeError):
    """The real ttnn raises for this launch too."""


class MachineFault(Exception):
    """The machine or its environment is in the way, whatever the kernel."""


def failure(kind: str, message: str, log: str = "") -> Message:
    log = _FRAME.sub(_unless_ours, _LOADED_MODULES.sub("", log))
    return {"kind": kind, "message": _portable(message)[:400], "log": _portable(log)[-_LOG_LIMIT:]}


def _unless_ours(frame: re.Match[str]) -> str:
    """The call at the foot of a generated script is ours too: a reproducer has another."""
    is_workers = frame[1].startswith((f"{Path(__file__).parent}/", "<frozen ", "<string>"))
    is_our_call = frame[1].startswith(f"{os.environ['TMPDIR']}/") and frame[2] == "<module>"
    return "" if is_workers or is_our_call else frame[0]


def _portable(text: str) -> str:
    """Without this machine's folders. Only those that are known can be told with spaces in them."""
    known = {os.environ["TMPDIR"], os.environ.get("HOME", ""), *sys.path}
    for folder in sorted(known, key=len, reverse=True):
        if folder.startswith("/") and (folder := folder.rstrip("/")) and folder in text:
            text = re.sub(rf"(?<![\w/.]){re.escape(folder)}/", "/_/", text)
    return _FOLDERS.sub("", text)


def from_exception(error: BaseException) -> Message:
    chain = list(causes(error))
    for cause in chain:
        if isinstance(cause, OSError) and cause.errno in _MACHINE_FAULTS:
            raise MachineFault(cause)
        if isinstance(cause, OSError) and cause.filename in os.environ.values():
            raise MachineFault(f"a variable names a file that cannot be used: {cause}")
        if isinstance(cause, MemoryError) and _memory_is_capped():
            raise MachineFault("it ran out of the memory that it may use")
    if isinstance(error, Unreadable):
        return failure("unreadable", str(error))
    if isinstance(error, Refused):
        return failure("diagnostic", _AT_LAUNCH + str(error), str(error))
    text = str(error).strip()
    first_line = text.partition("\n")[0]
    if not _LOCATED.search(text) and set(_VARIABLE.findall(first_line)) - set(os.environ):
        raise MachineFault(f"a variable is not set: {first_line}")
    at_launch = _is_at_launch(error)
    if _is_diagnostic(chain):
        headline = _HEADLINE.search(text)
        message = _IR.sub("", headline[1]) if headline else first_line
        return failure("diagnostic", _AT_LAUNCH * at_launch + message, text)
    log = "".join(traceback.format_exception(error))
    message = f"{type(error).__name__}: {first_line}".removesuffix(": ")
    if at_launch and not all(map(_is_own_slip, chain)):
        # The runner may have asked the stand-in device for something that it lacks.
        return failure("unreadable", _AT_LAUNCH + message, log)
    raised_in = {"raised_in": _compilers_function(error)}
    return failure("traceback", _AT_LAUNCH * at_launch + message, log) | raised_in


def from_death(status: int, stderr: str) -> Message:
    if -status in _SENT_FROM_OUTSIDE:
        return failure("unreadable", f"killed from outside, by {signal.Signals(-status).name}")
    if _OUT_OF_MEMORY.search(stderr) and _memory_is_capped():
        return failure("unreadable", "it ran out of the memory that it may use", stderr)
    if words := _LAST_WORDS.search(stderr):
        return failure("abort", " ".join(words[1].split()), stderr)
    if status < 0:
        return failure("abort", f"killed by {signal.Signals(-status).name}", stderr)
    return failure("abort", f"exited with status {status}", stderr)


def from_timeout(seconds: float, stderr: str) -> Message:
    return failure("timeout", f"no answer within {seconds:g} s", stderr)


def _memory_is_capped() -> bool:
    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)


def _innermost(error: BaseException) -> TracebackType | None:
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    return place


def _compilers_function(error: BaseException) -> str:
    """The one that raised, or whose call into Python's own library did."""
    if isinstance(error, (RecursionError, MemoryError)):
        return ""  # A limit of Python's, which a large enough script meets in any compiler.
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in sys.stdlib_module_names:
            # Our stand-ins for ttnn's objects may merely lack an attribute.
            is_of_device = _lacking(error).startswith(("ttnn", f"{__package__}."))
            return frame.f_code.co_name if package in _COMPILER and not is_of_device else ""
    return ""


def _lacking(error: BaseException) -> str:
    """The module whose attribute, or whose object's, an AttributeError misses."""
    owner = getattr(error, "obj", None)
    return owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__


def clear_stderr() -> None:
    """Standard error is a file that the harness opened for appending."""
    os.ftruncate(2, 0)


def read_stderr(scratch: Path) -> str:
    return (scratch / "stderr").read_text(encoding="utf-8", errors="replace")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    # tt-lang re-raises `from None`, which hides the context but keeps it.
    while error:
        yield error
        error = error.__context__


def _is_diagnostic(chain: list[BaseException]) -> bool:
    error = chain[0]
    if isinstance(error, (AssertionError, AttributeError, LookupError, NameError)):
        return False
    if {"MLIRError", "TTLangCompileError"} & {type(cause).__name__ for cause in chain}:
        return True
    if _LOCATED.search(str(error)):
        return True
    # A ValueError from a `raise` is a refusal; one from a failed unpacking is an accident.
    place = _innermost(error)
    return (
        isinstance(error, _DELIBERATE)
        and place is not None
        and dis.opname[place.tb_frame.f_code.co_code[place.tb_lasti]] == "RAISE_VARARGS"
    )


def _is_own_slip(error: BaseException) -> bool:
    """Whether the runner tripped over its own logic, and not over ttnn or our device."""
    place = _innermost(error)
    if not place or place.tb_frame.f_globals.get("__name__", "").startswith(_DEVICE_SIDE):
        return False
    if isinstance(error, AttributeError):
        return _lacking(error).partition(".")[0] == "ttl"
    return isinstance(error, (AssertionError, LookupError, NameError, ZeroDivisionError))


def _is_at_launch(error: BaseException) -> bool:
    """Whether it comes from code that only runs with a device."""
    return any(
        frame.f_globals.get("__name__") == "ttl.kernel_runner"
        or type(frame.f_locals.get("self")).__name__ == "CompiledTTNNKernel"
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
