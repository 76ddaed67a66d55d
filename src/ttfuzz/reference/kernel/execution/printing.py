"""What one execution of a `print` must show."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from ttfuzz.reference.kernel.execution.queues import Held
from ttfuzz.reference.kernel.execution.tensors import TensorState
from ttfuzz.reference.kernel.execution.terms import Term
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import Site

# Stands in a text for a value whose spelling the language leaves open.
ANY_WORD = "\0"
# Beyond these, no backend keeps what a thread prints.
_MOST_PAGES = 1024


@dataclass(frozen=True, slots=True)
class Printed:
    kind: Literal["text", "block", "page", "buffer", "registers"]
    site: Site
    # The part of the compute core that `thread=` names, or "".
    part: str
    # A line of text, the number of a page, or the label of the registers.
    text: str = ""
    # The tile that it shows, as a block and a place in it, where that is certain.
    tile: tuple[Term, int] | None = None


def printed_by(
    statement: m.Print,
    site: Site,
    names: Mapping[str, Any],
    tensors: Mapping[str, TensorState],
    computes: bool,
) -> list[Printed]:
    options = dict(statement.options)
    part = str(options.get("thread", ""))
    if options.get("_dump_dst_registers"):
        return [Printed("registers", site, part, str(options.get("label", "")))]
    pages = range(min(int(options.get("num_pages", 1)), _MOST_PAGES))
    shown: list[Printed] = []
    words: list[str] = []

    def end_text() -> None:
        lines = " ".join(words).splitlines()
        shown.extend(Printed("text", site, part, line) for line in lines if line.strip())
        words.clear()

    for item in statement.items:
        value = names.get(item.id) if isinstance(item, m.Name) else item
        if not isinstance(value, Held | Term):
            words.append(_word(value))
            continue
        end_text()
        if "num_pages" in options:
            is_sure = isinstance(value, Held) and value.side == "wait"
            tiles = [_tile_of(value, site, page) if is_sure else None for page in pages]
            shown += (Printed("page", site, part, str(n), tile) for n, tile in enumerate(tiles))
        else:
            # Nothing orders the other parts of a compute core after a wait, or any after a store.
            is_sure = not computes or (part == "unpack" and getattr(value, "side", "") == "wait")
            first = _tile_of(value, site, 0) if is_sure else None
            shown.append(Printed("block", site, part, "", first))
    end_text()
    if state := tensors.get(statement.declared):
        shown += (Printed("page", site, part, str(page), _page_of(state, page)) for page in pages)
    elif statement.declared:
        shown.append(Printed("buffer", site, part))
    return shown


def _word(value: object) -> str:
    if isinstance(value, m.Const):
        return str(value.value)
    return str(value) if type(value) in (str, int) else ANY_WORD


def _tile_of(block: Held | Term, site: Site, place: int) -> tuple[Term, int] | None:
    """A print names a buffer and no block, so the thread must hold just this one of it."""
    if not isinstance(block, Held) or not block.content or place >= block.queue.block_tiles:
        return None
    queue = block.queue
    has_both_ends = all(site.thread in threads for threads in queue.threads.values())
    if has_both_ends or block.released or block.copies_in_flight or len(queue.held[block.side]) > 1:
        return None
    return block.content, place


def _page_of(state: TensorState, page: int) -> tuple[Term, int] | None:
    shape = m.tile_shape(state.tensor)
    if state.is_output or page >= prod(shape):
        return None
    index = tuple(map(int, np.unravel_index(page, shape)))
    return Term("input", (), (1,) * len(shape[-2:]), state.tensor.dtype, (state.position, index)), 0
