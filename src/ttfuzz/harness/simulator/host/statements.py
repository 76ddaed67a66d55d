"""Splits a thread into statements that g++ need build only once for all kernels.

Emitted code is a few hundred kinds of statement, over and over with other variables and numbers.
Each kind becomes a function of its own, with those as its operands, and a thread becomes a list of
steps that call them. g++ still gives each statement its meaning. This file knows only the scopes
of variables, `if` and `for`. It declines whatever else it meets, and that thread is built whole.
A block with none of the compiler's variables in it, as a print is, counts as one statement.
"""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, islice
from operator import add
from typing import NamedTuple

from ttfuzz.harness.simulator.addresses import (
    BURN,
    JUMP,
    JUMP_UNLESS,
    LINE_OF_STEP,
    MAX_VARIABLES,
    RETURN,
)
from ttfuzz.harness.simulator.host.pasted import Preamble, preamble_of
from ttfuzz.harness.simulator.host.units import Unit

# The names that the compiler gives its own variables: v12, i9, cb_ctarg_0, noc1, unicast_ep.
VARIABLE = re.compile(r"[a-z](?:\d++|[a-z_]*+(?<=_)\d++|[a-z]*+_ep)|noc\d*+")

_MAIN = "\nvoid kernel_main() {\n"
_NUMBER = r"(?:0|[1-9]\d{0,8}|1\d{9})"  # Each is an int.
_PLACES_OF_NUMBERS = (
    (r"= ", r";"),
    (r"= -", r";"),
    (r"get_compile_time_arg_val\(", r"\)"),
    (r"_arg_val<uint32_t>\(", r"\)"),
    (r"page < ", r";"),
    (r"cta_offset<", r","),
    (r"\d, ", r">\(\), "),
    (r">\(\), ", r">\(\);"),
)
_NUMBERS = "|".join(f"(?<={before}){_NUMBER}(?={after})" for before, after in _PLACES_OF_NUMBERS)
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_NAME_OR_NUMBER = rf"(?<!\.)(?:{VARIABLE.pattern})|(?=\d)(?:{_NUMBERS})"
# The second is quicker, for a thread with no string.
_OPERAND = re.compile(rf"(\b(?:{_NAME_OR_NUMBER})\b|{_STRING})", re.ASCII)
_PLAIN_OPERAND = re.compile(rf"\b({_NAME_OR_NUMBER})\b", re.ASCII)
_WORD = re.compile(rf"{_STRING}|\w+")
_COMPILE_ARGUMENT = re.compile(rf"\bget_compile_time_arg_val\b(?:\(({_NUMBER})\))?")
# Signposts do nothing, so one name serves for all. The compiler's only directive hides one call.
_SIGNPOST = re.compile(r'DeviceZoneScopedN\("[\w -]*"\)')
_HIDDEN_CALL = re.compile(r"\n *#if 0\n *ttmlir::dprint\(\);\n *#endif(?=\n)")
# Stands for an operand in the form of a line.
_HOLE = "$"
# The one statement whose numbers are a template's arguments, and too varied to build for each.
_ACCESSOR = (
    "auto v0 = TensorAccessorArgs<"
    "tensor_accessor::detail::get_tensor_accessor_args_cta_offset<v1, v2>(), v3>();"
)
_DECLARATION = re.compile(r"([\w:<>* ]+[ *])v0(\[\d+\])?(;| = .*;|\(.*\);)")
# Of a name that the compiler would not choose: the thread was written by hand.
_OTHER_DECLARATION = re.compile(r"[\w:<>*& ]+[\w>*&] \w+ = ")
_IF, _FOR = re.compile(r"if \((.*)\) \{"), re.compile(r"for \(([^;]*;) ([^;]*); ([^;]*)\) \{")
# What would mean something else in a function of its own, or hides names from `_OPERAND`.
_NOT_ALONE = re.compile(
    r"\b(?:return|goto|break|continue|static|asm)\b|__[A-Z]|COMPILE_FOR|[\"'#\\]|/[/*]"
)
# In place of a type. A string has itself, and a name that is not yet declared has None.
_A_NUMBER = "0"


@dataclass(frozen=True, eq=False)
class Statement:
    # A whole thread's text, whose kernel_main is the one statement.
    unit: Unit
    # The type of the variable that it declares, if any.
    declares: str


class Steps(NamedTuple):
    units: tuple[Unit, ...]
    # See `run_steps` in native/runner.cpp.
    words: bytes


class _Declined(Exception):
    pass


