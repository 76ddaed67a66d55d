"""What a compiler made of a program that was not run, and how two compilers' outputs differ."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

# The C++ numbers its values in turn, so one more of them renames all that follow.
_NUMBERED = re.compile(r"\b(?:v|i|tensor_accessor_args_)\d+\b")
_CONSTANT = re.compile(r"\s*\w+ (v\d+) = (-?\d+|true|false);")
_ASSIGNED = re.compile(r"^\s*(v\d+) = ", re.MULTILINE)
# Includes and their guards, labels and blank lines.
_FILLER = re.compile(r"#(?:include|ifndef|endif).*|#define \w+_H|// \w+|\s*")
_CONTEXT = 2


@dataclass(frozen=True)
class Output:
    # The same as a judgement's `output`. Empty if the compiler gave no answer.
    digest: str
    text: str
    # The watched sites of the compiler that compiling the program reached.
    reached: frozenset[int] = frozenset()


def diff(old: Output, new: Output, names: tuple[str, str]) -> str:
    """Includes, and the numbering of values, show only if nothing else differs."""
    if old.text == new.text:
        return ""
    if hunks := [*_hunks([*_gist(old.text)], [*_gist(new.text)])]:
        return "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *hunks])
    lines = old.text.splitlines(), new.text.splitlines()
    return "\n".join(difflib.unified_diff(*lines, *names, lineterm="", n=_CONTEXT))


def changed_lines(difference: str) -> list[str]:
    return [line for line in difference.splitlines() if re.match(r"[-+](?!-- |\+\+ )", line)]


def is_of_includes(difference: str) -> bool:
    return all(_FILLER.fullmatch(line[1:]) for line in changed_lines(difference))


def _gist(text: str) -> Iterator[str]:
    """The lines that do something, with each constant written where it is used."""
    for function in re.split(r"^(?=void )", text, flags=re.MULTILINE):
        variables, values = set(_ASSIGNED.findall(function)), dict[str, str]()
        for line in function.splitlines():
            if (constant := _CONSTANT.fullmatch(line)) and constant[1] not in variables:
                values[constant[1]] = constant[2]
            elif not _FILLER.fullmatch(line):
                yield _with_values(line, values)


def _with_values(line: str, values: dict[str, str]) -> str:
    return _NUMBERED.sub(lambda name: values.get(name[0], name[0]), line)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    before, after = ([_NUMBERED.sub("v", line) for line in side] for side in (old, new))
    for hunk in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
        yield "@@"
        for how, old_start, old_end, start, end in hunk:
            if how != "equal":
                yield from (f"-{line}" for line in old[old_start:old_end])
            yield from (f"{' ' if how == 'equal' else '+'}{line}" for line in new[start:end])
