"""Valid kernels that are simpler than a given one, for the reducer.

An edit to one thread usually upsets the others, which then feed or drain too much or too little.
Such an edit is offered with those threads written anew.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from typing import get_args

from ttfuzz.generators.kernel.editing.data_movement import with_new_data_movement
from ttfuzz.generators.kernel.editing.places import acquired_in, copies_on_pipes, places
from ttfuzz.generators.kernel.editing.pruning import pruned, unused_declarations, with_unused
from ttfuzz.generators.kernel.editing.repair import without_dangling_uses, without_idle_blocks
from ttfuzz.generators.kernel.respell.earlier_calls import carried_over
from ttfuzz.generators.kernel.shrink import edits, pipe_edits, plainer
from ttfuzz.generators.kernel.triggers import NO_TRIGGERS, Triggers
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.single_body import in_nearest_form
from ttfuzz.reference.kernel.meaning import Legality, Meaning, meaning_or_none

_Edit = Callable[..., Iterable[m.Kernel]]
# An edit, and the way to make valid kernels of each that it gives.
_Step = tuple[_Edit, _Edit]
# More than the steps of a stage, and than the kernels of a step.
_MOST = 2**20
_PLAINEST = {"+": 0, "neg": 0, "-": 1, "@": 2}


def complexity(kernel: m.Kernel) -> tuple[int, ...]:
    """Simpler means lower, compared from the left."""
    statements = list(tree.all_statements(kernel))
    parts = [p for s in statements for e in tree.expressions(s) for p in tree.subexpressions(e)]
    settings = (kernel.fp32_dest_acc_en, kernel.dst_full_sync_en)
    return (
        len(kernel.earlier_calls),
        len(statements) + sum(len(tree.acquisitions(s)) for s in statements),
        prod(kernel.grid) + sum(len(m.receivers(p)) for net in kernel.nets for p in net.pipes),
        # Or branches that never run would stay, since they need no slices to feed them.
        sum(isinstance(s, m.If) for s in statements),
        sum(prod(buffer.shape) for buffer in kernel.buffers),
        len(parts)
        + len(kernel.constants)
        + sum(isinstance(s, m.If) and not s.then for s in statements),
        get_args(m.Form).index(kernel.form),
        sum(len(part.options) + bool(part.shape) for part in parts if isinstance(part, m.Op)),
        len(kernel.options) + sum(setting is not None for setting in settings),
        plainer.oddness(kernel),
        sum(isinstance(s, m.Acquire | m.Update) for s in statements)
        + sum(isinstance(s, m.Copy) and not s.waited for s in statements),
        sum(_PLAINEST.get(part.name, 3) for part in parts if isinstance(part, m.Op)),
        sum(int(abs(part.value)) for part in parts if isinstance(part, m.Const)),
        sum(abs(buffer.blocks - 2) for buffer in kernel.buffers),
        sum(prod(m.tile_shape(tensor)) for tensor in kernel.tensors),
        plainer.ornaments(kernel),
    )


def _in_its_form(kernel: m.Kernel) -> m.Kernel:
    """New data movement uses both threads, and a single body has it all in one."""
    kept = in_nearest_form(kernel, kernel.form)
    if kept.form == "threads" != kernel.form and not kernel.nets:
        moving = tuple(statement for thread in kernel.threads[1:] for statement in thread.body)
        opening = tuple(dict.fromkeys(s for s in moving if isinstance(s, m.Coordinates)))
        rest = sorted((s for s in moving if s not in opening), key=_drains)
        alone = tree.with_thread(tree.with_thread(kernel, 1, (*opening, *rest)), 2, ())
        return kept if (alone := in_nearest_form(alone, kernel.form)).form == "threads" else alone
    return kept


def _drains(statement: m.Statement) -> bool:
    return any(item.side == "wait" for item in acquired_in(statement))


def _is_drained(found: Meaning) -> bool:
    return all(queue.pushed == queue.popped for queue in found.run.queues.values())


def smaller(
    kernel: m.Kernel,
    start: int = 0,
    triggers: Triggers = NO_TRIGGERS,
    *,
    may_become_legal: bool = False,
) -> Iterator[tuple[int, m.Kernel]]:
    """Each with a number for its edit. Edits before `start` cost next to nothing.

    Much the same number leads to much the same edit in the next smaller kernel.
    """
    if not (original := meaning_or_none(kernel)):
        return
    for stage, steps in enumerate(_Shrinker(kernel, original, triggers, may_become_legal).stages()):
        for index, (edit, mend) in enumerate(steps if stage >= start // _MOST**2 else ()):
            if start < (first := (stage * _MOST + index) * _MOST) + _MOST:
                for number, edited in enumerate(edit(), first):
                    if number >= start:
                        yield from ((number, each) for each in mend(edited))


class _Shrinker:
    def __init__(
        self, kernel: m.Kernel, original: Meaning, triggers: Triggers, may_become_legal: bool
    ) -> None:
        self._triggers, self._absent = triggers, triggers.hard - triggers.features(original)
        self._violations = {original.violation, ""} if may_become_legal else {original.violation}
        self._kernel, self._original = kernel, original
        self._limit = complexity(kernel)
        self._seen = {kernel}
        # These may be what makes it fail, so only an edit of their own removes them.
        self._unused = unused_declarations(kernel)
        self._compute = next((i for i, t in enumerate(kernel.threads) if t.kind == "compute"), 0)

    def stages(self) -> Iterator[Iterable[_Step]]:
        """Boldest first."""
        compute, kernel = self._compute, self._kernel
        repaired, threads = partial(self._repaired, thread=compute), range(len(kernel.threads))
        unused = sorted(self._unused)
        # Where compute has work, the others mostly just serve it, and go when it shrinks.
        spots = sorted(places(kernel), key=lambda place: place.thread != compute)

        def each(mend: _Edit, *edits: _Edit) -> list[_Step]:
            return [(partial(edit, kernel), mend) for edit in edits]

        def everywhere(*edits: _Edit) -> Iterator[_Step]:
            for place, edit in product(spots, edits):
                yield partial(edit, place), partial(self._repaired, thread=place.thread)

        yield each(self._if_valid, plainer.fewer_calls, plainer.plainer_spelling)
        yield [(lambda: [pruned(kernel)], partial(self._if_valid, but=n)) for n in unused]
        yield each(self._if_valid, partial(edits.plainer_buffers, names=self._unused))
        bold: list[_Step] = [
            *((lambda: [kernel], partial(self._served_anew, keep=n)) for n in threads),
            (lambda: [tree.with_thread(kernel, compute, ())], repaired),
            *each(repaired, pipe_edits.fewer_pipes, edits.smaller_grids),
            *each(repaired, plainer.plainer_types, edits.smaller_shapes, edits.fewer_settings),
            *each(repaired, edits.fewer_buffers, pipe_edits.fewer_transfers),
        ]
        yield bold
        yield everywhere(edits.deletions, edits.flatter_regions)
        yield each(repaired, edits.inlined_constants)
        # The deletions often let these through, and it is a waste to polish what they then remove.
        yield bold
        yield everywhere(
            edits.plainer_statements,
            pipe_edits.through_callbacks,
            pipe_edits.plainer_guards,
            edits.simpler_expressions,
        )
        yield each(repaired, edits.shapes_handed_on)
        yield each(self._if_valid, edits.least_tensors, edits.usual_block_counts)

    def _if_valid(self, edited: m.Kernel, but: str = "") -> Iterator[m.Kernel]:
        return self._first_valid(iter([edited]), self._unused - {but})

    def _served_anew(self, kernel: m.Kernel, keep: int) -> Iterator[m.Kernel]:
        if kernel.threads[keep].body:
            yield from self._first_valid(with_new_data_movement(kernel, {keep}))

    def _repaired(self, edited: m.Kernel, thread: int) -> Iterator[m.Kernel]:
        """With the blocks that the edit left idle swept away, and then with them in place."""
        if edited == self._kernel:
            return
        constants = {*dict(edited.constants), *(name for name, _, _ in edited.named_pipes)}
        whole = [without_dangling_uses(t.body, set(constants)) for t in edited.threads]
        swept = [without_idle_blocks(body, constants) for body in whole]
        for bodies in [swept, whole] if swept != whole else [whole]:
            threads = (replace(t, body=b) for t, b in zip(edited.threads, bodies, strict=True))
            yield from self._first_valid(
                self._with_data_movement(pruned(replace(edited, threads=tuple(threads))), thread)
            )

    def _with_data_movement(self, kernel: m.Kernel, thread: int) -> Iterator[m.Kernel]:
        if kernel in self._seen:
            return
        yield kernel
        self._seen.add(copy(kernel))
        if thread == self._compute or not kernel.threads[self._compute].body:
            with_pipes = (i for i, t in enumerate(kernel.threads) if copies_on_pipes(*t.body))
            yield from with_new_data_movement(kernel, {thread, *with_pipes})

    def _first_valid(
        self, variants: Iterator[m.Kernel], unused: set[str] | None = None
    ) -> Iterator[m.Kernel]:
        for variant in variants:
            variant = with_unused(variant, self._kernel, self._unused if unused is None else unused)
            variant = carried_over(self._kernel, _in_its_form(variant))
            is_simpler = variant not in self._seen and complexity(variant) < self._limit
            if is_simpler and self._fits(variant):
                self._seen.add(copy(variant))
                yield variant
                return

    def _fits(self, kernel: m.Kernel) -> bool:
        """Legal stays legal, and illegal breaks the same rule. Nothing new is left in a buffer."""
        found, original = meaning_or_none(kernel), self._original
        if not found or found.violation not in self._violations:
            return False
        # A hard shape that was not there would invite another bug than the one being reduced.
        if self._triggers.features(found) & self._absent:
            return False
        if original.legality == Legality.LEGAL and found.legality != Legality.LEGAL:
            return False
        return bool(original.violation or not _is_drained(original) or _is_drained(found))
