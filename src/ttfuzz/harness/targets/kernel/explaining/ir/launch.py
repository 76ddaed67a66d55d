"""The launch that a compilation's IR asks for, which tt-lang's runner may not have made."""

from dataclasses import fields, replace

from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.targets.kernel.explaining.ir import syntax
from ttfuzz.harness.targets.kernel.explaining.ir.interpreter import capacities
from ttfuzz.harness.targets.kernel.explaining.ir.registers import Settings
from ttfuzz.harness.targets.kernel.explaining.ir.rules import UnsureError
from ttfuzz.oracles.compilation import CompiledBuffer, CompiledKernel


def with_cpp(launch: CompiledKernel, cpp: dict[str, str]) -> CompiledKernel:
    return replace(launch, threads=tuple(replace(t, cpp=cpp[t.name]) for t in launch.threads))


def as_described(dumps: PassDumps, launch: CompiledKernel) -> CompiledKernel:
    """What the IR does not speak of is as it was launched."""
    last = dumps.dumps[-1]

    def said(name: str) -> list[int]:
        return syntax.numbers(last.module.attributes.get(f"ttl.{name}", ""))

    settings = [Settings.of(thread) for thread in last.threads]
    tensors = {
        syntax.name_of(thread): tuple(syntax.numbers(thread.attributes["ttl.crta_indices"]))
        for thread in last.threads
        if "ttl.crta_indices" in thread.attributes
    }
    buffers = launch.buffers if launch.allocations else _buffers(dumps, launch)
    # The arguments begin with each buffer's index, so they are wrong if one is missing.
    is_whole = len(buffers) == len(launch.buffers)
    threads = (t if is_whole else replace(t, compile_args=None) for t in launch.threads)
    columns, rows = said("launch_grid") or launch.grid
    return replace(
        launch,
        grid=(columns, rows),
        threads=tuple(
            replace(thread, tensor_indices=tensors.get(thread.name, thread.tensor_indices))
            for thread in threads
        ),
        buffers=buffers,
        fp32_dest_acc_en=any(each.wide for each in settings),
        dst_full_sync_en=any(each.full_sync for each in settings),
        unpack_to_dest=tuple(sorted({cb for each in settings for cb in each.to_dest})),
        semaphores=max([launch.semaphores, *said("pipe_sync_semaphore_count")]),
        scratch_bytes=max([launch.scratch_bytes, *said("pipe_sram_scratch_bytes")]),
    )


def _buffers(dumps: PassDumps, launch: CompiledKernel) -> tuple[CompiledBuffer, ...]:
    last = next(dump for dump in reversed(dumps.dumps) if not dump.is_lowered)
    buffers = {buffer.index: buffer for buffer in launch.buffers}
    try:
        pages = capacities(last)
        for op in last.module.named("ttl.bind_cb"):
            index, (tile, form) = syntax.attribute(op, "cb_index"), syntax.tile_type(op.types[0])
            buffers[index] = CompiledBuffer(index, pages[index], form.name, tile=tile)
    except (UnsureError, LookupError):
        return launch.buffers
    return tuple(buffers[index] for index in sorted(buffers))


def departures(described: CompiledKernel, launch: CompiledKernel) -> list[str]:
    """Each as "x is 1 and not 2"."""
    parts: list[tuple[str, object, object]] = [("", described, launch)]
    launched = {buffer.index: buffer for buffer in launch.buffers}
    parts += [(f" of buffer {b.index}", b, launched.get(b.index, b)) for b in described.buffers]
    pairs = zip(described.threads, launch.threads, strict=True)
    parts += [(f" of `{due.name}`", due, given) for due, given in pairs]
    return [
        f"`{name}`{whose} is {getattr(given, name)} and not {getattr(due, name)}"
        for whose, due, given in parts
        for name in (field.name for field in fields(due))  # type: ignore[arg-type]
        if name not in ("threads", "buffers") and getattr(given, name) != getattr(due, name)
    ] + [f"buffer {b.index} is missing" for b in described.buffers if b.index not in launched]