@lru_cache(maxsize=512)
def split(unit: Unit) -> Steps | None:
    if unit.headers or unit.chip_macros:
        return None
    # Early releases print with `<<`, and then the macros of a whole thread mean something else.
    if "DPRINT <<" in unit.cpp:
        return None
    before, found, body = unit.cpp.partition(_MAIN)
    if unit.defines or unit.compile_args is not None:
        try:
            body = _with_numbers(unit, before, body)
        except _Declined:
            return None
    if not found or _HOLE in body or not (placed := preamble_of(before + "\n", unit.role)):
        return None
    preamble, first_line = placed
    body = _HIDDEN_CALL.sub("\n" * 3, body) if "#if 0" in body else body
    body = _SIGNPOST.sub('DeviceZoneScopedN("")', body.rstrip())
    parts = (_OPERAND if '"' in body else _PLAIN_OPERAND).split(body)
    forms, operands = _HOLE.join(parts[::2]).split("\n"), parts[1::2]
    lines = enumerate(forms, first := before.count("\n") + 3)
    try:
        thread = _Thread(preamble, first_line, operands)
        for line, form in lines:
            if form[-1:] == ";" and "return" not in form:
                thread.run(form, line)
            elif block := _closed_block(forms, line - first, operands, thread.next_operand):
                thread.run(block, line)
                for _ in range(block.count("\n")):
                    next(lines)
            else:
                thread.add(form, line)
    except _Declined:
        return None
    units = tuple(statement.unit for statement in thread.statements)
    return None if thread.blocks else Steps(units, array("I", thread.words).tobytes())


def _with_numbers(unit: Unit, before: str, body: str) -> str:
    """The body with its defines and compile-time arguments put in, where they become operands."""
    defines, table = dict(unit.defines), unit.compile_args
    for name, value in defines.items():
        is_number = name.isidentifier() and re.fullmatch(_NUMBER, value)
        if not is_number or name in before:
            raise _Declined
    body = _WORD.sub(lambda word: defines.get(word[0], word[0]), body) if defines else body
    if table is None:
        return body

    def value_of(call: re.Match[str]) -> str:
        if not call[1] or int(call[1]) >= len(table):
            raise _Declined
        return f"(0u + get_compile_time_arg_val({table[int(call[1])]}))"

    if _COMPILE_ARGUMENT.search(before):
        raise _Declined
    return _COMPILE_ARGUMENT.sub(value_of, body)


def _closed_block(forms: list[str], first: int, operands: list[str], start: int) -> str | None:
    """The form of the block that opens at a line, if it has no variable and no signpost."""
    if forms[first].strip(" ") not in ("{", "UNPACK({", "MATH({", "PACK({"):
        return None
    block, depth = [], 0
    for form in islice(forms, first, None):
        own = operands[start : (start := start + form.count(_HOLE))]
        if any(map(VARIABLE.fullmatch, own)) or "DeviceZone" in form:
            break
        block.append(form.strip(" "))
        depth += form.count("{") - form.count("}")
        if depth <= 0:
            return "\n".join(block)
    return None


class _Block(NamedTuple):
    outer_names: int
    # Where the target of the jump over this block is to be written.
    exit: int = 0
    may_have_else: bool = False
    # Of a loop: where its test is, and the step that is its increment.
    test: int = 0
    increment: Sequence[int] = ()


