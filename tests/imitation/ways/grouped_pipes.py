"""Main sends the tiles of a relay loop in groups, through scratch memory and not through buffers.

The sender has one group there and the receiver a ring of two. The sender starts with a credit for
each group of the ring, and the receiver gives one back for each that it has written out.
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ways import _traces, is_wrong

WRONG = ("ring-reused-too-early", "credit-before-the-write-ends")
_GROUP, _RING, _MAX_SEMAPHORES = 2, 2, 16
_EFFECT = re.compile(r"(?:cb_ctarg_\d+\.|noc\d\.|experimental::|noc_)(\w+)[<(].*;")
_PARTS = {
    "send": "reserve_back async_read async_read_barrier push_back wait_front semaphore_wait "
    "semaphore_set async_write async_write_barrier semaphore_inc async_atomic_barrier pop_front",
    "receive": "reserve_back inline_dw_write async_write_barrier semaphore_inc semaphore_wait_min "
    "push_back wait_front async_write async_write_barrier pop_front",
}


class Part(NamedTuple):
    """The body of an `if`, which sends or receives one tile at each trip of its loop."""

    thread: int
    loop: range
    lines: range
    node: tuple[int, int]
    other: tuple[int, int]
    trips: int
    buffer: int


def install():
    from ttl import ttl_api

    run = ttl_api.run_kernel_on_device

    def run_in_groups(**launch):
        try:
            relays = _relays(launch["kernel_specs"], _traces.nodes_of(launch["core_ranges"]))
        except _traces.Unknown:
            relays = []
        if relays and launch["num_pipe_sync_semaphores"] + len(relays) <= _MAX_SEMAPHORES:
            _rewrite(relays, launch, ttl_api._write_kernel_to_tmp)
        return run(**launch)

    ttl_api.run_kernel_on_device = run_in_groups


def _blocks(lines, keyword):
    """The lines inside each `for` or `if`."""
    for at, line in enumerate(lines):
        if line.lstrip().startswith(f"{keyword} (") and line.endswith("{"):
            closing = line[: len(line) - len(line.lstrip())] + "}"
            end = next(n for n in range(at, len(lines)) if lines[n].startswith(closing))
            yield range(at + 1, end)


def _effects(lines, block):
    return [call[1] for at in block if (call := _EFFECT.fullmatch(lines[at].strip()))]


def _relays(specs, nodes):
    """Each pair of a sender's part and its receiver's."""
    pipes = defaultdict(lambda: defaultdict(list))
    for thread, spec in enumerate(specs):
        lines = Path(spec.path).read_text().splitlines()
        if not any("semaphore_inc" in line for line in lines):
            continue
        events, loops = _traces.events(spec.path, nodes), list(_blocks(lines, "for"))
        for loop in loops:
            if sum(loop.start in each or each.start in loop for each in loops) > 1:
                continue
            for kind, part, semaphores in _parts(thread, lines, loop, events):
                ends = (part.node, part.other) if kind == "send" else (part.other, part.node)
                pipes[ends, semaphores, part.trips][kind].append(part)
    return [
        (*parts["send"], *parts["receive"])
        for (ends, _, trips), parts in pipes.items()
        if len(parts["send"]) == len(parts["receive"]) == 1 and ends[0] != ends[1] and trips >= 4
    ]


def _parts(thread, lines, loop, events):
    for block in _blocks(lines, "if"):
        kinds = [k for k, calls in _PARTS.items() if calls.split() == _effects(lines, block)]
        if not kinds or block.start not in loop or any(lines[at].endswith("{") for at in block):
            continue
        users = {n: [e for e in own if e.line in loop] for n, own in events.items()}
        users = {n: own for n, own in users.items() if any(e.line in block for e in own)}
        if len(users) != 1:
            continue
        ((node, own),) = users.items()
        seen = defaultdict(list)
        for event in own:
            seen[event.verb].append(event.subject)
        is_plain = all(event.line in block and event.count <= 1 for event in own)
        if is_plain and seen["logical_x"] and len({*seen["reserve"], *seen["wait"]}) == 1:
            other = (seen["logical_x"][0], seen["logical_y"][0])
            part = Part(thread, loop, block, node, other, len(seen["pop"]), seen["pop"][0])
            yield kinds[0], part, frozenset(seen["semaphore"])


def _rewrite(relays, launch, write_file):
    from ttl.dtype_utils import tile_bytes_from_dtype

    specs, texts = launch["kernel_specs"], {}
    for sender, receiver in relays:
        page = tile_bytes_from_dtype(launch["cb_configs"][sender.buffer].tensor.dtype)
        offset = -(-launch["pipe_sram_scratch_bytes"] // 64) * 64
        launch["pipe_sram_scratch_bytes"] = offset + _RING * _GROUP * page
        semaphore = launch["num_pipe_sync_semaphores"]
        launch["num_pipe_sync_semaphores"] += 1
        for part, body in ((sender, _send), (receiver, _receive)):
            spec = specs[part.thread]
            lines = texts.setdefault(part.thread, Path(spec.path).read_text().splitlines())
            _group(lines, part, body, page, offset, semaphore, len(spec.tensor_indices))
    for thread, lines in texts.items():
        name = re.sub(r"^ttlang_kernel_|_[0-9a-f]+$", "", Path(specs[thread].path).stem)
        specs[thread].path = write_file(name, "\n".join(lines) + "\n")


def _group(lines, part, body, page, offset, semaphore, scratch_argument):
    """Adds only to the ends of lines, so that the other parts keep their places."""
    old = [lines[at].strip() for at in part.lines]
    transfer = next(line for line in old if ".page_id" in line)
    noc, trips = transfer[3], f"trips_{part.lines.start}"
    # What works out the tile's number is kept. What touches the pipe or a buffer goes.
    scalars = [line for line in old if re.match(r"\w+ \w+ = ", line) and "[" not in line]
    kept = []
    for line in reversed(scalars):
        if any(re.search(rf"\b{line.split()[1]}\b", user) for user in (transfer, *kept)):
            kept.insert(0, line)
    x, y = (f"experimental::convert_logical_{a}_to_translated" for a in "xy")
    signal = f"noc_semaphore_inc(other + get_semaphore({semaphore}), 1, {noc});"
    new = f"""
        uint32_t tile = trip % {_GROUP};
        uint32_t group = trip / {_GROUP};
        bool is_last = tile == {_GROUP - 1};
        auto area = get_common_arg_val<uint32_t>({scratch_argument}) + {offset};
        auto slot = area + group % {_RING} * {_GROUP * page};
        auto own = reinterpret_cast<tt_l1_ptr uint32_t*>(get_semaphore({semaphore}));
        auto other = get_noc_addr({x}({part.other[0]}), {y}({part.other[1]}), 0);
        {chr(10).join(kept)}
        {body(transfer, page, noc, signal)}
    """
    lines[part.loop.start - 2] += f"\nuint32_t {trips} = 0;"
    lines[part.lines.start - 1] += f"""
        uint32_t trip = {trips};
        {trips} = trip + 1;
        bool is_grouped = trip < {part.trips - part.trips % _GROUP};
        if (is_grouped) {{{new}}} else {{"""
    lines[part.lines.stop - 1] += "\n}"
    lines[part.loop.stop] += f"\nnoc{noc}.async_atomic_barrier();"


def _through(transfer, address):
    return re.sub(r"cb_ctarg_\d+\.get_\w+_ptr\(\)", address, transfer)


def _send(transfer, page, noc, signal):
    credits = _RING + is_wrong("ring-reused-too-early")
    return f"""{_through(transfer, f"area + tile * {page}")}
        if (is_last) {{
          noc{noc}.async_read_barrier();
          experimental::semaphore_wait_min(own, group < {credits} ? 0 : group + 1 - {credits});
          noc_async_write_one_packet_set_state(other, {page}, {noc});
          for (uint32_t at = 0; at < {_GROUP * page}; at += {page}) {{
            noc_async_write_one_packet_with_state(area + at, slot + at, {noc});
          }}
          noc{noc}.async_write_barrier();
          {signal}
        }}"""


def _receive(transfer, page, noc, signal):
    ending = [f"noc{noc}.async_write_barrier();", signal]
    return f"""experimental::semaphore_wait_min(own, group + 1);
        {_through(transfer, f"slot + tile * {page}")}
        if (is_last) {{
          {" ".join(ending[:: -1 if is_wrong("credit-before-the-write-ends") else 1])}
        }}"""
