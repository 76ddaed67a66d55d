"""Uses of compute calls that compile, and that a chip gets wrong. tt-lang avoids each of them."""

from ttfuzz.harness.simulator.compute.inits import Problem
from ttfuzz.harness.simulator.numerics.formats import WORDS, Format
from ttfuzz.oracles.chips import Arch


def words_into_source(call: str, cb: int, side: str) -> Problem:
    """A source register has 19 bits (tt-isa-documentation, UNPACR_Regular.md)."""
    return "wrong-unpack-mode", (
        f"calls {call} on the float32 of buffer {cb}, which is in the default unpack mode, with "
        f"{side} configured for a buffer in `UnpackToDestFp32`; that corrupts it (tt-lang#612)"
    )


def rearranged_in_dst(call: str, cb: int) -> Problem:
    """By tt-lang's TTLSetComputeKernelConfig.cpp. tt-metal has a path for it all the same."""
    return "wrong-unpack-mode", (
        f"calls {call} on the float32 of buffer {cb}, which is in `UnpackToDestFp32`; "
        "tt-lang records wrong results for that (tt-llk#1338)"
    )


def row_broadcast(arch: Arch, cb: int, held_as: Format) -> Problem:
    """Into a 32-bit DST. Only rows are moved by MOVB2D (llk_math_eltwise_unary_datacopy.h).

    tt-lang#454 avoids every broadcast on both chips, but tt-llk#1680 found the others right.
    """
    if arch != "wormhole" or held_as.bits > 16 or held_as.integer:
        return None
    return "row-broadcast-in-wide-dst", (
        f"broadcasts a row of the {held_as.name} of buffer {cb} into a 32-bit DST, "
        "which a Wormhole then writes as if it had 16 bits (tt-llk#1680)"
    )


def full_fp32_rows(arch: Arch, cb: int, held_as: Format) -> Problem:
    """tt-llk#1479 has it for float32 and Blackhole alone. The option went in ttnn 0.74."""
    if arch != "blackhole" or held_as is not WORDS:
        return None
    return "full-fp32-row-reduction", (
        f"reduces the rows of the float32 of buffer {cb} with full-fp32 accumulation, "
        "which gives zeros on a Blackhole (tt-lang#533)"
    )
