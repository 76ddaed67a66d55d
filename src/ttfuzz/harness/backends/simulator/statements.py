"""Splits a thread into statements that g++ need build only once for all kernels.

Emitted code is a few hundred kinds of statement, over and over with other variables and numbers.
Each kind becomes a function of its own, with those as its operands, and a thread becomes a list of
steps that call them. g++ still gives each statement its meaning. This file knows only the scopes
of variables, `if` and `for`. It declines whatever else it meets, and that thread is built whole.
"""

import re
from array import array
from functools import lru_cache
from typing import NamedTuple

from ttfuzz.harness.backends.simulator.addresses import (
    BURN,
    JUMP,
    JUMP_UNLESS,
    LINE_OF_STEP,
    MAX_VARIABLES,
    RETURN,
)
from ttfuzz.harness.backends.simulator.pasted import Preamble, preamble_of

# The names that the compiler gives its own variables: v12, i9, cb_ctarg_0, noc1, unicast_ep.
VARIABLE = re.compile(r"[a-z]\d+|[a-z_]+_\d+|noc\d*|[a-z]+_ep")

_MAIN = "\nvoid kernel_main() {\n"
_NUMBER = r"(?:0|[1-9]\d{0,8}|1\d{9})"  # Each is an int.
_OPERAND = re.compile(
    rf"\b({VARIABLE.pattern}|(?:(?<== )|(?<== -)){_NUMBER}(?=;)"
    rf"|(?<=get_compile_time_arg_val\(){_NUMBER}(?=\))|(?<=cta_offset<){_NUMBER}"
    rf"|(?<=\d, ){_NUMBER}(?=>\(\), )|(?<=>\(\), ){_NUMBER}(?=>\(\);))\b",
    re.ASCII,
)
# The one statement whose numbers are a template's arguments, and too varied to build for each.
_ACCESSOR = (
    "auto v0 = TensorAccessorArgs<"
    "tensor_accessor::detail::get_tensor_accessor_args_cta_offset<v1, v2>(), v3>();"
)
_DECLARATION = re.compile(r"([\w:<>* ]+[ *])v0(\[\d+\])?(;| = .*;|\(.*\);)")
_IF, _FOR = re.compile(r"if \((.*)\) \{"), re.compile(r"for \(([^;]*;) ([^;]*); ([^;]*)\) \{")
# What would mean something else in a function of its own, or hides names from `_OPERAND`.
_NOT_ALONE = re.compile(
    r"\b(?:return|goto|break|continue|static|auto|asm)\b|__[A-Z]|COMPILE_FOR|DPRINT|[\"'#\\]|/[/*]"
)
# In place of a type, for an operand that is a number, and for a name that is not yet declared.
_A_NUMBER, _NEW = "0", ""


class Statement(NamedTuple):
    # A whole thread's text, whose kernel_main is the one statement.
    cpp: str
    # Whether it uses the code before the thread's kernel_main, and so depends on the role.
    uses_preamble: bool
    # The type of the variable that it declares, if any.
    declares: str


class Steps(NamedTuple):
    statements: tuple[Statement, ...]
    # The preamble's first line, then the steps. See `run_steps` in native/runner.cpp.
    words: bytes


class _Declined(Exception):
    pass


@lru_cache(maxsize=512)
def split(cpp: str) -> Steps | None:
    before, found, body = cpp.partition(_MAIN)
    if not found or not (placed := preamble_of(before + "\n")):
        return None
    preamble, first_line = placed
    thread = _Thread(preamble, first_line)
    try:
        for number, line in enumerate(body.rstrip().split("\n"), before.count("\n") + 3):
            thread.add(line.strip(" "), number)
    except _Declined:
        return None
    return None if thread.blocks else Steps(tuple(thread.statements), thread.words.tobytes())


class _Block(NamedTuple):
    outer_variables: int
    # Where the target of the jump over this block is to be written.
    exit: int = 0
    may_have_else: bool = False
    # Of a loop: where its test is, and its increment with the line.
    test: int = 0
    increment: tuple[str, int] | None = None


