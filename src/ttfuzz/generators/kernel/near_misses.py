"""Illegal kernels, each one edit away from a legal one."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.places import Place, places
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import tree
from ttfuzz.reference.kernel.formats import another_dtype

Edit = Callable[[m.Kernel, Place], Iterator[m.Kernel]]
_OTHER_ACTION: dict[m.Action, m.Action] = {"pop": "push", "push": "pop"}


def _double_release(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    match place.statement:
        case m.Release(tiles=None) as release:
            yield place.replaced(kernel, release, release)
        case m.With((*_, last), body) as statement:
            extra = m.Release(last.name, m.RELEASE_OF[last.side])
            yield place.replaced(kernel, replace(statement, body=(*body, extra)))


def _wrong_release_kind(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    match place.statement:
        case m.Release(block, action, None):
            yield place.replaced(kernel, m.Release(block, _OTHER_ACTION[action]))


def _late_last_statement(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """Whatever a `with` does last, done after its blocks are released instead."""
    match place.statement:
        case m.With((item,), (*body, last)):
            release = m.Release(item.name, m.RELEASE_OF[item.side])
            yield place.replaced(kernel, item, *body, release, last)


def _second_thread(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    for item in tree.acquisitions(place.statement):
        for position, thread in enumerate(kernel.threads):
            if position != place.thread:
                intruder = m.With((replace(item, name="extra"),), ())
                yield tree.with_thread(kernel, position, (*thread.body, intruder))


def _wait_without_producer(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    for item in tree.acquisitions(place.statement):
        idle = replace(next(b for b in kernel.buffers if b.name == item.buffer), name="idle")
        wait = m.With((m.Acquire("extra", idle.name, "wait"),), (place.statement,))
        if isinstance(place.statement, m.With):
            yield replace(place.replaced(kernel, wait), buffers=(*kernel.buffers, idle))


def _one_wait_more(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    for item in tree.acquisitions(place.statement):
        if item.side == "wait":
            extra = m.With((replace(item, name="extra"),), ())
            yield tree.with_thread(
                kernel, place.thread, (*kernel.threads[place.thread].body, extra)
            )


def _one_block_fewer(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    for item in tree.acquisitions(place.statement):
        buffers = (replace(b, blocks=1) if b.name == item.buffer else b for b in kernel.buffers)
        yield replace(kernel, buffers=tuple(buffers))


def _partial_pop_then_reacquire(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """Part of a block is popped, a loop waits on its buffer, and only then is the block used."""
    for item in tree.acquisitions(place.statement)[:1]:
        if item.side == "wait":
            again = m.With((replace(item, name="extra"),), ())
            loop = m.For("again", m.Const(0), m.Const(1), m.Const(1), (again,))
            inserted = (item, m.Release(item.name, "pop", 1), loop)
            match place.statement:
                case m.With((_,), body):
                    yield place.replaced(kernel, *inserted, *body)
                case m.Acquire():
                    yield place.replaced(kernel, *inserted)


def _other_dtype(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """One copy goes to a new tensor like its old one, but for the dtype."""
    match place.statement:
        case m.Copy(str(), m.Slice() as tiles) as copy:
            old = next(tensor for tensor in kernel.tensors if tensor.name == tiles.tensor)
            new = replace(old, name="unlike", dtype=another_dtype(old.dtype))
            moved = replace(copy, destination=replace(tiles, tensor=new.name))
            yield replace(place.replaced(kernel, moved), tensors=(*kernel.tensors, new))


def _one_send_more(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    match place.statement:
        case m.OnPipes(role="if_src") as send:
            yield place.replaced(
                kernel, m.For("again", m.Const(0), m.Const(2), m.Const(1), (send,))
            )


def _send_before_receiving(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """Every node of a ring sends first, in the thread that would have received."""
    match place.statement:
        case m.OnPipes(net, "if_dst") as receive:

            def is_send(each: m.Statement) -> bool:
                return isinstance(each, m.OnPipes) and (each.net, each.role) == (net, "if_src")

            if sends := tuple(filter(is_send, tree.statements(receive.body))):
                alone = tree.rewrite((receive,), lambda each: () if is_send(each) else (each,))
                yield place.replaced(kernel, *sends, *alone)


_EDITS: dict[str, Edit] = {
    "double-release": _double_release,
    "wrong-release-kind": _wrong_release_kind,
    "write-after-release": _late_last_statement,
    "read-after-release": _late_last_statement,
    "release-before-copy-ends": _late_last_statement,
    "two-consumers": _second_thread,
    "two-producers": _second_thread,
    "wait-without-producer": _wait_without_producer,
    "more-waits-than-pushes": _one_wait_more,
    "bystander-waits": _one_wait_more,
    "run-exceeds-capacity": _one_block_fewer,
    "read-after-partial-pop": _partial_pop_then_reacquire,
    "copy-between-dtypes": _other_dtype,
    "pipe-count-mismatch": _one_send_more,
    "pipe-deadlock": _send_before_receiving,
}

# The switches under which a legal kernel is likely to have a place for the edit.
NEEDS = {
    "wrong-release-kind": {"explicit-release"},
    "release-before-copy-ends": {"copy-handle"},
    "bystander-waits": {"pipe"},
    "pipe-count-mismatch": {"pipe"},
    "pipe-deadlock": {"pipe", "ring"},
    "run-exceeds-capacity": {"held-blocks"},
    "read-after-partial-pop": {"multi-tile", "for", "deep-buffer"},
}


def near_misses(kernel: m.Kernel, violation: str, choices: Choices) -> Iterator[m.Kernel]:
    """Edits that may break the rule; the reference decides which do."""
    for place in choices.shuffled(list(places(kernel))):
        yield from _EDITS[violation](kernel, place)
