"""The places in a compiler that coverage counts: basic blocks, and lines of Python.

A site is its function's key and its distance from the function's start, in bytes or in lines. The
key is a hash of the function's name. So a site names the same function in every build, and the
same code in every build where that function is unchanged.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

Site: TypeAlias = int

# Together they fit the 53 bits that every reader of JSON keeps.
_KEY_BITS, OFFSET_BITS = 33, 20


def key_of_name(name: str) -> int:
    digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> (64 - _KEY_BITS)


def key_of(site: Site) -> int:
    """The `key` of the function that the site is in."""
    return site >> OFFSET_BITS


def site_at(key: int, offset: int) -> Site:
    return key << OFFSET_BITS | offset


def place_of(kind: str, file: str, position: int) -> str:
    """As an editor takes a line, or `addr2line` an address."""
    return f"{file}:{position}" if kind == "python" else f"{file}+{position:#x}"


@dataclass(frozen=True)
class Function:
    key: int
    # For people. A lambda has the name of the function around it, so names are not unique.
    name: str
    kind: Literal["native", "python"]
    # The library's name, or the module's path in its package.
    file: str
    # Its address in the library, or its first line.
    start: int
    offsets: tuple[int, ...]
    # Those of them that a program may reach in one process and miss in the next.
    unsteady: tuple[int, ...] = ()

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        return tuple(site_at(self.key, offset) for offset in self.offsets)

    def place(self, site: Site) -> str:
        return place_of(self.kind, self.file, self.start + site - site_at(self.key, 0))


@dataclass(frozen=True)
class SiteMap:
    """The sites of one build."""

    # By key.
    functions: Mapping[int, Function] = field(default_factory=dict)
    # Sentences for the user on what could not be mapped, such as a stripped library.
    gaps: tuple[str, ...] = ()

    @cached_property
    def sites(self) -> frozenset[Site]:
        return sites_of(self.functions.values())

    @cached_property
    def steady(self) -> frozenset[Site]:
        """Without the blocks that could be a hash table's probing, which depends on addresses."""
        functions = self.functions.values()
        return self.sites - {site_at(f.key, at) for f in functions for at in f.unsteady}

    def function(self, site: Site) -> Function | None:
        return self.functions.get(key_of(site))


@dataclass(frozen=True)
class ChangedFunction:
    # As it is in the new build. One that was removed has no sites.
    function: Function
    # One that is "affected" is as it was, but uses a value that has changed.
    how: Literal["changed", "added", "removed", "affected"]
    # Those of its sites whose own code differs. Empty only if it has no sites.
    sites: tuple[Site, ...] = ()
    # Those that the changed sites lead to directly: the arms of a changed branch.
    successors: tuple[Site, ...] = ()
    # Sites of the baseline that the changed code led to there, and does not lead to any more.
    cut_off: tuple[Site, ...] = ()


@dataclass(frozen=True)
class Change:
    """How a build differs from its baseline. It is false only if they were shown to be the same."""

    functions: tuple[ChangedFunction, ...] = ()
    # Sentences for the user on what else differs, or could not be compared.
    elsewhere: tuple[str, ...] = ()
    # Whether so much differs that there is nothing to aim at.
    is_sweeping: bool = False
    # Whether so much differs beneath the passes that any program meets it, as with another LLVM.
    has_other_base: bool = False
    # The files in which code differs, and in which it cannot be seen whether that code runs.
    unwatchable: tuple[str, ...] = ()
    # Sentences on what differs and does no compiling.
    aside: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.functions or self.elsewhere or self.aside)


def sites_of(functions: Iterable[Function]) -> frozenset[Site]:
    return frozenset(site for function in functions for site in function.sites)
