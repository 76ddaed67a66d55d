"""The features that say how a kernel is spelt, what it prints, and how else it is called."""

from collections.abc import Iterator, Sequence

from ttfuzz.reference.kernel.analysis.outline import Outline, Shown
from ttfuzz.reference.kernel.features.vocabulary import Vocabulary, holding
from ttfuzz.reference.kernel.language import call_sequence, origins, tree
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.rules.prints import subject_of
from ttfuzz.reference.kernel.text.printer import idioms_shown

_ORIGINS = {"factory": "factory", "list": "captured-list", "global": "global-constant"}


def _find(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    yield from _of_spelling(kernel, outlines)
    yield from _of_calls(kernel)
    for thread, outline in zip(kernel.threads, outlines, strict=True):
        if thread is not outline.thread:
            yield from _of_signposts(thread)
        for shown in outline.prints:
            yield from _of_print(shown, outline)


def _of_spelling(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    shown = idioms_shown(kernel) if kernel.idioms else frozenset()
    yield from shown
    found = origins.in_force(kernel).values()
    yield from (_ORIGINS[origin] for origin in found if isinstance(origin, str))
    sizes = tree.names_in(*(origin for origin in found if not isinstance(origin, str)))
    acquired = (event.statement for outline in outlines for event in outline.of("acquire"))
    yield from holding(
        {
            "factory": "captured-tuple" in shown or "list" in found,
            "grid-size": sizes.intersection(origins.GRID_NAMES),
            "tensor-shape": sizes.difference(origins.GRID_NAMES),
            "shared-out-work": any(_shares_out(origin) for origin in found),
            "acquire-in-expression": any(
                isinstance(each, m.Acquire) and each.name.startswith(m.INLINE) for each in acquired
            ),
        }
    )
    for outline in outlines if kernel.nets else ():
        tests = (value.expr for value in outline.values)
        yield from (each.test.replace("_", "-") for each in tests if isinstance(each, m.NetTest))


def _shares_out(origin: m.Origin) -> bool:
    """Whether it is a node's share of a tensor, or the count of nodes by which to step."""
    return isinstance(origin, m.Op) and not tree.names_in(origin).isdisjoint(origins.GRID_NAMES)


def _of_calls(kernel: m.Kernel) -> Iterator[str]:
    if not kernel.earlier_calls:
        return
    yield "several-calls"
    yield from call_sequence.differences(call_sequence.each_call(kernel))


def _of_signposts(thread: m.Thread) -> Iterator[str]:
    for outer in tree.statements(thread.body):
        if isinstance(outer, m.Signpost):
            inner = [s for s in tree.statements(outer.body) if isinstance(s, m.Signpost)]
            yield from holding(
                {
                    "signpost": True,
                    "signpost-in-compute": thread.kind == "compute",
                    "nested-signposts": inner,
                }
            )


def _of_print(shown: Shown, outline: Outline) -> Iterator[str]:
    subject = subject_of(shown, outline.kernel)
    yield from ("print", f"print-{subject}")
    yield from holding(
        {
            "print-in-compute": outline.computes,
            "print-in-data-movement": not outline.computes,
            "print-index": any(value.kind == "int" for value in shown.values),
            "print-on-thread": "thread" in dict(shown.statement.options),
        }
    )


VOCABULARY = Vocabulary(
    _find,
    constructs=frozenset(
        {*_ORIGINS.values(), *call_sequence.DIFFERENCES, "several-calls"}
        | {"auto-grid", "full-grid", "grid-function", "grid-size", "tensor-shape"}
        | {"shared-out-work", "captured-tuple", "global-net", "block-shape", "lambda-callback"}
        | {"acquire-in-expression", "multicast-to-line", "torch-dtype"}
        | {"is-src", "is-dst", "is-active"}
        | {"signpost", "signpost-in-compute", "nested-signposts"}
        | {f"print-{what}" for what in ("text", "block", "pages", "buffer", "tensor", "registers")}
        | {"print", "print-in-compute", "print-in-data-movement", "print-index", "print-on-thread"}
    ),
)
