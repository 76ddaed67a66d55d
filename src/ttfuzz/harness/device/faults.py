"""What the end of a case on a device means, read from its message and tt-metal's log."""

import re

from ttfuzz.oracles.observation import Fault

_TTSIM_ERROR = re.compile(r"ERROR: (\w+): (.*)")
_NOT_IN_TTSIM = re.compile(r"Un(implemented|supported|tested)Functionality|MissingSpecification")
# After unpacking into DST, tt-metal marks a tile as written to get round a hardware bug. It marks
# rows that were not written in a broadcast, and for slots 4 to 7, and ttsim refuses that.
_REFUSED_WORKAROUND = re.compile(r"tensix_zeroacc: .*clear_zero_flags=1: .* not already set")
_TOO_BIG = re.compile(r"exceeds device compute grid|Out of Memory|exceeds L1 budget|clash with L1")
_BUILD_ERROR = re.compile(r"error: .*")


def fault_of(failure: dict[str, str]) -> Fault:
    kind, message, log = failure["kind"], failure["message"], failure["log"]
    if kind == "timeout":
        return Fault("hang", "device-deadline", message)
    if found := _TTSIM_ERROR.search(log):
        if _NOT_IN_TTSIM.fullmatch(found[1]):
            return Fault("unsupported", "not-in-ttsim", f"ttsim does not implement {found[2]}")
        if _REFUSED_WORKAROUND.match(found[2]):
            text = f"ttsim refuses tt-metal's own way of unpacking float32 into DST: {found[2]}"
            return Fault("unsupported", "not-in-ttsim", text)
        return Fault("crash", "ttsim-error", f"ttsim stopped with {found[1]}: {found[2]}")
    if _TOO_BIG.search(log):
        return Fault("unsupported", "too-big-for-device", message)
    if "build failed" in log and (found := _BUILD_ERROR.search(log)):
        return Fault("crash", "device-build", f"the RISC-V compiler refuses the C++: {found[0]}")
    return Fault("unsupported" if kind == "unreadable" else "crash", "device-error", message)
