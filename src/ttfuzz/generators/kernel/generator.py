"""Whole random operations."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from ttfuzz.generators.choices import Choices, SeededChoices
from ttfuzz.generators.kernel.build import formats, fusions, limits, phases, unusual_blocks
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import BufferDraft, Draft, TensorDraft
from ttfuzz.generators.kernel.build.policy import Odds, Policy, draw_arch, draw_policy
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.generators.kernel.fixed.unconstructed import unconstructed
from ttfuzz.generators.kernel.mutate.near_misses import NEEDS, WEIGHTS, near_misses
from ttfuzz.generators.kernel.pipes import collectives
from ttfuzz.generators.kernel.respell import declarations, idioms, ranks
from ttfuzz.generators.kernel.respell.earlier_calls import with_earlier_calls
from ttfuzz.generators.kernel.respell.reuse import with_reused_names
from ttfuzz.generators.kernel.respell.views import with_views
from ttfuzz.generators.kernel.triggers import NO_TRIGGERS, Triggers, allowed_meaning
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.features.catalogue import SETTINGS, UNGENERATED
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.options import feature_of
from ttfuzz.reference.kernel.language.single_body import in_nearest_form
from ttfuzz.reference.kernel.meaning import meaning_or_none
from ttfuzz.reference.kernel.text.printer import has_partial_releases

_EDITS_TRIED = 12
_THREADS = ("compute", "reader", "writer")
_FAVOURED_ATTEMPTS, _MOST_ATTEMPTS = 8, 300
# Parts of the language that may change a policy's grid, shape or switches.
_ADJUSTING = (collectives, formats, fusions, ranks, limits, declarations, idioms)
# Those with steps that a kernel's story must have. They may add others to `Compute.extra_steps`.
_STEPPING = (collectives, formats, fusions, unusual_blocks, limits)
_UNCONSTRUCTED = frozenset(unconstructed(SeededChoices()))


def generate(choices: Choices, steering: Steering, triggers: Triggers = NO_TRIGGERS) -> m.Kernel:
    """A kernel that the steering allows, with all the features that it wants.

    Construction keeps to the rules and to the policy's switches. The few kernels that meet an
    avoided trigger by accident, or write nothing at all, are drawn again. Of the features that
    are not the language's own, it can aim at and avoid only patterns, and those in `triggers`.
    """
    wanted, triggers = steering.wanted, triggers.knowing(steering.named)
    if wanted & _UNCONSTRUCTED:
        return _unconstructed(choices, steering, triggers)
    if "extern-release" in wanted:
        steering = replace(steering, missing=steering.missing | {"ir-release"})
    aims = wanted | steering.favoured
    helpful = partial(triggers.with_language.switches, kind="helpful")
    illegal = [name for name in sorted(aims | helpful(aims)) if name.startswith("illegal:")]
    violation = illegal[0].removeprefix("illegal:") if illegal else ""
    if not aims and choices.chance(Odds.unconstructed):
        with suppress(ValueError):
            some = frozenset({choices.pick(sorted(_UNCONSTRUCTED))})
            return _unconstructed(choices, replace(steering, wanted=some), triggers)
    if not aims and choices.chance(Odds.near_miss):
        violation = choices.weighted(WEIGHTS)
    for attempt in range(_MOST_ATTEMPTS):
        if attempt == _FAVOURED_ATTEMPTS:
            aims = wanted
        needs = NEEDS.get(violation, set())
        is_allowed = steering.allows(frozenset({f"illegal:{violation}", *needs}))
        if not wanted and (attempt == _FAVOURED_ATTEMPTS or not is_allowed):
            violation, needs = "", set()
        policy = policy_for(choices, steering, aims | helpful(aims) | needs, triggers)
        # Each edit costs a run of the whole kernel, and no compiler gets past the broken rule.
        kernel = construct(choices, replace(policy, steps=1) if violation else policy)
        if not _is_usable(kernel, steering, triggers, () if violation else aims):
            continue
        if violation:
            candidates = _broken(kernel, violation, choices, policy)
            # An illegal kernel is never run, so only the triggers of its own violation matter.
            own = (t for t in steering.avoid if f"illegal:{violation}" in t and not t <= aims)
            allows = replace(steering, avoid=tuple(own)).allows
        else:
            candidates, allows = iter([kernel]), steering.allows
            if "several-calls" in policy:
                is_usable = partial(_is_usable, steering=steering, triggers=triggers)
                candidates = iter([with_earlier_calls(kernel, choices, policy, is_usable)])
        for candidate in candidates:
            found = meaning_or_none(candidate)
            if found and found.violation == violation:
                features = triggers.features(found)
                if aims <= features and allows(features):
                    return candidate
    raise ValueError(f"found no kernel with {sorted(wanted)} that avoids all that is to be avoided")


def _unconstructed(choices: Choices, steering: Steering, triggers: Triggers) -> m.Kernel:
    kernels = unconstructed(choices, draw_arch(choices, steering, steering.wanted))
    for kernel in map(kernels.__getitem__, sorted(steering.wanted & _UNCONSTRUCTED)):
        found = meaning_or_none(kernel)
        features = triggers.features(found) if found else frozenset()
        if steering.wanted <= features and steering.allows(features):
            return kernel
    raise ValueError(f"found no kernel with {sorted(steering.wanted)}")


def _broken(kernel: m.Kernel, rule: str, choices: Choices, policy: Policy) -> Iterator[m.Kernel]:
    # Which thread breaks a rule is not for a single body to say.
    edited = near_misses(in_nearest_form(kernel, "threads"), rule, choices)
    return (with_release_route(each, policy.barred) for each in islice(edited, _EDITS_TRIED))


def _is_usable(
    kernel: m.Kernel, steering: Steering, triggers: Triggers, aims: Iterable[str] = ()
) -> bool:
    if not (found := allowed_meaning(kernel, steering, triggers, aims)):
        return False
    # How much room tensors and pipes leave is not certain enough to blame a compiler.
    is_unsure = "over-memory-budget" in found.features and found.features & {"l1-tensor", "pipe"}
    return not is_unsure and found.features.isdisjoint(UNGENERATED)


def policy_for(
    choices: Choices, steering: Steering, wanted: frozenset[str], triggers: Triggers
) -> Policy:
    policy = draw_policy(choices, steering, wanted, triggers)
    for area in _ADJUSTING:
        policy = area.adjust(policy, choices)
    return policy


def construct(choices: Choices, policy: Policy) -> m.Kernel:
    """One call."""
    draft = Draft(choices, policy)
    compute = Compute(draft)
    required = [step for area in _STEPPING for step in area.steps(compute)]
    if "phases" in policy:
        required.insert(choices.integer(0, len(required)), partial(phases.in_phases, compute))
    if "partial-pop" in policy and draft.may("remainder"):
        required.append(partial(unusual_blocks.leave_remainder, compute))
    steps = choices.integer(not required, min(policy.steps, 3))
    compute.body(*required, steps=policy.steps if "many-buffers" in policy else steps)
    # They lead back to it, and a cycle would keep the whole draft for the collector.
    compute.extra_steps.clear()
    limits.add_ballast(draft)
    buffers = tuple(_buffer(draft, buffer) for buffer in draft.buffers)
    threads = [
        m.Thread(name, "compute" if name == "compute" else "datamovement", (*opening, *body))
        for name, opening, body in zip(_THREADS, draft.openings, draft.bodies, strict=True)
    ]
    fp32_dest_acc_en, dst_full_sync_en = (
        next((state for state in (True, False) if f"{setting}={state}" in policy), None)
        for setting in SETTINGS
    )
    if "single-body" not in policy and choices.chance(Odds.shuffled_threads):
        threads = choices.shuffled(threads)
    kernel = m.Kernel(
        grid=policy.grid,
        tensors=tuple(map(_tensor, (*draft.inputs, *draft.outputs))),
        buffers=buffers,
        threads=tuple(threads),
        nets=tuple(draft.nets),
        named_pipes=tuple(draft.named_pipes),
        constants=tuple(draft.constants.items()),
        options=tuple(each for each in policy.options.spellings if feature_of(each) in policy),
        fp32_dest_acc_en=fp32_dest_acc_en,
        dst_full_sync_en=dst_full_sync_en,
        arch=policy.arch,
    )
    kernel = pruned(kernel)
    if "reused-name" in policy:
        kernel = tree.map_threads(kernel, with_reused_names)
    if "op:squeeze" in policy:
        kernel = with_views(kernel, choices)
    for area in (ranks, limits, declarations):
        kernel = area.rewrite(kernel, choices, policy)
    if "single-body" in policy:
        form: m.Form = "composition" if "composition" in policy else "single-body"
        kernel = in_nearest_form(kernel, form)
    # Last, since it spells the kernel as it then stands.
    return with_release_route(idioms.rewrite(kernel, choices, policy), policy.barred)


def with_release_route(kernel: m.Kernel, barred: frozenset[str]) -> m.Kernel:
    extern = "ir-release" in barred and has_partial_releases(kernel)
    return kernel if extern == kernel.extern_releases else replace(kernel, extern_releases=extern)


def _buffer(draft: Draft, buffer: BufferDraft) -> m.Buffer:
    choices, needed, dtype = draft.choices, buffer.needed, buffer.type.dtype
    most = 3
    if "deep-buffer" in draft.policy and buffer.type.tiles <= 6:
        most = 17 if choices.chance(Odds.deepest_buffer) else 8
    blocks = max(choices.pick((2, choices.integer(1, most), choices.integer(1, most))), needed)
    blocks = max(2, needed) if buffer.usual else blocks
    if needed > 1 and "held-blocks-straddle-end" not in draft.policy:
        blocks = needed * max(blocks // needed, 1)
    fitting = (tensor for tensor in (*draft.inputs, *draft.outputs) if tensor.dtype == dtype)
    like = buffer.tensor or next(fitting, None) or draft.tensor(dtype, output=False)
    return m.Buffer(buffer.name, like.name, buffer.type.shape, blocks)


def _tensor(tensor: TensorDraft) -> m.Tensor:
    shape = (2,) * tensor.batched + (tensor.rows * m.TILE, tensor.columns * m.TILE)
    return m.Tensor(tensor.name, shape, tensor.dtype, "L1" if tensor.in_l1 else "DRAM")
