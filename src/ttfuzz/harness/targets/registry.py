"""Targets by name. Nothing is imported until it is asked for, since some targets need torch."""

import pkgutil
from typing import TYPE_CHECKING, Any

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.settings import BUILT_IN_TARGETS

if TYPE_CHECKING:
    from ttfuzz.harness.target import Target


def validate_name(name: str) -> str:
    """A target's name is a built-in one, or `module:Class` for a target of the user's own."""
    if name not in BUILT_IN_TARGETS and ":" not in name:
        raise SetupError(f"There is no target {name!r}. Choose from {', '.join(BUILT_IN_TARGETS)}.")
    return name


def load(name: str) -> "Target[Any]":
    try:
        target_class = pkgutil.resolve_name(BUILT_IN_TARGETS.get(validate_name(name), name))
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"The target {name!r} cannot be loaded: {error}") from error
    target: Target[Any] = target_class()
    return target
