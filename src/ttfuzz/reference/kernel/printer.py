"""A kernel as a plain tt-lang script that compiles it with no device and nothing of ours."""

import re
from collections.abc import Iterator
from typing import assert_never

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import single_body, tree
from ttfuzz.reference.kernel.formats import DEFAULT_DTYPE, OTHER_DTYPES
from ttfuzz.reference.kernel.operations import COMPARISONS, VIEWS
from ttfuzz.reference.kernel.tensor_spelling import tensor_source

# The newest. A kernel is stored in format 1 unless it needs more.
FORMAT_VERSION = 2
FORMAT_MARK = "# ttfuzz kernel format"

_LEVELS = (
    ("or",),
    ("and",),
    ("not",),
    COMPARISONS,
    ("|",),
    ("^",),
    ("&",),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "//", "%", "@"),
    ("minus", "~"),
)
_PRECEDENCE = {name: level for level, names in enumerate(_LEVELS) for name in names}
_PREFIXES = {"not": "not ", "minus": "-", "~": "~"}

_OPENING = """
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"
"""

_IR_RELEASES = """
# IR-level: Python has no partial release, so these emit the IR's num_tiles form.
from ttl._src.ttl_ast import syntax
from ttl.dialects import ttl as dialect
from ttl.operators import _get_cb_from_block, _get_constant_int


@syntax("pop_tiles")
def pop_tiles(block, tiles):
    dialect.cb_pop(_get_cb_from_block(block), num_tiles=_get_constant_int(tiles))


@syntax("push_tiles")
def push_tiles(block, tiles):
    dialect.cb_push(_get_cb_from_block(block), num_tiles=_get_constant_int(tiles))
"""

_EXTERN_RELEASES = '''
# An effect only declares a release; this header performs it.
HEADER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "partial_release.hpp")
with open(HEADER, "w") as header:
    header.write("""#pragma once
#if defined(COMPILE_FOR_TRISC)
#include "api/compute/common.h"
using namespace ckernel;
#else
#include "api/dataflow/dataflow_api.h"
#endif
template <int Buffer, int Tiles> inline void pop_tiles() { cb_pop_front(Buffer, Tiles); }
template <int Buffer, int Tiles> inline void push_tiles() { cb_push_back(Buffer, Tiles); }
""")
'''


def expression(expr: m.Expr, context: int = 0) -> str:
    match expr:
        case m.Const(value):
            return repr(value).replace("inf", "1e999")
        case m.Name(name):
            return name
        case m.NetTest(net, test):
            return f"{net}.{test}()"
    level = _PRECEDENCE.get(expr.name)
    if level is None:
        return _call(expr)
    if expr.name in _PREFIXES:
        text = _PREFIXES[expr.name] + expression(expr.args[0], level)
    else:
        # Python would chain `a < b < c`.
        left = expression(expr.args[0], level + (expr.name in COMPARISONS))
        text = f"{left} {expr.name} {expression(expr.args[1], level + 1)}"
    return f"({text})" if level < context else text


def _call(op: m.Op) -> str:
    arguments = [expression(arg) for arg in op.args]
    if op.dims or op.name in VIEWS:
        arguments.append(f"dims={list(op.dims)}")
    if op.shape:
        arguments.append(f"shape={op.shape}")
    if op.dtype:
        arguments.append(f"dtype={op.dtype_of}.dtype" if op.dtype_of else f"dtype=ttnn.{op.dtype}")
    arguments += (f"{option}={expression(m.Const(value))}" for option, value in op.options)
    match op.name:
        case "matmul_transposed":
            return f"ttl.matmul({', '.join(arguments)}, transpose_rhs=True)"
        case "matmul" | "raw_element_read":
            module = "ttl"
        case "fill" | "broadcast" if op.shape:
            module = "ttl.block"
        case "squeeze" | "unsqueeze":
            module = "ttl.block"
        case _:
            module = "ttl.math"
    return f"{module}.{op.name}({', '.join(arguments)})"