class _Thread:
    """Takes the forms of the lines in order, and with each its share of the operands."""

    def __init__(self, preamble: Preamble, first_line: int, operands: list[str]) -> None:
        self._preamble, self._operands = preamble, operands
        self.next_operand = 0
        # A number stands for itself, and a variable for its slot.
        values = {text: slot for slot, text in enumerate(dict.fromkeys(operands))}
        if len(values) > MAX_VARIABLES:
            raise _Declined
        numbers = {text: int(text) for text in filter(str.isdigit, values)}
        # The type of each operand that is in scope.
        self._types = dict.fromkeys(numbers, _A_NUMBER) | {s: s for s in values if s[0] == '"'}
        self.blocks = [_Block(len(self._types))]
        self.words = [first_line, 2 + len(operands), *map((values | numbers).__getitem__, operands)]
        # The preamble has to build even if nothing uses it.
        empty = Unit(f"{preamble.text}void kernel_main() {{}}", preamble.role)
        self.statements = {Statement(empty, ""): 0}

    def add(self, form: str, line: int) -> None:
        form, words, blocks = form.strip(" "), self.words, self.blocks
        if not blocks:
            raise _Declined
        if form == "return;":
            words.append(RETURN)
        elif form == "{":
            blocks.append(_Block(len(self._types)))
        elif form == "}":
            self._leave()
        elif form == "} else {" and blocks[-1].may_have_else:
            words += JUMP, 0
            self._leave()
            blocks.append(_Block(len(self._types), len(words) - 1))
        elif match := _IF.fullmatch(form):
            leaving = self._test(match[1], line)
            blocks.append(_Block(len(self._types), leaving, may_have_else=True))
        elif (match := _FOR.fullmatch(form)) and _is_balanced(match[3]):
            outer = len(self._types)
            self.run(match[1], line)
            test, leaving = len(words), self._test(match[2], line)
            self.run(f"(void)({match[3]});", line)
            increment, words[-3:] = words[-3:], [BURN]
            blocks += _Block(outer, leaving), _Block(len(self._types), 0, False, test, increment)
        elif form:
            self.run(form, line)

    def run(self, form: str, line: int) -> None:
        start, types, statements = self.next_operand, self._types, self.statements
        self.next_operand = end = start + form.count(_HOLE)
        statement = _statement(self._preamble, form, *map(types.get, self._operands[start:end]))
        if not self.blocks:
            raise _Declined
        if statement.declares:
            types[self._operands[start]] = statement.declares
        self.words += statements.setdefault(statement, len(statements)), line, start

    def _test(self, condition: str, line: int) -> int:
        if not _is_balanced(condition):
            raise _Declined
        self.run(f"ttfuzz::holds = ({condition}) ? true : false;", line)
        self.words += JUMP_UNLESS, 0
        return len(self.words) - 1

    def _leave(self) -> None:
        block = self.blocks.pop()
        while len(self._types) > block.outer_names:
            self._types.popitem()
        if block.increment:
            self.words += *block.increment, JUMP, block.test
            self._leave()
        elif block.exit:
            self.words[block.exit] = len(self.words)
        elif not self.blocks:
            self.words.append(RETURN)


@lru_cache(maxsize=1 << 14)
def _statement(preamble: Preamble, form: str, *types: str | None) -> Statement:
    if form[0] == " ":
        return _statement(preamble, form.strip(" "), *types)
    first, *pieces = form.split(_HOLE)

    def filled(strings: bool) -> str:
        names = (k if strings and k and k[0] == '"' else f"v{at}" for at, k in enumerate(types))
        return first + "".join(map(add, names, pieces))

    code, text = filled(strings=False), filled(strings=True)
    if text == _ACCESSOR and types == (None, *[_A_NUMBER] * 3):
        text = "ttfuzz::Layout v0 = ttfuzz::accessor_arguments(v1, v2, v3);"
    if _NOT_ALONE.search(code) or None in types[1:] or not code.endswith((";", "}")):
        raise _Declined
    if not _is_balanced(code):
        raise _Declined
    declares, lines = "", []
    for at, kind in enumerate(types):
        if kind == _A_NUMBER:
            lines.append(f"const int v{at} = ttfuzz::operands[{at}];")
        elif kind and kind[0] != '"':
            lines.append(f"auto& v{at} = *({_pointer(kind)})TTFUZZ_VARIABLE({at});")
    if text.startswith("{\n") or text == 'DeviceZoneScopedN("");':
        lines.append(text)
    elif None not in types:
        if _OTHER_DECLARATION.match(text):
            raise _Declined
        # As an expression it cannot declare a name, be it a new one or one that is in scope.
        lines.append(f"(void)({text.removesuffix(';')});")
    elif (match := _DECLARATION.fullmatch(text)) and "auto" not in match[1]:
        declares = match[1] + (match[2] or "")
        lines += ("void* kept = TTFUZZ_VARIABLE(0);", text, f"TTFUZZ_KEEP(v0, kept, {declares});")
    else:
        raise _Declined
    body = " ".join(lines)
    main = f"#line {LINE_OF_STEP}\nvoid kernel_main() {{ {body} }}"
    # Only the code before the thread's kernel_main can depend on the role.
    if preamble.names.isdisjoint(re.findall(r"\w+", body)):
        return Statement(Unit(main, "compute"), declares)
    return Statement(Unit(preamble.text + main, preamble.role), declares)


@lru_cache(maxsize=1 << 10)
def _is_balanced(text: str) -> bool:
    """If not, the brackets that we put around it could mend what g++ would refuse."""
    for opening, closing in ("()", "{}"):
        depths = [0, *accumulate((each == opening) - (each == closing) for each in text)]
        if min(depths) or depths[-1]:
            return False
    return True


def _pointer(kind: str) -> str:
    element, bracket, length = kind.partition("[")
    return f"{element} (*){bracket}{length}"
