"""A call of an operation in a user's script, as the fields of an `OperationCall`."""

import ast
import contextlib
import dis
import functools
import inspect
import itertools
import math
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import torch
import ttl
import ttnn

from . import scripts, single_body
from .channel import Message
from .options import on_command_line
from .virtual_ttnn.formats import dtype_name
from .virtual_ttnn.paging import chip
from .virtual_ttnn.tensor import Tensor


@dataclass
class Made:
    """What an operation's body has made: each thread with its kind, and each buffer."""

    threads: list[tuple[str, Any]] = field(default_factory=list)
    buffers: list[Any] = field(default_factory=list)


made = Made()


def listen() -> None:
    """Before the script runs, since it may import these functions under names of its own."""
    for kind in ("compute", "datamovement"):
        _listen_to_threads(kind)
    original = ttl.make_dataflow_buffer_like

    @functools.wraps(original)
    def make_buffer(*arguments: Any, **keywords: Any) -> Any:
        made.buffers.append(buffer := original(*arguments, **keywords))
        return buffer

    scripts.replace_everywhere(original, make_buffer)


def forget() -> None:
    made.threads.clear()
    made.buffers.clear()


def _listen_to_threads(kind: str) -> None:
    original = getattr(ttl, kind)

    @functools.wraps(original)
    def thread(*arguments: Any, **keywords: Any) -> Any:
        decorator = original(*arguments, **keywords)

        def decorate(function: Any) -> Any:
            made.threads.append((kind, function))
            return decorator(function)

        return decorate

    scripts.replace_everywhere(original, thread)


def grid_of(call: scripts.Call) -> list[int]:
    grid: Any = call.settings.get("grid")
    if callable(grid):
        grid = grid(*call.arguments, **{k: v for k, v in call.keywords.items() if k != "options"})
    return list(chip.grid) if isinstance(grid, str) else [*map(int, grid), 1][:2]


def options_of(call: scripts.Call) -> str:
    given = call.keywords.get("options", call.settings.get("options")) or ""
    return " ".join(
        [given, os.environ.get("TTLANG_COMPILER_OPTIONS", ""), *on_command_line()]
    ).strip()


@contextlib.contextmanager
def watching(call: scripts.Call, note: Callable[[Message], None]) -> Iterator[None]:
    """Around a call. `note` is given its description before any pass runs, if its body does."""
    profiler, body = sys.getprofile(), call.body

    def watch(frame: FrameType, event: str, _: Any) -> None:
        # The threads' closures are complete once the body ends.
        if event == "return" and frame.f_code is body:
            sys.setprofile(None)
            note(described(call))

    forget()
    if single_body.is_one(call.function):  # No compiler runs one to its end.
        note(described(call))
    elif profiler is None:
        sys.setprofile(watch)
    try:
        yield
    finally:
        if profiler is None:
            sys.setprofile(None)
        forget()


def described(call: scripts.Call) -> Message:
    try:
        return {"call": _describe(call)}
    except Exception as error:
        return {"script_error": f"{call.place}: cannot be read: {error}"}


def _describe(call: scripts.Call) -> Message:
    tensors, parameters = call.tensors, inspect.signature(call.function).parameters
    names = [name for name, p in parameters.items() if p.kind != p.VAR_POSITIONAL]
    names += [f"tensor{position}" for position in range(len(names), len(call.arguments))]
    pairs = zip(names, call.arguments, strict=False)
    tensor_names = [name for name, argument in pairs if isinstance(argument, Tensor)]
    body = _read_single_body(call) if single_body.is_one(call.function) else None
    scopes = [body.values] if body else [_values(function) for _, function in made.threads]
    named = (value for values in scopes for value in values.values())
    nets = list(dict.fromkeys(value for value in named if isinstance(value, ttl.PipeNet)))
    threads = [_thread(kind, function, tensors, nets) for kind, function in made.threads]
    return {
        "name": call.function.__name__,
        "arch": chip.arch,
        "grid": grid_of(call),
        "tensors": [_tensor(name, position, tensors) for position, name in enumerate(tensor_names)],
        "threads": [_single_body(call, body, tensors, nets)] if body else threads,
        "options": options_of(call),
        "fp32_dest_acc_en": call.settings.get("fp32_dest_acc_en"),
        "dst_full_sync_en": call.settings.get("dst_full_sync_en"),
        "buffers": [_binding(buffer, tensors, nets) for buffer in made.buffers],
    }


def _read_single_body(call: scripts.Call) -> single_body.Body:
    forget()
    # Declarations may ask for it.
    ttl.operators._set_current_grid(tuple(grid_of(call)))
    return single_body.read(call)


