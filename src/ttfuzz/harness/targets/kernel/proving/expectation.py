"""The statements of a reproducer that make its inputs, state its result and compare the two.

They are run here, and handed out only if their result is the reference's on the same inputs.
"""

import re
from dataclasses import dataclass
from math import inf
from typing import Any

import torch
from torch import Tensor

from ttfuzz.harness.targets.kernel.proving import torch_source
from ttfuzz.harness.targets.kernel.proving.tolerance import tolerance
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import TooLarge, Unsupported
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.meaning import meaning, meaning_on_data
from ttfuzz.reference.kernel.numerics.evaluation import Evaluator
from ttfuzz.reference.kernel.numerics.expectation import in_parts, on_exact_data
from ttfuzz.reference.kernel.numerics.precision import precision_of

_MOST_ELEMENTS = 2**22
# What float32 may lose in torch beyond the reference's bound, as a part of the largest result.
_TORCH_ERROR = 1e-5
_OUR_NAMES = re.compile(
    r"os|torch|ttl|ttnn|device|error|kernel|draw|values|print|float|result|wrong|defined"
    r"|t\d+|expected.*|.*_tt|.*_padded|(make|part|tensor)_.*|[A-Z_]+"
)


@dataclass(frozen=True)
class Recipe:
    """How to choose the inputs, and what to compare."""

    seed: int = 0
    # The largest input, which may have more digits than bfloat16 or tf32 holds.
    largest: float = 3.0
    # Whether the tensors that must not change are compared too.
    checks_inputs: bool = False
    # Whether sums and products may be cut to tf32.
    uses_matrix_unit: bool = True


@dataclass(frozen=True)
class Expectation:
    # The variable that holds each tensor argument on the host. On the device it ends in `_tt`.
    names: list[str]
    # The function that makes each input.
    draw: list[str]
    inputs: list[str]
    expected: list[str]
    assertions: list[str]


def is_owed_more_than_bfloat16(kernel: m.Kernel) -> bool:
    precision = precision_of(meaning(kernel).outlines)
    return any(precision.exceeds_bfloat16(tensor.dtype) for tensor in kernel.tensors)


def expectation(kernel: m.Kernel, recipe: Recipe) -> Expectation:
    """Raises Undefined or Unsupported if the result cannot be stated."""
    if sum(torch.Size(tensor.shape).numel() for tensor in kernel.tensors) > _MOST_ELEMENTS:
        raise TooLarge(f"tensors of more than {_MOST_ELEMENTS:,} elements")
    found, names = meaning(kernel), _names(kernel)
    tensors = dict(zip(names, kernel.tensors, strict=True))
    draw, inputs = _draw(kernel, recipe), [f"torch.manual_seed({recipe.seed})"]
    for name, tensor in tensors.items():
        is_too_fine = recipe.largest != Recipe.largest and tensor.dtype != "float32"
        limit = f".clamp(max={Recipe.largest})" * is_too_fine
        inputs.append(f"{name} = draw({', '.join(map(str, tensor.shape))}){limit}")
    for position, first in sorted(found.run.scalers):
        place = torch_source.region(first, (1, 1), kernel.tile)
        inputs.append(f"{names[position]}{place} = 1  # It scales a reduction.")
    padded = {name: text for name, t in tensors.items() if (text := _in_whole_tiles(name, t))}
    whole = [f"{name}_padded" if name in padded else name for name in names]
    inputs += [f"{name}_padded = {text}  # In whole tiles." for name, text in padded.items()]
    variables: dict[str, Any] = {"torch": torch}
    with torch.random.fork_rng():
        _run([*draw, *inputs], variables)

    contents = [_as_tiles(variables[name], kernel.tile).numpy() for name in whole]
    precision = precision_of(found.outlines, recipe.uses_matrix_unit)
    evaluator = Evaluator(kernel, contents.__getitem__, on_exact_data(precision))
    # Raw reads make the path that a kernel takes depend on its inputs.
    on_these = meaning_on_data(found.outlines, evaluator.element)
    if on_these.violation or on_these.run.flaw or on_these.run.unordered:
        raise Unsupported("a kernel that is wrong in itself on these inputs")
    states = dict.fromkeys(on_these.run.tensors.values())
    written = [state for state in states if state.written]
    checked = written if written and not recipe.checks_inputs else list(states)
    outputs = {
        "expected" + f"_{names[state.position]}" * (len(checked) > 1): state for state in checked
    }
    expected = [f"{name} = {whole[state.position]}.clone()" for name, state in outputs.items()]
    expected += torch_source.assignments(kernel, whole, outputs)
    _run(expected, variables)

    values = {state: torch.tensor(contents[state.position]).double() for state in checked}
    bounds = {state: torch.zeros_like(value) for state, value in values.items()}
    for state, part in in_parts(on_these.run, evaluator, contents.__getitem__):
        values[state][part.written] = torch.tensor(part.value).double()
        if part.bound is not None:
            bounds[state][part.written] = torch.tensor(part.bound).double()
    assertions = []
    for name, state in outputs.items():
        ours = _as_tiles(variables[name], kernel.tile).double()
        distance = _distance(ours, values[state], bounds[state])
        host, inside = names[state.position], torch.zeros(variables[name].shape, dtype=torch.bool)
        *_, rows, columns = 1, *state.tensor.shape
        inside[..., :rows, :columns] = True
        kept = _as_tiles(inside, kernel.tile)
        if host in padded:
            name += f"[..., :{rows}, :{columns}]" if state.tensor.shape[1:] else f"[0, :{columns}]"
        assertions += _assertion(host, name, ours[kept], distance[kept])
    return Expectation(names, draw, inputs, expected, assertions)


