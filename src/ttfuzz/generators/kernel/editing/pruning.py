"""Removes what an edit has left without a purpose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

D = TypeVar("D", m.Buffer, m.Tensor)


def without_unused_declarations(kernel: m.Kernel) -> m.Kernel:
    used: set[str] = set()
    for statement in tree.all_statements(kernel):
        used |= tree.names_read(statement)
        for item in tree.acquisitions(statement):
            used.add(item.buffer)
        for end in tree.slices(statement):
            used.add(end.tensor)
        if isinstance(statement, m.OnPipes):
            used.add(statement.net)
        elif kernel.nets:
            parts = (p for expr in tree.expressions(statement) for p in tree.subexpressions(expr))
            used.update(part.net for part in parts if isinstance(part, m.NetTest))
    copied = {t.dtype: t.name for t in reversed(kernel.tensors) if t.name in used}
    buffers = tuple(
        b if b.like in used else replace(b, like=copied.get(kernel.dtype_of(b), b.like))
        for b in kernel.buffers
        if b.name in used
    )
    used.update(buffer.like for buffer in buffers)
    named_pipes = tuple(pipe for pipe in kernel.named_pipes if pipe[0] in used)
    used.update(net for _, net, _ in named_pipes)
    return replace(
        kernel,
        tensors=_only(kernel.tensors, used) or kernel.tensors[:1],
        named_pipes=named_pipes,
        buffers=buffers,
        nets=tuple(net for net in kernel.nets if net.name in used),
        constants=tuple(constant for constant in kernel.constants if constant[0] in used),
    )


def unused_declarations(kernel: m.Kernel) -> set[str]:
    used = without_unused_declarations(kernel)
    likes = {buffer.like for buffer in kernel.buffers}
    names = {buffer.name for buffer in kernel.buffers} | {t.name for t in kernel.tensors} - likes
    return names - {b.name for b in used.buffers} - {tensor.name for tensor in used.tensors}


def with_unused(kernel: m.Kernel, original: m.Kernel, names: set[str]) -> m.Kernel:
    """Declares these of the original's buffers and tensors again, each after what it followed."""
    if not names:
        return kernel
    buffers = [replace(buffer, like=kernel.tensors[0].name) for buffer in original.buffers]
    tensors = _merged(kernel.tensors, original.tensors, names)
    positions = {tensor.name: position for position, tensor in enumerate(tensors)}
    for position, tensor in enumerate(tensors):
        if tensor.same_as is not None:
            first = (original if tensor.name in names else kernel).tensors[tensor.same_as]
            same_as = positions.get(first.name)
            twin = tensor if same_as is None else tensors[same_as]
            tensors[position] = replace(twin, name=tensor.name, same_as=same_as)
    buffers = _merged(kernel.buffers, buffers, names)
    return replace(kernel, tensors=tuple(tensors), buffers=tuple(buffers))


def _merged(present: Sequence[D], original: Sequence[D], names: set[str]) -> list[D]:
    merged, place = list(present), 0
    for each in original:
        found = [declared.name for declared in merged]
        if each.name in found:
            place = found.index(each.name) + 1
        elif each.name in names:
            merged.insert(place, each)
            place += 1
    return merged


def _only(tensors: tuple[m.Tensor, ...], names: set[str]) -> tuple[m.Tensor, ...]:
    """A tensor that is passed twice names its first position, which may move or go."""
    kept: list[m.Tensor] = []
    firsts: dict[int, int] = {}
    for position, tensor in enumerate(tensors):
        if tensor.name in names:
            given = position if tensor.same_as is None else tensor.same_as
            first = firsts.setdefault(given, len(kept))
            same_as = first if first < len(kept) else None
            kept.append(tensor if tensor.same_as == same_as else replace(tensor, same_as=same_as))
    return tuple(kept)


def pruned(kernel: m.Kernel) -> m.Kernel:
    return without_unused_declarations(tree.map_threads(kernel, tree.without_unread_names))
