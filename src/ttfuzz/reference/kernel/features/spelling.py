"""The features that say how a kernel is spelt, what it prints, and how else it is called."""

from typing import get_args

from ttfuzz.reference.kernel.analysis.outline import Event, Outline, Shown
from ttfuzz.reference.kernel.features.scopes import DECLARED, PRINTING, THREAD, events, values
from ttfuzz.reference.kernel.features.table import Outlines, Scope, define, feature
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, tree
from ttfuzz.reference.kernel.language.call_sequence import differences, each_call
from ttfuzz.reference.kernel.language.repetition import Kind, repetition
from ttfuzz.reference.kernel.text.printer import idioms_shown

_PRINTABLE_PAGES = ("bfloat16", "float32")


def _signposts(outlines: Outlines) -> list[tuple[m.ThreadKind, m.Signpost]]:
    pairs = zip(outlines[0].kernel.threads, outlines, strict=True)
    marked = (thread for thread, outline in pairs if thread is not outline.thread)
    return [
        (t.kind, s) for t in marked for s in tree.statements(t.body) if isinstance(s, m.Signpost)
    ]


def _has_range_of_one_tile(copy: Event) -> bool:
    ends = zip(reversed(copy.slice.stops), reversed(copy.target.type.shape), strict=False)
    return any(stop and size == 1 for stop, size in ends)


def _subjects(outline: Outline) -> set[str]:
    return {shown.subject for shown in outline.prints}


def _sizes_named(origin: m.Origin) -> set[str]:
    return set() if isinstance(origin, str) else tree.names_in(origin)


def _is_made_by_factory(kernel: m.Kernel) -> object:
    has_arguments = any(each in ("factory", "list") for each in origins.in_force(kernel).values())
    return has_arguments or ("captured-tuple" in kernel.idioms and kernel.buffers)


PRINT = THREAD.each(lambda outline: outline.prints)
SIGNPOST = Scope(_signposts)
ORIGIN: Scope[m.Origin] = Scope(lambda outlines: origins.in_force(outlines[0].kernel).values())
IDIOM = Scope(lambda outlines: idioms_shown(outlines[0].kernel), varies=True)
DIFFERENCE = Scope(lambda each: differences(each_call(each[0].kernel)), varies=True)
COORDINATES = THREAD.each(lambda outline: outline.coordinates)

# fmt: off
feature("print-registers", PRINT, lambda shown: shown.subject == "registers",
        share=70, needs="print", words=("spelling", "a thread prints DST"))
feature("print-tensor", PRINT, lambda shown: shown.subject == "tensor",
        share=50, needs="print", words=("spelling", "a thread prints a tensor"))
feature("print-buffer", PRINT, lambda shown: shown.subject == "buffer",
        share=70, needs="print", words=("spelling", "a thread prints a buffer"))
feature("print-block", PRINT, lambda shown: shown.subject == "block",
        share=70, needs="print", words=("spelling", "a thread prints a block"))
feature("print-pages", PRINT, lambda shown: shown.subject == "pages", share=70, needs="print")
feature("print-text", PRINT, lambda shown: shown.subject == "text", share=70, needs="print")
feature("print", PRINT, bool, share=9, only_in_threads=True, words=("spelling", "a thread prints"))
feature("print-index", PRINT, lambda shown: any(value.kind == "int" for value in shown.values),
        share=80, needs="print")
feature("print-on-thread", PRINT, lambda shown: "thread" in dict(shown.statement.options),
        share=65, needs="print")
feature("print-in-compute", PRINTING, lambda outline: outline.computes, needs="print")
feature("print-in-data-movement", PRINTING, lambda outline: not outline.computes, needs="print")
feature("nested-signposts", SIGNPOST, lambda pair: m.Signpost in map(type, tree.inside(pair[1])),
        share=60, needs="signpost", words=("spelling", "signposts are nested"))
feature("signpost-in-compute", SIGNPOST, lambda pair: pair[0] == "compute",
        share=85, needs="signpost")
feature("signpost", SIGNPOST, bool,
        share=9, only_in_threads=True, words=("spelling", "code is inside a signpost"))
feature("acquire-in-expression", events("acquire"),
        lambda event: tree.names_bound(event.statement)[0].startswith(m.INLINE), share=12,
        only_in_threads=True, words=("spelling", "a block is acquired inside an expression"))
feature("range-of-one-tile", events("load", "save"), _has_range_of_one_tile,
        share=12, words=("spelling", "one tile is sliced with a range"))
feature("lambda-callback", IDIOM, share=50, needs="pipe", helpful="acquire-in-expression",
        only_in_threads=True, words=("spelling", "a pipe's callback is a lambda"))
# A kernel on the whole chip takes as long to judge as five others.
feature("auto-grid", IDIOM, share=62, needs="shared-out-work",
        words=("spelling", 'the grid is `"auto"`'))
feature("full-grid", IDIOM, share=36, needs="shared-out-work",
        words=("spelling", 'the grid is `"full"`'))
