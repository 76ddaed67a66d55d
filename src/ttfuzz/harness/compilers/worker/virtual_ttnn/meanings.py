"""What operations compute, where ttnn ships no golden function or one that differs from the chip.

Each takes torch tensors, and the arguments of ttnn's operation under their own names.
"""

import builtins
import functools
from collections.abc import Callable
from typing import Any

import torch
import ttnn
from torch import Tensor
from torch.nn import functional

from .patching import NotModelled

_BINARY = ("add", "subtract", "multiply", "maximum", "minimum", "fmod", "remainder")


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def meaning(
        input_tensor: Tensor, dim: Any = None, keepdim: bool = False, *, scalar: float = 1
    ) -> Tensor:
        dims = tuple(range(input_tensor.dim())) if dim is None else dim
        return reduce(input_tensor * scalar, dim=dims, keepdim=keepdim)

    return meaning


def _activated(values: Tensor, activations: Any) -> Tensor:
    for activation in activations or ():
        if not isinstance(activation, str) and "param" in repr(activation):
            raise NotModelled(f"an activation with a parameter, {activation}")
        values = ttnn.operations.activations.get_golden_function_for_activation(activation)(values)
    return values


def _binary(combine: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def meaning(
        input_tensor_a: Tensor,
        input_tensor_b: Any,
        *,
        activations: Any = None,
        input_tensor_a_activations: Any = None,
        input_tensor_b_activations: Any = None,
    ) -> Tensor:
        left = _activated(input_tensor_a, input_tensor_a_activations)
        right = _activated(torch.as_tensor(input_tensor_b), input_tensor_b_activations)
        return _activated(combine(left, right), activations)

    return meaning


def _slice(
    input_tensor: Tensor, slice_start: Any, slice_end: Any, slice_step: Any = None
) -> Tensor:
    if any(end > size for end, size in zip(slice_end, input_tensor.shape, strict=False)):
        raise RuntimeError(f"a slice ends at {list(slice_end)}, past {list(input_tensor.shape)}")
    steps = [1] * len(slice_start) if slice_step is None else slice_step
    return input_tensor[tuple(map(builtins.slice, slice_start, slice_end, steps))]


def _pad(input_tensor: Tensor, padding: Any, value: float) -> Tensor:
    widths = [width for pair in reversed(padding) for width in pair]
    return functional.pad(input_tensor, widths, value=value)


def _linear(
    input_tensor_a: Tensor,
    input_tensor_b: Tensor,
    *,
    bias: Tensor | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    activation: Any = None,
    program_config: Any = None,
) -> Tensor:
    left = input_tensor_a.mT if transpose_a else input_tensor_a
    result = left @ (input_tensor_b.mT if transpose_b else input_tensor_b)
    if bias is not None:
        result = result + bias
    activation = getattr(program_config, "fused_activation", None) or activation
    return _activated(result, activation and [activation])


def _norm(
    input_tensor: Tensor,
    *,
    centred: bool,
    epsilon: float = 1e-12,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    residual_input_tensor: Tensor | None = None,
) -> Tensor:
    values = input_tensor if residual_input_tensor is None else input_tensor + residual_input_tensor
    if centred:
        values = values - values.mean(-1, keepdim=True)
    values = values * torch.rsqrt(values.square().mean(-1, keepdim=True) + epsilon)
    # A weight is one row, which may be folded or padded to tiles.
    if weight is not None:
        values = values * weight.flatten()[: values.shape[-1]]
    return values if bias is None else values + bias.flatten()[: values.shape[-1]]


def _attention(
    input_tensor_q: Tensor,
    input_tensor_k: Tensor,
    input_tensor_v: Tensor,
    *,
    attn_mask: Tensor | None = None,
    is_causal: bool = True,
    scale: float | None = None,
) -> Tensor:
    if is_causal and attn_mask is not None:
        raise NotModelled("attention that is causal and has a mask too")
    operands = (input_tensor_q, input_tensor_k, input_tensor_v)
    return functional.scaled_dot_product_attention(
        *operands, attn_mask, is_causal=is_causal, scale=scale, enable_gqa=True
    )


def _upsample(input_tensor: Tensor, scale_factor: Any, *, mode: str = "nearest") -> Tensor:
    channels_first = input_tensor.permute(0, 3, 1, 2)
    factor = scale_factor if isinstance(scale_factor, (int, float)) else tuple(scale_factor)
    return functional.interpolate(channels_first, scale_factor=factor, mode=mode).permute(
        0, 2, 3, 1
    )


def _embedding(input_tensor: Tensor, weight: Tensor, *, padding_idx: Any = None) -> Tensor:
    return weight.reshape(weight.shape[-2:])[input_tensor.long()]


MEANINGS: dict[str, Callable[..., Any]] = {
    "sum": _reduction(torch.sum),
    "mean": _reduction(torch.mean),
    "max": _reduction(torch.amax),
    "min": _reduction(torch.amin),
    **{name: _binary(getattr(torch, name)) for name in _BINARY},
    **{f"{name}_": _binary(getattr(torch, name)) for name in ("add", "subtract", "multiply")},
    "reciprocal": lambda input_tensor: input_tensor.reciprocal(),
    "acos": lambda input_tensor: input_tensor.acos(),
    "asin": lambda input_tensor: input_tensor.asin(),
    "leaky_relu": lambda input_tensor, negative_slope=0.01: functional.leaky_relu(
        input_tensor, negative_slope
    ),
    "swiglu": lambda input_tensor, dim=-1: ttnn.swiglu.golden_function(input_tensor, dim),
    "topk": lambda input_tensor, k, dim=-1, largest=True, sorted=True: input_tensor.topk(
        k, dim, largest, sorted
    ),
    "cumsum": lambda input, dim: input.cumsum(dim),
    "softmax": lambda input_tensor, dim=-1: input_tensor.softmax(dim),
    "softmax_in_place": lambda input_tensor, dim=-1: input_tensor.softmax(dim),
    "tril": lambda input_tensor, diagonal=0: input_tensor.tril(diagonal),
    "triu": lambda input_tensor, diagonal=0: input_tensor.triu(diagonal),
    "where": lambda predicate, true_value, false_value: torch.where(
        predicate != 0, true_value, false_value
    ),
    "matmul": _linear,
    "linear": _linear,
    "layer_norm": functools.partial(_norm, centred=True),
    "rms_norm": functools.partial(_norm, centred=False),
    "transformer.scaled_dot_product_attention": _attention,
    "embedding": _embedding,
    "upsample": _upsample,
    "slice": _slice,
    "pad": _pad,
    "transpose": lambda input_tensor, dim1, dim2: input_tensor.transpose(dim1, dim2),
    "permute": lambda input_tensor, dims: input_tensor.permute(tuple(dims)),
    "concat": lambda tensors, dim=0: torch.cat(tensors, dim),
    "stack": lambda input_tensors, dim: torch.stack(input_tensors, dim),
    "split": lambda input_tensor, split_size, dim=0: list(input_tensor.split(split_size, dim)),
    "chunk": lambda input_tensor, chunks, dim: list(input_tensor.chunk(chunks, dim)),
    "repeat": lambda input_tensor, repeat_dims: input_tensor.repeat(tuple(repeat_dims)),
    "expand": lambda input_tensor, output_shape: input_tensor.expand(tuple(output_shape)),
    "gather": lambda input, dim, index: input.gather(dim, index.long()),
    # A mesh of one device has nothing to exchange.
    "all_reduce": lambda input_tensor, cluster_axis=None, topology=None: input_tensor,
    "all_gather": lambda input_tensor, dim, cluster_axis=None, topology=None: input_tensor,
}
