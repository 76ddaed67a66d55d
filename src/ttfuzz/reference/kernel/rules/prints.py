"""What a print shows, and the prints that compilers document as rejected."""

from ttfuzz.reference.kernel.analysis.outline import Outline, Shown
from ttfuzz.reference.kernel.language import model as m

_PRINTABLE_PAGES = ("bfloat16", "float32")


def subject_of(shown: Shown, kernel: m.Kernel) -> str:
    declared, options = shown.statement.declared, dict(shown.statement.options)
    if declared:
        return "buffer" if any(buffer.name == declared for buffer in kernel.buffers) else "tensor"
    if any(value.kind == "tiles" for value in shown.values):
        return "pages" if "num_pages" in options else "block"
    return "registers" if options.get("_dump_dst_registers") else "text"


def print_of_computed_value(outline: Outline) -> bool:
    """Compilers print only constants, the node's coordinates, and a block that comes last."""
    return any(
        value.kind == "float"
        or value.op not in ("literal", "captured", "node", "block")
        or (value.op == "block" and (shown.statement.declared or value is not shown.values[-1]))
        for shown in outline.prints
        for value in shown.values
    )


def print_that_thread_lacks(outline: Outline) -> bool:
    """Pages are for data movement, and registers and the parts of a core for compute."""
    kinds = {subject_of(shown, outline.kernel) for shown in outline.prints}
    if outline.computes:
        return not kinds.isdisjoint({"tensor", "pages"})
    return "registers" in kinds or any(
        "thread" in dict(s.statement.options) for s in outline.prints
    )


def print_of_unprintable_format(outline: Outline) -> bool:
    kinds = {subject_of(shown, outline.kernel) for shown in outline.prints}
    dtypes = {tensor.dtype for tensor in outline.kernel.tensors} if kinds else set()
    return ("registers" in kinds and "float32" in dtypes) or bool(
        kinds & {"tensor", "pages"} and dtypes.difference(_PRINTABLE_PAGES)
    )


PREDICATES = (print_of_computed_value, print_that_thread_lacks, print_of_unprintable_format)
