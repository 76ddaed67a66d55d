"""From a line of emitted C++ to the line of Python that it came from.

The compiler's last IR has a source location on each operation. A copy of it gets a comment with
that location before each operation, and goes through the compiler's own emitter again.
"""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from ttl import ir, passes

_MARK = "// ttfuzz source "
_LOCATION = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):\d+')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|.)")
# A shorter run of equal lines may be a coincidence.
_SURE_MATCH = 3


def text_of(module: Any) -> str:
    return str(module.operation.get_asm(enable_debug_info=True, assume_verified=True))


def of(text: str, thread: str, cpp: str) -> dict[int, str]:
    """The "file:number" of each 1-based line of `cpp` for which that is certain."""
    try:
        marked, sources = _marked(text, thread)
    except Exception:  # Another build's IR or emitter: no line is better than a wrong one.
        return {}
    plain, origins, source = [], [], None
    for line in marked.split("\n"):
        if line.lstrip().startswith(_MARK):
            source = sources[int(line.rpartition(" ")[2])]
        else:
            plain.append(line.strip())
            origins.append(source)
    # What was launched may have been edited after the emitter.
    launched = [line.strip() for line in cpp.split("\n")]
    blocks = difflib.SequenceMatcher(None, plain, launched, autojunk=False).get_matching_blocks
    return {
        there + step + 1: origin
        for here, there, size in ([(0, 0, len(plain))] if plain == launched else blocks())
        for step in range(size * (size >= _SURE_MATCH))
        if (origin := origins[here + step])
    }


def _marked(text: str, thread: str) -> tuple[str, list[str | None]]:
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        module = ir.Module.parse(text)
        functions = [view.operation for view in module.body.operations]
        statements = [op for f in functions if f.name == "func.func" for op in _statements(f)]
        for number, statement in enumerate(statements):
            ir.Operation.create(
                "emitc.verbatim",
                attributes={"value": ir.StringAttr.get(f"{_MARK}{number}")},
                ip=ir.InsertionPoint(statement),
            )
        sources = [_source(str(statement.location)) for statement in statements]
        return passes.ttkernel_to_cpp_by_name(module, thread), sources


def _statements(parent: Any) -> Iterator[Any]:
    for region in parent.regions:
        for block in region.blocks:
            for view in block.operations:
                yield (operation := view.operation)
                if operation.name != "emitc.expression":
                    yield from _statements(operation)


def _source(location: str) -> str | None:
    """None also for an operation that was merged from several lines."""
    places = set(_LOCATION.findall(location))
    if len(places) != 1:
        return None
    ((file, line),) = places
    name = _ESCAPE.sub(lambda m: bytes.fromhex(m[1].decode()) if m[1][1:] else m[1], file.encode())
    return f"{name.decode()}:{line}"
