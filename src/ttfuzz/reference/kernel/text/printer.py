"""A kernel as a plain tt-lang script that compiles it with no device and nothing of ours."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import eq
from typing import assert_never

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, single_body, tree
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.language.memo import remembered
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SETTINGS, VIEWS
from ttfuzz.reference.kernel.text.spelling import IN_BLOCK, PRECEDENCE
from ttfuzz.reference.kernel.text.tensor_spelling import tensor_source

FORMAT_VERSION = 4
FORMAT_MARK = "# ttfuzz kernel format"
GROWN_MARK = "# ttfuzz: judge how its cost grows"

_PREFIXES = {"not": "not ", "minus": "-", "~": "~"}

_OPENING = """{mark}
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "{chip}"
"""

_WITHOUT_A_DEVICE = """
# The grid and the free L1 are asked of the tensors' device, and host tensors have none.
class {name}:
    def compute_with_storage_grid_size(self):
        return ttnn.CoreCoord{grid}


ttl_api._require_device = lambda tensors, *_, **__: tensors[0].device() or {name}()
_free_l1 = getattr(ttl_api, "get_min_remaining_l1_for_device", None)
ttl_api.get_min_remaining_l1_for_device = lambda device, *rest, **more: (
    {l1_bytes} if isinstance(device, {name}) else _free_l1(device, *rest, **more)
)
"""
_SHARED_DTYPE = re.compile(r"dtype=ttnn\.(bfloat16|float32)\b")
GRID_SIZE = f"{', '.join(origins.GRID_NAMES)} = ttl.grid_size(dims=2)"
_GRID_FUNCTION = "lambda *tensors, **options: GRID"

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
    if isinstance(expr, m.Name):
        return expr.id
    if isinstance(expr, m.Const):
        return repr(expr.value).replace("inf", "1e999")
    if isinstance(expr, m.NetTest):
        return f"{expr.net}.{expr.test}()"
    level = PRECEDENCE.get(expr.name)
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
    if op.name == "matmul_transposed":
        return f"ttl.matmul({', '.join(arguments)}, transpose_rhs=True)"
    module = "ttl" if op.name in ("matmul", "raw_element_read") else "ttl.math"
    if op.name in IN_BLOCK and (op.shape or op.name in VIEWS):
        module = "ttl.block"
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
    def __init__(self, kernel: m.Kernel, whole: m.Body) -> None:
        self.shown: set[m.Idiom] = set()
        self._kernel, self._whole = kernel, whole
        self._buffer_of: dict[str, str] = {}
        self._callbacks = 0

    def indented(self, body: m.Body) -> Iterator[str]:
        if not body:
            yield "    pass"
        unnamed: dict[str, str] = {}
        for statement in body:
            for item in tree.acquisitions(statement):
                self._buffer_of[item.name] = item.buffer
            if isinstance(statement, m.Acquire) and self._is_unnamed(statement.name):
                unnamed[statement.name] = f"{statement.buffer}.{statement.side}()"
                continue
            lines = self._lines(statement)
            if unnamed:
                lines, unnamed = _acquiring(unnamed, statement, list(lines)), {}
            yield from ("    " + line for line in lines)
        yield from (f"    {name} = {call}" for name, call in unnamed.items())

    def _is_unnamed(self, name: str) -> bool:
        return name.startswith(m.INLINE) and self._uses[name] == 2

    @cached_property
    def _uses(self) -> Counter[str]:
        every = tree.statements(self._whole)
        return Counter(name for s in every for name in (*tree.names_read(s), *tree.names_bound(s)))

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
                text = self._with_torch_dtypes(expression(value))
                yield f"{block}.store({self._with_shape_of(block, text)})"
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
            case m.OnPipes(net, role, pipe, body) if result := self._as_expression(body):
                yield f"{net}.{role}(lambda {pipe}: {result})"
            case m.OnPipes(net, role, pipe, body):
                self._callbacks += 1
                callback = f"{'send' if role == 'if_src' else 'receive'}_{self._callbacks}"
                yield f"def {callback}({pipe}):"
                yield from self.indented(body)
                yield f"{net}.{role}({callback})"
            case m.Print(items, declared, options):
                words = [repr(i) if isinstance(i, str) else expression(i) for i in items]
                words += [declared] * bool(declared) + [f"{k}={v!r}" for k, v in options]
                yield f"print({', '.join(words)})"
            case m.Signpost(label, body):
                yield f"with ttl.signpost({label!r}):"
                yield from self.indented(body)
            case m.ImplicitRelease():
                pass
            case _:
                assert_never(statement)

    def _with_torch_dtypes(self, value: str) -> str:
        if "torch-dtype" in self._kernel.idioms and _SHARED_DTYPE.search(value):
            self.shown.add("torch-dtype")
            return _SHARED_DTYPE.sub(r"dtype=torch.\1", value)
        return value

    def _with_shape_of(self, block: str, value: str) -> str:
        if "block-shape" not in self._kernel.idioms or block.startswith(m.INLINE):
            return value
        for buffer in self._kernel.buffers:
            if buffer.name == self._buffer_of.get(block) and f"shape={buffer.shape}" in value:
                self.shown.add("block-shape")
                return value.replace(f"shape={buffer.shape}", f"shape={block}.shape")
        return value

    def _as_expression(self, body: m.Body) -> str:
        """What a lambda returns that does all this, or "" if none can."""
        copies = [s for s in body if isinstance(s, m.Copy) and not s.handle]
        if "lambda-callback" not in self._kernel.idioms or not copies:
            return ""
        if not all(s in copies or isinstance(s, m.Acquire) for s in body):
            return ""
        if len(lines := [line.strip() for line in self.indented(body)]) > len(copies):
            return ""
        self.shown.add("lambda-callback")
        return lines[0] if len(lines) == 1 else f"({', '.join(lines)})"

    def _release(self, release: m.Release) -> str:
        block, action, tiles = release.block, release.action, release.tiles
        if tiles is None:
            return f"{block}.{action}()"
        if not self._kernel.extern_releases:
            return f"{action}_tiles({block}, {tiles})"
        buffer = self._buffer_of[block]
        return (
            f'ttl.call_extern_func(HEADER, "{action}_tiles", '
            f"template_args=[ttl.get_dfb_id({buffer}), {tiles}], dfb_dependencies=[{buffer}], "
            f"dfb_effects=[ttl.DFBEffect.{action}({buffer}, tiles={tiles})])"
        )


def _acquiring(unnamed: dict[str, str], statement: m.Statement, lines: list[str]) -> Iterator[str]:
    """The statement with the acquisitions before it moved in, if it uses them in their order."""
    names = re.compile(rf"\b(?:{'|'.join(unnamed)})\b")
    can_hold = isinstance(statement, m.Store | m.Copy) or (
        isinstance(statement, m.Assign | m.Update)
        and statement.name not in unnamed
        and isinstance(statement.value, m.Op)
    )
    if can_hold and names.findall(lines[0]) == list(unnamed) and "raw_element" not in lines[0]:
        yield names.sub(lambda name: unnamed[name[0]], lines[0])
    else:
        yield from (f"{name} = {call}" for name, call in unnamed.items())
        yield from lines


def _is_line(pipe: m.Pipe) -> bool:
    return pipe.multicast and sum(map(eq, pipe.first, pipe.last)) == 1


def _pipe(pipe: m.Pipe, kernel: m.Kernel) -> str:
    destination = str(pipe.first)
    if pipe.multicast:
        is_short = "multicast-to-line" in kernel.idioms and _is_line(pipe)
        spans = (
            str(first) if is_short and first == last else f"slice({first}, {last + 1})"
            for first, last in zip(pipe.first, pipe.last, strict=True)
        )
        destination = f"({', '.join(spans)})"
    return f"ttl.Pipe(src={pipe.source}, dst={destination})"


def _single_body(kernel: m.Kernel, body: m.Body) -> tuple[list[str], list[str]]:
    """The lines of the operations that it calls, and its own."""
    separate = single_body.separable(body) if kernel.form == "composition" else {}
    printer, parts, own = _ThreadPrinter(kernel, body), list[str](), list[str]()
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


def _grid(kernel: m.Kernel) -> str:
    if "grid-function" in kernel.idioms or any(call.grid for call in kernel.earlier_calls):
        return _GRID_FUNCTION
    named = [word for word in ("auto", "full") if f"{word}-grid" in kernel.idioms]
    return f'"{named[0]}"' if named and kernel.grid == kernel.chip.grid else str(kernel.grid)


def asks_for_grid(kernel: m.Kernel) -> bool:
    """Whether its grid is whatever the device has."""
    return _grid(kernel).startswith('"')


def _nets(kernel: m.Kernel) -> Iterator[str]:
    for net in kernel.nets:
        yield f"{net.name} = ttl.PipeNet([{', '.join(_pipe(p, kernel) for p in net.pipes)}])"


def _captured_shape(kernel: m.Kernel) -> m.Shape:
    return kernel.buffers[0].shape if "captured-tuple" in kernel.idioms and kernel.buffers else ()


def _constants_from(kernel: m.Kernel, place: str) -> dict[str, str]:
    found = origins.in_force(kernel)
    return {n: expression(m.Const(v)) for n, v in kernel.constants if found.get(n) == place}


def _factory_arguments(kernel: m.Kernel) -> dict[str, str]:
    arguments = _constants_from(kernel, "factory")
    if listed := _constants_from(kernel, "list"):
        arguments["sizes"] = f"[{', '.join(listed.values())}]"
    if shape := _captured_shape(kernel):
        arguments["block_shape"] = str(shape)
    return arguments


def _declarations(kernel: m.Kernel) -> Iterator[str]:
    found, listed = origins.in_force(kernel), list(_constants_from(kernel, "list"))
    formulas = [origin for origin in found.values() if not isinstance(origin, str)]
    if not tree.names_in(*formulas).isdisjoint(origins.GRID_NAMES):
        yield GRID_SIZE
    for name, value in kernel.constants:
        if name in listed:
            yield f"{name} = sizes[{listed.index(name)}]"
        elif not isinstance(origin := found.get(name, m.Const(value)), str):
            formula = origins.exact(kernel, name, origin) if name in found else origin
            yield f"{name} = {expression(formula)}"
    yield from () if "global-net" in kernel.idioms else _nets(kernel)
    yield from (f"{name} = {net}.pipes[{place}]" for name, net, place in kernel.named_pipes)
    for b in kernel.buffers:
        shape = "block_shape" if b.shape == _captured_shape(kernel) else b.shape
        arguments = f"{b.like}, shape={shape}, block_count={b.blocks}"
        yield f"{b.name} = ttl.make_dataflow_buffer_like({arguments})"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (line and "    " + line for line in lines)


def operation(kernel: m.Kernel) -> str:
    """The decorator has the options of the first call."""
    stated = {"grid": _grid(kernel)} | {name: getattr(kernel, name) for name in SETTINGS}
    settings = [f"{name}={value}" for name, value in stated.items() if value is not None]
    if options := each_call(kernel)[0].options:
        settings.append(f"options={' '.join(options)!r}")
    lines = list(_declarations(kernel))
    parts: list[str] = []
    if body := kernel.form != "threads" and single_body.joined(kernel):
        parts, statements = _single_body(kernel, body)
        lines += ["", *statements]
    for thread in () if body else kernel.threads:
        lines += ["", f"@ttl.{thread.kind}()", f"def {thread.name}():"]
        lines += _ThreadPrinter(kernel, thread.body).indented(thread.body)
    parts.append(f"@ttl.operation({', '.join(settings)})")
    parts.append(f"def kernel({', '.join(tensor.name for tensor in kernel.tensors)}):")
    return "\n".join([*parts, *_indented(lines)])


def definition(kernel: m.Kernel) -> str:
    """The operation, with its factory and the globals that it names."""
    text = operation(kernel)
    if arguments := _factory_arguments(kernel):
        made = _indented([*text.split("\n"), "", "return kernel"])
        text = "\n".join([f"def make_kernel({', '.join(arguments)}):", *made])
    above = [f"{name} = {value}" for name, value in _constants_from(kernel, "global").items()]
    above += _nets(kernel) if "global-net" in kernel.idioms else ()
    return "\n".join([*above, "", "", text]) if above else text


def calls(
    kernel: m.Kernel,
    tensor_text: Callable[[m.Tensor, int, bool], str] = lambda tensor, *_: tensor_source(tensor),
) -> str:
    """`tensor_text` is given each tensor, its position, and whether its call is the last."""
    lines, made_with, each = list[str](), dict[str, str](), each_call(kernel)
    for call in each:
        if _grid(kernel) == _GRID_FUNCTION:
            lines.append(f"GRID = {call.grid}")
        if (given := _factory_arguments(call)) != made_with:
            lines.append(f"kernel = make_kernel({', '.join(map('='.join, given.items()))})")
            made_with = given
        lines.append("kernel(")
        repeated = {tensor.same_as for tensor in call.tensors}
        for position, tensor in enumerate(call.tensors):
            if tensor.same_as is None:
                text = tensor_text(tensor, position, call is each[-1])
                lines.append(f"    {f'tensor_{position} := ' * (position in repeated)}{text},")
            else:
                lines.append(f"    tensor_{tensor.same_as},")
        if call.options != each[0].options:
            lines.append(f"    options={' '.join(call.options)!r},")
        lines.append(")")
    return "\n".join(lines)


def idioms_shown(kernel: m.Kernel) -> frozenset[m.Idiom]:
    """Those of its idioms that find a place in its text."""
    if not kernel.idioms:
        return kernel.idioms
    grid = _grid(kernel)
    facts: dict[m.Idiom, object] = {
        "auto-grid": grid == '"auto"',
        "full-grid": grid == '"full"',
        "grid-function": grid == _GRID_FUNCTION,
        "captured-tuple": kernel.buffers,
        "global-net": kernel.nets,
        "multicast-to-line": any(_is_line(pipe) for net in kernel.nets for pipe in net.pipes),
    }
    shown = {idiom for idiom, holds in facts.items() if holds}
    for thread in kernel.threads:
        if not kernel.idioms.isdisjoint(_idioms_with_a_place(thread)):
            printer = _ThreadPrinter(kernel, thread.body)
            list(printer.indented(thread.body))
            shown |= printer.shown
    return kernel.idioms & shown


@remembered
def _idioms_with_a_place(thread: m.Thread) -> set[m.Idiom]:
    """A thread that can show no others need not be printed to tell."""
    found = set[m.Idiom]()
    for statement in tree.statements(thread.body):
        if isinstance(statement, m.Store):
            if any(op.shape or op.dtype for op in tree.operations(statement)):
                found |= {"block-shape", "torch-dtype"}
        elif isinstance(statement, m.OnPipes) and m.Copy in map(type, statement.body):
            found.add("lambda-callback")
    return found


def has_partial_releases(kernel: m.Kernel) -> bool:
    return any(isinstance(s, m.Release) and s.tiles for s in tree.all_statements(kernel))


def format_line(kernel: m.Kernel) -> str:
    """Version 4 only adds the chip, and a reader of version 3 takes every kernel for Blackhole."""
    return f"{FORMAT_MARK} {3 if kernel.arch == 'blackhole' else FORMAT_VERSION}"


def opening(kernel: m.Kernel) -> str:
    """All that stands in for a device."""
    return _OPENING.format(mark=format_line(kernel), chip=kernel.chip.name) + without_device(kernel)


def without_device(kernel: m.Kernel) -> str:
    if not asks_for_grid(kernel):
        return ""
    chip = kernel.chip
    return _WITHOUT_A_DEVICE.format(
        name=kernel.arch.title(), grid=chip.grid, l1_bytes=chip.l1_bytes
    )


@remembered
def script(kernel: m.Kernel) -> str:
    text = opening(kernel) + f"\n{GROWN_MARK}\n" * kernel.grown
    if has_partial_releases(kernel):
        text += _EXTERN_RELEASES if kernel.extern_releases else _IR_RELEASES
    return f'{text}\n\n{definition(kernel)}\n\n\n{calls(kernel)}\nprint("COMPILED")\n'