def _copy_end(end: str | m.Slice) -> str:
    if isinstance(end, str):
        return end
    indices = (
        expression(start) if stop is None else f"{expression(start)}:{expression(stop)}"
        for start, stop in zip(end.starts, end.stops, strict=True)
    )
    return f"{end.tensor}[{', '.join(indices)}]"


class _ThreadPrinter:
    def __init__(self, extern_releases: bool) -> None:
        self._extern_releases = extern_releases
        self._buffer_of: dict[str, str] = {}
        self._callbacks = 0

    def indented(self, body: m.Body) -> Iterator[str]:
        if not body:
            yield "    pass"
        for statement in body:
            self._buffer_of.update((a.name, a.buffer) for a in tree.acquisitions(statement))
            yield from ("    " + line for line in self._lines(statement))

    def _lines(self, statement: m.Statement) -> Iterator[str]:
        match statement:
            case m.Coordinates(x, y, of, pipe):
                yield f"{x}, {y} = {pipe}.{of}" if pipe else f"{x}, {y} = ttl.{of}(dims=2)"
            case m.Assign(name, value):
                yield f"{name} = {expression(value)}"
            case m.Update(name, operator, value):
                yield f"{name} {operator}= {expression(value)}"
            case m.Acquire(name, buffer, side):
                yield f"{name} = {buffer}.{side}()"
            case m.With(items, body):
                yield f"with {', '.join(f'{i.buffer}.{i.side}() as {i.name}' for i in items)}:"
                yield from self.indented(body)
            case m.Release():
                yield self._release(statement)
            case m.Store(block, value):
                yield f"{block}.store({expression(value)})"
            case m.RawWrite(block, position, value):
                arguments = ", ".join(map(expression, (*position, value)))
                yield f"ttl.raw_element_write({block}, {arguments})"
            case m.Copy(source, destination, waited, handle):
                call = f"ttl.copy({_copy_end(source)}, {_copy_end(destination)})"
                yield f"{handle} = {call}" if handle else call + ".wait()" * waited
            case m.Await(handle):
                yield f"{handle}.wait()"
            case m.If(condition, then, otherwise):
                yield f"if {expression(condition)}:"
                yield from self.indented(then)
                if otherwise:
                    yield "else:"
                    yield from self.indented(otherwise)
            case m.For(index, start, stop, step, body):
                bounds = [start, stop, step] if step != m.Const(1) else [start, stop]
                if bounds == [m.Const(0), stop]:
                    bounds = [stop]
                yield f"for {index} in range({', '.join(map(expression, bounds))}):"
                yield from self.indented(body)
            case m.OnPipes(net, role, pipe, body):
                self._callbacks += 1
                callback = f"{'send' if role == 'if_src' else 'receive'}_{self._callbacks}"
                yield f"def {callback}({pipe}):"
                yield from self.indented(body)
                yield f"{net}.{role}({callback})"
            case m.ImplicitRelease():
                pass
            case _:
                assert_never(statement)

    def _release(self, release: m.Release) -> str:
        block, action, tiles = release.block, release.action, release.tiles
        if tiles is None:
            return f"{block}.{action}()"
        if not self._extern_releases:
            return f"{action}_tiles({block}, {tiles})"
        buffer = self._buffer_of[block]
        return (
            f'ttl.call_extern_func(HEADER, "{action}_tiles", '
            f"template_args=[ttl.get_dfb_id({buffer}), {tiles}], dfb_dependencies=[{buffer}], "
            f"dfb_effects=[ttl.DFBEffect.{action}({buffer}, tiles={tiles})])"
        )


def _pipe(pipe: m.Pipe) -> str:
    destination = str(pipe.first)
    if pipe.multicast:
        spans = zip(pipe.first, pipe.last, strict=True)
        destination = f"({', '.join(f'slice({first}, {last + 1})' for first, last in spans)})"
    return f"ttl.Pipe(src={pipe.source}, dst={destination})"


