"""ttnn's ordinary operations, computed by torch in float32 and rounded once to the result's format.

Most take their meaning from the golden functions that ttnn ships. Those pass over arguments that
they do not know, so such an argument is refused here, unless it cannot change a value.
"""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
import ttnn

from .collectives import COLLECTIVES
from .meanings import MEANINGS
from .patching import NotModelled, namespaces, refuse_options, refuser, replace
from .spreading import on_each_chip
from .tensor import Tensor

# They choose how the chip does the work, and at most how precisely.
_HINTS = (
    *("compute_kernel_config", "core_grid", "program_config", "sub_core_grids", "use_multicore"),
    *("fast_and_approximate_mode", "use_legacy", "numeric_stable", "num_links"),
)
_OUTPUTS = ("output_tensor", "optional_output_tensor")
_INDICES = {"argmax": "uint32", "topk": "uint16"}
# Their golden functions want arguments in another form than the operations take.
_UNFIT = ("bitcast", "bcast", "group_norm", "conv2d", "complex_tensor")
_OPERATORS = {
    "add": "add",
    "radd": "add",
    "sub": "subtract",
    "rsub": "rsub",
    "neg": "neg",
    "mul": "multiply",
    "rmul": "multiply",
    "truediv": "divide",
    "rtruediv": "rdiv",
    **{name: name for name in ("matmul", "eq", "ne", "gt", "ge", "lt", "le")},
}


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(item)


def _widened(value: Any, with_padding: bool = False) -> Any:
    if isinstance(value, Tensor):
        values = value.read(with_padding)
        return values.float() if values.is_floating_point() else values.long()
    if isinstance(value, ttnn.Shape):
        return tuple(value)
    if type(value) in (list, tuple):
        return type(value)(_widened(item, with_padding) for item in value)
    return value


