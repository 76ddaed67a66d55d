"""The calls that the simulator knows: their record numbers, their C++, and their names."""

import inspect
import re
from collections.abc import Callable
from itertools import pairwise

from ttfuzz.harness.simulator import compute, layout, noc, sfpu
from ttfuzz.oracles.compilation import CompiledKernel

# Records that the runner writes of its own accord.
CONTROL = ("only", "counted", "crashed", "runaway", "missing_argument")
_HAND_WRITTEN = (*CONTROL, *(handler.__name__ for handler in noc.HANDLERS))
# A record's number is its place here.
RECORDS = (*_HAND_WRITTEN, *compute.CALLS)


def _cpp(number: int, name: str, method: Callable[..., None]) -> tuple[str, str]:
    """A compute call's declaration, and its definition if that can go in the runner."""
    _, *parameters = inspect.signature(method).parameters.values()
    template, declared, defined, values = [], [], [], []
    for parameter in parameters:
        default = "" if parameter.default is parameter.empty else f" = {parameter.default}"
        if parameter.kind is parameter.POSITIONAL_ONLY:
            template.append(f"auto {parameter.name}_{default}")
            values.append(f"uint32_t({parameter.name}_)")
            continue
        is_float = parameter.annotation == "FloatBits"
        defined.append(f"{'float' if is_float else 'uint32_t'} {parameter.name}_")
        declared.append(defined[-1] + default)
        values.append(f"ttfuzz::bits({parameter.name}_)" if is_float else f"{parameter.name}_")
    body = f"{{ ttfuzz::record({', '.join([str(number), 'line', str(len(values)), *values])}); }}"
    head = f"void {name}({', '.join([*declared, 'TTFUZZ_LINE'])})"
    if template:
        return f"template <{', '.join(template)}> {head} {body}", ""
    return f"{head};", f"void ckernel::{name}({', '.join([*defined, 'Line line'])}) {body}"


def generated_cpp() -> tuple[str, str]:
    """The text of generated.h and of generated.cpp."""
    numbers = {name: number for number, name in enumerate(_HAND_WRITTEN)}
    numbers |= {name: value for name, value in vars(layout).items() if name.isupper()}
    calls = [_cpp(RECORDS.index(name), name, method) for name, method in compute.CALLS.items()]
    constants = ", ".join(f"{name} = {value}" for name, value in numbers.items())
    declarations, definitions = ("\n".join(part) for part in zip(*calls, strict=True))
    return (
        f"namespace ttfuzz {{ enum : uint32_t {{ {constants} }}; }}\n"
        f"namespace ckernel {{\n{declarations}\n}}\n",
        definitions,
    )


_DATAFLOW = frozenset(
    {
        "bfloat16_greater",
        "cb_pop_front",
        "cb_push_back",
        "cb_reserve_back",
        "cb_wait_front",
        "float32_greater",
        "noc_async_atomic_barrier",
        "noc_async_read_barrier",
        "noc_async_read_tile",
        "noc_async_write",
        "noc_async_write_barrier",
        "noc_async_write_multicast",
        "noc_async_write_multicast_loopback_src",
        "noc_async_write_tile",
        "noc_inline_dw_write",
        "noc_semaphore_inc",
        "noc_semaphore_inc_multicast",
        "noc_semaphore_set",
        "semaphore_wait",
        "semaphore_wait_min",
    }
)
# Modelled for other releases or for hand-written headers: no 1.1.6 kernel lowers to these.
_NOT_IN_1_1_6 = {"ge_binary_tile", "le_binary_tile", "add_unary_tile", "sub_unary_tile"}
_SFPU = sfpu.INIT_OF.keys() - _NOT_IN_1_1_6
MODELLED_CALLS: frozenset[str] = _DATAFLOW.union(
    _SFPU,
    (sfpu.INIT_OF[name] for name in _SFPU),
    (f"tile_regs_{step}" for step in ("acquire", "commit", "wait", "release")),
    (f"{kind}_tiles{suffix}" for kind in ("add", "sub", "mul") for suffix in ("", "_init")),
    ("init_sfpu", "binary_op_init_common", "compute_kernel_hw_startup"),
    ("matmul_block", "matmul_block_init", "reduce_init", "reduce_tile", "reduce_uninit"),
    ("transpose_wh_init", "transpose_wh_tile", "unary_bcast", "unary_bcast_init"),
    ("pack_tile", "pack_tile_block", "pack_reconfig_l1_acc", "copy_tile", "copy_tile_init"),
)

_SPELLINGS = {
    **{name: f"cb_{name}" for name in ("reserve_back", "push_back", "wait_front", "pop_front")},
    "inline_dw_write": "noc_inline_dw_write",
    "llk_pack_reconfig_l1_acc": "pack_reconfig_l1_acc",
    "mm_block_init": "compute_kernel_hw_startup",
    "mm_block_init_short": "matmul_block_init",
}
# A statement that is a call, perhaps on an object or inside a wrapper; or a soft-float compare.
_CALL = re.compile(
    r"^ +(?:PACK\(\(|\{ volatile [^;]*; |\w+\.|\w+::|bool \w+ = (?=\w+_greater))?(\w+)([<(].*)",
    re.MULTILINE,
)


def emitted_calls(kernel: CompiledKernel) -> frozenset[str]:
    """The tt-metal calls in a kernel under their free functions' names, and neighbours as "a>b"."""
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
