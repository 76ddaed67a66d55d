"""Illegal kernels, each one edit away from a legal one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, product

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.places import Place, copies_on_pipes, named, places
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.generators.kernel.rewriting import declaring, resized, with_blocks, without_statements
from ttfuzz.generators.kernel.syntax import ZERO, copied, for_in, held, plus
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.formats import another_dtype
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

_Kernels = Iterator[m.Kernel]


def _release(item: m.Acquire) -> m.Release:
    return m.Release(item.name, m.RELEASE_OF[item.side])


def _another(item: m.Acquire) -> m.With:
    """A block from the same side of the same buffer, which nothing uses."""
    return held("extra", item.buffer, item.side)


def _ending_in(kernel: m.Kernel, thread: int, last: m.Statement) -> m.Kernel:
    return tree.with_thread(kernel, thread, (*kernel.threads[thread].body, last))


def _double_release(place: Place) -> _Kernels:
    match place.statement:
        case m.Release(tiles=None) as release:
            yield place.replaced(release, release)
        case m.With((*_, last), body):
            yield place.changed(body=(*body, _release(last)))


def _wrong_release_kind(place: Place) -> _Kernels:
    match place.statement:
        case m.Release(_, action, None):
            yield place.changed(action="pop" if action == "push" else "push")


def _late_last_statement(place: Place) -> _Kernels:
    """Whatever a `with` does last, done after its blocks are released instead."""
    match place.statement:
        case m.With((item,), (*body, last)):
            yield place.replaced(item, *body, _release(item), last)


def _second_thread(place: Place) -> _Kernels:
    others = [thread for thread in range(len(place.kernel.threads)) if thread != place.thread]
    for item, thread in product(tree.acquisitions(place.statement), others):
        yield _ending_in(place.kernel, thread, _another(item))


def _wait_without_producer(place: Place) -> _Kernels:
    for item in place.statement.items if isinstance(place.statement, m.With) else ():
        idle = replace(named(place.kernel.buffers, item.buffer), name="idle")
        yield declaring(place.replaced(held("extra", idle.name, "wait", place.statement)), idle)


def _one_wait_more(place: Place) -> _Kernels:
    for item in tree.acquisitions(place.statement):
        if item.side == "wait":
            yield _ending_in(place.kernel, place.thread, _another(item))


def _pushes_that_nothing_pops(place: Place) -> _Kernels:
    """One more than the buffer has blocks."""
    for item in tree.acquisitions(place.statement):
        if item.side == "reserve":
            trips = range(named(place.kernel.buffers, item.buffer).blocks + 1)
            yield _ending_in(place.kernel, place.thread, for_in("again", trips, _another(item)))


def _wait_before_own_push(place: Place) -> _Kernels:
    moves_data = place.kernel.threads[place.thread].kind == "datamovement"
    for item in tree.acquisitions(place.statement) if moves_data else ():
        own = replace(named(place.kernel.buffers, item.buffer), name="own")
        wait, push = held("extra", own.name, "wait"), held("extra", own.name, "reserve")
        yield declaring(place.replaced(wait, push, place.statement), own)


def _one_block_fewer(place: Place) -> _Kernels:
    return (with_blocks(place.kernel, a.buffer, 1) for a in tree.acquisitions(place.statement))


def _partial_pop_then_reacquire(place: Place) -> _Kernels:
    """Part of a block is popped, a loop waits on its buffer, and only then is the block used."""
    match tree.acquisitions(place.statement):
        case (m.Acquire(side="wait") as item,):
            loop, body = for_in("again", range(1), _another(item)), tree.bodies(place.statement)
            yield place.replaced(item, m.Release(item.name, "pop", 1), loop, *chain(*body))


def _other_dtype(place: Place) -> _Kernels:
    """One copy goes to or comes from a new tensor like its old one, but for the dtype."""
    for tiles in tree.slices(place.statement):
        old = named(place.kernel.tensors, tiles.tensor)
        # One of the same size is the likeliest to slip through.
        dtype = another_dtype(old.dtype) if len(place.kernel.buffers) % 3 else "uint16"
        new = replace(old, name="unlike", dtype=dtype, same_as=None)
        moved = tree.map_slices(place.statement, lambda each: replace(each, tensor="unlike"))
        yield declaring(place.replaced(moved), new)


def _unequal_counts(place: Place) -> _Kernels:
    """One end of a pipe goes twice, never, or once more than its loop did."""
    statement = place.statement
    if isinstance(statement, m.OnPipes | m.If) and copies_on_pipes(statement):
        if place.position % 2:
            yield place.replaced()
        yield place.replaced(for_in("again", range(2), statement))
    elif isinstance(statement, m.For) and copies_on_pipes(statement):
        yield place.changed(stop=plus(statement.stop, 1))


def _swapped_with_next(place: Place) -> _Kernels:
    if place.following and copies_on_pipes(place.statement, place.following[0]):
        yield place.replaced(place.following[0], place.statement, count=2)


def _no_room_to_forward(place: Place) -> _Kernels:
    """The buffer in which blocks wait between two pipes holds only one."""
    waited = {item.buffer for item in tree.acquisitions(place.statement) if item.side == "wait"}
    if waited and copies_on_pipes(place.statement):
        receives = (copy for each in meaning(place.kernel).outlines for copy in each.of("receive"))
        if any(copy.target.buffer.name in waited for copy in receives):
            yield from _one_block_fewer(place)


def _unguarded(place: Place) -> _Kernels:
    if isinstance(branch := place.statement, m.If) and copies_on_pipes(branch):
        yield place.replaced(*branch.then, *branch.otherwise)


def _unlike_ends(place: Place) -> _Kernels:
    """A block of twice the width, or of another dtype, is sent in place of the right one."""
    match place.statement:
        case m.OnPipes(role="if_src", pipe=pipe, body=(first, *_)) if tree.acquisitions(first):
            old = named(place.kernel.buffers, tree.acquisitions(first)[0].buffer)
            shape, dtype = old.shape, place.kernel.dtype_of(old)
            if place.position % 2:
                dtype = another_dtype(dtype)
            else:
                shape = (*shape[:-1], shape[-1] * 2)
            tensor = resized(m.Tensor("unlike", (), dtype, tile=place.kernel.tile), shape)
            whole = m.Slice(tensor.name, (ZERO,) * len(shape), tuple(map(m.Const, shape)))
            body = copied("extra", "odd", "reserve", whole), copied("extra", "odd", "wait", pipe)
            buffer = m.Buffer("odd", tensor.name, shape, 2)
            yield pruned(declaring(place.changed(body=body), tensor, buffer))


def _both_ends_in_one_thread(place: Place) -> _Kernels:
    """Every node sends and then receives, or the other way round, and waits for each at once."""
    if not (isinstance(receive := place.statement, m.OnPipes) and receive.role == "if_dst"):
        return

    def is_send(each: m.Statement) -> bool:
        return isinstance(each, m.OnPipes) and (each.net, each.role) == (receive.net, "if_src")

    sends = tuple(filter(is_send, tree.all_statements(place.kernel)))[:1]
    (alone,) = tree.rewrite((receive,), lambda each: () if is_send(each) else (each,))
    both = (*sends, alone) if len(place.kernel.buffers) % 2 else (alone, *sends)
    bare = without_statements(place.kernel, is_send)
    yield tree.rewrite_kernel(bare, lambda each: both if each == alone else (each,))


_EDITS: dict[str, list[Callable[[Place], _Kernels]]] = {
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
    for place in choices.shuffled(places(kernel)):
        for edited in edit(place):
            if edited not in seen:
                seen.append(edited)
                yield edited
