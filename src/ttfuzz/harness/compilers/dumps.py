"""A kernel's IR before and after each of the compiler's passes."""

from collections.abc import Iterator
from dataclasses import dataclass

from ttfuzz.oracles.compilation import CompileFailure


@dataclass(frozen=True)
class Block:
    arguments: tuple[int, ...]
    operations: tuple["Operation", ...]


@dataclass(frozen=True, eq=False)
class Operation:
    """Values are numbers; types and attributes are as MLIR prints them."""

    name: str
    operands: tuple[int, ...]
    results: tuple[int, ...]
    types: tuple[str, ...]
    attributes: dict[str, str]
    blocks: tuple[Block, ...]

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


@dataclass(frozen=True)
class PassDumps:
    # Each as a pipeline of its own, such as "builtin.module(func.func(cse))".
    passes: tuple[str, ...]
    # dumps[n] is what passes[n] is given. Empty if the front end fails.
    dumps: tuple[Dump, ...]
    grid: tuple[int, int]
    # What became of the pass that was given the last dump, if it did not finish.
    failure: CompileFailure | None = None
