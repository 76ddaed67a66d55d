"""A released name for `support.errors`, which targets of users' own import."""

from ttfuzz.harness.support.errors import SetupError

__all__ = ["SetupError"]
