"""What IR owes at a point of the pipeline, and the two ways in which running it can end early."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, Self

from ttfuzz.harness.compilers.dumps import Operation

# A program may leave these out until the named pass has run, since it is that pass's job.
_DUE_AFTER = {
    "waits": "ttl-insert-copy-wait",
    "releases": "ttl-insert-cb-sync",
    "one_window": "ttl-coalesce-dfb-acquires",
    "marked_loops": "ttl-annotate-l1-acc-loops",
    "formats": "ttl-set-compute-kernel-config",
    "listed_buffers": "ttl-finalize-dfb-indices",
    "inits": "ttkernel-insert-inits",
    "packer_sums": "ttkernel-insert-l1-accumulation",
}


@dataclass(frozen=True)
class Rules:
    # Each copy is waited for before its block is used or released.
    waits: bool
    # Each block is released, so a buffer can fill up.
    releases: bool
    # An acquisition gives the front of its buffer, where before the nth gave the nth block.
    one_window: bool
    # A loop that sums into a block is marked as one.
    marked_loops: bool
    # The thread says how wide DST is, and which buffers are unpacked straight into it.
    formats: bool
    # The module lists the hidden buffers, for the runner to allocate.
    listed_buffers: bool
    # Each operation has its init.
    inits: bool
    # The packer is told when to add, where before the mark on a loop said so.
    packer_sums: bool

    @classmethod
    def after(cls, passes: Collection[str]) -> Self:
        return cls(**{duty: name in passes for duty, name in _DUE_AFTER.items()})

    @staticmethod
    def passes_lacking(pipeline: Collection[str]) -> set[str]:
        return set(_DUE_AFTER.values()).difference(pipeline)


class UnsureError(Exception):
    """The IR has something to which no meaning can be given."""


class BrokenError(Exception):
    """The IR breaks a rule. The text continues a sentence that begins "The IR".

    The operations of an extra release start with it. Those of an early one are the use that comes
    too late, the release and the acquisition. A lasting loss is one that no later pass can make
    good, even if the result is still right.
    """

    def __init__(
        self,
        text: str,
        *operations: Operation | None,
        kind: Literal["extra-release", "early-release", "lasting-loss", ""] = "",
    ) -> None:
        super().__init__(text)
        self.text, self.operations, self.kind = text, tuple(filter(None, operations)), kind
