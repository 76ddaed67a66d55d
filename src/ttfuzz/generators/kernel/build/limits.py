"""Kernels that just fit the chip, or just fail to. What fills it is used once, and so is cheap."""

from dataclasses import replace
from math import prod

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build import movement
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import READER, WRITER, Build, Draft
from ttfuzz.generators.kernel.build.policy import Odds, Policy
from ttfuzz.generators.kernel.rewriting import with_blocks
from ttfuzz.generators.kernel.syntax import on_nodes
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.chips import CHIPS
from ttfuzz.reference.kernel.language.formats import FORMATS, RARE_DTYPES
from ttfuzz.reference.kernel.language.operations import BUFFER_FUNCTIONS
from ttfuzz.reference.kernel.language.shapes import BlockType
from ttfuzz.reference.kernel.rules import capacity

_NEED_HIDDEN_BUFFERS = (
    *("hidden-buffer", "op:reduce_sum", "op:reduce_max"),
    *("value-rebound-in-loop", "several-carried-values"),
)
# A compiler may add buffers for these.
_TAKE_MORE_ROOM = (
    *(f"op:{name}" for name in BUFFER_FUNCTIONS),
    *("named-value", "value-rebound-in-loop", "accumulate", "mixed-dtypes", "same-dtype-cast"),
    *("value-used-twice", "several-carried-values"),
)
_TOO_MUCH_FOR_ALL_NODES = (
    *("full-l1", "all-buffers", "many-buffers", "phases", "partial-pop", "partial-push"),
    *("rank-3-block", "rank-4-block", "rank-4-tensor", "batched-tensor", "long-expression"),
    *("for", "accumulate", "value-rebound-in-loop", "several-carried-values", "value-used-twice"),
    *("local-buffer", "all-registers", "shared-tile", "raw-read", "raw-write", *RARE_DTYPES),
)
# With the most blocks, a buffer with blocks of this size is larger than L1.
_BALLAST_BYTES = 56 * 1024
# tt-lang's budget where it has no device, one tile more, and more than a node has at all.
_TOO_MANY_BYTES = (1432 * 1024, 1434 * 1024, 1600 * 1024)


def adjust(policy: Policy, choices: Choices) -> Policy:
    if "option:--no-ttl-compiler-dfbs" in policy and not choices.chance(Odds.left_to_chance):
        policy = policy.without(*_NEED_HIDDEN_BUFFERS)
    if "pipe" in policy:
        return policy.without("all-nodes", "full-l1", "all-buffers")
    if "all-nodes" in policy:
        policy = policy.without(*_TOO_MUCH_FOR_ALL_NODES)
        return replace(policy, grid=CHIPS[policy.arch].grid, shape=(1, 1), depth=1, steps=1)
    if "all-registers" in policy:
        # With these, only the compiler knows how wide the registers are.
        policy = policy.without(*(f"op:{name}" for name in BUFFER_FUNCTIONS), "mixed-dtypes")
    if "full-l1" in policy or "all-buffers" in policy:
        policy = policy.without("l1-tensor", "sharded-tensor", "unused-buffer")
        policy = replace(policy, steps=min(policy.steps, 2))
        if not _goes_over(policy, choices):
            return policy.without(*_TAKE_MORE_ROOM)
    return policy


def _goes_over(policy: Policy, choices: Choices) -> bool:
    return "over-memory-budget" not in policy.barred and choices.chance(Odds.over_the_limit)


def steps(compute: Compute) -> list[Build]:
    return [compute.fill_registers] if "all-registers" in compute.draft.policy else []


def add_ballast(draft: Draft) -> None:
    policy, choices = draft.policy, draft.choices
    columns = _BALLAST_BYTES // FORMATS[policy.dtype].tile_bytes // 2
    # The second tops the first up.
    shapes = [(2, columns), (1, 1)] * ("full-l1" in policy)
    if "all-buffers" in policy:
        over = _goes_over(policy, choices)
        # Past the indices that every chip has, up to this one's, and past those.
        most = CHIPS[policy.arch].buffers
        count = (
            choices.pick((capacity.MOST_BUFFERS + 1, most, most + 1))
            if over
            else capacity.MOST_BUFFERS
        )
        shapes += [(1, 1)] * (count - len(draft.buffers) - len(shapes))
    if not shapes:
        return
    output = draft.tensor(policy.dtype, output=True)
    ballast = [draft.buffer(BlockType(shape, policy.dtype), READER, WRITER) for shape in shapes]
    for buffer in ballast:
        buffer.name, buffer.tensor = draft.name("ballast"), output
    # The buffers that do the work get the last indices and addresses.
    draft.buffers[:] = *ballast, *draft.buffers[: -len(ballast)]
    first_node = on_nodes([(0, 0)])
    draft.points = draft.points[:1]

    def use_once() -> None:
        for buffer in ballast:
            movement.pass_by(draft, buffer)

    for thread, body in enumerate(draft.collect(use_once)):
        if body:
            draft.emit(thread, *(body if policy.grid == (1, 1) else [m.If(first_node, body)]))


def rewrite(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    if "all-blocks" in policy and kernel.buffers:
        smallest = min(choices.shuffled(kernel.buffers), key=lambda b: prod(b.shape))
        over = "too-many-blocks" not in policy.barred and choices.chance(Odds.over_the_limit)
        kernel = with_blocks(kernel, smallest.name, capacity.MOST_BLOCKS + over)
    if "full-l1" in policy:
        size = kernel.chip.l1_bytes
        if _goes_over(policy, choices):
            size = choices.pick((size + 2048, *_TOO_MANY_BYTES))
        for buffer in [b for b in kernel.buffers if b.name.startswith("ballast")][:2]:
            more = (size - capacity.buffer_bytes(kernel)) // capacity.block_bytes(kernel, buffer)
            blocks = min(buffer.blocks + more, capacity.MOST_BLOCKS)
            kernel = with_blocks(kernel, buffer.name, max(blocks, 1))
    return kernel
