"""Run tt-lang's passes one at a time, through `ttl.passmanager`."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ttl import ir, ttl_api
from ttl.passmanager import PassManager

from . import failures, scripts
from .channel import Channel, Message
from .launch import launch

_LOADS_DIALECTS = "builtin.module(func.func(convert-ttl-to-compute))"


class _PipelineReached(BaseException):
    """Carries the pipeline, and the module that it was about to run on."""


def dump(request: Message, scratch: Path, server: Channel) -> Message | None:
    """Notes the list of passes, then each dump. Returns the failure of a pass, if one fails."""
    grid = []

    def handle(call: scripts.Call) -> None:
        grid.extend(call.settings["grid"])
        launch(call.operation, call.arguments, call.keywords, scratch)

    ttl_api.PassManager = _Stopping(ttl_api.PassManager)
    try:
        scripts.run(scripts.save(request["source"], scratch), handle)
        return None
    except _PipelineReached as reached:
        pipeline, text = reached.args
    except Exception:
        return None
    passes = list(_single_passes(pipeline))
    server.send({"note": {"passes": passes, "grid": grid}})
    with ir.Context() as context:
        context.enable_multithreading(False)
        try:
            module = ir.Module.parse(text)
        except ir.MLIRError:
            return None
        server.send({"note": _dump(module)})
        for single in passes:
            try:
                PassManager.parse(single).run(module.operation)
            except Exception as error:
                return failures.from_exception(error)
            server.send({"note": _dump(module)})
    return None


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


class _Stopping:
    """Stands for a PassManager, or the class, and stops the compilation where it would run."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def parse(self, *arguments: Any, **keywords: Any) -> "_Stopping":
        return _Stopping(self._real.parse(*arguments, **keywords))

    def run(self, module: Any) -> None:
        raise _PipelineReached(str(self._real), module.get_asm(print_generic_op_form=True))


def _single_passes(pipeline: str) -> Iterator[str]:
    """From a(b,c(d,e)) come a(b), a(c(d)) and a(c(e))."""
    anchors: list[str] = []
    for name, opens, closes in re.findall(r"([\w.-]+(?:\{[^{}]*\})?)(\()?(\)*)", pipeline):
        if opens:
            anchors.append(name)
        else:
            yield "(".join([*anchors, " ".join(name.split())]) + ")" * len(anchors)
        del anchors[len(anchors) - len(closes) :]


def _dump(module: Any) -> Message:
    return {"text": str(module), "module": _tree(module.operation, {})}


def _tree(operation: Any, numbers: dict[Any, int]) -> Message:
    def number(values: Any) -> list[int]:
        return [numbers.setdefault(value, len(numbers)) for value in values]

    attributes = operation.attributes
    names = [entry if isinstance(entry, str) else entry.name for entry in attributes]
    return {
        "name": operation.name,
        "operands": number(operation.operands),
        "results": number(operation.results),
        "types": [str(result.type) for result in operation.results],
        "attributes": {name: str(attributes[name]) for name in names},
        "blocks": [
            {
                "arguments": number(block.arguments),
                "operations": [_tree(inner.operation, numbers) for inner in block.operations],
            }
            for region in operation.regions
            for block in region.blocks
        ],
    }
