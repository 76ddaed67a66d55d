"""What IR owes at a point of the pipeline, and the two ways in which running it can end early."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from ttfuzz.harness.compilers.dumps import Operation

# The operations of the first start with the release. Those of the second are the use that comes
# too late, the release and the acquisition.
MisuseRule: TypeAlias = Literal["extra-release", "early-release", ""]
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

    @classmethod
    def readings(cls, pipeline: list[str], done: int) -> list[Self]:
        """The most lenient and the strictest, which differ if the pipeline lacks such a pass."""
        lacking = set(_DUE_AFTER.values()).difference(pipeline)
        so_far = pipeline[:done]
        return list(dict.fromkeys([cls.after(so_far), cls.after(lacking.union(so_far))]))


class UnsureError(Exception):
    """The IR has something to which no meaning can be given."""


class BrokenError(Exception):
    """The IR breaks a rule. The text continues a sentence that begins "The IR"."""

    def __init__(self, text: str, *operations: Operation | None, misuse: MisuseRule = "") -> None:
        super().__init__(text)
        self.misuse = misuse
        self.text, self.operations = text, tuple(op for op in operations if op)


class LastingError(BrokenError):
    """The IR has lost what no later pass can restore, even if the result is still right."""
