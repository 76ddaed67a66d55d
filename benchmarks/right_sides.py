"""Kernels that lie just on the right side of a known bug, for the shipped corpus.

A change that widens a known bug breaks these first, and its trigger may match them or not.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.editing.places import places
from ttfuzz.generators.kernel.mutate import changes
from ttfuzz.generators.options import OF_RELEASES
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.search import options
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.oracles.verdict import RIGHTLY_REJECTED, Verdict
from ttfuzz.reference.kernel.features.catalogue import UNGENERATED
from ttfuzz.reference.kernel.language.model import Kernel

# For each bug, and each side of its trigger: the kernels to keep, and the most to try.
_KEPT, _TRIED, _BATCH = 3, 36, 6
_MUTANTS, _GENERATED, _SMALLER = 24, 8, 60


def beside(context: WorkerContext, bug: KnownBug, live: list[Cause]) -> list[str]:
    """Those that have its trigger and pass, and the nearest that lack it, in turn."""
    target, (cause,) = context.target, [each for each in live if each.id == bug.entry.id]
    reproducer = target.loads(bug.source)
    own = target.features(reproducer)
    others = (t for each in live for t in each.triggers if not t <= own)
    steering = Steering(context.session().missing_features(), tuple(others), is_probed=True)
    candidates = {}
    for kernel in _neighbours(context, reproducer, cause, steering):
        with suppress(ValueError):
            features = target.features(kernel)
            is_fit = features and not features & (steering.missing | UNGENERATED - own)
            if is_fit and kernel != reproducer and target.loads(target.dumps(kernel)) == kernel:
                candidates[kernel] = features
    nearest = sorted(candidates, key=lambda k: len(own ^ candidates[k]) + len(own - candidates[k]))
    inside, outside = (
        [*islice(_passing(context, side), _KEPT)]
        for side in (
            _varied([k for k in nearest if cause.triggered_by(candidates[k])], candidates),
            _varied([k for k in nearest if not cause.triggered_by(candidates[k])], candidates),
        )
    )
    turns = (side[turn : turn + 1] for turn in range(_KEPT) for side in (inside, outside))
    return [target.dumps(kernel) for kernels in turns for kernel in kernels]


def _neighbours(
    context: WorkerContext, kernel: Kernel, cause: Cause, steering: Steering
) -> Iterator[Kernel]:
    target, choices = context.target, SeededChoices("beside", cause.id)
    for place in places(kernel):
        yield from changes.of_structure(place, choices)
    yield from islice(target.smaller(kernel), _SMALLER)
    yield from islice(target.nearby(kernel), _SMALLER)
    yield from options.variants(target, kernel, OF_RELEASES).values()
    yield from filter(None, (target.mutate(kernel, choices, steering) for _ in range(_MUTANTS)))
    for _ in range(_GENERATED):
        context.report(None)
        favoured = choices.pick(cause.triggers)
        avoid = tuple(trigger for trigger in steering.avoid if trigger != favoured)
        with suppress(ValueError):
            fresh = target.generate(choices, replace(steering, avoid=avoid, favoured=favoured))
            # Without the trigger, it is no nearer to the bug than any other kernel.
            yield from [fresh] * cause.triggered_by(target.features(fresh))


def _varied(kernels: list[Kernel], features: dict[Kernel, frozenset[str]]) -> list[Kernel]:
    """One for each set of features, before any second one."""
    first = {features[kernel]: kernel for kernel in reversed(kernels)}
    return sorted(kernels, key=lambda kernel: first[features[kernel]] is not kernel)[:_TRIED]


def _passing(context: WorkerContext, kernels: list[Kernel]) -> Iterator[Kernel]:
    """A compiler that may decline a kernel may also compile it wrongly, so that shows little."""
    for start in range(0, len(kernels), _BATCH):
        batch = kernels[start : start + _BATCH]
        for kernel, seen in zip(batch, context.judge(batch), strict=True):
            if seen.verdict is Verdict.PASS and (seen.compared or seen.symptom == RIGHTLY_REJECTED):
                yield kernel
