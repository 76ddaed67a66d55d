"""One net in the making, and the ways to write its sends, its receives and the use of its data."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from ttfuzz.generators.kernel.build import control, movement, releasing
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import COMPUTE, READER, WRITER, BufferDraft, Draft
from ttfuzz.generators.kernel.build.policy import Odds
from ttfuzz.generators.kernel.pipes import guards
from ttfuzz.generators.kernel.syntax import held
from ttfuzz.reference.kernel.analysis.pipe_sites import most_overlapping
from ttfuzz.reference.kernel.language import model as m

_GUARDED_CALLBACK, _SENT_FROM_RESERVED, _PREPARED_ONCE = 0.3, 0.15, 0.25
_FROM_RESERVED = {"sent-block-with-omitted-push", "reserved-block-sent-after-wait"}


def private_buffer(compute: Compute, producer: int, consumer: int) -> BufferDraft:
    buffer = compute.draft.private_buffer(compute.type, producer, consumer)
    # A single body would have moved both ends to the reader, but it sends from the writer.
    buffer.producer, buffer.consumer = producer, consumer
    return buffer


def holding(
    draft: Draft, buffer: BufferDraft, side: m.Side, use: Callable[[str], m.Body]
) -> m.Body:
    """Acquires a block, uses it by its name, and lets it go."""
    item = m.Acquire(draft.name("slot"), buffer.name, side)
    if releasing.prefers_with(draft) or "single-body" in draft.policy:
        return (m.With((item,), use(item.name)),)
    return (item, *use(item.name), *releasing.release(draft, item.name, buffer, side, plain=True))


def _copy(draft: Draft, source: str, destination: str) -> m.Body:
    if draft.may("copy-waited-in-region"):
        handle = draft.name("tx")
        return m.Copy(source, destination, False, handle), movement.wait_in_region(draft, handle)
    if draft.may("copy-handle", 0.3):
        handle = draft.name("tx")
        return m.Copy(source, destination, False, handle), m.Await(handle)
    return (m.Copy(source, destination, waited=not draft.may("copy-never-waited", 0.3)),)


def send(draft: Draft, buffer: BufferDraft, pipe: str) -> m.Body:
    return holding(draft, buffer, "wait", lambda block: _copy(draft, block, pipe))


def receive(draft: Draft, buffer: BufferDraft, pipe: str) -> m.Body:
    return holding(draft, buffer, "reserve", partial(_copy, draft, pipe))


def load(draft: Draft, buffer: BufferDraft, block: str) -> m.Body:
    return (m.Copy(movement.source(draft, buffer), block),)


def _sent_from_reserved(draft: Draft, staged: BufferDraft, pipe: str) -> m.Body:
    """The block is sent as soon as it is loaded, and is then pushed only to be dropped."""

    def waited(*body: m.Statement) -> m.With:
        return held(draft.name("slot"), staged.name, "wait", *body)

    item = m.Acquire(draft.name("slot"), staged.name, "reserve")
    use = (*load(draft, staged, item.name), m.Copy(item.name, pipe))
    sent = (item, *use) if draft.may("sent-block-with-omitted-push") else (m.With((item,), use),)
    if draft.may("reserved-block-sent-after-wait", 0.9):
        staged.needed = 2
        sent = (*holding(draft, staged, "reserve", partial(load, draft, staged)), waited(*sent))
    return *sent, waited()


class Channel:
    def __init__(self, compute: Compute, pipes: Sequence[m.Pipe], by_name: bool = False) -> None:
        self.compute, self.draft, self.by_name = compute, compute.draft, by_name
        self.net = net = m.Net(self.draft.name("net"), tuple(pipes))
        self.draft.nets.append(net)
        self.names = [f"{net.name}_pipe{position}" for position in range(len(pipes))]
        self.draft.named_pipes += ((name, net.name, at) for at, name in enumerate(self.names))
        self.arrivals, self.sources = m.arrivals(net), {pipe.source for pipe in pipes}
        self.has_both_roles = not self.sources.isdisjoint(self.arrivals)

    def threads(self, may_nest: bool = False) -> tuple[int, int]:
        """A sender and a receiver. If one thread does both on a node, it nests the send."""
        if "single-body" in self.draft.policy:
            return WRITER, READER
        sender = self.draft.choices.pick((READER, WRITER))
        nestable = may_nest and all(self.arrivals[node] == 1 for node in self.sources)
        if self.has_both_roles:
            split = not nestable or self.draft.chance(Odds.split_both_roles)
        else:
            split = self.draft.chance(Odds.split_roles)
        return sender, READER + WRITER - sender if split else sender

    def landing(self, receiver: int, sender: int) -> BufferDraft:
        mover = READER if "single-body" in self.draft.policy else sender
        consumer = self.draft.choices.pick((COMPUTE, COMPUTE, COMPUTE, mover))
        buffer = private_buffer(self.compute, receiver, consumer)
        buffer.needed = most_overlapping(self.net.pipes)
        return buffer

    def staging(self, sender: int) -> BufferDraft:
        computed = self.draft.may("computed-block-sent", 0.8)
        return private_buffer(self.compute, COMPUTE if computed else sender, sender)

    def buffers(self, may_nest: bool = False) -> tuple[BufferDraft, BufferDraft]:
        """The one that blocks are sent from, and the one that they land in."""
        sender, receiver = self.threads(may_nest)
        return self.staging(sender), self.landing(receiver, sender)

    def each(self, role: m.Role, use: Callable[[str], m.Body]) -> m.Body:
        """For every pipe, on the nodes that have this role in it."""
        draft = self.draft
        if not self.by_name:
            name = draft.name("pipe")
            callback = (m.OnPipes(self.net.name, role, name, use(name)),)
            if not draft.chance(_GUARDED_CALLBACK):
                return callback
            nodes = self.sources if role == "if_src" else set(self.arrivals)
            active = self.sources.union(self.arrivals)
            return guards.around(draft, draft.choices.pick((nodes, active)), callback)

        def ends(position: int) -> list[m.Node]:
            pipe = self.net.pipes[position]
            return [pipe.source] if role == "if_src" else m.receivers(pipe)

        body: m.Body = ()
        for together, positions in groupby(range(len(self.names)), ends):
            uses = tuple(each for position in positions for each in use(self.names[position]))
            body += guards.around(draft, together, uses)
        return body

    def sending(self, staged: BufferDraft) -> m.Body:
        """What the sender's thread does. A block that compute makes for it is made now."""
        draft = self.draft
        fill = partial(holding, draft, staged, "reserve", partial(load, draft, staged))
        if staged.producer == COMPUTE:
            guards.on(draft, self.sources, self.compute.alone(self.compute.produce_into, staged))
            return guards.around(draft, self.sources, self.sending_once(staged))
        if draft.policy.switches & _FROM_RESERVED or draft.chance(_SENT_FROM_RESERVED):
            return self.each("if_src", partial(_sent_from_reserved, draft, staged))
        if draft.chance(_PREPARED_ONCE):
            return guards.around(draft, self.sources, (*fill(), *self.sending_once(staged)))
        return self.each("if_src", lambda pipe: (*fill(), *send(draft, staged, pipe)))

    def sending_once(self, staged: BufferDraft) -> m.Body:
        """One block goes into all the pipes of its node."""

        def use(block: str) -> m.Body:
            return self.each("if_src", lambda pipe: (m.Copy(block, pipe),))

        return holding(self.draft, staged, "wait", use)

    def receiving(self, landed: BufferDraft, meanwhile: m.Body = ()) -> m.Body:
        """`meanwhile` lies between each receive and its wait."""
        draft = self.draft

        def around(pipe: str) -> m.Body:
            item, handle = m.Acquire(draft.name("slot"), landed.name, "reserve"), draft.name("tx")
            body = (m.Copy(pipe, item.name, False, handle), *meanwhile, m.Await(handle))
            # The compiler takes a `with` around a callback for work of that callback's nodes alone.
            if self.sources != set(self.arrivals) or draft.may("explicit-release"):
                return item, *body, m.Release(item.name, "push")
            return (m.With((item,), body),)

        return self.each("if_dst", around if meanwhile else partial(receive, draft, landed))

    def send(self, staged: BufferDraft) -> None:
        self.draft.emit(staged.consumer, *self.sending(staged))

    def receive(self, landed: BufferDraft, meanwhile: m.Body = ()) -> None:
        self.draft.emit(landed.producer, *self.receiving(landed, meanwhile))

    def transfer(self, staged: BufferDraft, landed: BufferDraft) -> None:
        if self.has_both_roles and staged.consumer == landed.producer:
            # A node that sends and receives in one thread has to post its receive first.
            self.receive(landed, meanwhile=self.sending(staged))
        else:
            self.send(staged)
            self.receive(landed)

    def consume(self, landed: BufferDraft, counts: Counter[m.Node] | None = None) -> None:
        """So many blocks on each node, or else one for each pipe that ends there."""
        counts = counts or self.arrivals
        # The compiler learns of a net only from a thread that names it.
        by_net = self.by_name and "unnamed-net" not in self.draft.policy
        for count in sorted(set(counts.values())):
            nodes = {node for node in counts if counts[node] == count}
            guards.on(self.draft, nodes, partial(_consume, self.compute, landed, count), by_net)


def _consume(compute: Compute, landed: BufferDraft, count: int) -> None:
    draft = compute.draft

    def one() -> None:
        if landed.consumer == COMPUTE:
            compute.pass_on(landed)
        else:
            movement.transfer(draft, [landed], "wait")

    may_sum = landed.consumer == COMPUTE and "accumulate" not in draft.policy.barred
    if may_sum and draft.chance(Odds.summed_arrivals):
        compute.body(partial(compute.sum_of, landed, count), steps=0)
    else:
        control.repeat(draft, count, one)
