"""Block floats and integers, and casts that change nothing."""

from dataclasses import replace
from functools import partial

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build import movement
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import READER, WRITER, Build, Draft
from ttfuzz.generators.kernel.build.policy import Odds, Policy
from ttfuzz.reference.kernel.language.formats import FORMATS, RARE_DTYPES
from ttfuzz.reference.kernel.language.operations import FUNCTIONS, MOVING, ON_INTEGERS
from ttfuzz.reference.kernel.language.shapes import BlockType


def _in_compute(dtype: str) -> str:
    return "integers-in-compute" if FORMATS[dtype].limits else "block-floats-in-compute"


def adjust(policy: Policy, choices: Choices) -> Policy:
    """One of the formats that are switched on may be the one that compute works in."""
    fitting = [dtype for dtype in RARE_DTYPES if dtype in policy and _in_compute(dtype) in policy]
    if not fitting:
        return policy
    policy = replace(policy, dtype=choices.pick(fitting))
    policy = policy.without("raw-read", "raw-write", "accumulate")
    if not FORMATS[policy.dtype].limits:
        return policy
    defined = ON_INTEGERS if "integer-arithmetic" in policy else MOVING
    if "integer-arithmetic" in policy.barred:
        policy = policy.without("value-rebound-in-loop", "several-carried-values")
    return policy.without("mixed-dtypes", *(f"op:{f}" for f in FUNCTIONS if f not in defined))


def _pass_by(draft: Draft, dtype: str) -> None:
    block_type = BlockType(draft.policy.shape, dtype)
    movement.pass_by(draft, draft.private_buffer(block_type, READER, WRITER))


def steps(compute: Compute) -> list[Build]:
    """The other formats are only moved."""
    draft, policy = compute.draft, compute.draft.policy
    moved = [dtype for dtype in RARE_DTYPES if dtype in policy and dtype != policy.dtype]
    if not moved or "mixed-dtypes" in policy.barred:
        return []
    # Several in one kernel leave more kernels free of them all.
    others = (dtype for dtype in RARE_DTYPES if dtype not in (*policy.barred, *moved))
    moved += (dtype for dtype in others if draft.chance(Odds.another_format))
    return [*(partial(_pass_by, draft, dtype) for dtype in moved), compute.produce]
