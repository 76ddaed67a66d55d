"""How much machine code a thread becomes, estimated from the calls in its C++.

tt-metal inlines its calls, so the size goes by their number, and hardly by the length of the text.
The weights are fitted to 1.1.6's output, built for rv32im by g++ 12 with ttnn 0.74's headers.
"""

from typing import NamedTuple

from ttfuzz.oracles.compilation import CompiledThread

# The true size of 80 data-movement threads was 0.68 to 1.49 times the estimate. tt-metal builds
# with another g++, so the lower limit also leaves room for what -Os saves.
_LEAST, _MOST = 0.5, 1.5

_TRANSFER, _WAIT, _BRANCH = 90, 33, 46
# Bytes for each time that a word occurs. A barrier has "async_" in its name too.
_IN_MOVEMENT = {
    **dict.fromkeys(("async_", "semaphore_inc", "semaphore_set_", "inline_dw_write"), _TRANSFER),
    **dict.fromkeys(("_barrier", "_flushed", "_set_state", "_set_trid"), _WAIT - _TRANSFER),
    **dict.fromkeys(("semaphore_wait", "_back(", "_front("), _WAIT),
    **dict.fromkeys(("if (", "for ("), _BRANCH),
}
# Unpack and pack were measured. Math needs sfpi, and is taken to be their mean.
_IN_COMPUTE = {"init": 185, "_tile": 40, "_block": 40, "_bcast": 40}
_SHARED_BY_INITS = 12_000


class CodeSize(NamedTuple):
    """In bytes. For compute, its three programs together."""

    estimate: int
    # What it is sure to need, and what it may.
    least: int
    most: int


def code_size(thread: CompiledThread) -> CodeSize:
    """Helpers and included headers are not counted."""
    body, is_compute = _body(thread), thread.role == "compute"
    weights = _IN_COMPUTE if is_compute else _IN_MOVEMENT
    size = sum(each * body.count(word) for word, each in weights.items())
    size += _shared_by_inits(thread)
    # What the preprocessor or a template decides may leave no code at all.
    is_sure = not (is_compute or "#if" in body or "if constexpr" in body)
    return CodeSize(size, int(_LEAST * size) * is_sure, int(_MOST * size))


def own_code(thread: CompiledThread) -> int:
    """The estimate without what any compute thread has, beside which all growth looks small."""
    return code_size(thread).estimate - _shared_by_inits(thread)


def _shared_by_inits(thread: CompiledThread) -> int:
    return _SHARED_BY_INITS * (thread.role == "compute" and "init" in _body(thread))


def _body(thread: CompiledThread) -> str:
    return thread.cpp[max(thread.cpp.find("void kernel_main"), 0) :]
