"""Uses of pipes that the compiler may decline, because it cannot verify them."""

from collections import Counter
from collections.abc import Sequence

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.hazards.registry import kernel_hazard
from ttfuzz.reference.kernel.outline import Outline


@kernel_hazard
def callback_inside_with(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """The verifier wants such a `with` on the callback's own nodes only, which a ring ensures."""
    ends = (
        ({pipe.source for pipe in net.pipes}, {n for pipe in net.pipes for n in m.receivers(pipe)})
        for net in kernel.nets
    )
    rings = {
        net.name
        for net, (sources, receivers) in zip(kernel.nets, ends, strict=True)
        if sources == receivers
    }
    return any(
        block.in_with
        and block.at < event.at < block.end
        and not (block.path and event.statement.net in rings)
        for outline in outlines
        for event in outline.of("pipes")
        if isinstance(event.statement, m.OnPipes)
        for block in outline.blocks
    )


@kernel_hazard
def opaque_pipe_guard(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """The verifier follows only net tests, and coordinates compared with constants."""
    if not kernel.nets:
        return False
    plain = {
        "node",
        "literal",
        "captured",
        "net-test",
        "and",
        "or",
        "==",
        "!=",
        "<",
        "<=",
        ">",
        ">=",
    }
    for outline in outlines:
        for event in outline.of("if"):
            used = {value.op for value in event.values[0].graph()}
            if "node" in used and not used <= plain:
                return True
    return False


@kernel_hazard
def gather_exceeds_buffer(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    nets = {net.name: net for net in kernel.nets}
    for outline in outlines:
        for event in outline.of("receive"):
            callback = event.values[0].path[-1].statement
            assert event.block and isinstance(callback, m.OnPipes)
            arrivals = Counter(n for pipe in nets[callback.net].pipes for n in m.receivers(pipe))
            if max(arrivals.values()) > event.block.buffer.blocks:
                return True
    return False


@kernel_hazard
def net_without_callback(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """The compiler learns of a net from its callbacks, so it cannot test one that has none."""
    callbacks = (event.statement for outline in outlines for event in outline.of("pipes"))
    used = {callback.net for callback in callbacks if isinstance(callback, m.OnPipes)}
    return any(net.name not in used for net in kernel.nets)
