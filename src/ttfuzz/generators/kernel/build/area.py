"""How a part of the language that has a module of its own joins in the making of a kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import Build, Draft
from ttfuzz.generators.kernel.build.policy import Policy
from ttfuzz.reference.kernel.language import model as m


@dataclass(frozen=True)
class Area:
    """The functions are called for every kernel, and must heed its policy."""

    # May change the grid, the shape or the switches.
    adjust: Callable[[Policy, Choices], Policy] = lambda policy, choices: policy
    # The steps that the story must have. It may add others to `Compute.extra_steps`.
    steps: Callable[[Compute], Sequence[Build]] = lambda compute: ()
    # Changes the finished kernel, from which all that is unused has been pruned.
    rewrite: Callable[[m.Kernel, Choices, Policy], m.Kernel] = lambda kernel, choices, _: kernel
    # Adds to the story once all its steps are there, before any `rewrite`.
    finish: Callable[[Draft], None] = lambda draft: None
