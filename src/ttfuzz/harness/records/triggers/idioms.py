"""Triggers among prints, signposts and several calls of one operation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis.outline import Outline, Shown, Value, within
from ttfuzz.reference.kernel.analysis.queries import is_recast, needs_hidden_buffer
from ttfuzz.reference.kernel.features.scopes import DECLARED, PRINTING, threads
from ttfuzz.reference.kernel.features.spelling import SIGNPOST
from ttfuzz.reference.kernel.language import call_sequence, tree
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.operations import MATMULS

_MARKED_COMPUTE = threads(lambda o: o.computes and o.thread not in o.kernel.threads)
# Those for which tt-lang includes api/compute/compute_kernel_api.h.
_OF_KERNEL_API = [
    "abs",
    "exp2",
    "expm1",
    "log",
    "sigmoid",
    "sign",
    "signbit",
    "silu",
    "square",
    "tanh",
]


@trigger(DECLARED, aim="several-calls")
def call_after_repeated_argument(kernel: m.Kernel) -> bool:
    """The first of two calls that are alike passes one tensor twice, and the other does not."""
    if not kernel.earlier_calls:
        return False
    each = call_sequence.each_call(kernel)
    apart = [replace(c, tensors=tuple(replace(t, same_as=None) for t in c.tensors)) for c in each]
    repeats = [set(call_sequence.repeats_of(call)) for call in each]
    return any(repeats[apart.index(call)] - own for call, own in zip(apart, repeats, strict=True))


def _prints_of(subject: str, outline: Outline) -> Iterator[Shown]:
    every = () if outline.computes else outline.prints
    return (shown for shown in every if shown.subject == subject)


entry("print-buffer-in-data-movement", PRINTING, lambda outline: any(_prints_of("buffer", outline)),
      aim="print print-buffer")  # fmt: skip


@trigger(PRINTING, aim="print print-registers")
def print_registers_without_header(outline: Outline) -> bool:
    """No function brings the header of the print's calls, but in code that may be folded away."""
    brought = [w.path for w in outline.writes if not w.value.ops.isdisjoint(_OF_KERNEL_API)]
    prints = (shown for shown in outline.prints if shown.subject == "registers")
    return any(not any(within(shown.path, path) for path in brought) for shown in prints)


@trigger(PRINTING, aim="print print-tensor")
def print_of_later_tensor(outline: Outline) -> bool:
    """Later among the arguments, under any of its names, or in the order of the names."""
    tensors = outline.kernel.tensors
    firsts = {tensors[0].name, min(tensor.name for tensor in tensors)}
    firsts |= {tensor.name for tensor in tensors if tensor.same_as == 0}
    return any(firsts != {shown.statement.declared} for shown in _prints_of("tensor", outline))


@trigger(PRINTING, aim="print print-tensor")
def print_tensor_through_busy_buffer(outline: Outline) -> bool:
    """The first buffer is not this thread's to fill, is already in use, or has other pages."""
    kernel = outline.kernel
    for shown in _prints_of("tensor", outline):
        own = [b for b in outline.blocks if (b.buffer, b.side) == (kernel.buffers[0], "reserve")]
        dtypes = {t.dtype for t in kernel.tensors if t.name == shown.statement.declared}
        is_first = own and shown.at <= own[0].at and all(r.kind == "then" for r in shown.path)
        if not is_first or dtypes != {own[0].type.dtype}:
            return True
    return False


@trigger(PRINTING, aim="print print-buffer local-buffer omitted-release")
def print_delays_release(outline: Outline) -> bool:
    """A buffer is printed after the place where the compiler must release one of its blocks."""
    return any(
        block.buffer.name == shown.statement.declared
        and block.end + 1 < shown.at
        and within(shown.path, block.path)
        and not block.in_with
        and all(release.path != block.path for release in block.releases)
        for shown in outline.prints
        for block in outline.blocks
    )


@trigger(PRINTING, aim="print print-block")
def print_of_text_after_block(outline: Outline) -> bool:
    of_blocks = (shown for shown in outline.prints if shown.subject in ("block", "pages"))
    return any(not isinstance(shown.statement.items[-1], m.Name) for shown in of_blocks)


def _prints_text_with(part: str, outline: Outline) -> bool:
    statements = (shown.statement for shown in outline.prints)
    words = (word for each in statements for word in (*each.items, *dict(each.options).values()))
    return any(isinstance(word, str) and part in word for word in words)


