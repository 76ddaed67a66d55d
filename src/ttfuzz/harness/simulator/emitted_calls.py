"""The names of the tt-metal calls: those that 1.1.6 can emit, and those that a kernel has."""

import re
from itertools import pairwise

from ttfuzz.harness.simulator.compute import sfpu
from ttfuzz.harness.simulator.compute.spellings import SPELLINGS, meaning_of, names_of
from ttfuzz.oracles.compilation import CompiledKernel

_DATAFLOW = {
    *(f"cb_{step}" for step in ("reserve_back", "push_back", "wait_front", "pop_front")),
    *(f"noc_async_{kind}_barrier" for kind in ("read", "write", "atomic")),
    *(f"noc_async_write{how}" for how in ("", "_tile", "_multicast", "_multicast_loopback_src")),
    *("noc_async_read_tile", "noc_inline_dw_write", "bfloat16_greater", "float32_greater"),
    *("noc_semaphore_inc", "noc_semaphore_inc_multicast", "noc_semaphore_set"),
    *("semaphore_wait", "semaphore_wait_min"),
}
_ON_MATRIX_UNIT = names_of(
    *(f"{kind}_tiles" for kind in ("add", "sub", "mul", "matmul", "binary_dest_reuse")),
    *("matmul_block", "reduce_tile", "row_normalization_block"),
)
_MATRIX_ARITHMETIC, _VECTOR_SUM, _PACKER_SUM = (
    re.compile(rf"\b(?:{'|'.join(names)})\b")
    for names in (
        _ON_MATRIX_UNIT,
        names_of("add_binary_tile", "sub_binary_tile"),
        names_of("pack_reconfig_l1_acc"),
    )
)
# Modelled for other releases or for hand-written headers: no 1.1.6 kernel lowers to these.
_NOT_IN_1_1_6 = {"ge_binary_tile", "le_binary_tile", "add_unary_tile", "sub_unary_tile"}
_SFPU = sfpu.INIT_OF.keys() - _NOT_IN_1_1_6 - sfpu.INTEGER.keys()
MODELLED_CALLS: frozenset[str] = frozenset(_DATAFLOW).union(
    _SFPU,
    (sfpu.INIT_OF[name] for name in _SFPU),
    (f"tile_regs_{step}" for step in ("acquire", "commit", "wait", "release")),
    (f"{kind}_tiles{suffix}" for kind in ("add", "sub", "mul") for suffix in ("", "_init")),
    ("init_sfpu", "binary_op_init_common", "compute_kernel_hw_startup"),
    ("matmul_block", "matmul_block_init", "reduce_init", "reduce_tile", "reduce_uninit"),
    ("transpose_wh_init", "transpose_wh_tile", "unary_bcast", "unary_bcast_init"),
    ("pack_tile", "pack_tile_block", "pack_reconfig_l1_acc", "copy_tile", "copy_tile_init"),
)
# A compiler that follows tt-metal has compute_kernel_hw_startup and a short init in their place.
EXPECTED_CALLS = MODELLED_CALLS - {"init_sfpu", "binary_op_init_common"}

_SPELLINGS = {
    **{name: f"cb_{name}" for name in ("reserve_back", "push_back", "wait_front", "pop_front")},
    "inline_dw_write": "noc_inline_dw_write",
    **{name: meaning_of(name) for name in SPELLINGS},
}
# A statement that is a call, perhaps on an object or inside a wrapper; or a soft-float compare.
_CALL = re.compile(
    r"\n ++(?:PACK\(\(|\{ volatile [^;]*; |\w++(?:\.|::)|bool \w++ = (?=\w+_greater))?"
    r"(\w++)([<(].*)"
)


def _computes_with(kernel: CompiledKernel, calls: re.Pattern[str]) -> bool:
    return any(calls.search(thread.cpp) for thread in kernel.threads if thread.role == "compute")


def uses_matrix_unit(kernel: CompiledKernel) -> bool:
    """For arithmetic, and not only to move tiles."""
    return _computes_with(kernel, _MATRIX_ARITHMETIC)


def adds_on_vector_unit(kernel: CompiledKernel) -> bool:
    return _computes_with(kernel, _VECTOR_SUM)


def adds_in_l1(kernel: CompiledKernel) -> bool:
    return _computes_with(kernel, _PACKER_SUM)


def emitted_calls(kernel: CompiledKernel) -> frozenset[str]:
    """The tt-metal calls in a kernel each under one name, and neighbours as "a>b"."""
    found: set[str] = set()
    for thread in kernel.threads:
        names = []
        for name, rest in _CALL.findall(thread.cpp, max(thread.cpp.find("kernel_main"), 0)):
            if name.startswith("async_"):
                name = f"noc_{name}"
                if ".page_id" in rest:
                    name += "_tile"
                elif "INCL_SRC" in rest or "INCLUDE_SRC" in rest:
                    name += "_loopback_src"
            if name.islower():
                names.append(_SPELLINGS.get(name, name))
        found.update(names, map(">".join, pairwise(names)))
    return frozenset(found)
