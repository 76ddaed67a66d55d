"""Removes what an edit has left without a purpose."""

from dataclasses import replace

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import tree


def without_unused_declarations(kernel: m.Kernel) -> m.Kernel:
    used: set[str] = set()
    for statement in tree.all_statements(kernel):
        used.update(item.buffer for item in tree.acquisitions(statement))
        used.update(end.tensor for end in tree.slices(statement))
        used.update(tree.names_read(statement))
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


def _only(tensors: tuple[m.Tensor, ...], names: set[str]) -> tuple[m.Tensor, ...]:
    """A tensor that is passed twice names its first position, which may move or go."""
    kept: list[m.Tensor] = []
    firsts: dict[int, int] = {}
    for position, tensor in enumerate(tensors):
        if tensor.name in names:
            first = firsts.setdefault(
                position if tensor.same_as is None else tensor.same_as, len(kept)
            )
            same_as = first if first < len(kept) else None
            kept.append(tensor if tensor.same_as == same_as else replace(tensor, same_as=same_as))
    return tuple(kept)


def pruned(kernel: m.Kernel) -> m.Kernel:
    return without_unused_declarations(tree.map_threads(kernel, tree.without_unread_names))
