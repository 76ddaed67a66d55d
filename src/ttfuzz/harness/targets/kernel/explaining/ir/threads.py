"""Runs one thread of the ttl dialect on one node."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ttfuzz.harness.compilers.dumps import Operation, Region
from ttfuzz.harness.targets.kernel.explaining.ir import blocks, registers, scalars, syntax, tiles
from ttfuzz.harness.targets.kernel.explaining.ir.blocks import Block
from ttfuzz.harness.targets.kernel.explaining.ir.queues import Page, Queue, Side
from ttfuzz.harness.targets.kernel.explaining.ir.registers import Element, Section, Settings
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, Rules, UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.tiles import Tile
from ttfuzz.harness.targets.kernel.explaining.ir.transfers import (
    Blocked,
    Network,
    Pipe,
    Slice,
    Transfer,
)
from ttfuzz.oracles.chips import Arch, Node

# Yields whenever the thread has to wait, and returns an operation's results.
Steps: TypeAlias = Generator[Blocked, None, list[Any]]
_MOST_STEPS = 400_000
_WITHOUT_EFFECT = ("func.return", "ttl.yield", "ttl.dprint", "ttl.signpost")
_ON_TILES = ("ttl.tile_", "ttl.copy_tile", "ttl.copy_dst", "ttl.dst_index")


@dataclass
class Chip:
    """What all threads share."""

    rules: Rules
    pipes: set[Pipe]
    # By its index, the number of pages of each buffer that is waited on.
    capacities: dict[int, int]
    arch: Arch
    queues: dict[tuple[Node, int], Queue] = field(default_factory=dict)
    network: Network = field(default_factory=Network)
    steps: int = 0


class Buffer(NamedTuple):
    queue: Queue
    shape: tuple[int, ...]


class Thread:
    def __init__(self, function: Operation, node: Node, chip: Chip) -> None:
        self._function, self._node, self._chip, self._rules = function, node, chip, chip.rules
        self._values: dict[int, Any] = {}
        # The loops that are running, each with whether this is its first trip.
        self._loops: list[tuple[Operation, bool]] = []
        self._regions: list[Region] = []
        self._under_way: list[Transfer] = []
        self._unwaited: dict[Transfer, None] = {}
        self._newest: dict[Queue, Side] = {}
        self._section: Section | None = None
        self._point: tuple[int, ...] = ()

    def run(self, tensors: list[Slice]) -> Iterator[Blocked]:
        yield from self._block(self._function.blocks[0], tensors)
        # Another's barrier is no help to a block whose release is yet to be put before it.
        held = [t for t in self._unwaited if t.pages[0].position >= t.pages[0].side.released]
        for transfer in self._under_way or held:
            if way := {"write": "to", "read": "from"}.get(transfer.kind):
                raise BrokenError(f"never waits for a copy {way} a tensor", transfer.op)

    def _block(self, block: Region, arguments: list[Any]) -> Steps:
        values, yielded = self._values, []
        values.update(zip(block.arguments, arguments, strict=True))
        self._regions.append(block)
        for op in block.operations:
            self._chip.steps += 1
            if self._chip.steps > _MOST_STEPS:
                raise UnsureError("too long a run")
            operands = [values[number] for number in op.operands]
            if op.name == "scf.yield":
                results = yielded = [self._carried(each, op) for each in operands]
            elif op.blocks:
                results = yield from self._enter(op, operands)
            elif op.name.startswith(("ttl.cb_", "ttl.raw_")) or op.name in ("ttl.copy", "ttl.wait"):
                results = yield from self._move(op, operands)
            else:
                results = self._evaluate(op, operands)
            values.update(zip(op.results, results, strict=False))
        self._regions.pop()
        return yielded

    def _carried(self, value: Any, op: Operation) -> Any:
        """A value that a region takes or gives outlives the block that it was read from."""
        first = value.flat[0] if isinstance(value, np.ndarray) else None
        is_waited = isinstance(first, Page) and first.side is first.queue.consumer
        return blocks.contents(value, op) if is_waited else value

    def _enter(self, op: Operation, operands: list[Any]) -> Steps:
        body = op.blocks[0]
        match op.name, operands:
            case "scf.if", [condition]:
                for taken in op.blocks[:1] if condition else op.blocks[1:]:
                    return (yield from self._block(taken, []))
            case "scf.for", [start, stop, step, *_] if step < 0 and start > stop:
                raise BrokenError("has a loop that counts down, which `scf.for` cannot do", op)
            case "scf.for", [start, stop, step, *initial] if step > 0 or start >= stop:
                carried = [self._carried(each, op) for each in initial]
                for index in range(start, stop, max(step, 1)):
                    self._loops.append((op, index == start))
                    carried = yield from self._block(body, [index, *carried])
                    self._loops.pop()
                return carried
            case "ttl.if_src" | "ttl.if_dst", [pipe]:
                if self._node in pipe.ends(op):
                    yield from self._block(body, [])
            case "ttl.pipenet_scope", []:
                yield from self._block(body, [])
            case "ttl.dst_section", []:
                yield from self._in_section(body, [], is_step=False)
            case "ttl.compute", _:
                for point, arguments in registers.steps(op, operands):
                    self._point = point
                    (section,) = yield from self._in_section(body, arguments, is_step=True)
                    section.check_room(registers.side_by_side(op, operands), op)
                return operands[len(operands) - len(op.results) :]
            case _:
                raise UnsureError(op.name)
        return []

    def _in_section(self, body: Region, arguments: list[Any], is_step: bool) -> Steps:
        settings = Settings.of(self._function) if self._rules.formats else None
        has_matrix_unit = self._function.attributes.get("ttl.enable_fpu_binary_ops") == "true"
        section = self._section = Section(settings, is_step, has_matrix_unit, self._chip.arch)
        yield from self._block(body, arguments)
        self._section = None
        for op, page, tile in section.stores():
            self._store(op, page, tile)
        return [section]

    def _evaluate(self, op: Operation, operands: list[Any]) -> list[Any]:
        match op.name, operands:
            case "tensor.empty", _:
                return [np.empty(syntax.shape(op.types[0]), object)]
            case "builtin.unrealized_conversion_cast", []:
                return [None]
            case name, _ if name in _WITHOUT_EFFECT:
                return []
            case name, _ if name.startswith(_ON_TILES) and self._section:
                return self._section.execute(op, operands)
            case "ttl.core_x" | "ttl.core_y", _:
                return [self._node[op.name.endswith("y")]]
            case "ttl.iter_index", _:
                return [self._point[syntax.attribute(op, "dim")]]
            case "ttl.bind_cb", _:
                return [self._bind(op)]
            case "ttl.attach_cb", [block, buffer]:
                return [self._attached(op, block, buffer)]
            case "ttl.create_pipe", _:
                return [Pipe.of(op)]
            case "ttl.is_src" | "ttl.is_dst" | "ttl.is_active", _:
                net = syntax.attribute(op, "pipe_net_id")
                return [any(p.net == net and self._node in p.ends(op) for p in self._chip.pipes)]
            case "ttl.tensor_slice", [tensor, *start]:
                return [tensor.part(op, start)]
            case "tensor.extract_slice", [block, *given]:
                return [blocks.sliced(op, block, given)]
            case "tensor.extract", [block, *index]:
                return [Element(block, (tuple(index),))]
            case "ttl.store", [value, view]:
                for tile, page in zip(blocks.contents(value, op).flat, view.flat, strict=True):
                    self._store(op, page, tile)
                return []
            case name, _ if name.startswith("ttl.") and len(op.results) == 1:
                return [blocks.evaluate(op, operands)]
        return [scalars.evaluate(op, operands)]

    def _bind(self, op: Operation) -> Buffer:
        index, (tile, form) = syntax.attribute(op, "cb_index"), syntax.tile_type(op.types[0])
        if tile != tiles.UNDEFINED.shape:
            raise UnsureError("small tiles")
        fresh = Queue(index, self._chip.capacities.get(index, 0), form, self._rules)
        queue = self._chip.queues.setdefault((self._node, index), fresh)
        if queue.format is not form:
            raise BrokenError(f"gives buffer {index} two formats", op)
        return Buffer(queue, syntax.shape(op.types[0]))

    def _attached(self, op: Operation, block: Block, buffer: Buffer) -> Block:
        """What is attached to a buffer, and has no place yet, stands for its reserved block."""
        if block.flat[0] is not None:
            return block
        side = buffer.queue.producer
        return self._view(buffer.queue, side, side.newest, block.shape)

    def _view(self, queue: Queue, side: Side, start: int, shape: tuple[int, ...]) -> Block:
        def page(index: tuple[int, ...]) -> Page:
            position = start + int(np.ravel_multi_index(index, shape))
            return Page(queue, side, position, side.last_acquire, len(self._loops), side.released)

        return blocks.made(shape, page)

    def _store(self, op: Operation, page: Page, tile: Tile) -> None:
        if self._adds(op, page):
            tile = tiles.summed("add", op, page.written, tile)
        page.write(tiles.packed(tile, op, page.queue.format), op)

    def _adds(self, op: Operation, page: Page) -> bool:
        """Whether a store adds to what its page has been given, if anything."""
        marked = [loop for loop, _ in self._loops if "ttl.l1_acc_loop" in loop.attributes]
        if op.name == "ttl.tile_store":
            repeating = (loop for loop, is_first in self._loops if not is_first)
            return bool(marked) or any("ttl.reduction_loop" in op.attributes for op in repeating)
        if "accumulate" in op.attributes:
            if self._rules.marked_loops and page.depth < len(self._loops) and not marked:
                text = "sums into a block in a loop that is not marked for it"
                raise BrokenError(text, op, kind="lasting-loss")
            return True
        return any(all("accumulate" not in o.attributes for o in loop.walk()) for loop in marked)

    def _move(self, op: Operation, operands: list[Any]) -> Steps:
        match op.name.removeprefix("ttl."), operands:
            case "cb_wait" | "cb_reserve", [Buffer(queue)]:
                side = queue.consumer if op.name == "ttl.cb_wait" else queue.producer
                shape, region = syntax.shape(op.types[0]), self._regions[-1]
                start = queue.next_block(side, region)
                pages = range(start, start + prod(shape))
                if side.thread not in (None, self._function):
                    text = f"has two threads on one side of buffer {queue.index}"
                    raise BrokenError(text, op, side.last_acquire)
                side.thread = self._function
                waited_on = queue if side is queue.consumer else None
                yield Blocked(op, lambda: queue.can_acquire(side, pages), waited_on, pages)
                queue.acquire(side, pages, op, region)
                self._newest[queue] = side
                return [self._view(queue, side, side.newest, shape)]
            case "cb_pop" | "cb_push", [Buffer(queue, shape)]:
                side = queue.consumer if op.name == "ttl.cb_pop" else queue.producer
                count = syntax.numbers(op.attributes.get("num_tiles", str(prod(shape))))[0]
                queue.release(side, count, op)
                self._check_waited(op, side, range(side.settled), "read", "receive", "write")
            case "copy", [source, target]:
                return [(yield from self._copy(op, source, target))]
            case "wait", [Transfer() as transfer]:
                yield Blocked(op, transfer.has_arrived)
                kind = None if transfer.kind == "receive" else transfer.kind
                self._unwaited.pop(transfer, None)
                others = (each for each in self._under_way if each is not transfer)
                self._under_way = [each for each in others if each.kind != kind]
            case "raw_element_read", [block, *index]:
                page, at = yield from self._element(op, block, index)
                if flaw := (tile := page.read(op)).flaw:
                    raise UnsureError(flaw.text)
                return [float(tile.values[at])]
            case "raw_element_write", [block, *index, value]:
                page, at = yield from self._element(op, block, index)
                values = (page.written.values if page.written else tiles.UNDEFINED).copy()
                values[at] = value
                page.write(Tile(f"a tile with {list(at)} set to {value:g}", values, op=op), op)
            case _:
                raise UnsureError(op.name)
        return []

    def _element(self, op: Operation, block: Block, index: list[int]) -> Steps:
        *leading, row, column = index
        if min(index) < 0:
            raise UnsureError("an element outside its block")
        page = block[*leading, row // 32, column // 32]
        yield from self._once_filled(op, [page])
        return [page, (row % 32, column % 32)]

    def _once_filled(self, op: Operation, pages: list[Page]) -> Iterator[Blocked]:
        first = pages[0]
        positions = range(first.position, first.position + len(pages))
        self._check_waited(op, first.side, positions, "read", "receive")
        yield Blocked(op, lambda: first.queue.incoming.isdisjoint(positions))

    def _check_waited(self, op: Operation, side: Side, positions: range, *kinds: str) -> None:
        for transfer in self._under_way:
            page = transfer.pages[0]
            if transfer.kind in kinds and page.side is side and page.position in positions:
                text = f"goes on with a block of buffer {page.queue.index}"
                raise BrokenError(f"{text} while a copy may be under way", transfer.op, op)

    def _copy(self, op: Operation, source: Any, target: Any) -> Generator[Blocked, None, Transfer]:
        match source, target:
            case Slice(), _:
                pages = self._pages(target, is_source=False)
                for place, page in zip(source.checked(op, len(pages)), pages, strict=True):
                    page.write(tiles.moved(source.tensor.read(place), op), op)
                transfer = Transfer(op, pages, "read")
            case _, Slice():
                yield from self._once_filled(op, pages := self._pages(source, is_source=True))
                for place, page in zip(target.checked(op, len(pages)), pages, strict=True):
                    target.tensor.written[place] = tiles.moved(page.read(op), op)
                transfer = Transfer(op, pages, "write")
            case Pipe(), _:
                pages = self._pages(target, is_source=False)
                transfer = self._chip.network.receive(source, self._node, op, pages)
            case _, Pipe():
                yield from self._once_filled(op, pages := self._pages(source, is_source=True))
                yield from self._chip.network.send(target, op, pages)
                return Transfer(op, pages, "send")
            case _:
                raise UnsureError("a copy of unknown form")
        if self._rules.waits:
            self._under_way.append(transfer)
            self._unwaited[transfer] = None
        return transfer

    def _pages(self, given: Buffer | Block, is_source: bool) -> list[Page]:
        """A copy that names only a buffer means the block that the thread acquired last."""
        if isinstance(given, Buffer):
            queue = given.queue
            side = self._source_side(queue) if is_source else queue.producer
            start = side.released if self._rules.one_window else side.newest
            given = self._view(queue, side, start, given.shape)
        return list(given.flat)

    def _source_side(self, queue: Queue) -> Side:
        sides = queue.consumer, queue.producer
        held = [s for s in sides if s.thread is self._function and s.acquired > s.released]
        if self._newest.get(queue) is not queue.producer or queue.producer not in held:
            return queue.consumer
        if len(held) > 1:
            raise UnsureError("a copy from a buffer of which a block is held on each side")
        return queue.producer
