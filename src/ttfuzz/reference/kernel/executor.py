"""Runs a kernel by the language's rules: every thread of every node, until all end or block.

Buffers have one producer and one consumer, so the order in which threads take turns cannot change
the result.
"""

from collections.abc import Iterator, Sequence
from typing import Any, assert_never

from ttfuzz.reference.kernel import applying
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.operations import TEMPLATE_POSITION
from ttfuzz.reference.kernel.outline import Outline
from ttfuzz.reference.kernel.queues import Held, Queue, Transfer
from ttfuzz.reference.kernel.run import Blocked, Peek, PipeId, Run
from ttfuzz.reference.kernel.tensors import TensorState
from ttfuzz.reference.kernel.terms import Term

_BLOCKS = (Held, Term)


def execute(
    kernel: m.Kernel, outlines: Sequence[Outline], peek: Peek, draft: bool, merging: bool
) -> Run:
    """A draft has tensors of any size, and may lack a buffer's producer or consumer."""
    run = Run(
        kernel,
        {t.name: TensorState(i, t, bounded=not draft) for i, t in enumerate(kernel.tensors)},
        {(node, b.name): Queue(b, merging) for node in kernel.nodes for b in kernel.buffers},
        peek,
    )
    if draft:
        ends = {(block.buffer.name, block.side) for o in outlines for block in o.blocks}
        run.open_ends = {
            name: side for name, side in ends if {(name, "wait"), (name, "reserve")} - ends
        }
    running = {
        (node, each.thread.name): _Thread(run, node, each.thread.name).body(each.body)
        for node in kernel.nodes
        for each in outlines
    }
    moved = True
    while moved:
        moved = False
        for key, thread in list(running.items()):
            if key not in run.stuck or run.stuck[key].until():
                moved = True
                if blocked := next(thread, None):
                    run.stuck[key] = blocked
                else:
                    del running[key]
                    run.stuck.pop(key, None)
    if len({tuple(run.paths[node]) for node in kernel.nodes}) > 1:
        run.features.add("divergent-nodes")
    if any(queue.pushed > queue.capacity for queue in run.queues.values()):
        run.features.add("buffer-wraps")
    return run


