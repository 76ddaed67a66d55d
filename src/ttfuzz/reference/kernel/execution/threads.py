"""One thread on one node, statement by statement.

A large kernel runs millions of statements, so only those that must wait or that have a body pay
for a generator: the others return None.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from operator import ge
from typing import Any, TypeAlias, get_args

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.execution import applying, ordering
from ttfuzz.reference.kernel.execution.printing import printed_by
from ttfuzz.reference.kernel.execution.queues import Held, Queue, Sent, Transfer
from ttfuzz.reference.kernel.execution.run import Blocked, Run
from ttfuzz.reference.kernel.execution.terms import IN_L1, Term
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import OutsideTensor, Site, Undefined, Unsupported
from ttfuzz.reference.kernel.language.memo import remembered
from ttfuzz.reference.kernel.language.operations import TEMPLATE_POSITION, VIEWS

_BLOCKS = (Held, Term)
Steps: TypeAlias = Iterator[Blocked]


@remembered
def _captured(kernel: m.Kernel) -> dict[str, object]:
    return dict(kernel.constants) | {name: (net, at) for name, net, at in kernel.named_pipes}


class RunningThread:
    def __init__(self, run: Run, node: m.Node, outline: Outline, keeps_clocks: bool) -> None:
        self._run, self._node, self._outline = run, node, outline
        self._name, self._nets = outline.thread.name, run.kernel.nets_by_name()
        self._names: dict[str, Any] = dict(_captured(run.kernel))
        self._acquired_at: dict[int, Held] = {}
        # Blocks that a loop carries. If their release is omitted, it comes when no name is left.
        self._carried: list[Held] = []
        # Each receive whose block is still held, with its net.
        self._receives: list[tuple[str, Transfer]] = []
        self._region = object()
        self._line = 0
        self._sites: dict[int, Site] = {}
        # The slices whose sizes a lenient run has checked, which it does once.
        self._measured: set[int] = set()
        self._time = 1
        self._clock: ordering.Clock | None = {} if keeps_clocks else None
        self._unpacker = ordering.Unpacker() if keeps_clocks and outline.computes else None

    def site(self) -> Site:
        sites, line = self._sites, self._line
        return sites.get(line) or sites.setdefault(line, Site(self._node, self._name, line))

    def steps(self) -> Steps:
        yield from self._body(self._outline.body)
        self._names.clear()
        self._release_unnamed()

    def _body(self, body: m.Body) -> Steps:
        self._run.statements += len(body) + 1
        for statement in body:
            self._line = statement.line
            if steps := _HANDLERS[type(statement)](self, statement):
                yield from steps

    def _nested(self, body: m.Body) -> Steps:
        outer, self._region = self._region, object()
        yield from self._body(body)
        self._region = outer

    def _if(self, branch: m.If) -> Steps | None:
        taken = bool(self._evaluate(branch.condition))
        self._run.paths[self._node].append(taken)
        body = branch.then if taken else branch.otherwise
        return self._nested(body) if body else None

    def _for(self, loop: m.For) -> Steps:
        run, outer = self._run, self._region
        start, stop, step = map(self._evaluate, (loop.start, loop.stop, loop.step))
        if step == 0:
            raise Undefined("a loop with a step of 0")
        trips = range(start, stop, step)
        run.paths[self._node].append(len(trips))
        run.loops.add((start, stop, step))
        for trip, self._names[loop.index] in enumerate(trips):
            if not trip & 63:
                run.check_work()
            self._region = object()
            yield from self._body(loop.body)
        self._region = outer

    def _on_pipes(self, callback: m.OnPipes) -> Steps:
        for position in m.pipes_at(self._nets[callback.net], callback.role, self._node):
            outer = dict(self._names)
            self._names[callback.pipe] = (callback.net, position)
            yield from self._nested(callback.body)
            self._names.update(outer)

    def _coordinates(self, pair: m.Coordinates) -> None:
        if pair.pipe:
            pipe = self._run.kernel.pipe_at(self._lookup(pair.pipe))
            if pair.of == "dst" and pipe.multicast:
                raise Unsupported("the `dst` of a pipe to a range of nodes")
            values = pipe.source if pair.of == "src" else pipe.first
        else:
            values = self._node if pair.of == "node" else self._run.kernel.grid
        self._names[pair.x], self._names[pair.y] = values

    def _assign(self, assign: m.Assign) -> None:
        self._names[assign.name] = self._evaluate(assign.value)
        if self._carried:
            self._release_unnamed()

    def _store(self, store: m.Store) -> None:
        held, term = self._lookup(store.block), self._to_store(store.value)
        self._write(held, applying.stored(term, held.queue.dtype), self.site())

    def _update(self, update: m.Update) -> None:
        name, held = update.name, self._lookup(update.name)
        if update.operator != "+" or not isinstance(held, Held):
            self._names[name] = self._evaluate(m.Op(update.operator, (m.Name(name), update.value)))
            return
        term, dtype = self._to_store(update.value), held.queue.dtype
        if held.content:
            term = Term("add", (held.content, term), term.shape, dtype, IN_L1)
        self._write(held, applying.stored(term, dtype), self.site())

    def _to_store(self, expr: m.Expr) -> Term:
        value: Held | Term = self._evaluate(expr)
        term = self._read(value) if isinstance(value, Held) else value
        if self._unpacker and self._clock is not None:
            ordering.learn(self._clock, self._unpacker.known_by(term))
        return applying.unpacked(term) if term is not value or term.function in VIEWS else term

    def _raw_write(self, write: m.RawWrite) -> None:
        held = self._lookup(write.block)
        before = held.content or _unread(held)
        self._run.writes_into_garbage |= held.content is None
        position, number = self._position(held, write.position), self._evaluate(write.value)
        poke = (position, float(number), getattr(number, "error", 0.0))
        self._write(held, Term("poke", (before,), before.shape, before.dtype, poke), self.site())

    def _print(self, statement: m.Print) -> None:
        run, computes = self._run, self._outline.computes
        shown = printed_by(statement, self.site(), self._names, run.tensors, computes)
        run.statements += len(shown)
        run.printed.setdefault((self._node, self._name), []).extend(shown)

    # Blocks

    def _with(self, statement: m.With) -> Steps:
        blocks = []
        for item in statement.items:
            self._line = item.line
            if steps := self._acquire(item):
                yield from steps
            blocks.append(self._names[item.name])
        yield from self._body(statement.body)
        self._line = statement.line
        for held in reversed(blocks):
            if held.released or held.copies_in_flight or len(held.queue.held[held.side]) > 1:
                yield from self._give_up(held, m.RELEASE_OF[held.side], None) or ()
            else:
                self._free(held, held.queue.block_tiles, "beside")

    def _acquire(self, acquire: m.Acquire) -> Steps | None:
        run, side, queue = self._run, acquire.side, self._run.queues[self._node, acquire.buffer]
        if self._name not in (threads := queue.threads[side]):
            threads.add(self._name)
            if len(threads) > 1:
                self._violate("two-consumers" if side == "wait" else "two-producers")
        if self._carried:
            self._names.pop(acquire.name, None)
            self._release_unnamed()
        if queue.held[side]:
            run.remainder_reacquired |= queue.return_remainder(side)
        if run.open_ends and run.open_ends.get(acquire.buffer) == "wait":
            while not queue.can_wait() and queue.can_reserve():
                self._serve(queue, "reserve")
        is_ready = queue.can_wait if side == "wait" else queue.can_reserve
        if not is_ready():
            return self._take_when(is_ready, acquire, queue)
        self._take(acquire, queue)
        return None

    def _take_when(self, is_ready: Callable[[], bool], acquire: m.Acquire, queue: Queue) -> Steps:
        side = acquire.side
        yield Blocked(is_ready, f"{acquire.buffer}.{side}()", queue, side, (), self._line)
        self._take(acquire, queue)

    def _take(self, acquire: m.Acquire, queue: Queue) -> None:
        side = acquire.side
        start = queue.acquired[side] % queue.capacity
        if start + queue.block_tiles > queue.capacity:
            self._spoil("a block that crosses the end of its buffer", queue)
        if queue.held[side]:
            self._run.pages_behind_held_blocks.add(start)
        held = self._names[acquire.name] = queue.acquire(side, self._region)
        if acquire.site in self._outline.carried_sites:
            self._carried.append(held)
        elif acquire.site:
            self._acquired_at[acquire.site] = held
        if (clock := self._clock_of(side)) is not None:
            history = queue.histories.get("reserve" if side == "wait" else "wait", deque())
            needed = queue.acquired[side] - queue.capacity * (side == "reserve")
            ordering.learn_of_release(clock, history, needed)

    def _serve(self, queue: Queue, side: m.Side) -> None:
        held = queue.acquire(side, None)
        held.content = Term("fill", (), queue.buffer.shape, queue.dtype, 1.0)
        queue.release(held, queue.block_tiles)
        self._run.served[self._node].append(queue.buffer.name)

    def _release(self, release: m.Release) -> Steps | None:
        return self._give_up(self._lookup(release.block), release.action, release.tiles)

    def _implicit_release(self, release: m.ImplicitRelease) -> Steps | None:
        if (due := self._acquired_at.pop(release.site, None)) and not due.released:
            return self._free_after_copies(due, due.queue.block_tiles, "compiler")
        return None

    def _release_unnamed(self) -> None:
        for held in [each for each in self._carried if each not in self._names.values()]:
            self._carried.remove(held)
            if not held.released:
                if any(copy.awaited_from for copy in held.copies_in_flight):
                    raise Unsupported("a carried block that is dropped before it has arrived")
                self._run.drops_carried_block = True
                self._free(held, held.queue.block_tiles, "compiler")

    def _give_up(self, held: Held, action: m.Action, tiles: int | None) -> Steps | None:
        whole, beside = held.queue.block_tiles, held.region is self._region
        if action != m.RELEASE_OF[held.side]:
            self._violate("wrong-release-kind")
            return self._free_after_copies(held, whole - held.released, "beside")
        if held.remainder_taken:
            self._spoil("a release of tiles that a later block has taken")
        elif held.released + (tiles or whole) > whole:
            self._misuse(held, "double-release", sure=beside)
        else:
            for older in held.queue.held[held.side]:
                if older is held:
                    break
                older.overtaken |= older.region is held.region
            return self._free_after_copies(held, tiles or whole, "beside" if beside else "nested")
        return None

    def _free_after_copies(self, held: Held, tiles: int, how: str) -> Steps:
        for transfer in held.copies_in_flight:
            if transfer.awaited_from:
                yield self._for_sender(transfer)
        self._free(held, tiles, how)

    def _free(self, held: Held, tiles: int, how: str) -> None:
        while held.copies_in_flight:
            self._end(held.copies_in_flight[-1])
        if self._receives:
            self._note_order_of_receives(held)
        held.released_by = how
        queue = held.queue
        queue.release(held, tiles)
        if self._clock is not None:
            passed = queue.popped if held.side == "wait" else queue.pushed
            queue.histories.setdefault(held.side, deque()).append((passed, self._tell(held.side)))
        if self._run.open_ends and self._run.open_ends.get(queue.buffer.name) == "reserve":
            while queue.can_wait():
                self._serve(queue, "wait")

    def _clock_of(self, side: m.Side) -> ordering.Clock | None:
        return self._unpacker.clock if self._unpacker and side == "wait" else self._clock

    def _tell(self, side: m.Side = "reserve") -> ordering.Clock:
        """What another thread may now learn. What this one does next lies after it."""
        self._time += 1
        return (self._clock_of(side) or {}) | {(self._node, self._name): self._time - 1}

    def _violate(self, rule: str) -> None:
        self._run.violations.append(rule)
        self._run.violation_site = self._run.violation_site or self.site()

    def _spoil(self, reason: str, queue: Queue | None = None) -> None:
        """Go on regardless: a broken rule further on makes the kernel illegal, not undefined."""
        if not self._run.undefined:
            self._run.undefined = Undefined(reason, f"`{queue.buffer.name}`" if queue else "")
            self._run.undefined.site = self.site()

    def _misuse(self, held: Held, rule: str, sure: bool = True) -> None:
        """A compiler may move a nested release, and then the rule is not broken after all."""
        if held.released_by == "compiler":
            raise Unsupported("a block that is carried out of the loop that acquired it")
        if sure and held.released_by == "beside":
            self._violate(rule)
        else:
            self._spoil(f"{rule} around a nested release", held.queue)

    def _touch(self, held: Held, writing: bool) -> None:
        if held.remainder_taken and not writing:
            self._misuse(held, "read-after-partial-pop")
        elif held.released:
            self._misuse(held, "write-after-release" if writing else "read-after-release")
        elif held.overtaken:
            self._spoil("a block used after a later block's release freed its slot", held.queue)
        if any(writing or copy.fills_block for copy in held.copies_in_flight):
            self._spoil("a block used during a copy", held.queue)

    def _write(self, held: Held, content: Term | None, origin: Site | None = None) -> None:
        if held.released or held.overtaken or held.copies_in_flight:
            self._touch(held, writing=True)
        held.content, held.origin = content, origin

    def _read(self, held: Held) -> Term:
        if held.released or held.overtaken or held.copies_in_flight:
            self._touch(held, writing=False)
        if held.content is None:
            self._spoil("a read of a block that nothing wrote", held.queue)
            return Term("fill", (), held.queue.buffer.shape, held.queue.dtype, 0.0)
        if self._unpacker:
            self._unpacker.read(held.content)
        return held.content

    # Copies

    def _copy(self, copy: m.Copy) -> Steps | None:
        source, destination = copy.source, copy.destination
        if isinstance(source, m.Slice):
            transfer = self._with_tensor(source, self._lookup(destination), fills_block=True)
        elif isinstance(destination, m.Slice):
            transfer = self._with_tensor(destination, self._lookup(source), fills_block=False)
        else:
            return self._with_pipe(copy, self._lookup(source), self._lookup(destination))
        if copy.waited and not copy.handle and not transfer.block.released:
            transfer.ended = self._time
            return None
        return self._started(copy, transfer)

    def _started(self, copy: m.Copy, transfer: Transfer) -> Steps | None:
        transfer.block.copies_in_flight.append(transfer)
        if copy.handle:
            self._names[copy.handle] = transfer
        return self._wait_for(transfer) if copy.waited and not copy.handle else None

    def _with_tensor(self, tiles: m.Slice, held: Held, fills_block: bool) -> Transfer:
        tensor, queue, evaluate = self._run.tensors[tiles.tensor], held.queue, self._evaluate
        transfer, shape = Transfer(held, fills_block, self.site()), queue.buffer.shape
        if tensor.tensor.dtype != queue.dtype:
            self._violate("copy-between-dtypes")
        first = tuple(map(evaluate, tiles.starts))
        if id(tiles) not in self._measured:
            try:
                stops = [evaluate(stop) if stop else None for stop in tiles.stops]
                tensor.check_sizes(first, stops, shape)
            except Undefined as error:
                self._let_pass(error)
            if self._run.rules.lenient:
                self._measured.add(id(tiles))
        if not fills_block:
            self._run.tile_operations += queue.block_tiles
            tensor.save(first, self._read(held), transfer, self._clock)
            return transfer
        try:
            content = tensor.load(first, shape, transfer, self._clock)
        except OutsideTensor as error:
            self._let_pass(error)
            self._run.strays[content := _unread(held)] = error
        self._write(held, content)
        return transfer

    def _let_pass(self, error: Undefined) -> None:
        if not self._run.rules.lenient:
            raise error
        error.site = self.site()
        self._run.flaw = self._run.flaw or error.with_traceback(None)

    def _with_pipe(self, copy: m.Copy, source: Any, destination: Any) -> Steps:
        self._run.pipe_copies.add(id(copy))
        sends = isinstance(source, Held)
        pipe = self._run.kernel.pipe_at(destination if sends else source)
        transfer = Transfer(source if sends else destination, not sends, self.site())
        if self._node not in ([pipe.source] if sends else m.receivers(pipe)):
            self._violate("pipe-end-on-wrong-node")
        elif sends:
            yield from self._send(destination, source)
        else:
            transfer.awaited_from = pipe.source
            self._receives.append((source[0], transfer))
            transfer.clock = None if self._clock is None else self._tell()
            self._write(destination, None)
            if arrived := self._run.unreceived.get((source, self._node)):
                self._deliver(arrived.popleft(), transfer, source[0])
            else:
                self._run.posted[source, self._node].append(transfer)
        yield from self._started(copy, transfer) or ()

    def _send(self, pipe: m.PipeId, held: Held) -> Steps:
        """A rendezvous: the data moves once every receiver has named a block for it."""
        run, nodes, net = self._run, m.receivers(self._run.kernel.pipe_at(pipe)), pipe[0]
        slots = [run.posted[pipe, node] for node in nodes]
        if not (all(slots) or run.rules.eager_sends):
            late = [node for node, slot in zip(nodes, slots, strict=True) if not slot]
            on = f"the receivers of `{net}`"
            yield Blocked(lambda: all(slots), on, peers=late, line=self._line, net=net)
        run.working_nets.add(net)
        content, absent = self._read(held), [n for n in nodes if not run.posted[pipe, n]]
        transfers = [slot.popleft() for slot in slots if slot]
        run.unequal_slots |= len({_place_of(transfer.block) for transfer in transfers}) > 1
        if self._clock is not None:
            for transfer in transfers:
                ordering.learn(self._clock, transfer.clock or {})
        sent = Sent(content, held.origin, held.queue, None if self._clock is None else self._tell())
        for transfer in transfers:
            self._deliver(sent, transfer, net)
        for node in absent:
            run.unreceived[pipe, node].append(sent)

    def _deliver(self, sent: Sent, transfer: Transfer, net: str) -> None:
        into, content = transfer.block, sent.content
        if (into.queue.block_tiles, into.queue.dtype) != (sent.queue.block_tiles, sent.queue.dtype):
            self._violate("pipe-between-unlike-blocks")
            content = Term("fill", (), into.queue.buffer.shape, into.queue.dtype, 0.0)
        elif into.queue.buffer.shape != sent.queue.buffer.shape:
            raise Undefined("a pipe between blocks of two shapes", f"`{net}`")
        into.content, into.origin = content, sent.origin
        transfer.awaited_from, transfer.clock = None, sent.clock

    def _note_order_of_receives(self, released: Held) -> None:
        nets = {net for net, transfer in self._receives if transfer.block is released}
        self._receives = [each for each in self._receives if each[1].block is not released]
        self._run.receive_overtaken |= any(n in nets and not t.waited for n, t in self._receives)

    def _for_sender(self, transfer: Transfer) -> Blocked:
        peers = [transfer.awaited_from] if transfer.awaited_from else []
        on, net = "a pipe's sender", next(net for net, each in self._receives if each is transfer)
        return Blocked(lambda: not transfer.awaited_from, on, None, None, peers, self._line, net)

    def _await(self, statement: m.Await) -> Steps | None:
        return self._wait_for(self._lookup(statement.handle))

    def _wait_for(self, transfer: Transfer) -> Steps | None:
        was_waited, transfer.waited = transfer.waited, True
        if was_waited:
            self._spoil("a copy that is waited twice")
        elif transfer.block.released:
            self._misuse(transfer.block, "release-before-copy-ends")
        elif transfer.awaited_from:
            return self._end_on_arrival(transfer)
        else:
            self._end(transfer)
        return None

    def _end_on_arrival(self, transfer: Transfer) -> Steps:
        yield self._for_sender(transfer)
        self._end(transfer)

    def _end(self, transfer: Transfer) -> None:
        transfer.block.copies_in_flight.remove(transfer)
        transfer.ended = self._time
        if self._clock is not None and transfer.clock:
            ordering.learn(self._clock, transfer.clock)

    # Expressions

    def _lookup(self, name: Any) -> Any:
        try:
            return self._names[name]
        except KeyError:
            raise Undefined("a name with no value on this path", f"`{name}`") from None

    def _position(self, held: Held, position: Sequence[m.Expr]) -> tuple[int, ...]:
        indices = tuple(map(self._evaluate, position))
        (*batch, rows, columns), (height, width) = held.queue.buffer.shape, self._run.kernel.tile
        sizes = (*batch, rows * height, columns * width)
        if len(indices) != len(sizes) or min(indices) < 0 or any(map(ge, indices, sizes)):
            raise Undefined("an element outside its block", f"`{held.queue.buffer.name}`")
        return indices

    def _evaluate(self, expr: m.Expr) -> Any:
        if type(expr) is m.Const:
            return expr.value
        if type(expr) is m.Name:
            return self._names[expr.id] if expr.id in self._names else self._lookup(expr.id)
        if isinstance(expr, m.NetTest):
            return m.passes(self._nets[expr.net], expr.test, self._node)
        assert type(expr) is m.Op
        name, operands = expr.name, expr.args
        if name == "raw_element_read":
            held = self._evaluate(operands[0])
            return self._run.peek(self._read(held), self._position(held, operands[1:]))
        # No other function has more than two, and a loop over them would cost a tenth of a run.
        args = [self._evaluate(operands[0])]
        if len(operands) > 1:
            args.append(self._evaluate(operands[1]))
        if type(args[0]) not in _BLOCKS and type(args[-1]) not in _BLOCKS and name != "fill":
            return applying.on_scalars(self._run, name, args)
        if len(args) == 2 and (lender := TEMPLATE_POSITION.get(name)) is not None:
            args[lender] = _unread(args[lender])
        terms, scalars = [], []
        for arg in args:
            if type(arg) is Held:
                terms.append(self._read(arg))
            elif type(arg) is Term:
                terms.append(arg)
            else:
                scalars.append(arg)
        in_buffers = _PAIRS[type(args[0]) is Held][type(args[-1]) is Held]
        return applying.on_blocks(self._run, expr, tuple(terms), scalars, in_buffers)


# Made once, since a million terms may each hold one.
_PAIRS = [[(left, right) for right in (False, True)] for left in (False, True)]
# Each kind of statement is run by the method of its name: `RawWrite` by `_raw_write`.
_HANDLERS: dict[type, Callable[[RunningThread, Any], Steps | None]] = {
    kind: getattr(RunningThread, re.sub("(?=[A-Z])", "_", kind.__name__).lower())
    for kind in get_args(m.Statement)
    # An outline has none.
    if kind is not m.Signpost
}


def _place_of(reserved: Held) -> tuple[str, int]:
    queue = reserved.queue
    ahead = takewhile(lambda held: held is not reserved, queue.held["reserve"])
    return queue.buffer.name, (queue.pushed + queue.block_tiles * len(list(ahead))) % queue.capacity


def _unread(block: Held | Term) -> Term:
    """Stands for a block of which only the type counts."""
    if isinstance(block, Term):
        return block
    return Term("garbage", (), block.queue.buffer.shape, block.queue.dtype)