def _single_body(
    call: scripts.Call, body: single_body.Body, tensors: list[Tensor], nets: list[Any]
) -> Message:
    values, nodes = dict(body.values), list(ast.walk(body.function))
    _add_numeric_attributes(values, {n.attr for n in nodes if isinstance(n, ast.Attribute)})
    return {
        "kind": "composition" if body.calls_others else "single-body",
        "file": call.body.co_filename,
        "text": ast.unparse(body.function),
        "first_line": body.function.lineno,
        "bindings": _bindings(values, tensors, nets),
        "lines": [node.lineno for node in nodes if isinstance(node, ast.stmt)],
    }


def _tensor(name: str, position: int, tensors: list[Tensor]) -> Message:
    tensor, paging = tensors[position], tensors[position].paging
    first = next(at for at, other in enumerate(tensors) if other.buffer is tensor.buffer)
    config, sharding = paging.memory_config, None
    if paging.sharding != "interleaved":
        spec = config.shard_spec or config.nd_shard_spec
        sharding = {
            "kind": paging.sharding,
            "shape": list(spec.shard_shape if paging.sharding == "nd" else spec.shape),
            "nodes": [[[r.start.x, r.start.y], [r.end.x, r.end.y]] for r in spec.grid.ranges()],
            "by_rows": spec.orientation == ttnn.ShardOrientation.ROW_MAJOR,
        }
    return {
        "name": name,
        "shape": list(tensor.shape),
        "dtype": dtype_name(tensor.dtype),
        "memory": tensor.memory,
        "tile": list(paging.tile) if paging.is_tiled else [1, 1],
        "sharding": sharding,
        "same_as": first if first < position else None,
    }


def numbers_named(function: Any) -> list[float]:
    """Those of its closure, and of the globals that it reads."""
    values = [*map(function.__globals__.get, _globals_read(function.__code__))]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # Never assigned.
            values.append(cell.cell_contents)
    return [value for value in values if isinstance(value, (int, float))]


@functools.lru_cache(maxsize=256)
def _globals_read(code: CodeType) -> list[str]:
    own = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return own + [name for each in inner for name in _globals_read(each)]


def _values(function: Any) -> dict[str, Any]:
    code, known = function.__code__, function.__globals__
    values = {name: known[name] for name in names_in(code) if name in known}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        values.pop(name, None)
        with contextlib.suppress(ValueError):  # Never assigned.
            values[name] = cell.cell_contents
    _add_numeric_attributes(values, set(names_in(code)))
    return values


def _add_numeric_attributes(values: dict[str, Any], names: set[str]) -> None:
    for owner, name in itertools.product(list(values), names):
        # Such as `math.inf`, or a field of a global configuration.
        if isinstance(number := inspect.getattr_static(values[owner], name, None), (int, float)):
            values[f"{owner}.{name}"] = number


def _bindings(values: dict[str, Any], tensors: list[Tensor], nets: list[Any]) -> Message:
    bindings = {name: _binding(value, tensors, nets) for name, value in values.items()}
    return {name: bound for name, bound in bindings.items() if bound is not None}


def _thread(kind: str, function: Any, tensors: list[Tensor], nets: list[Any]) -> Message:
    lines, first_line = inspect.getsourcelines(function)
    return {
        "kind": kind,
        "file": function.__code__.co_filename,
        "text": "".join(lines),
        "first_line": first_line,
        "bindings": _bindings(_values(function), tensors, nets),
    }


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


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
        # The compiler's own count starts anew when it compiles, whatever was made before.
        places = (place for place, buffer in enumerate(made.buffers) if buffer is value)
        return {
            "index": next(places, len(made.buffers) + value._cb_index),
            "shape": list(value.shape),
            "block_count": value.block_count,
            "dtype": dtype_name(value.dtype),
        }
    if isinstance(value, ttl.Pipe):
        for net in nets:
            for place, pipe in enumerate(getattr(net, "pipes", ())):
                if pipe is value:
                    return {"net": _binding(net, tensors, nets), "place": place}
        # One that is in no net that a thread names is a net of its own.
        nets += [value] * (value not in nets)
        return {"net": {"identity": nets.index(value), "pipes": [_pipe(value)]}, "place": 0}
    if isinstance(value, ttl.PipeNet):
        return {"identity": nets.index(value), "pipes": [_pipe(pipe) for pipe in value.pipes]}
    return None


def _pipe(pipe: Any) -> Message:
    return {
        "source": list(pipe.src),
        "first": list(pipe.dst_start),
        "last": list(pipe.dst_end),
        "multicast": any(isinstance(part, slice) for part in pipe.dst),
    }
