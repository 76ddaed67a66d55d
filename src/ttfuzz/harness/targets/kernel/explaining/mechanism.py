"""The opening of a report in plain words, and the meaning of the terms in the simulator's message.

Both follow from the rule that was broken, and know nothing of any compiler's bugs.
"""

import re

from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

_ACCESS = re.compile(r"by (\w+) on node (\(\d+, \d+\)) \(line \d+ of the C\+\+ of (\w+)\)")
_WAITING = re.compile(r"C\+\+ of (\w+)\) waits to (read|reserve)")
_VERBS = {
    "read-races-write": ("writing", "reads"),
    "write-races-read": ("reading", "overwrites"),
    "write-races-write": ("writing", "writes other data to"),
}
# By rule: what is due, and what a thread does instead.
_BREACHES = {
    "pop-without-wait": ("Each pop should free tiles that a wait has covered", "pops more"),
    "push-without-reserve": ("Each push should hand on tiles that were reserved", "pushes more"),
    "pop-across-end": ("A block should lie within its buffer", "pops one that wraps around"),
    "push-across-end": ("A block should lie within its buffer", "pushes one that wraps around"),
    "read-outside-window": ("A thread should read only tiles that it holds", "reads another"),
    "write-outside-window": ("A thread should write only tiles that it holds", "writes another"),
    "poison-read": (
        "A thread should read only what was written",
        "reads a tile that holds nothing",
    ),
    "read-past-end": ("A read should stay within its buffer", "reads beyond the last tile"),
    "write-past-end": ("A write should stay within its buffer", "writes beyond the last tile"),
    "wrong-format": ("Tiles should be read and packed in their buffer's format", "uses another"),
    "wrong-unpack-mode": (
        "A float32 buffer should be launched in the unpack mode that its use needs",
        "reads one in the other mode",
    ),
    "full-fp32-row-reduction": (
        "On Blackhole, rows of float32 should be reduced without full-fp32 accumulation",
        "asks for it",
    ),
    "row-broadcast-in-wide-dst": (
        "On Wormhole, a row of 16-bit values should be broadcast only into a 16-bit DST",
        "does so with `fp32_dest_acc_en` on",
    ),
    "oversized-packet": (
        "A one-packet transfer should fit the chip's packet",
        "makes a larger one",
    ),
    "missing-init": ("An operation should follow its init call", "runs one with none"),
    "wrong-init": ("An operation should follow its own init call", "runs one under another's"),
    "dst-undefined": ("A DST slot should be written before it is read", "reads one that is not"),
    "dst-capacity": ("An expression should fit the slots of DST", "uses one past the last"),
    "dst-restarted": ("A value should stay in DST until it is used", "discards one by an init"),
    "tile-outside-tensor": ("A copy should stay within its tensor", "names a tile outside it"),
    "write-at-exit": ("A copy to a tensor should be waited for", "ends while one is under way"),
    "runaway-loop": ("The kernel should run to its end", "never leaves a loop"),
}
# By the rule of the language that a kernel breaks.
_HARMS = {
    "two-consumers": "both threads would move the buffer's one read pointer",
    "two-producers": "both threads would move the buffer's one write pointer",
    "double-release": "the second release gives up a block that the thread no longer holds",
    "wrong-release-kind": "the release moves the pointer of the buffer's other end",
    "write-after-release": "the write goes to memory that the thread has given up",
    "read-after-release": "the read is of memory that may hold another block by then",
    "read-after-partial-pop": "the read is of memory that may hold another block by then",
    "release-before-copy-ends": "the block is handed on while its copy may be under way",
    "wait-without-producer": "its wait can never end",
    "bystander-waits": "the wait can never end on a node that receives nothing",
    "more-waits-than-pushes": "its last wait can never end",
    "more-pushes-than-fit": "its last reservation can never be granted",
    "thread-blocks-itself": "that acquisition can never be granted",
    "run-exceeds-capacity": "its last acquisition can never be granted",
    "copy-between-dtypes": "a copy moves bytes and converts nothing",
    "pipe-count-mismatch": "one end of the pipe is left waiting for the other",
    "pipe-deadlock": "one end of the pipe is left waiting for the other",
    "pipe-between-unlike-blocks": "the bytes that are sent do not fit the block that receives them",
}
_TERMS = {
    r"\bpage\b": "A page is the room for one tile in a buffer.",
    r"\bbuffer \d": "Buffers are numbered by their `cb_index`.",
    r"\b(unpack|math|pack) on node": "Unpack, math and pack are the cores that run `compute`.",
    "the NoC read": "A NoC read is a copy into this node's L1, which lasts until a read barrier.",
    "write's read of its source": "A NoC write reads its source, the block that it copies out, "
    "at any time until a flush or a write barrier.",
    "scratch (word|byte)": "Scratch is the L1 memory that the launch sets aside for pipes, and a "
    "word is four bytes of it. A receiver writes there the address that its sender must copy to.",
    "schedule: prompt": "Under the schedule `prompt signals`, semaphore updates arrive at once.",
    "schedule: late": "Under the schedule `late signals`, semaphore updates arrive only when no "
    "thread can run.",
    "schedule: seed": "Under that schedule, threads and semaphore updates take turns at random.",
}


def is_about_addresses(judgement: Judgement) -> bool:
    """Two writes race only if their data differ, and a word of scratch holds a pipe's address."""
    return judgement.symptom == "write-races-write" and judgement.detail.startswith("scratch word")


def mechanism(judgement: Judgement, violation: str) -> str:
    """What was due against what happens. Empty where the judgement's own words are plain."""
    if judgement.verdict is Verdict.WRONG_ACCEPT:
        harm = _HARMS.get(violation, f"it is illegal when {VIOLATIONS[violation]}")
        return f"The kernel below compiles with no error, but should be refused: {harm}."
    if judgement.symptom in _VERBS and len(both := _ACCESS.findall(judgement.detail)) == 2:
        return _race(judgement, both)
    if judgement.symptom == "deadlock" and (waits := _WAITING.findall(judgement.detail)):
        needs = {"read": "a block to be pushed", "reserve": "room in a buffer"}
        stuck = dict.fromkeys(f"`{thread}` waits for ever for {needs[v]}" for thread, v in waits)
        return f"The kernel should run to its end, but {', and '.join(stuck)}."
    thread = next((f"`{each.name}`" for each in judgement.listings if each.marked), "")
    if thread and judgement.symptom in _BREACHES:
        due, deed = _BREACHES[judgement.symptom]
        return f"{due}, but the C++ of {thread} {deed}."
    return ""


def _race(judgement: Judgement, accesses: list[tuple[str, str, str]]) -> str:
    is_one_node = accesses[0][1] == accesses[1][1]
    first, second = (
        f"`{thread}`{f' on node {node}' * (not is_one_node)}" for _, node, thread in accesses
    )
    if is_about_addresses(judgement):
        return (
            f"A pipe's sender should learn where each receiver wants the data, but {first} and "
            f"{second} write different addresses to one word on the sender's node, "
            "and only one is kept."
        )
    doing, does = _VERBS[judgement.symptom]
    memory = "a tile" if judgement.detail.startswith("tile") else "a block"
    is_in_flight = "ends the first before" in judgement.detail
    lack = "nothing waits for its copy to end by then" if is_in_flight else "nothing orders the two"
    return f"{first} should have finished {doing} {memory} before {second} {does} it, but {lack}."


def terms(judgement: Judgement) -> str:
    if judgement.verdict not in (Verdict.PROTOCOL, Verdict.RACE, Verdict.HANG):
        return ""
    return " ".join(text for term, text in _TERMS.items() if re.search(term, judgement.detail))
