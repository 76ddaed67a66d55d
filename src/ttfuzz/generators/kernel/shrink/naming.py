"""Plain names for a reduced kernel."""

import ast
from collections import Counter
from collections.abc import Iterator

from ttfuzz.generators.kernel.editing.places import acquired_in, saved_tensors
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.text import printer, reader
from ttfuzz.reference.kernel.text.top_level import ARCH_MARK

_SERIES = {"wait": "abcdefgh", "reserve": "o", "index": "ijkl"}


def _roles(kernel: m.Kernel) -> Iterator[tuple[str, str]]:
    """Each name, with the stem that suits it."""
    statements = [(t.kind, s) for t in kernel.threads for s in tree.statements(t.body)]
    written, computing = saved_tensors(kernel), (s for kind, s in statements if kind == "compute")
    computed = {(item.buffer, item.side) for item in acquired_in(*computing)}
    yield from ((t.name, "out" if t.name in written else "inp") for t in kernel.tensors)
    for buffer in kernel.buffers:
        ends = (buffer.name, "reserve") in computed, (buffer.name, "wait") in computed
        yield buffer.name, "park" if all(ends) else "dst" if ends[0] else "src"
    yield from ((net.name, "net") for net in kernel.nets)
    yield from ((name, "n") for name, _ in kernel.constants)
    for kind, statement in statements:
        for item in tree.acquisitions(statement):
            yield item.name, item.side if kind == "compute" else "slot"
        match statement:
            case m.Coordinates(x, y):
                yield from ((x, "x"), (y, "y"))
            case m.Assign(name):
                yield name, "v"
            case m.For(name):
                yield name, "index"
            case m.OnPipes(pipe=name):
                yield name, "pipe"
            case m.Copy(handle=str(name)):
                yield name, "tx"


def with_plain_names(kernel: m.Kernel) -> m.Kernel:
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    text = printer.script(kernel)
    for name, stem in _roles(kernel):
        if name not in names and (name in text or not name.startswith(m.INLINE)):
            series, count = _SERIES.get(stem, [stem]), counts[stem]
            names[name] = series[count] if count < len(series) else f"{series[0]}{count + 1}"
            counts[stem] += 1
    module = ast.parse(f"{printer.definition(kernel)}\n{printer.calls(kernel)}")
    nodes = list(ast.walk(module))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Name) and id(node) not in called:
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = names.get(node.arg, node.arg)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "make_kernel":
            for keyword in node.keywords:
                keyword.arg = names.get(keyword.arg or "", keyword.arg)
    mark = text.partition("\n")[0]
    return reader.from_script(f"{mark}\n{ARCH_MARK} {kernel.arch}\n{ast.unparse(module)}")