feature("grid-size-in-thread", COORDINATES, lambda pair: pair.of == "grid_size",
        declinable=True, words=("spelling", "a thread calls `ttl.grid_size`"))
feature("pipe-coordinates", COORDINATES, lambda pair: pair.pipe,
        declinable=True, unreleased=True, share=14, needs="pipe")
feature("composition", DECLARED, lambda kernel: kernel.form == "composition",
        unreleased=True, share=7, needs="single-body",
        words=("spelling", "one operation calls another"))
feature("single-body", DECLARED, lambda kernel: kernel.form != "threads",
        unreleased=True, share=9, words=("spelling", "the operation is a single body"))
feature("grid-function", IDIOM, share=2, only_in_threads=True,
        words=("captures", "the grid is a function"))
feature("block-shape", IDIOM, share=60, helpful="op:fill op:broadcast", only_in_threads=True,
        words=("captures", "a shape is given as `block.shape`"))
feature("torch-dtype", IDIOM, share=60, helpful="op:fill mixed-dtypes", only_in_threads=True)
feature("multicast-to-line", IDIOM, share=60, needs="pipe", only_in_threads=True)
feature("captured-tuple", IDIOM, share=4, only_in_threads=True)
feature("tensor-shape", ORIGIN, lambda origin: _sizes_named(origin) - {*origins.GRID_NAMES},
        share=4, only_in_threads=True, words=("captures", "a bound comes from a tensor's shape"))
feature("grid-size", ORIGIN, lambda origin: _sizes_named(origin) & {*origins.GRID_NAMES},
        share=2, only_in_threads=True)
# A node's share of a tensor, or the count of nodes by which to step.
feature("shared-out-work", ORIGIN,
        lambda origin: isinstance(origin, m.Op) and _sizes_named(origin) & {*origins.GRID_NAMES},
        share=17, only_in_threads=True)
feature("global-net", IDIOM, share=20, needs="pipe", only_in_threads=True,
        words=("captures", "a pipe net is a global"))
feature("global-constant", ORIGIN, lambda origin: origin == "global",
        share=5, only_in_threads=True, words=("captures", "a thread reads a global"))
feature("captured-list", ORIGIN, lambda origin: origin == "list", share=5, only_in_threads=True)
feature("factory", DECLARED, _is_made_by_factory,
        share=7, only_in_threads=True, words=("captures", "a factory makes the operation"))
feature("captured-constant", values("captured"), bool,
        share=20, odds=0.4, only_in_threads=True,
        words=("captures", "a thread captures a constant"))
feature("several-calls", DECLARED, lambda kernel: kernel.earlier_calls,
        share=13, only_in_threads=True)
feature("call-with-other-shape", DIFFERENCE, share=35, needs="several-calls")
feature("call-with-other-dtype", DIFFERENCE, share=60, needs="several-calls")
feature("call-with-other-memory", DIFFERENCE, share=35, needs="several-calls")
feature("call-with-other-layout", DIFFERENCE, share=35, needs="several-calls")
feature("call-with-other-repeats", DIFFERENCE, share=35, needs="several-calls")
feature("call-with-other-grid", DIFFERENCE, share=50, needs="several-calls")
feature("call-with-other-options", DIFFERENCE, share=35, needs="several-calls")
feature("call-with-other-capture", DIFFERENCE, share=50, needs="several-calls", helpful="factory")
# fmt: on


@define(PRINT, declinable=True, share=4, needs="print")
def print_of_computed_value(shown: Shown) -> bool:
    """Compilers print only constants, the node's coordinates, and a block that comes last."""
    return sum(value.op == "block" for value in shown.values) > 1 or any(
        value.kind == "float"
        or value.op not in ("literal", "captured", "node", "block")
        or (value.op == "block" and (shown.statement.declared or value is not shown.values[-1]))
        for value in shown.values
    )


@define(PRINTING, declinable=True, share=2, needs="print")
def print_that_thread_lacks(outline: Outline) -> object:
    """Pages are for data movement, and registers and the parts of a core for compute."""
    if outline.computes:
        return _subjects(outline) & {"tensor", "pages"}
    options = (dict(shown.statement.options) for shown in outline.prints)
    return "registers" in _subjects(outline) or any("thread" in each for each in options)


@define(PRINTING, declinable=True, helpful="print print-registers float32")
def print_of_unprintable_format(outline: Outline) -> object:
    subjects, dtypes = _subjects(outline), {tensor.dtype for tensor in outline.kernel.tensors}
    return ("registers" in subjects and "float32" in dtypes) or (
        subjects & {"tensor", "pages"} and dtypes.difference(_PRINTABLE_PAGES)
    )


_GROWN = DECLARED.each(lambda kernel: [f"grown:{repetition(kernel).kind}"] if kernel.grown else [])
for _kind in get_args(Kind):
    feature(f"grown:{_kind}", _GROWN, ungenerated=True)