def _known_options(
    name: str, meaning: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> dict[str, Any]:
    parameters = inspect.signature(meaning).parameters.values()
    if len(arguments) > sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters):
        raise NotModelled(f"ttnn.{name} with {len(arguments)} arguments by position")
    known = {p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    unknown = {key: value for key, value in options.items() if key not in (*known, *_HINTS)}
    refuse_options(f"ttnn.{name}", unknown)
    return {key: value for key, value in options.items() if key in known}


@on_each_chip
def _compute(name: str, meaning: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    output = next(filter(None, [options.pop(key, None) for key in _OUTPUTS]), None)
    form = {key: options.pop(key, None) for key in ("dtype", "layout", "memory_config")}
    operands = list(_tensors([*arguments, *options.values()]))
    if not operands:
        raise TypeError(f"ttnn.{name} takes ttnn tensors")
    if name != "slice" and not all(operand.placed_on for operand in operands):
        raise RuntimeError(f"the tensors of ttnn.{name} must be on the device")
    if name.endswith(("_", "_in_place")):
        output = operands[0]
    known = _known_options(name, meaning, arguments, options)

    def apply(with_padding: bool) -> Any:
        named = {key: _widened(value, with_padding) for key, value in known.items()}
        return meaning(*_widened(arguments, with_padding), **named)

    try:
        values = apply(False)
    except (TypeError, KeyError, AttributeError, NameError) as error:
        raise NotModelled(f"ttnn.{name} with these arguments ({error})") from error
    if output:
        if output.paging.shape != values.shape:
            raise RuntimeError(f"ttnn.{name} gives {tuple(values.shape)}, not {output.shape}")
        _fill(output, values, apply)
        return output
    if name in ("embedding", "where") and operands[1:]:
        form["dtype"] = form["dtype"] or operands[1].dtype
    if name in ("div", "divide") and values.is_floating_point():
        is_integer = not operands[0].paging.held_as.is_floating_point
        form["dtype"] = form["dtype"] or (ttnn.float32 if is_integer else None)
    if name in ("matmul", "linear"):
        form["memory_config"] = form["memory_config"] or ttnn.DRAM_MEMORY_CONFIG
    return _result(name, values, operands[0], form, apply)


def _fill(result: Tensor, values: torch.Tensor, apply: Callable[[bool], Any]) -> None:
    """A chip works on whole tiles. Where that gives the same result, it gives the padding too."""
    in_whole_tiles = None
    if result.paging.has_padding:
        with contextlib.suppress(Exception):  # The operation has no meaning on padded operands.
            whole = apply(True)
            inner = whole[tuple(map(slice, (1,) * (whole.dim() - values.dim()) + values.shape))]
            is_same = torch.allclose(inner.float(), values.float(), 1e-3, 1e-4, equal_nan=True)
            in_whole_tiles = whole if is_same and whole.shape == result.paging.padded else None
    result.write_result(values, in_whole_tiles)


def _result(
    name: str, values: Any, like: Tensor, form: dict[str, Any], apply: Callable[[bool], Any]
) -> Any:
    if isinstance(values, (list, tuple)):
        return [_result(name, part, like, form, apply) for part in values]
    if not isinstance(values, torch.Tensor) or values.is_complex():
        raise NotModelled(f"the result of ttnn.{name}")
    if name in _INDICES and not values.is_floating_point():
        fits = values.numel() == 0 or int(values.max()) <= 0xFFFF
        form = form | {"dtype": getattr(ttnn, _INDICES[name] if fits else "uint32")}
    config = form["memory_config"] or like.memory_config()
    if config.is_sharded() and not (config.shard_spec or config.nd_shard_spec):
        config = like.memory_config()
    if config == like.memory_config() and like.is_sharded() and values.shape != like.paging.shape:
        raise NotModelled(f"the shards that ttnn.{name} chooses; give it a memory_config")
    result = like.but(shape=values.shape, **form | {"memory_config": config})
    _fill(result, values, apply)
    return result


@on_each_chip
def _reshape(
    input_tensor: Tensor, shape: Any, *more: Any, memory_config: Any = None, **options: Any
) -> Tensor:
    refuse_options("ttnn.reshape", {k: v for k, v in options.items() if k not in _HINTS})
    if more and not isinstance(shape, int):
        raise NotModelled("ttnn.reshape to a padded shape")
    sizes = [shape, *more] if isinstance(shape, int) else list(shape)
    volume, given = input_tensor.logical_volume(), abs(math.prod(sizes))
    sizes = [volume // given if size == -1 else size for size in sizes]
    if math.prod(sizes) != volume:
        raise RuntimeError(f"a tensor of {input_tensor.shape} cannot be reshaped to {sizes}")
    # Where ttnn makes a view, a kernel that writes one tensor changes the other too.
    if memory_config in (None, input_tensor.memory_config()) and (
        view := input_tensor.view_as(sizes)
    ):
        return view
    result = input_tensor.but(shape=sizes, memory_config=memory_config)
    result.write_result(input_tensor.read().reshape(sizes))
    return result


def _view(input_tensor: Tensor, *shape: Any) -> Tensor:
    view = _reshape(input_tensor, *shape)
    if view.buffer is not input_tensor.buffer:
        raise RuntimeError(f"a tensor of {input_tensor.shape} has no view of {view.shape}")
    return view


def _squeeze(input_tensor: Tensor, dim: Any = None) -> Tensor:
    blank = torch.empty(()).expand(input_tensor.paging.shape)
    return _reshape(input_tensor, (blank.squeeze() if dim is None else blank.squeeze(dim)).shape)


def _unsqueeze(input_tensor: Tensor, dim: int) -> Tensor:
    blank = torch.empty(()).expand(input_tensor.paging.shape)
    return _reshape(input_tensor, blank.unsqueeze(dim).shape)


def _unsqueeze_to_4d(tensor: Tensor) -> Tensor:
    return _reshape(tensor, (1,) * (4 - len(tensor.shape)) + tensor.paging.shape)


def _index(tensor: Tensor, index: Any) -> Any:
    return _compute("slice", lambda values: values[index], tensor)


def _operator(name: str) -> Callable[..., Any]:
    def method(tensor: Tensor, *operands: Any) -> Any:
        if not all(isinstance(operand, (Tensor, int, float)) for operand in operands):
            return NotImplemented
        return getattr(ttnn, name)(tensor, *operands)

    return method


def install() -> None:
    replace(
        {
            "reshape": _reshape,
            "view": _view,
            "squeeze": _squeeze,
            "unsqueeze": _unsqueeze,
            "unsqueeze_to_4D": _unsqueeze_to_4d,
        }
    )
    kinds = (ttnn.decorators.FastOperation, ttnn.decorators.Operation)
    operations = {id(v): v for names in namespaces() for v in names.values() if type(v) in kinds}
    for operation in operations.values():
        name = operation.python_fully_qualified_name.removeprefix("ttnn.")
        is_unfit = name in _UNFIT or name.endswith(("_bw", "_partial", "pool2d"))
        meaning = MEANINGS.get(name) or (None if is_unfit else operation.golden_function)
        # The object stays, since programs ask it for its golden function.
        operation.function = COLLECTIVES.get(name) or (
            functools.partial(_compute, name, meaning) if meaning else refuser(f"ttnn.{name}")
        )
    methods = {f"__{symbol}__": _operator(name) for symbol, name in _OPERATORS.items()}
    for name, method in (methods | {"__getitem__": _index, "reshape": _reshape}).items():
        setattr(Tensor, name, method)
