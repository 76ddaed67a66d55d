"""Requests that go straight to MLIR: mostly, to run tt-lang's passes one at a time."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ttl import ir, ttl_api
from ttl.passmanager import PassManager

from . import describing, failures, scripts
from .channel import Channel, Message
from .launch import launch

_LOADS_DIALECTS = "builtin.module(func.func(convert-ttl-to-compute))"
_PLACE = re.compile(r'\.py":(\d+):')


class _PassFailed(BaseException):
    """Ends the compilation, where no `except Exception` of the compiler's stops it."""


def dump(request: Message, scratch: Path, server: Channel) -> Message | None:
    """Compile a script with its passes run singly, noting each step. Returns why that failed.

    Each call of the operation begins with a note of its grid, and ends with one of its launch.
    Between them come the list of passes, the dumps and the C++. An empty dump repeats the last.
    """

    def note(message: Message) -> None:
        server.send({"note": message})

    def handle(call: scripts.Call) -> None:
        note({"grid": describing.grid_of(call)})
        note({"launch": launch(call)})

    def run_singly(pipeline: str, module: Any) -> None:
        note({"passes": (passes := list(_single_passes(pipeline)))})
        note({"dump": _dump(module, text := str(module))})
        for single in passes:
            try:
                managers.parse(single).run(module)
            except Exception as error:
                raise _PassFailed(failures.from_exception(error)) from None
            before, text = text, str(module)
            note({"dump": {} if text == before else _dump(module, text)})
        with contextlib.suppress(Exception):
            note({"cpp": _printed(ir.Module.parse(module.get_asm(print_generic_op_form=True)))})

    managers = ttl_api.PassManager
    ttl_api.PassManager = _Diverted(managers, run_singly)
    try:
        scripts.run(scripts.save(request["source"], scratch), handle)
    except _PassFailed as failed:
        return dict(failed.args[0])
    except (Exception, SystemExit) as error:
        return failures.from_exception(error)
    return None


def _printed(module: Any) -> dict[str, str]:
    """Each thread's C++, straight from the library's printer."""
    from ttl.passes import get_ttkernel_names, ttkernel_to_cpp_by_name

    return {name: ttkernel_to_cpp_by_name(module, name) for name, _ in get_ttkernel_names(module)}


def optimise(request: Message, *_: object) -> str | Message:
    with ir.Context():
        # The tensor dialect is not registered, and is loaded only by a pass that depends on it.
        with contextlib.suppress(ValueError, ir.MLIRError):
            PassManager.parse(_LOADS_DIALECTS).run(ir.Module.parse("").operation)
        try:
            module = ir.Module.parse(request["ir"])
        except ir.MLIRError as error:
            return failures.failure("unreadable", "the IR does not parse", str(error))
        try:
            PassManager.parse(request["pipeline"]).run(module.operation)
        except Exception as error:
            return failures.from_exception(error)
        return str(module)


def break_assertion(*_: object) -> None:
    """Ends the process if MLIR checks its assertions. This one is in its library, not a header."""
    with contextlib.suppress(Exception), ir.Context():
        ir.AffineMap.get_minor_identity(1, 2)


class _Diverted:
    """Stands for a PassManager, or the class, and hands its pipeline over in place of a run."""

    def __init__(self, real: Any, run: Callable[[str, Any], None]) -> None:
        self._real, self._run = real, run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def parse(self, *arguments: Any, **keywords: Any) -> "_Diverted":
        return _Diverted(self._real.parse(*arguments, **keywords), self._run)

    def run(self, module: Any) -> None:
        self._run(str(self._real), module)


def _single_passes(pipeline: str) -> Iterator[str]:
    """From a(b,c(d,e)) come a(b), a(c(d)) and a(c(e))."""
    anchors: list[str] = []
    for name, opens, closes in re.findall(r"([\w.-]+(?:\{[^{}]*\})?)(\()?(\)*)", pipeline):
        if opens:
            anchors.append(name)
        else:
            yield "(".join([*anchors, " ".join(name.split())]) + ")" * len(anchors)
        del anchors[len(anchors) - len(closes) :]


def _dump(module: Any, text: str) -> Message:
    generic = module.get_asm(print_generic_op_form=True)
    return {"text": text, "generic": generic, "tree": json.dumps(_tree(module.operation, {}))}


@functools.cache
def _spelt(type_or_attribute: Any) -> str:
    """MLIR keeps one of each, and is far slower to print it than to hash it."""
    return str(type_or_attribute)


def _tree(operation: Any, numbers: dict[Any, int]) -> Message:
    def number(values: Any) -> list[int]:
        return [numbers.setdefault(value, len(numbers)) for value in values]

    attributes = operation.attributes
    names = [entry if isinstance(entry, str) else entry.name for entry in attributes]
    place = _PLACE.search(str(operation.location))
    return {
        "name": operation.name,
        "source_line": int(place[1]) if place else 0,
        "operands": number(operation.operands),
        "results": number(operation.results),
        "types": [_spelt(result.type) for result in operation.results],
        "attributes": {name: _spelt(attributes[name]) for name in names},
        "blocks": [
            {
                "arguments": number(block.arguments),
                "types": [_spelt(argument.type) for argument in block.arguments],
                "operations": [_tree(inner.operation, numbers) for inner in block.operations],
            }
            for region in operation.regions
            for block in region.blocks
        ],
    }
