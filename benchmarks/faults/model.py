"""A fault, and what it may look at."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Fault:
    """The stage decides what `change` is given.

    source: a thread's syntax tree, before the front end reads it, and the thread.
    pipeline: the text of the pass pipeline.
    diagnostic: the text of an MLIR error, before it is formatted.
    cpp: a thread's emitted C++, and the thread.
    buffers: the launch's buffer descriptors, and the buffers that they were made from.
    config: the launch's compute settings, and the compute thread's C++.
    tensors: the list of tensors that `ttnn.generic_op` is given.
    time: the seconds of CPU that compiling took.
    """

    name: str
    kind: Literal["output", "shape", "front end", "cost"]
    stage: Literal[
        "source", "pipeline", "diagnostic", "cpp", "buffers", "config", "tensors", "time"
    ]
    witness: str
    change: Callable[..., Any]


@dataclass
class Operation:
    tensors: Sequence[Any]
    grid: tuple[int, ...]
    threads: dict[str, "Thread"] = field(default_factory=dict)


@dataclass
class Thread:
    tree: ast.FunctionDef
    is_compute: bool
    captures: dict[str, Any]
    operation: Operation
