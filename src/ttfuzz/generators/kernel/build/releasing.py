"""The ways to give up a block that was acquired without `with`."""

from ttfuzz.generators.kernel.build import control
from ttfuzz.generators.kernel.build.draft import BufferDraft, Draft
from ttfuzz.generators.kernel.build.policy import Odds, Weights
from ttfuzz.generators.kernel.syntax import for_in
from ttfuzz.reference.kernel.language import model as m


def prefers_with(draft: Draft) -> bool:
    bare = ("explicit-release", "omitted-release", "per-branch-release", "partial-pop")
    return not any(style in draft.policy for style in bare) or not draft.chance(Odds.no_with)


def release(draft: Draft, block: str, buffer: BufferDraft, side: m.Side, plain: bool) -> m.Body:
    """`plain` is for a block that is held together with others of its buffer."""
    action, policy = m.RELEASE_OF[side], draft.policy
    whole = (m.Release(block, action),)
    divisible = f"partial-{action}" in policy and buffer.type.tiles > 1
    style = draft.choices.weighted(
        {
            "explicit": 1 + Weights.explicit_release * ("explicit-release" in policy),
            "omitted": Weights.omitted_release * ("omitted-release" in policy),
            "both": Weights.release_in_both_arms * ("per-branch-release" in policy and not plain),
            "one": Weights.release_in_one_arm * ("release-on-one-branch" in policy and not plain),
            "parts": Weights.release_in_parts * (divisible and not plain),
        }
    )
    if plain and "mixed-releases-of-held-blocks" not in policy:
        buffer.explicit = style == "explicit" if buffer.explicit is None else buffer.explicit
        style = "explicit" if buffer.explicit else "omitted"
    match style:
        case "omitted":
            return ()
        case "both":
            deeper = (m.If(control.condition(draft), whole, whole),)
            test = control.condition(draft)
            return (m.If(test, deeper if draft.chance(Odds.nested_release) else whole, whole),)
        case "one":
            return (m.If(control.condition(draft), whole),)
        case "parts":
            return _in_parts(draft, block, action, buffer.type.tiles)
    return whole


def _in_parts(draft: Draft, block: str, action: m.Action, tiles: int) -> m.Body:
    first = draft.choices.integer(1, tiles - 1)
    second = draft.choices.integer(1, tiles - first)
    opening, *rest = (
        m.Release(block, action, n) for n in (first, second, tiles - first - second) if n
    )
    if draft.may("partial-release-in-region"):
        if draft.chance(Odds.parts_by_branch):
            return (opening, m.If(control.condition(draft), tuple(rest), tuple(rest)))
        return opening, for_in(draft.name("i"), range(tiles - first), m.Release(block, action, 1))
    return (opening, *rest)
