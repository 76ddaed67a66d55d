"""What a compiler made of a program that was not run, and how two compilers' outputs differ."""

import difflib
from dataclasses import dataclass


@dataclass(frozen=True)
class Output:
    # The same as a judgement's `output`. Empty if the compiler gave no answer.
    digest: str
    text: str
    # The watched sites of the compiler that compiling the program reached.
    reached: frozenset[int] = frozenset()


def diff(old: Output, new: Output, names: tuple[str, str]) -> str:
    lines = old.text.splitlines(), new.text.splitlines()
    return "\n".join(difflib.unified_diff(*lines, *names, lineterm="", n=2))
