"""Prints and signposts, which people add to a finished kernel and which must change no result."""

from dataclasses import replace
from itertools import chain, count

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.policy import Policy
from ttfuzz.generators.kernel.editing.places import Place, acquired_in, places
from ttfuzz.generators.kernel.syntax import NODE, chain_of, op
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

_SUBJECTS = {
    "compute": ("text", "block", "buffer", "registers"),
    "datamovement": ("text", "block", "pages", "tensor"),
}
_TEXTS = ("here", "step:", "k =", 'a "quoted" word', "back\\slash", "{braces}", "100%")
_NUMBERS = (0, 7, 42, 2.5)
_LABELS = ("work", "inner-loop", "phase_2", "Load")


def with_prints(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    kernel = tree.map_threads(kernel, _with_coordinates)
    # Each at most once, since a page has 1,024 numbers to print.
    subjects = [s for s in dict.fromkeys(chain(*_SUBJECTS.values())) if f"print-{s}" in policy]
    for subject in [*subjects, *(s for s in subjects if s in ("text", "block"))] or ["text"]:
        kinds = _kinds_of_thread(subject, policy)
        working = places(kernel, m.Store, m.Update, m.Assign, m.Copy)
        spots = [place for place in working if kernel.threads[place.thread].kind in kinds]
        if subject == "tensor" and "print-tensor-through-busy-buffer" not in policy:
            kernel = _with_tensor_printed_first(kernel, choices, policy)
        elif spots and (shown := _print(place := choices.pick(spots), subject, choices, policy)):
            statement = _seldom(shown, subject, place.regions(), kernel)
            pair = choices.pick(((statement, place.statement), (place.statement, statement)))
            kernel = place.replaced(*pair)
    return tree.map_threads(kernel, tree.without_unread_names)


def _with_coordinates(body: m.Body) -> m.Body:
    is_bound = any("x" in tree.names_bound(each) for each in tree.statements(body))
    return body if is_bound else (NODE, *body)


def _kinds_of_thread(subject: str, policy: Policy) -> list[str]:
    if subject == "buffer" and "print-buffer-in-data-movement" in policy:
        return ["datamovement"]
    if subject == "pages" and "print-that-thread-lacks" in policy:
        return ["compute"]
    return [kind for kind, subjects in _SUBJECTS.items() if subject in subjects]


def _seldom(shown: m.Print, subject: str, regions: m.Body, kernel: m.Kernel) -> m.Statement:
    """A long print is for the first node and the first trip, where there are many of those."""
    loops = [region for region in regions if isinstance(region, m.For)]
    tests = [op("==", axis, 0) for axis, size in zip("xy", kernel.grid, strict=True) if size > 1]
    tests += (op("==", loop.index, loop.start) for loop in loops)
    is_few = len(loops) < 2 and len(kernel.nodes) < 3 and subject in ("block", "registers")
    if subject in ("text", "buffer") or is_few or not tests:
        return shown
    return m.If(chain_of("and", tests), (shown,))


def _with_tensor_printed_first(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    """At the start of the thread that fills the first buffer, where that is still empty."""
    for position, thread in enumerate(kernel.threads):
        filled = {item.buffer for item in acquired_in(*thread.body) if item.side == "reserve"}
        if thread.kind != "compute" and filled and kernel.buffers[0].name in filled:
            options = (("num_pages", 1),) * choices.integer(0, 1)
            words = (choices.pick(_TEXTS),) * choices.integer(0, 1)
            shown = m.Print(words, _tensor(kernel, choices, policy), options)
            first, *rest = thread.body
            if first == NODE:
                body = (first, _seldom(shown, "tensor", (), kernel), *rest)
                return tree.with_thread(kernel, position, body)
    return kernel


def _tensor(kernel: m.Kernel, choices: Choices, policy: Policy) -> str:
    return choices.pick(kernel.tensors[: None if "print-of-later-tensor" in policy else 1]).name


def _print(place: Place, subject: str, choices: Choices, policy: Policy) -> m.Print | None:
    """Of a block that the statement uses, which is therefore held."""
    kernel, thread = place.kernel, place.kernel.threads[place.thread]
    acquired = {item.name: item for item in acquired_in(*thread.body)}
    read = sorted(tree.names_read(place.statement) - set(dict(kernel.constants)))
    blocks = [acquired[name] for name in read if name in acquired]
    items: list[str | m.Const | m.Name] = []
    if subject == "text" or choices.chance(0.5):
        items = _words(kernel, thread, choices, policy)
    options: list[tuple[str, str | int]] = []
    if thread.kind == "compute" and "print-on-thread" in policy and subject in ("text", "block"):
        options += [("thread", choices.pick(("pack", "unpack", "math")[: 2 + (subject == "text")]))]
    if subject == "pages" or (subject == "tensor" and choices.chance(0.5)):
        options += [("num_pages", 1)]
    if subject == "registers":
        label = [("label", choices.pick(_TEXTS))] * choices.integer(0, 1)
        return m.Print((), "", (("_dump_dst_registers", True), *label))
    if subject == "tensor":
        return m.Print(tuple(items), _tensor(kernel, choices, policy), tuple(options))
    if subject == "text":
        others = [name for name in read if name not in acquired]
        if others and "print-of-computed-value" in policy:
            items.append(m.Name(choices.pick(others)))
        return m.Print(tuple(items), "", tuple(options))
    if not blocks:
        return None
    block = choices.pick(blocks)
    if subject == "buffer":
        return m.Print(tuple(items), block.buffer)
    after = [choices.pick(_TEXTS)] if "print-of-text-after-block" in policy else []
    return m.Print((*items, m.Name(block.name), *after), "", tuple(options))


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
