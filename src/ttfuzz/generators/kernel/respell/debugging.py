"""Prints and signposts, which people add to a finished kernel and which must change no result."""

from dataclasses import replace
from functools import partial, reduce
from itertools import count

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.draft import op
from ttfuzz.generators.kernel.build.policy import Policy
from ttfuzz.generators.kernel.editing.places import Place, places
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

_IN_COMPUTE = ("text", "block", "buffer", "registers")
_IN_DATA_MOVEMENT = ("text", "block", "pages", "tensor")
_TEXTS = ("here", "step:", "k =", 'a "quoted" word', "back\\slash", "{braces}", "100%")
_NUMBERS = (0, 7, 42, 2.5)
_LABELS = ("work", "inner-loop", "phase_2", "Load")


def with_prints(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    kernel = tree.map_threads(kernel, _with_coordinates)
    # Each at most once, since a page has 1,024 numbers to print.
    subjects = [s for s in dict.fromkeys(_IN_COMPUTE + _IN_DATA_MOVEMENT) if f"print-{s}" in policy]
    for subject in [*subjects, *(s for s in subjects if s in ("text", "block"))] or ["text"]:
        kinds = _kinds_of_thread(subject, policy)
        spots = [
            place
            for place in places(kernel)
            if kernel.threads[place.thread].kind in kinds
            and isinstance(place.statement, m.Store | m.Update | m.Assign | m.Copy)
        ]
        if subject == "tensor" and "print-tensor-through-busy-buffer" not in policy:
            kernel = _with_tensor_printed_first(kernel, choices, policy)
        elif spots and (
            shown := _print(kernel, place := choices.pick(spots), subject, choices, policy)
        ):
            statement = _seldom(shown, subject, _loops_around(kernel, place), kernel)
            pair = choices.pick(((statement, place.statement), (place.statement, statement)))
            kernel = place.replaced(kernel, *pair)
    return tree.map_threads(kernel, tree.without_unread_names)


def _with_coordinates(body: m.Body) -> m.Body:
    is_bound = any("x" in tree.names_bound(each) for each in tree.statements(body))
    return body if is_bound else (m.Coordinates("x", "y"), *body)


def _kinds_of_thread(subject: str, policy: Policy) -> list[str]:
    if subject == "buffer" and "print-buffer-in-data-movement" in policy:
        return ["datamovement"]
    if subject == "pages" and "print-that-thread-lacks" in policy:
        return ["compute"]
    return ["compute"] * (subject in _IN_COMPUTE) + ["datamovement"] * (
        subject in _IN_DATA_MOVEMENT
    )


def _loops_around(kernel: m.Kernel, place: Place) -> list[m.For]:
    body, loops = kernel.threads[place.thread].body, []
    for position, arm in place.route:
        loops += [outer] if isinstance(outer := body[position], m.For) else []
        body = tree.bodies(outer)[arm]
    return loops


def _seldom(shown: m.Print, subject: str, loops: list[m.For], kernel: m.Kernel) -> m.Statement:
    """A long print is for the first node and the first trip, where there are many of those."""
    tests = [op("==", axis, 0) for axis, size in zip("xy", kernel.grid, strict=True) if size > 1]
    tests += (op("==", loop.index, loop.start) for loop in loops)
    is_few = len(loops) < 2 and len(kernel.nodes) < 3 and subject in ("block", "registers")
    if subject in ("text", "buffer") or is_few or not tests:
        return shown
    return m.If(reduce(partial(op, "and"), tests), (shown,))


def _with_tensor_printed_first(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    """At the start of the thread that fills the first buffer, where that is still empty."""
    for position, thread in enumerate(kernel.threads):
        items = (item for s in tree.statements(thread.body) for item in tree.acquisitions(s))
        filled = {item.buffer for item in items if item.side == "reserve"}
        if thread.kind != "compute" and filled and kernel.buffers[0].name in filled:
            options = (("num_pages", 1),) * choices.integer(0, 1)
            words = (choices.pick(_TEXTS),) * choices.integer(0, 1)
            shown = m.Print(words, _tensor(kernel, choices, policy), options)
            first, *rest = thread.body
            if first == m.Coordinates("x", "y"):
                body = (first, _seldom(shown, "tensor", [], kernel), *rest)
                return tree.with_thread(kernel, position, body)
    return kernel


def _tensor(kernel: m.Kernel, choices: Choices, policy: Policy) -> str:
    return choices.pick(kernel.tensors[: None if "print-of-later-tensor" in policy else 1]).name


def _print(
    kernel: m.Kernel, place: Place, subject: str, choices: Choices, policy: Policy
) -> m.Print | None:
    """Of a block that the statement uses, which is therefore held."""
    thread, statement = kernel.threads[place.thread], place.statement
    computes = thread.kind == "compute"
    acquired = {a.name: a for s in tree.statements(thread.body) for a in tree.acquisitions(s)}
    read = sorted(tree.names_read(statement) - set(dict(kernel.constants)))
    blocks = [acquired[name] for name in read if name in acquired]
    items: list[str | m.Const | m.Name] = []
    if subject == "text" or choices.chance(0.5):
        items = _words(kernel, thread, choices, policy)
    options: list[tuple[str, str | int]] = []
    if computes and "print-on-thread" in policy and subject in ("text", "block"):
        options += [("thread", choices.pick(("pack", "unpack", "math")[: 2 + (subject == "text")]))]
    if subject in ("pages", "tensor") and (subject == "pages" or choices.chance(0.5)):
        options += [("num_pages", 1)]
    if subject == "registers":
        label = [("label", choices.pick(_TEXTS))] * choices.integer(0, 1)
        return m.Print((), "", (("_dump_dst_registers", True), *label))
    if subject == "tensor":
        return m.Print(tuple(items), _tensor(kernel, choices, policy), tuple(options))
    if subject == "text":
        if "print-of-computed-value" in policy and (
            others := [n for n in read if n not in acquired]
        ):
            items.append(m.Name(choices.pick(others)))
        return m.Print(tuple(items), "", tuple(options))
    if not blocks:
        return None
    block = choices.pick(blocks)
    if subject == "buffer":
        return m.Print(tuple(items), block.buffer)
    return m.Print((*items, m.Name(block.name)), "", tuple(options))


def _words(
    kernel: m.Kernel, thread: m.Thread, choices: Choices, policy: Policy
) -> list[str | m.Const | m.Name]:
    names = [name for name, value in kernel.constants if isinstance(value, int)]
    match thread.body:
        case (m.Coordinates(x, y, "node"), *_):
            names += (x, y)
    values: list[m.Const | m.Name] = [*map(m.Const, _NUMBERS)]
    if names and "print-index" in policy:
        values = [*map(m.Name, names), values[-1]]
    return [choices.pick(_TEXTS), *(choices.pick(values) for _ in range(choices.integer(0, 2)))]


def with_signposts(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    serials = count()

    def marked(body: m.Body, odds: float, around: str) -> m.Body:
        if not body:
            return body
        start = stop = 0
        if choices.chance(odds) and (not around or "nested-signposts" in policy):
            start = choices.pick((0, choices.integer(0, len(body) - 1)))
            stop = choices.pick((len(body), choices.integer(start + 1, len(body))))
        label = f"{choices.pick(_LABELS)}{next(serials)}"
        if around and "signpost-inside-namesake" in policy:
            label = around
        inside = marked(body[start:stop], odds / 2, label)
        before, after = (
            [tree.with_bodies(s, *(marked(b, odds, around) for b in tree.bodies(s))) for s in part]
            for part in (body[:start], body[stop:])
        )
        return (*before, *[m.Signpost(label, inside)] * bool(inside), *after)

    threads = (
        replace(thread, body=marked(thread.body, 0.6 if thread.kind == "compute" else 0.25, ""))
        if thread.kind != "compute" or "signpost-in-compute" in policy
        else thread
        for thread in kernel.threads
    )
    return replace(kernel, threads=tuple(threads))