class _Thread:
    def __init__(self, run: Run, node: m.Node, name: str) -> None:
        self._run = run
        self._node = node
        self._name = name
        self._nets = {net.name: net for net in run.kernel.nets}
        self._names: dict[str, Any] = dict(run.kernel.constants)
        self._sites: dict[int, Held] = {}
        self._region = object()
        # Tensors remember who used them. Not by the thread itself, which would make a cycle.
        self._identity = object()

    def body(self, body: m.Body) -> Iterator[Blocked]:
        self._run.spend(len(body) + 1)
        names = self._names
        for statement in body:
            match statement:
                case m.Acquire():
                    yield from self._acquire(statement)
                    self._sites[statement.site] = names[statement.name]
                case m.With(items, inner):
                    blocks = []
                    for item in items:
                        yield from self._acquire(item)
                        blocks.append(names[item.name])
                    yield from self.body(inner)
                    for held in reversed(blocks):
                        yield from self._release(held, m.RELEASE_OF[held.side], None)
                case m.Release(block, action, tiles):
                    yield from self._release(self._lookup(block), action, tiles)
                case m.ImplicitRelease(site):
                    if (due := self._sites.pop(site, None)) and not due.released:
                        yield from self._free_tiles(due, due.queue.block_tiles, "compiler")
                case m.Copy():
                    yield from self._copy(statement)
                case m.Await(handle):
                    yield from self._await(self._lookup(handle))
                case m.If(condition, then, otherwise):
                    taken = bool(self._evaluate(condition))
                    self._run.paths[self._node].append(taken)
                    yield from self._nested(then if taken else otherwise)
                case m.For(index, _, _, _, inner):
                    for names[index] in self._range(statement):
                        yield from self._nested(inner)
                case m.OnPipes(net, role, pipe, inner):
                    for position in m.pipes_at(self._nets[net], role, self._node):
                        outer = dict(names)
                        names[pipe] = (net, position)
                        yield from self._nested(inner)
                        names.update(outer)
                case m.Coordinates(x, y, of):
                    pair = self._node if of == "node" else self._run.kernel.grid
                    names[x], names[y] = pair
                case m.Assign(name, value):
                    names[name] = self._evaluate(value)
                case m.Store(block, value):
                    self._write(self._lookup(block), self._term(self._evaluate(value)))
                case m.Update(name, "+", value) if isinstance(held := self._lookup(name), Held):
                    term = self._term(self._evaluate(value))
                    self._write(
                        held,
                        Term("add", (held.content, term), term.shape) if held.content else term,
                    )
                case m.Update(name, operator, value):
                    names[name] = self._evaluate(m.Op(operator, (m.Name(name), value)))
                case m.RawWrite(block, position, value):
                    held = self._lookup(block)
                    before = held.content or _unread(held)
                    self._run.writes_into_garbage |= held.content is None
                    poke = (self._position(held, position), self._evaluate(value))
                    self._write(held, Term("poke", (before,), before.shape, poke))
                case _:
                    assert_never(statement)

    def _nested(self, body: m.Body) -> Iterator[Blocked]:
        outer, self._region = self._region, object()
        yield from self.body(body)
        self._region = outer

    def _range(self, loop: m.For) -> range:
        start, stop, step = map(self._evaluate, (loop.start, loop.stop, loop.step))
        if step == 0:
            raise Undefined("a loop with a step of 0")
        trips = range(start, stop, step)
        self._run.paths[self._node].append(len(trips))
        self._run.loops.add((start, stop, step))
        facts = {
            "zero-trips": not trips,
            "long-loop": len(trips) > 5,
            "negative-bound": min(start, stop) < 0,
        }
        self._run.features.update(name for name, holds in facts.items() if holds)
        return trips

    def _acquire(self, acquire: m.Acquire) -> Iterator[Blocked]:
        run, side = self._run, acquire.side
        queue = run.queues[self._node, acquire.buffer]
        queue.threads[side].add(self._name)
        if len(queue.threads[side]) > 1:
            run.violations.append("two-consumers" if side == "wait" else "two-producers")
        run.remainder_reacquired |= queue.return_remainder(side)
        if run.open_ends.get(acquire.buffer) == "wait":
            while not queue.can_acquire("wait") and queue.can_acquire("reserve"):
                self._serve(queue, "reserve")
        if not queue.can_acquire(side):
            yield Blocked(
                lambda: queue.can_acquire(side), f"{acquire.buffer}.{side}()", queue, side
            )
        if queue.next_start(side) + queue.block_tiles > queue.capacity:
            run.spoil("a block that crosses the end of its buffer", f"`{acquire.buffer}`")
        if queue.held[side]:
            run.pages_behind_held_blocks.add(queue.next_start(side))
        self._names[acquire.name] = queue.acquire(side, self._region)

    def _serve(self, queue: Queue, side: m.Side) -> None:
        held = queue.acquire(side, None)
        held.content = Term("fill", (), queue.buffer.shape, 1.0)
        queue.release(held, queue.block_tiles)
        self._run.served[self._node].append(queue.buffer.name)

    def _release(self, held: Held, action: m.Action, tiles: int | None) -> Iterator[Blocked]:
        tiles = tiles or held.queue.block_tiles
        beside = held.region is self._region
        if action != m.RELEASE_OF[held.side]:
            self._run.violations.append("wrong-release-kind")
            yield from self._free_tiles(held, held.queue.block_tiles - held.released, "beside")
        elif held.remainder_taken:
            self._run.spoil("a release of tiles that a later block has taken")
        elif held.released + tiles > held.queue.block_tiles:
            self._misuse(held, "double-release", sure=beside)
        else:
            for older in held.queue.held[held.side]:
                if older is held:
                    break
                older.overtaken |= older.region is held.region
            yield from self._free_tiles(held, tiles, "beside" if beside else "nested")

    def _free_tiles(self, held: Held, tiles: int, how: str) -> Iterator[Blocked]:
        for transfer in held.copies_in_flight:
            yield from self._arrival(transfer)
        held.copies_in_flight.clear()
        held.released_by = how
        queue = held.queue
        queue.release(held, tiles)
        if self._run.open_ends.get(queue.buffer.name) == "reserve":
            while queue.can_acquire("wait"):
                self._serve(queue, "wait")

    def _misuse(self, held: Held, rule: str, sure: bool = True) -> None:
        """A compiler may move a nested release, and then the rule is not broken after all."""
        if held.released_by == "compiler":
            raise Unsupported("a block that is carried out of the loop that acquired it")
        if sure and held.released_by == "beside":
            self._run.violations.append(rule)
        else:
            self._run.spoil(f"{rule} around a nested release", f"`{held.queue.buffer.name}`")

    def _touch(self, held: Held, writing: bool) -> None:
        if held.remainder_taken and not writing:
            self._misuse(held, "read-after-partial-pop")
        elif held.released:
            self._misuse(held, "write-after-release" if writing else "read-after-release")
        elif held.overtaken:
            reason = "a block used after a later block's release freed its slot"
            self._run.spoil(reason, f"`{held.queue.buffer.name}`")
        if any(writing or copy.fills_block for copy in held.copies_in_flight):
            self._run.spoil("a block used during a copy", f"`{held.queue.buffer.name}`")

    def _write(self, held: Held, content: Term | None) -> None:
        self._touch(held, writing=True)
        self._run.spend(held.queue.block_tiles)
        held.content = content

    def _read(self, held: Held) -> Term:
        self._touch(held, writing=False)
        if held.content is None:
            self._run.spoil("a read of a block that nothing wrote", f"`{held.queue.buffer.name}`")
        return held.content or Term("fill", (), held.queue.buffer.shape, 0.0)

    def _copy(self, copy: m.Copy) -> Iterator[Blocked]:
        source, destination = (
            self._lookup(end) if isinstance(end, str) else end
            for end in (copy.source, copy.destination)
        )
        outgoing = isinstance(source, Held)
        held, far = (source, destination) if outgoing else (destination, source)
        assert isinstance(held, Held)
        transfer, buffer = Transfer(held, fills_block=not outgoing), held.queue.buffer
        if isinstance(far, m.Slice):
            tensor = self._run.tensors[far.tensor]
            if tensor.tensor.dtype != self._run.kernel.dtype_of(buffer):
                self._run.violations.append("copy-between-dtypes")
            starts = [self._evaluate(start) for start in far.starts]
            stops = [self._evaluate(stop) if stop else None for stop in far.stops]
            tiles = tensor.tiles(starts, stops, buffer.shape)
            if outgoing:
                tensor.save(tiles, self._read(held), self._identity, transfer)
            else:
                self._write(held, tensor.load(tiles, buffer.shape, self._identity, transfer))
        elif outgoing:
            yield from self._send(far, held)
        else:
            self._write(held, None)
            transfer.awaited_from = self._nets[far[0]].pipes[far[1]].source
            self._run.posted[far, self._node].append(transfer)
        held.copies_in_flight.append(transfer)
        if copy.handle:
            self._names[copy.handle] = transfer
        elif copy.waited:
            yield from self._await(transfer)

    def _send(self, pipe: PipeId, held: Held) -> Iterator[Blocked]:
        """A rendezvous: the data moves once every receiver has named a block for it."""
        net, position = pipe
        nodes = m.receivers(self._nets[net].pipes[position])
        slots = [self._run.posted[pipe, node] for node in nodes]
        if not all(slots):
            late = [node for node, slot in zip(nodes, slots, strict=True) if not slot]
            yield Blocked(lambda: all(slots), f"the receivers of `{net}`", peers=late)
        sent, kernel = held.queue.buffer, self._run.kernel
        content = self._read(held)
        for transfer in (slot.popleft() for slot in slots):
            into = transfer.block.queue.buffer
            if into.shape != sent.shape:
                raise Undefined("a pipe between blocks of two shapes", f"`{net}`")
            if kernel.dtype_of(into) != kernel.dtype_of(sent):
                self._run.violations.append("copy-between-dtypes")
            transfer.block.content, transfer.awaited_from = content, None

    def _arrival(self, transfer: Transfer) -> Iterator[Blocked]:
        if sender := transfer.awaited_from:
            yield Blocked(lambda: not transfer.awaited_from, "a pipe's sender", peers=[sender])

    def _await(self, transfer: Transfer) -> Iterator[Blocked]:
        if transfer.waited:
            self._run.spoil("a copy that is waited twice")
        elif transfer.block.released:
            self._misuse(transfer.block, "release-before-copy-ends")
        else:
            yield from self._arrival(transfer)
            transfer.block.copies_in_flight.remove(transfer)
        transfer.waited = True

    def _lookup(self, name: str) -> Any:
        if name not in self._names:
            raise Undefined("a name with no value on this path", f"`{name}`")
        return self._names[name]

    def _term(self, value: Held | Term) -> Term:
        if isinstance(value, Term):
            return value
        if value.side == "reserve":
            raise Unsupported("a reserved block as an operand", f"`{value.queue.buffer.name}`")
        return self._read(value)

    def _position(self, held: Held, position: Sequence[m.Expr]) -> list[int]:
        indices = [self._evaluate(index) for index in position]
        *batch, rows, columns = held.queue.buffer.shape
        sizes = (*batch, rows * m.TILE, columns * m.TILE)
        if len(indices) != len(sizes) or any(
            not 0 <= index < size for index, size in zip(indices, sizes, strict=True)
        ):
            raise Undefined("an element outside its block", f"`{held.queue.buffer.name}`")
        return indices

    def _evaluate(self, expr: m.Expr) -> Any:
        if isinstance(expr, m.Name):
            return self._lookup(expr.id)
        if isinstance(expr, m.Const):
            return expr.value
        if isinstance(expr, m.NetTest):
            return m.passes(self._nets[expr.net], expr.test, self._node)
        if expr.name == "raw_element_read":
            held = self._evaluate(expr.args[0])
            return self._run.peek(self._read(held), self._position(held, expr.args[1:]))
        args = list(map(self._evaluate, expr.args))
        if expr.name == "fill" or isinstance(args[0], _BLOCKS) or isinstance(args[-1], _BLOCKS):
            if len(args) == 2 and (lender := TEMPLATE_POSITION.get(expr.name)) is not None:
                args[lender] = _unread(args[lender])
            terms = tuple(self._term(arg) for arg in args if isinstance(arg, _BLOCKS))
            scalars = [arg for arg in args if not isinstance(arg, _BLOCKS)]
            return applying.on_blocks(self._run, expr, terms, scalars)
        return applying.on_scalars(self._run, expr.name, args)


def _unread(block: Held | Term) -> Term:
    """Stands for a block of which only the shape counts."""
    return block if isinstance(block, Term) else Term("garbage", (), block.queue.buffer.shape)
