"""A reduction leaves every copy reading one tile, which hides what operand a result came from."""

from collections import Counter
from dataclasses import replace

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.text import printer


def with_distinct_inputs(kernel: m.Kernel) -> m.Kernel:
    """Each copy that repeats an earlier one's source reads a tensor of its own instead."""
    if kernel.earlier_calls or any(tensor.same_as is not None for tensor in kernel.tensors):
        return kernel
    copies = [each for each in tree.all_statements(kernel) if isinstance(each, m.Copy)]
    written = {c.destination.tensor for c in copies if isinstance(c.destination, m.Slice)}
    tensors, text = {each.name: each for each in kernel.tensors}, printer.definition(kernel)
    reads: Counter[m.Slice] = Counter()

    def apart(copy: m.Statement) -> m.Body:
        if not (isinstance(copy, m.Copy) and isinstance(source := copy.source, m.Slice)):
            return (copy,)
        reads[source] += 1
        name = f"{source.tensor}_{reads[source]}"
        if reads[source] == 1 or source.tensor in written or name in text:
            return (copy,)
        tensors[name] = replace(tensors[source.tensor], name=name)
        return (replace(copy, source=replace(source, tensor=name)),)

    changed = tree.rewrite_kernel(kernel, apart)
    return replace(changed, tensors=tuple(tensors.values()))
