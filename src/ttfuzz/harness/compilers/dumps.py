"""A kernel's IR before and after each of the compiler's passes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import TypeAdapter

from ttfuzz.oracles.compilation import CompiledKernel, CompileFailure

_START = re.compile(r' *(?:%[^=]*= )?"?([\w.]+)')


@dataclass(frozen=True)
class Region:
    arguments: tuple[int, ...]
    operations: tuple["Operation", ...]
    types: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Operation:
    """Values are numbers; types and attributes are as MLIR prints them."""

    name: str
    operands: tuple[int, ...]
    results: tuple[int, ...]
    types: tuple[str, ...]
    attributes: dict[str, str]
    blocks: tuple[Region, ...]
    # The line of the script that it came from, or 0.
    source_line: int

    def walk(self) -> Iterator["Operation"]:
        """This operation and all inside it, in the order of the printed text."""
        yield self
        for block in self.blocks:
            for operation in block.operations:
                yield from operation.walk()

    def named(self, name: str) -> list["Operation"]:
        return [op for op in self.walk() if op.name == name]


@dataclass(frozen=True, eq=False)
class Dump:
    text: str
    # In MLIR's generic form, which always parses again. The usual one does not.
    generic: str
    # The module as JSON. A search looks into few of its dumps.
    tree: str

    @cached_property
    def module(self) -> Operation:
        return _OPERATION.validate_json(self.tree)

    @cached_property
    def is_lowered(self) -> bool:
        """Whether it has left the ttl dialect."""
        return "ttkernel.thread = " in self.text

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


_OPERATION, _LAUNCH = TypeAdapter(Operation), TypeAdapter(CompiledKernel)


@dataclass(frozen=True)
class PassDumps:
    """Of a script's last call."""

    # Each as a pipeline of its own, such as "builtin.module(func.func(cse))".
    passes: tuple[str, ...]
    # dumps[n] is what passes[n] is given, and the very same object if the last changed nothing.
    # Empty if no pass was reached: the front end failed, or took the kernel from its cache.
    dumps: tuple[Dump, ...]
    grid: tuple[int, int]
    # What became of the step that was given the last dump, if it did not finish.
    failure: CompileFailure | None
    # What the library's printer makes of the last dump, by the thread's name.
    cpp: dict[str, str]
    # What this very compilation launched.
    launch: CompiledKernel | None

    @classmethod
    def from_notes(cls, notes: Sequence[dict[str, Any]], failure: dict[str, Any] | None) -> Self:
        last_call = max((n for n, note in enumerate(notes) if "grid" in note), default=0)
        dumps: list[Dump] = []
        said: dict[str, Any] = {}
        for note in notes[last_call:]:
            if "dump" in note:
                dumps.append(Dump(**note["dump"]) if note["dump"] else dumps[-1])
            said |= note
        columns, rows = said.get("grid", (0, 0))
        return cls(
            tuple(said.get("passes", ())),
            tuple(dumps),
            (columns, rows),
            CompileFailure(**failure) if failure else None,
            said.get("cpp", {}),
            _LAUNCH.validate_python(said["launch"]) if "launch" in said else None,
        )

    @cached_property
    def names(self) -> list[str]:
        """From "builtin.module(func.func(cse{...}))" comes "cse"."""
        bare = (re.sub(r"\{.*\}", "", pipeline) for pipeline in self.passes)
        return [pipeline.rpartition("(")[2].rstrip(")") for pipeline in bare]