class _Thread:
    def __init__(self, preamble: Preamble, first_line: int) -> None:
        self._preamble = preamble
        self._types: dict[str, str] = {}
        self._slots: dict[str, int] = {}
        self.blocks = [_Block(0)]
        self.words = array("I", [first_line])
        # The preamble has to build even if nothing uses it.
        self.statements = {Statement(f"{preamble.text}void kernel_main() {{}}", True, ""): 0}

    def add(self, text: str, line: int) -> None:
        words, blocks = self.words, self.blocks
        if not blocks:
            raise _Declined
        if text == "return;":
            words.append(RETURN)
        elif text == "}":
            self._leave()
        elif text == "} else {" and blocks[-1].may_have_else:
            words.extend((JUMP, 0))
            self._leave()
            blocks.append(_Block(len(self._slots), len(words) - 1))
        elif not text.endswith("{"):
            if text:
                self._run(text, line)
        elif match := _IF.fullmatch(text):
            blocks.append(_Block(len(self._slots), self._test(match[1], line), may_have_else=True))
        elif match := _FOR.fullmatch(text):
            outer = len(self._slots)
            self._run(match[1], line)
            test, leaving = len(words), self._test(match[2], line)
            words.append(BURN)
            blocks.append(_Block(outer, leaving))
            blocks.append(_Block(len(self._slots), test=test, increment=(f"{match[3]};", line)))
        else:
            raise _Declined

    def _leave(self) -> None:
        block = self.blocks.pop()
        while len(self._slots) > block.outer_variables:
            del self._types[self._slots.popitem()[0]]
        if block.increment:
            self._run(*block.increment, may_declare=False)
            self.words.extend((JUMP, block.test))
            self._leave()
        elif block.exit:
            self.words[block.exit] = len(self.words)
        else:
            self.words.append(RETURN)

    def _test(self, condition: str, line: int) -> int:
        self._run(f"ttfuzz::holds = ({condition}) ? true : false;", line)
        self.words.extend((JUMP_UNLESS, 0))
        return len(self.words) - 1

    def _run(self, text: str, line: int, may_declare: bool = True) -> None:
        pieces, operands, others = _taken_apart(text)
        slots, types = self._slots, self._types
        statement = _statement(self._preamble, pieces, tuple(map(types.get, operands, others)))
        if statement.declares:
            if not may_declare or len(slots) == MAX_VARIABLES:
                raise _Declined
            slots[operands[0]], types[operands[0]] = len(slots), statement.declares
        number = self.statements.setdefault(statement, len(self.statements))
        self.words.extend((number, line, len(operands), *map(slots.get, operands, operands)))


@lru_cache(maxsize=1 << 14)
def _taken_apart(text: str) -> tuple[tuple[str, ...], tuple[str | int, ...], tuple[str, ...]]:
    """The text between the operands, the operands, and what each is unless it is in scope."""
    parts = _OPERAND.split(text)
    operands = [part if part > "A" else int(part) for part in parts[1::2]]
    others = [_NEW if part > "A" else _A_NUMBER for part in parts[1::2]]
    return tuple(parts[::2]), tuple(operands), tuple(others)


@lru_cache(maxsize=1 << 13)
def _statement(preamble: Preamble, pieces: tuple[str, ...], types: tuple[str, ...]) -> Statement:
    text = pieces[0] + "".join(f"v{at}{piece}" for at, piece in enumerate(pieces[1:]))
    if text == _ACCESSOR and types == (_NEW, *[_A_NUMBER] * 3):
        text = "ttfuzz::Layout v0 = ttfuzz::accessor_arguments(v1, v2, v3);"
    if _NOT_ALONE.search(text) or _NEW in types[1:] or not text.endswith((";", "}")):
        raise _Declined
    declares, lines = "", []
    for at, kind in enumerate(types):
        if kind == _A_NUMBER:
            lines.append(f"const int v{at} = ttfuzz::operands[{at}];")
        elif kind != _NEW:
            lines.append(f"auto& v{at} = *({_pointer(kind)})TTFUZZ_VARIABLE({at});")
    if types[:1] != (_NEW,):
        # As an expression it cannot declare a name, be it a new one or one that is in scope.
        lines.append(f"(void)({text.removesuffix(';')});")
    elif match := _DECLARATION.fullmatch(text):
        declares = match[1] + (match[2] or "")
        lines += ("void* kept = TTFUZZ_VARIABLE(0);", text, f"TTFUZZ_KEEP(v0, kept, {declares});")
    else:
        raise _Declined
    body = " ".join(lines)
    uses_preamble = not preamble.names.isdisjoint(re.findall(r"\w+", body))
    main = f"#line {LINE_OF_STEP}\nvoid kernel_main() {{ {body} }}"
    return Statement(preamble.text * uses_preamble + main, uses_preamble, declares)


def _pointer(kind: str) -> str:
    element, bracket, length = kind.partition("[")
    return f"{element} (*){bracket}{length}"
