"""What has been worked out about a kernel, or about a part of one, stays with that very object.

It is made on first use and dies with the object. It is no field, so it is not compared, hashed,
pickled or copied: whoever keeps many kernels keeps a `copy.copy` of each, which is only the model.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar


class Remembering:
    __slots__ = ("_known",)
    _known: dict[object, Any]


S = TypeVar("S", bound=Remembering)
R = TypeVar("R")


def known_of(subject: Remembering) -> dict[object, Any]:
    """Each result, by the `remembered` function that gives it."""
    known = getattr(subject, "_known", None)
    if known is None:
        object.__setattr__(subject, "_known", known := {})
    return known


def remembered(function: Callable[[S], R]) -> Callable[[S], R]:
    """A decorator. A result must not lead back to its subject: workers seldom collect cycles."""

    @wraps(function)
    def recall(subject: S) -> R:
        known = getattr(subject, "_known", None) or known_of(subject)
        if recall not in known:
            known[recall] = function(subject)
        result: R = known[recall]
        return result

    return recall