def _run(statements: list[str], variables: dict[str, Any]) -> None:
    try:
        exec("\n".join(statements), variables)
    except (AttributeError, IndexError, RuntimeError, TypeError) as error:
        raise Unsupported(f"a result that torch, as we write it, refuses: {error}") from error


def _names(kernel: m.Kernel) -> list[str]:
    own = [
        f"argument{position}" if _OUR_NAMES.fullmatch(tensor.name) else tensor.name
        for position, tensor in enumerate(kernel.tensors)
    ]
    return [own[i if t.same_as is None else t.same_as] for i, t in enumerate(kernel.tensors)]


def _draw(kernel: m.Kernel, recipe: Recipe) -> list[str]:
    """No zeros, which would leave the domain of division and hide a product's other factor."""
    limits = [FORMATS[tensor.dtype].limits for tensor in kernel.tensors]
    is_signed = all(not each or each[0] < 0 for each in limits)
    values = [-3.0, -2.0, -1.0] * is_signed + [1.0, 2.0, recipe.largest]
    return [
        "def draw(*shape):",
        f"    values = torch.tensor({values})",
        "    return values[torch.randint(len(values), shape)]",
    ]


def _in_whole_tiles(name: str, tensor: m.Tensor) -> str:
    """The tensor as the device holds it, or nothing if that is as it stands."""
    *_, rows, columns = 1, *tensor.shape
    amounts = (0, -columns % tensor.tile[1], 0, -rows % tensor.tile[0])
    text = name if tensor.shape[1:] else f"{name}[None]"
    text = f"torch.nn.functional.pad({text}, {amounts})" if any(amounts) else text
    return "" if text == name else text


def _as_tiles(tensor: Tensor, tile: tuple[int, int]) -> Tensor:
    rows, columns = tile
    split = tensor.reshape(-1, rows, tensor.shape[-1] // columns, columns)
    return split.transpose(1, 2).reshape(-1, rows, columns)


def _distance(ours: Tensor, value: Tensor, bound: Tensor) -> Tensor:
    """How far from torch's result a right one may be."""
    is_known, apart = bound.isfinite() & value.isfinite(), (ours - value).abs()
    slack = _TORCH_ERROR * value.masked_fill(~is_known, 0).abs().max()
    if (is_known & ours.isfinite() & (apart > bound + slack)).any():
        raise Unsupported("a result that torch, as we write it, does not give")
    return (apart + bound).masked_fill(~is_known, inf)


def _assertion(host: str, name: str, expected: Tensor, distance: Tensor) -> list[str]:
    defined = expected.isfinite()
    allowed = tolerance(expected[defined], distance[defined])
    within = f"rtol={allowed.rtol:g}, atol={allowed.atol:g}"
    lines = [f"result = ttnn.to_torch({host}_tt).float()"]
    if not defined.all():
        lines.append(f"defined = {name}.isfinite()  # The other elements may be anything.")
    pair = f"result, {name}" if defined.all() else f"result[defined], {name}[defined]"
    if not allowed.excused:
        return [*lines, f"torch.testing.assert_close({pair}, {within})"]
    return [
        *lines,
        f"# On a chip, {allowed.excused} elements have no close result, as near a pole or a step.",
        f"wrong = int((~torch.isclose({pair}, {within})).sum())",
        f'assert wrong <= {allowed.excused}, f"{{wrong}} elements are wrong"',
    ]
