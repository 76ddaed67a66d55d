"""The limits of TOSA's level 8K, and where a function goes beyond them.

Only types, counts and attributes are needed, so this holds for operations that we cannot run.
"""

import re
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from ttfuzz.reference.mlir.ir import Function, Op, Region, Value
from ttfuzz.reference.mlir.tosa import ELEMENTWISE, IF, WHILE, Shape

LIMITS = {
    "MAX_NESTING": 6,
    "MAX_RANK": 6,
    "MAX_TENSOR_LIST_SIZE": 64,
    "MAX_LOG2_SIZE": 31,
    "MAX_KERNEL": 8192,
    "MAX_STRIDE": 8192,
    "MAX_SCALE": 256,
}
_RANKED = {
    *ELEMENTWISE,
    *("const", "select", "cast", "mul", "rescale", "clamp", "erf", "sigmoid", "tanh", "argmax"),
    *("arithmetic_right_shift", "logical_left_shift", "logical_right_shift", "pow", "table"),
    *("clz", "cos", "exp", "log", "negate", "reciprocal", "rsqrt", "sin"),
    *(f"reduce_{name}" for name in ("all", "any", "max", "min", "product", "sum")),
    *("concat", "pad", "reshape", "reverse", "slice", "tile", "transpose"),
}
# For each convolution, the axes of its weights that are the kernel's.
_KERNEL_AXES = {
    "conv2d": slice(1, 3),
    "conv3d": slice(1, 4),
    "depthwise_conv2d": slice(0, 2),
    "transpose_conv2d": slice(1, 3),
}
_WINDOWED = {*_KERNEL_AXES, "avg_pool2d", "max_pool2d"}
_OTHERS = {"fft2d", "rfft2d", "matmul", "gather", "scatter", "resize", "custom"}
_SIZED = _RANKED | _WINDOWED | _OTHERS | {"cond_if", "while_loop"}


class Excess(NamedTuple):
    limit: str
    op: Op
    what: str
    # False where the limit can be read either way, so that a validator may accept or refuse.
    is_certain: bool = True

    def __str__(self) -> str:
        return f"a {self.op.name} has {self.what}, and {self.limit} is {LIMITS[self.limit]}"


def excesses(function: Function) -> list[Excess]:
    made_by = {value: op for op in function.all_ops for value in op.results}
    found = list(_of_nesting(function.body, 1))
    for op in function.all_ops:
        if op.name.startswith("tosa."):
            found += (*_of_tensors(op), *_of_lists(op), *_of_windows(op), *_of_scale(op, made_by))
    return found


def exceeded(function: Function) -> frozenset[str]:
    """The limits for which a validator must refuse the function."""
    return frozenset(excess.limit for excess in excesses(function) if excess.is_certain)


def _of_nesting(region: Region, depth: int) -> Iterator[Excess]:
    for op in (op for block in region for op in block.ops):
        is_control = op.name in (IF, WHILE)
        # LLVM counts the function's own body as a level, and so allows one less.
        if is_control and depth >= (most := LIMITS["MAX_NESTING"]):
            yield Excess("MAX_NESTING", op, f"a depth of {depth}", depth > most)
        for inner in op.regions:
            yield from _of_nesting(inner, depth + is_control)


def _form(value: Value) -> tuple[Shape, int]:
    """The shape and the bytes of an element, or nothing of what is not a static tensor."""
    match = re.fullmatch(r"tensor<((?:\d+x)*)(?:[su]?i|b?f)(\d+)\w*>", value.type)
    if not match:
        return (), 0
    return tuple(map(int, match[1].split("x")[:-1])), max(int(match[2]) // 8, 1)


def _of_tensors(op: Op) -> Iterator[Excess]:
    name = op.name.removeprefix("tosa.")
    for shape, width in dict.fromkeys(map(_form, (*op.operands, *op.results))):
        if len(shape) > LIMITS["MAX_RANK"]:
            yield Excess("MAX_RANK", op, f"a tensor of rank {len(shape)}", name in _RANKED)
        if (size := prod(shape) * width) >> LIMITS["MAX_LOG2_SIZE"]:
            yield Excess("MAX_LOG2_SIZE", op, f"a tensor of {size:,} bytes", name in _SIZED)


def _of_lists(op: Op) -> Iterator[Excess]:
    if op.name in (IF, WHILE, "tosa.concat", "tosa.custom"):
        longest = max(len(op.operands) - (op.name == IF), len(op.results))
        # The TOSA reference model counts a condition among the inputs, and LLVM does not.
        if max(longest, len(op.operands)) > (most := LIMITS["MAX_TENSOR_LIST_SIZE"]):
            yield Excess("MAX_TENSOR_LIST_SIZE", op, f"a list of {longest} tensors", longest > most)


def _of_windows(op: Op) -> Iterator[Excess]:
    name, extents, strides = op.name.removeprefix("tosa."), [], []
    if name in _WINDOWED:
        extents = [n for key in ("kernel", "pad", "out_pad") for n in op.integers(key)]
        strides = op.integers("stride")
    if name in _KERNEL_AXES and len(op.operands) > 1:
        kernel = _form(op.operands[1])[0][_KERNEL_AXES[name]]
        dilation = op.integers("dilation") or [1] * len(kernel)
        extents += [size * step for size, step in zip(kernel, dilation, strict=False)]
    elif name in ("fft2d", "rfft2d") and op.operands:
        extents += _form(op.operands[0])[0][1:]
    for limit, what, numbers in (
        ("MAX_KERNEL", "a kernel or padding", extents),
        ("MAX_STRIDE", "a stride", strides),
    ):
        if max(numbers, default=0) > LIMITS[limit]:
            yield Excess(limit, op, f"{what} of {max(numbers)}")


def _of_scale(op: Op, made_by: dict[Value, Op]) -> Iterator[Excess]:
    if op.name != "tosa.resize":
        return
    source = made_by.get(op.operands[1]) if len(op.operands) > 1 else None
    scale = source.integers("values") if source else op.integers("scale")
    for over, under in zip(scale[::2], scale[1::2], strict=False):
        if under > 0 and over // under > LIMITS["MAX_SCALE"]:
            yield Excess("MAX_SCALE", op, f"a scale of {over}/{under}")
