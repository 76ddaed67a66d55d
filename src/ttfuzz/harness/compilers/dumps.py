"""A kernel's IR before and after each of the compiler's passes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from pydantic import TypeAdapter

from ttfuzz.oracles.compilation import CompileFailure

_START = re.compile(r' *(?:%[^=]*= )?"?([\w.]+)')


@dataclass(frozen=True)
class Block:
    arguments: tuple[int, ...]
    operations: tuple["Operation", ...]
    types: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Operation:
    """Values are numbers; types and attributes are as MLIR prints them."""

    name: str
    operands: tuple[int, ...]
    results: tuple[int, ...]
    types: tuple[str, ...]
    attributes: dict[str, str]
    blocks: tuple[Block, ...]
    # The line of the script that it came from, or 0.
    source_line: int = 0

    def walk(self) -> Iterator["Operation"]:
        """This operation and all inside it, in the order of the printed text."""
        yield self
        for block in self.blocks:
            for operation in block.operations:
                yield from operation.walk()


@dataclass(frozen=True)
class Dump:
    text: str
    module: Operation

    @property
    def threads(self) -> list[Operation]:
        return [op for op in self.module.blocks[0].operations if op.name == "func.func"]

    @cached_property
    def rows(self) -> dict[Operation, int]:
        """The 1-based line of the text on which each operation starts. Terminators have none."""
        starts = (_START.match(line) for line in self.text.splitlines())
        names = [(row, found[1]) for row, found in enumerate(starts, 1) if found]
        rows, position = {}, 0
        for op in self.module.walk():
            spellings = (op.name, op.name.partition(".")[2])
            later = (n for n in range(position, len(names)) if names[n][1] in spellings)
            if not op.name.endswith("yield") and (found := next(later, None)) is not None:
                rows[op], position = names[found][0], found + 1
        return rows


_DUMP = TypeAdapter(Dump)


@dataclass(frozen=True)
class PassDumps:
    # Each as a pipeline of its own, such as "builtin.module(func.func(cse))".
    passes: tuple[str, ...]
    # dumps[n] is what passes[n] is given. Empty if the front end fails.
    dumps: tuple[Dump, ...]
    grid: tuple[int, int]
    # What became of the pass that was given the last dump, if it did not finish.
    failure: CompileFailure | None = None
    # What the library's printer makes of the last dump, by the thread's name.
    cpp: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_notes(cls, notes: Sequence[dict[str, Any]], failure: dict[str, Any] | None) -> Self:
        """A pass that changes nothing is followed by the very same dump."""
        if not notes:
            return cls((), (), (0, 0))
        dumps: list[Dump] = []
        for note in notes[1:]:
            if "cpp" not in note:
                dumps.append(_DUMP.validate_python(note) if note else dumps[-1])
        columns, rows = notes[0]["grid"]
        failed = CompileFailure(**failure) if failure else None
        cpp = notes[-1].get("cpp", {})
        return cls(tuple(notes[0]["passes"]), tuple(dumps), (columns, rows), failed, cpp)

    @cached_property
    def names(self) -> list[str]:
        """From "builtin.module(func.func(cse{...}))" comes "cse"."""
        bare = (re.sub(r"\{.*\}", "", pipeline) for pipeline in self.passes)
        return [pipeline.rpartition("(")[2].rstrip(")") for pipeline in bare]
