"""What the parent asks of one case, beyond what its seed decides."""

from dataclasses import dataclass
from typing import TypeAlias

from ttfuzz.harness.records.corpus import StoredFile

# What a batch is made of: the number of a case, or a stored program.
Item: TypeAlias = int | StoredFile


@dataclass(frozen=True)
class Recipe:
    """Programs are in the stored form. A case is generated if it cannot be made as it says."""

    # A shipped program, to be judged as it is.
    shipped: str = ""
    # A program to mutate, and one to splice into it.
    parent: str = ""
    donor: str = ""
    favoured: frozenset[str] = frozenset()
    # Features that passed together, so that no trigger among them need be avoided.
    despite: frozenset[str] = frozenset()
    # The chip to move the shipped program or the parent to, if it fits there.
    chip: str = ""
    # Several small programs as one.
    is_bundle: bool = False


PLAIN, BUNDLE = Recipe(), Recipe(is_bundle=True)
