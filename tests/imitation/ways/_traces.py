"""What each thread does on each node, found by following the scalar code of its emitted C++."""

import re
from pathlib import Path
from typing import NamedTuple

_MAX_TRIPS = 50_000
_LOOP = re.compile(r"for \((\w+) (\w+) = (\w+); \2 < (\w+); \2 \+= (\w+)\) \{")
_ASSIGNMENT = re.compile(r"(?:(\w[\w* ]*) )?(\w+(?:\[\w+\])*) = (.*);")
_ARRAY = re.compile(r"\w+ (\w+)\[1\];")
_CALL = re.compile(r"([\w:.]+)(?:<.*?>)?\(")
_BUFFER = re.compile(r"(?:cb_ctarg_|get_compile_time_arg_val\()(\d+)")
_PROTOCOL = re.compile(r"cb_ctarg_(\d+)\.(reserve|push|wait|pop)_\w+\((\w+)\);")
_SETS_UP = re.compile(r"CircularBuffer |.*(?:init|startup|reconfig)\w*[<(]")
_OWN_HEADER = re.compile(r'#include "(?!api/|tools/)')
_NODE = {"get_absolute_logical_x()": "x", "get_absolute_logical_y()": "y"}


class Unknown(Exception):
    """The control flow depends on data, or on code that we cannot see."""


class Event(NamedTuple):
    # reserve, push, wait, pop; read or write of its pages; or a pipe's semaphore or coordinate.
    verb: str
    subject: int
    count: int
    line: int


def nodes_of(core_ranges):
    return [
        (x, y)
        for box in core_ranges.ranges()
        for x in range(box.start.x, box.end.x + 1)
        for y in range(box.start.y, box.end.y + 1)
    ]


def ranges_of(nodes):
    import ttnn

    cores = (ttnn.CoreCoord(*node) for node in sorted(nodes))
    return ttnn.CoreRangeSet([ttnn.CoreRange(core, core) for core in cores])


def events(path, nodes):
    """For each node, the events of the thread in that file."""
    cpp = Path(path).read_text()
    if _OWN_HEADER.search(cpp):
        raise Unknown
    found = {}
    try:
        code = compile(_as_python(cpp), "thread", "exec")
        for x, y in nodes:
            seen = found[x, y] = []
            exec(code, {**_NAMES, "x": x, "y": y, "seen": seen, "trips": iter(range(_MAX_TRIPS))})
    except (ArithmeticError, LookupError, NameError, StopIteration, SyntaxError) as error:
        raise Unknown from error
    return found


def _as_python(cpp):
    lines, depth, program = cpp.splitlines(), 0, []
    first = next(at for at, line in enumerate(lines) if "void kernel_main" in line) + 1
    for number, line in enumerate(map(str.strip, lines[first:]), first):
        depth -= line.startswith("}")
        if depth < 0:
            break
        program += ["  " * depth + statement for statement in _statements(line, number)]
        depth += line.endswith("{")
    return "\n".join(program)


def _statements(line, number):
    if loop := _LOOP.fullmatch(line):
        return [f"for {loop[2]} in range({loop[3]}, {loop[4]}, {loop[5]}):", "  next(trips)"]
    if line.endswith("{"):
        head = {"} else {": "else", "{": "if True"}.get(line, line[:-2])
        return [f"{head}:", "  pass"]
    if array := _ARRAY.fullmatch(line):
        return [f"{array[1]} = {{}}"]
    if call := _PROTOCOL.fullmatch(line):
        return [f"seen.append(Event({call[2]!r}, {call[1]}, {call[3]}, {number}))"]
    noted = []
    if not _SETS_UP.match(line):
        verb = "write" if "pack_tile" in line or "get_write_ptr" in line else "read"
        noted = [(verb, index) for index in _BUFFER.findall(line)]
    noted += re.findall(r"(semaphore|logical_x|logical_y)(?:_to_translated)?\((\w+)\)", line)
    statements = [f"seen.append(Event({verb!r}, {what}, 0, {number}))" for verb, what in noted]
    # A value that we cannot follow stays unbound, which matters only if control flow needs it.
    if (assigned := _ASSIGNMENT.fullmatch(line)) and (value := _expression(assigned[3])):
        statements += [
            f"try: {assigned[2]} = {assigned[1] if assigned[1] in _NAMES else ''}({value})",
            f"except NameError: {'pass' if assigned[1] else 'raise'}",
        ]
    return statements


def _expression(text):
    if text in _NODE:
        return _NODE[text]
    text = re.sub(r"^\((\w+)\) (\w+)$", r"\2", text)
    if not re.fullmatch(r"[-!]?[\w\[\]]+(?: \S+ \w+){0,2}", text) or re.search(
        r"\b\d+[a-zA-Z]", text
    ):
        return None
    text = re.sub(r"(\w+) \? (\w+) : (\w+)", r"\2 if \1 else \3", text)
    text = re.sub(r"(\w+) / (\w+)", r"int(\1 / \2)", text)
    text = re.sub(r"(\w+) % (\w+)", r"\1 - \2 * int(\1 / \2)", text)
    return re.sub(r"^!", "not ", text.replace("&&", "and").replace("||", "or"))


def _integer(bits, is_signed):
    half = is_signed << bits - 1
    return lambda value: (int(value) + half) % (1 << bits) - half


_NAMES = {
    "Event": Event,
    "true": True,
    "false": False,
    "bool": bool,
    "size_t": _integer(32, False),
    **dict.fromkeys(("ptrdiff_t", "ssize_t"), _integer(32, True)),
    **{f"int{bits}_t": _integer(bits, True) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}_t": _integer(bits, False) for bits in (8, 16, 32, 64)},
}