entry("print-of-empty-braces", PRINTING, partial(_prints_text_with, "{}"))
entry("print-of-line-break", PRINTING, partial(_prints_text_with, "\n"))


@trigger(PRINTING)
def print_on_thread_in_data_movement(outline: Outline) -> bool:
    options = (dict(shown.statement.options) for shown in outline.prints)
    return not outline.computes and any("thread" in each for each in options)


@trigger(PRINTING)
def print_after_fused_store(outline: Outline) -> bool:
    """A block is acquired and printed between such a store and the next release beside it."""
    releases = outline.of("release")
    return any(
        write.path == shown.path
        and any(value.block and write.at < value.block.at for value in shown.values)
        and any(arg.type and arg.op != "block" for arg in write.value.args)
        and not any(e.path == shown.path and write.at <= e.at < shown.at for e in releases)
        for shown in outline.prints
        for write in outline.writes
    )


@trigger(SIGNPOST, aim="signpost signpost-in-compute nested-signposts")
def signpost_inside_namesake(pair: tuple[m.ThreadKind, m.Signpost]) -> bool:
    return any(isinstance(s, m.Signpost) and s.label == pair[1].label for s in tree.inside(pair[1]))


def _runs(body: m.Body) -> Iterator[list[m.Statement]]:
    """The statements of each region in a row. A `with` or a signpost stands at both its ends."""

    def flat(statements: m.Body) -> Iterator[m.Statement]:
        for each in statements:
            yield each
            if isinstance(each, m.With | m.Signpost):
                yield from (*flat(each.body), each)

    yield (run := list(flat(body)))
    for region in (each for each in run if isinstance(each, m.If | m.For)):
        for inner in tree.bodies(region):
            yield from _runs(inner)


def _fused_stretches(run: list[m.Statement], store: int, hides: bool) -> list[list[m.Statement]]:
    """From an expression's first operation to the next release, which may be the compiler's own."""
    first, names = store, tree.names_in(*tree.expressions(run[store]))
    for position in reversed(range(store)):
        if isinstance(each := run[position], m.Assign | m.Update) and each.name in names:
            first, names = position, names | tree.names_read(each)
    while first and isinstance(run[first - 1], m.Signpost | m.Print):
        first -= 1
    last = next((at for at in range(store + 1, len(run)) if _releases(run, at)), len(run))
    is_omitted = hides or any(isinstance(each, m.Acquire) for each in run[:store])
    return [run[first:end] for end in (range(store + 1, last + 1) if is_omitted else [last])]


def _releases(run: list[m.Statement], at: int) -> bool:
    closes = isinstance(run[at], m.With) and any(each is run[at] for each in run[:at])
    return closes or isinstance(run[at], m.Release)


def _adds_to_a_product(value: Value) -> bool:
    return value.tiles > 1 and any(arg.op in MATMULS for v in value.graph() for arg in v.args)


@trigger(_MARKED_COMPUTE, aim="signpost signpost-in-compute multi-tile named-value")
def signpost_half_in_fused_expression(outline: Outline) -> bool:
    """Only one of its ends lies among the operations that become a loop over tiles."""
    (thread,) = (each for each in outline.kernel.threads if each.kind == "compute")
    fused = [
        event.statement
        for event in (*outline.writes, *outline.of("assign"))
        if any(part.tiles > 1 for part in event.value.graph())
        and any(arg.type and (arg.op != "block" or is_recast(arg)) for arg in event.value.args)
    ]
    # A fused matmul's loop takes in the end of a signpost even where a `with` closes after it.
    products = [each for each in outline.writes if _adds_to_a_product(each.value)]
    marks = (each for each in tree.statements(thread.body) if isinstance(each, m.Signpost))
    if any(p.statement in tree.statements(mark.body) for mark in marks for p in products):
        return True
    hides = any(v.op.endswith("merge") or needs_hidden_buffer(v) for v in outline.typed_values)
    return any(
        sum(other is mark for other in stretch) == 1
        for run in (_runs(thread.body) if fused else ())
        for position, statement in enumerate(run)
        if statement in fused
        for stretch in _fused_stretches(run, position, hides)
        for mark in stretch
        if isinstance(mark, m.Signpost)
    )
