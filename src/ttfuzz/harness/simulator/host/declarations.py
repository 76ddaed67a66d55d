"""The calls that the simulator knows: their record numbers and their C++."""

import inspect
import re
from collections.abc import Callable
from importlib.resources import files

from ttfuzz.harness.simulator import addresses, chip
from ttfuzz.harness.simulator.compute import tile_calls
from ttfuzz.harness.simulator.noc import transfers

# Records that the runner writes of its own accord.
_CONTROL = (
    *("only", "counted", "crashed", "runaway", "lost_state"),
    *("missing_argument", "missing_node_argument", "oversized_packet"),
)
_HAND_WRITTEN = (*_CONTROL, *transfers.HANDLERS)
# A record's number is its place here.
RECORDS = (*_HAND_WRITTEN, *tile_calls.CALLS)


def _cpp(number: int, name: str, method: Callable[..., None]) -> tuple[str, str]:
    """A compute call's declaration, and its definition if that can go in the runner."""
    _, *parameters = inspect.signature(method).parameters.values()
    template, declared, defined, values = [], [], [], []
    for parameter in parameters:
        default = "" if parameter.default is parameter.empty else f" = {parameter.default}"
        if parameter.kind is parameter.POSITIONAL_ONLY:
            template.append(f"auto {parameter.name}_{default}")
            cast = "ttfuzz::is_reversed" if parameter.annotation == "Reversed" else "uint32_t"
            values.append(f"{cast}({parameter.name}_)")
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


def declared_names() -> set[str]:
    """The functions, methods and macros that emitted code can call."""
    header = (files(__package__) / "native/ttmetal.h").read_text()
    return {*re.findall(r"(\w+)[(\[]", re.sub("//.*", "", header)), *tile_calls.CALLS}


def generated_files() -> dict[str, str]:
    numbers = {name: number for number, name in enumerate(_HAND_WRITTEN)}
    shared = vars(chip) | vars(addresses)
    numbers |= {name: each for name, each in shared.items() if name.isupper() and type(each) is int}
    calls = [_cpp(RECORDS.index(name), name, method) for name, method in tile_calls.CALLS.items()]
    constants = ", ".join(f"{name} = {value}" for name, value in numbers.items())
    declarations, definitions = ("\n".join(part) for part in zip(*calls, strict=True))
    header = (
        f"namespace ttfuzz {{ enum : uint32_t {{ {constants} }}; }}\n"
        f"namespace ckernel {{\n{declarations}\n}}\n"
    )
    return {"generated.h": header, "generated.cpp": definitions}
