"""The launch that a compilation's IR asks for, which tt-lang's runner may not have made."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from ttfuzz.harness.compilers.dumps import Dump, Operation, PassDumps
from ttfuzz.harness.targets.kernel.explaining.ir import syntax
from ttfuzz.harness.targets.kernel.explaining.ir.interpreter import capacities
from ttfuzz.harness.targets.kernel.explaining.ir.registers import Settings
from ttfuzz.harness.targets.kernel.explaining.ir.rules import UnsureError
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import CompiledBuffer, CompiledKernel, CompiledThread, source_name

# Fields that are compared part by part, or by what runs on each node.
_APART = ("threads", "buffers", "name", "cpp", "nodes", "node_arguments")
_OF_THREADS = {
    "compile_args": "compile-time arguments (each buffer's index, then the tensors' layouts)",
    "common_arguments": "common runtime arguments",
    "noc": "NoC of each thread",
}
_OF_LAUNCH = ("math_fidelity", "math_approx_mode", "bfp8_pack_precise", "absent_semaphores")


def with_cpp(launch: CompiledKernel, cpp: dict[str, str]) -> CompiledKernel:
    return replace(launch, threads=tuple(replace(t, cpp=cpp[t.name]) for t in launch.threads))


def more_usual(launch: CompiledKernel) -> Iterator[tuple[str, CompiledKernel]]:
    """Each thing that no IR speaks of, and the launch with that as the releases give it."""
    changed = {}
    for name, words in _OF_THREADS.items():
        unset: dict[str, Any] = {name: None}
        changed[words] = replace(launch, threads=tuple(replace(t, **unset) for t in launch.threads))
    for name in _OF_LAUNCH:
        changed[f"`{name}`"] = replace(launch, **{name: getattr(CompiledKernel, name)})
    return ((words, each) for words, each in changed.items() if each != launch)


def as_described(dumps: PassDumps, launch: CompiledKernel, dump: Dump) -> CompiledKernel:
    """With the threads of that dump. What the IR does not speak of is as it was launched.

    Raises UnsureError.
    """
    last = dumps.dumps[-1]

    def said(name: str) -> list[int]:
        return syntax.numbers(last.module.attributes.get(f"ttl.{name}", ""))

    settings = [Settings.of(thread) for thread in last.threads]
    buffers = launch.buffers if launch.allocations else _buffers(dumps, launch)
    columns, rows = said("launch_grid") or launch.grid
    if {source_name(t.name) for t in launch.threads} - {*map(_source_name, dump.threads)}:
        raise UnsureError("threads are launched that the IR does not have")
    threads = [
        # The arguments begin with each buffer's index, so they are wrong if one is missing.
        thread if len(buffers) == len(launch.buffers) else replace(thread, compile_args=None)
        for function in dump.threads
        for thread in _threads_of(function, replace(launch, grid=(columns, rows)), dumps.cpp)
    ]
    return replace(
        launch,
        grid=(columns, rows),
        threads=tuple(threads),
        buffers=buffers,
        fp32_dest_acc_en=any(each.wide for each in settings),
        dst_full_sync_en=any(each.full_sync for each in settings),
        unpack_to_dest=tuple(sorted({cb for each in settings for cb in each.to_dest})),
        semaphores=max([launch.semaphores, *said("pipe_sync_semaphore_count")]),
        scratch_bytes=max([launch.scratch_bytes, *said("pipe_sram_scratch_bytes")]),
    )


def _source_name(function: Operation) -> str:
    return source_name(syntax.name_of(function))


def _threads_of(
    function: Operation, launch: CompiledKernel, printed: dict[str, str]
) -> Iterator[CompiledThread]:
    """A function may be launched as several threads, and equal functions as one."""
    name, said = syntax.name_of(function), function.attributes
    kin = [thread for thread in launch.threads if source_name(thread.name) == source_name(name)]
    if not kin:
        raise UnsureError(f"there is no launch of {name}")
    everywhere = [(x, y) for x in range(launch.grid[0]) for y in range(launch.grid[1])]
    pairs = syntax.numbers(said.get("ttl.core_coord", ""))
    # A copy that is launched by its own name is taken from there, whichever nodes it is given.
    named = [thread for thread in kin if pairs and thread.name == name]
    groups: dict[CompiledThread, list[Node]] = {}
    for node in sorted(zip(pairs[::2], pairs[1::2], strict=True)) or everywhere:
        there = [thread for thread in named or kin if thread.nodes is None or node in thread.nodes]
        groups.setdefault([*there, *named, replace(kin[0], cpp="")][0], []).append(node)
    given = dict(each for thread in kin for each in thread.node_arguments)
    for thread, nodes in groups.items():
        tensors = said.get("ttl.crta_indices")
        yield replace(
            thread,
            name=name,
            cpp=thread.cpp or printed.get(name, ""),
            tensor_indices=(*syntax.numbers(tensors),) if tensors else thread.tensor_indices,
            nodes=None if nodes == everywhere else tuple(nodes),
            node_arguments=tuple((node, given[node]) for node in nodes if node in given),
            settings=None,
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
    running, misplaced = launch.placement(), []
    for node, positions in described.placement().items():
        for thread in (described.threads[at] for at in positions if node in running):
            there = [t for at in running[node] if (t := launch.threads[at]).role == thread.role]
            if [each.cpp for each in there] == [thread.cpp]:
                parts.append((f" of `{there[0].name}`", thread, there[0]))
            else:
                names = " with ".join(f"`{each.name}`" for each in there) or f"no {thread.role}"
                misplaced.append(f"node {node} runs {names} and not `{thread.name}`")
    differing = dict.fromkeys(
        f"`{name}`{whose} is {getattr(given, name)} and not {getattr(due, name)}"
        for whose, due, given in parts
        for name in (field.name for field in fields(due))  # type: ignore[arg-type]
        # None stands for what is usual, which has no words.
        if name not in _APART and getattr(due, name) not in (None, getattr(given, name))
    )
    missing = [f"buffer {b.index} is missing" for b in described.buffers if b.index not in launched]
    return [*missing, *misplaced, *differing]