def _single_body(kernel: m.Kernel, body: m.Body) -> tuple[list[str], list[str]]:
    """The lines of the operations that it calls, and its own."""
    separate = single_body.separable(body) if kernel.form == "composition" else {}
    printer, parts, own = _ThreadPrinter(extern_releases=False), list[str](), list[str]()
    for position, statement in enumerate(body):
        lines = list(printer.indented((statement,)))
        if position not in separate:
            own += (line.removeprefix("    ") for line in lines)
            continue
        words = set(re.findall(r"\w+", "\n".join(lines)))
        kinds = {
            **{tensor.name: "" for tensor in kernel.tensors if tensor.name in words},
            **{buffer.name: ": ttl.DFB" for buffer in kernel.buffers if buffer.name in words},
            **{net.name: ": ttl.PipeNet" for net in kernel.nets if net.name in words},
            **dict.fromkeys(separate[position], ""),
        }
        parameters = ", ".join(name + kind for name, kind in kinds.items())
        parts += ["@ttl.operation()", f"def part_{position}({parameters}):", *lines, "", ""]
        own.append(f"part_{position}({', '.join(kinds)})")
    return parts, own


def operation(kernel: m.Kernel) -> str:
    settings = [f"grid={kernel.grid}"]
    if kernel.fp32_dest_acc_en is not None:
        settings.append(f"fp32_dest_acc_en={kernel.fp32_dest_acc_en}")
    if kernel.dst_full_sync_en is not None:
        settings.append(f"dst_full_sync_en={kernel.dst_full_sync_en}")
    if kernel.options:
        settings.append(f"options={' '.join(kernel.options)!r}")
    lines = [f"{name} = {expression(m.Const(value))}" for name, value in kernel.constants]
    lines += [
        f"{net.name} = ttl.PipeNet([{', '.join(map(_pipe, net.pipes))}])" for net in kernel.nets
    ]
    lines += [f"{name} = {net}.pipes[{place}]" for name, net, place in kernel.named_pipes]
    lines += [
        f"{b.name} = ttl.make_dataflow_buffer_like({b.like}, shape={b.shape}, "
        f"block_count={b.blocks})"
        for b in kernel.buffers
    ]
    parts: list[str] = []
    if body := kernel.form != "threads" and single_body.joined(kernel):
        parts, statements = _single_body(kernel, body)
        lines += ["", *statements]
    for thread in () if body else kernel.threads:
        lines += ["", f"@ttl.{thread.kind}()", f"def {thread.name}():"]
        lines += _ThreadPrinter(kernel.extern_releases).indented(thread.body)
    return "\n".join(
        [
            *parts,
            f"@ttl.operation({', '.join(settings)})",
            f"def kernel({', '.join(tensor.name for tensor in kernel.tensors)}):",
            *(line and "    " + line for line in lines),
        ]
    )


def has_partial_releases(kernel: m.Kernel) -> bool:
    return any(isinstance(s, m.Release) and s.tiles for s in tree.all_statements(kernel))


def _format_needed(kernel: m.Kernel) -> int:
    dtypes = (DEFAULT_DTYPE, *OTHER_DTYPES)
    is_plain = (
        all(t == m.Tensor(t.name, t.shape, t.dtype, t.memory) for t in kernel.tensors)
        and all(tensor.dtype in dtypes for tensor in kernel.tensors)
        and not kernel.named_pipes
        and kernel.form == "threads"
        and not (
            kernel.nets
            and any(isinstance(s, m.Coordinates) and s.pipe for s in tree.all_statements(kernel))
        )
    )
    return 1 if is_plain else FORMAT_VERSION


def script(kernel: m.Kernel) -> str:
    opening = f"{FORMAT_MARK} {_format_needed(kernel)}{_OPENING}"
    if has_partial_releases(kernel):
        opening += _EXTERN_RELEASES if kernel.extern_releases else _IR_RELEASES
    repeated, arguments = {tensor.same_as for tensor in kernel.tensors}, ""
    for position, tensor in enumerate(kernel.tensors):
        named = f"tensor_{position} := " * (position in repeated)
        earlier = tensor.same_as is not None and f"tensor_{tensor.same_as}"
        arguments += f"    {earlier or named + tensor_source(tensor)},\n"
    return f'{opening}\n\n{operation(kernel)}\n\n\nkernel(\n{arguments})\nprint("COMPILED")\n'
