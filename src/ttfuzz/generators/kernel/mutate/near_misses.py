"""Illegal kernels, each one edit away from a legal one."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.draft import plus
from ttfuzz.generators.kernel.editing.places import Place, places
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.formats import another_dtype
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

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


def _pushes_that_nothing_pops(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """One more than the buffer has blocks."""
    for item in tree.acquisitions(place.statement):
        if item.side == "reserve":
            blocks = next(buffer.blocks for buffer in kernel.buffers if buffer.name == item.buffer)
            extra = m.With((replace(item, name="extra"),), ())
            loop = m.For("again", m.Const(0), m.Const(blocks + 1), m.Const(1), (extra,))
            yield tree.with_thread(kernel, place.thread, (*kernel.threads[place.thread].body, loop))


def _wait_before_own_push(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    moves_data = kernel.threads[place.thread].kind == "datamovement"
    for item in tree.acquisitions(place.statement) if moves_data else ():
        own = replace(next(b for b in kernel.buffers if b.name == item.buffer), name="own")
        wait = m.With((m.Acquire("extra", own.name, "wait"),), ())
        push = m.With((m.Acquire("extra", own.name, "reserve"),), ())
        edited = place.replaced(kernel, wait, push, place.statement)
        yield replace(edited, buffers=(*kernel.buffers, own))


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
    """One copy goes to or comes from a new tensor like its old one, but for the dtype."""
    for tiles in tree.slices(place.statement):
        old = next(tensor for tensor in kernel.tensors if tensor.name == tiles.tensor)
        # One of the same size is the likeliest to slip through.
        dtype = another_dtype(old.dtype) if len(kernel.buffers) % 3 else "uint16"
        new = replace(old, name="unlike", dtype=dtype, same_as=None)
        moved = tree.map_slices(place.statement, lambda each: replace(each, tensor="unlike"))
        yield replace(place.replaced(kernel, moved), tensors=(*kernel.tensors, new))


def _copies_on_pipes(statement: m.Statement) -> bool:
    inside = tree.statements((statement,))
    return any(isinstance(each, m.Copy) and not tree.slices(each) for each in inside)


def _unequal_counts(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """One end of a pipe goes twice, never, or once more than its loop did."""
    statement = place.statement
    if isinstance(statement, m.OnPipes | m.If) and _copies_on_pipes(statement):
        twice = m.For("again", m.Const(0), m.Const(2), m.Const(1), (statement,))
        yield place.replaced(kernel, *([twice], [])[place.position % 2])
        yield place.replaced(kernel, twice)
    elif isinstance(statement, m.For) and _copies_on_pipes(statement):
        yield place.replaced(kernel, replace(statement, stop=plus(statement.stop, 1)))


def _swapped_with_next(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    pair = place.siblings[place.position : place.position + 2]
    if len(pair) == 2 and any(map(_copies_on_pipes, pair)):
        yield place.replaced(kernel, *pair[::-1], count=2)


def _no_room_to_forward(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """The buffer in which blocks wait between two pipes holds only one."""
    if _copies_on_pipes(place.statement) and tree.acquisitions(place.statement):
        outlines = meaning(kernel).outlines
        landings = {copy.target.buffer.name for each in outlines for copy in each.of("receive")}
        if any(
            a.side == "wait" and a.buffer in landings for a in tree.acquisitions(place.statement)
        ):
            yield from _one_block_fewer(kernel, place)


def _unguarded(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    if isinstance(branch := place.statement, m.If) and _copies_on_pipes(branch):
        yield place.replaced(kernel, *branch.then, *branch.otherwise)


def _unlike_ends(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """A block of twice the width, or of another dtype, is sent in place of the right one."""
    match place.statement:
        case m.OnPipes(role="if_src", pipe=pipe, body=(first, *_)) if tree.acquisitions(first):
            old = next(b for b in kernel.buffers if b.name == tree.acquisitions(first)[0].buffer)
            *others, width = old.shape
            dtype = kernel.dtype_of(old)
            if place.position % 2:
                dtype = another_dtype(dtype)
            else:
                width *= 2
            size = (*others[:-1], others[-1] * kernel.tile[0], width * kernel.tile[1])
            tensor = m.Tensor("unlike", size, dtype, tile=kernel.tile)
            buffer = m.Buffer("odd", tensor.name, (*others, width), 2)
            ends = tuple(map(m.Const, buffer.shape))
            load = m.Copy(m.Slice(tensor.name, (m.Const(0),) * len(ends), ends), "extra")
            fill = m.With((m.Acquire("extra", buffer.name, "reserve"),), (load,))
            send = m.With((m.Acquire("extra", buffer.name, "wait"),), (m.Copy("extra", pipe),))
            edited = place.replaced(kernel, replace(place.statement, body=(fill, send)))
            declared = replace(
                edited, tensors=(*kernel.tensors, tensor), buffers=(*kernel.buffers, buffer)
            )
            yield pruned(declared)


def _both_ends_in_one_thread(kernel: m.Kernel, place: Place) -> Iterator[m.Kernel]:
    """Every node sends and then receives, or the other way round, and waits for each at once."""
    if not (isinstance(receive := place.statement, m.OnPipes) and receive.role == "if_dst"):
        return

    def is_send(each: m.Statement) -> bool:
        return isinstance(each, m.OnPipes) and (each.net, each.role) == (receive.net, "if_src")

    def unless_send(each: m.Statement) -> m.Body:
        return () if is_send(each) else (each,)

    sends = tuple(filter(is_send, tree.all_statements(kernel)))[:1]
    (alone,) = tree.rewrite((receive,), unless_send)
    both = (*sends, alone) if len(kernel.buffers) % 2 else (alone, *sends)
    bare = tree.rewrite_kernel(kernel, unless_send)
    yield tree.rewrite_kernel(bare, lambda each: both if each == alone else (each,))


_EDITS: dict[str, list[Edit]] = {
    "double-release": [_double_release],
    "wrong-release-kind": [_wrong_release_kind],
    "write-after-release": [_late_last_statement],
    "read-after-release": [_late_last_statement],
    "release-before-copy-ends": [_late_last_statement],
    "two-consumers": [_second_thread],
    "two-producers": [_second_thread],
    "wait-without-producer": [_wait_without_producer],
    "more-waits-than-pushes": [_one_wait_more],
    "more-pushes-than-fit": [_pushes_that_nothing_pops],
    "thread-blocks-itself": [_wait_before_own_push],
    "bystander-waits": [_one_wait_more],
    "run-exceeds-capacity": [_one_block_fewer],
    "read-after-partial-pop": [_partial_pop_then_reacquire],
    "copy-between-dtypes": [_other_dtype],
    "pipe-count-mismatch": [_unequal_counts],
    "pipe-deadlock": [*(_both_ends_in_one_thread, _no_room_to_forward) * 3, _swapped_with_next],
    "pipe-end-on-wrong-node": [_unguarded],
    "pipe-between-unlike-blocks": [_unlike_ends],
}
# How often each rule is broken. There are many kinds of cycle, and compilers have a check for each.
WEIGHTS = dict.fromkeys(VIOLATIONS, 1) | {"pipe-deadlock": 5}

# The switches under which a legal kernel is likely to have a place for the edit.
NEEDS = {
    "wrong-release-kind": {"explicit-release"},
    "release-before-copy-ends": {"copy-handle"},
    "bystander-waits": {"pipe"},
    "pipe-count-mismatch": {"pipe"},
    "pipe-deadlock": {"pipe", "ring", "pipe-in-loop", "forwarded-block"},
    "pipe-end-on-wrong-node": {"pipe", "pipe-outside-callback"},
    "pipe-between-unlike-blocks": {"pipe"},
    "run-exceeds-capacity": {"held-blocks"},
    "read-after-partial-pop": {"multi-tile", "for", "deep-buffer"},
}


def near_misses(kernel: m.Kernel, violation: str, choices: Choices) -> Iterator[m.Kernel]:
    """Edits that may break the rule; the reference decides which do."""
    edit, seen = choices.pick(_EDITS[violation]), [kernel]
    for place in choices.shuffled(list(places(kernel))):
        for edited in edit(kernel, place):
            if edited not in seen:
                seen.append(edited)
                yield edited
