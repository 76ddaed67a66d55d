"""A released name for `targets.interface`, which targets of users' own import."""

from ttfuzz.harness.targets.interface import Explanation, Progress, Session, Setup, Target

__all__ = ["Explanation", "Progress", "Session", "Setup", "Target"]
