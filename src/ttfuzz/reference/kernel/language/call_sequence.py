"""Several calls of one operation. A kernel is the last of them, and says how the others differ."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins
from ttfuzz.reference.kernel.language.memo import known_of, remembered


def each_call(kernel: m.Kernel) -> list[m.Kernel]:
    """In order, each as it would be if it were the only one."""
    return [*_calls(kernel)] if kernel.earlier_calls else [kernel]


@remembered
def _calls(kernel: m.Kernel) -> list[m.Kernel]:
    last = replace(kernel, earlier_calls=())
    return [*(as_called(last, call) for call in kernel.earlier_calls), last]


def in_turn(calls: Sequence[m.Kernel]) -> m.Kernel:
    """The inverse of `each_call`. What is known of the calls is not worked out again."""
    *earlier, last = calls
    if not earlier and not last.earlier_calls:
        return last
    kernel = replace(last, earlier_calls=tuple(_difference(call, last) for call in earlier))
    pairs = zip(calls, _calls(kernel), strict=True)
    known_of(kernel)[_calls] = [given if given == own else own for given, own in pairs]
    return kernel


def up_to_each_call(kernel: m.Kernel) -> list[m.Kernel]:
    """Each call, with those before it."""
    calls = each_call(kernel)
    return [*(in_turn(calls[:count]) for count in range(1, len(calls))), kernel]


def as_called(kernel: m.Kernel, call: m.Call) -> m.Kernel:
    """What the call names and the kernel no longer has is passed over."""
    others, repeats = {tensor.name: tensor for tensor in call.tensors}, dict(call.repeats)
    tensors: list[m.Tensor] = []
    for tensor in kernel.tensors:
        first = next((i for i, t in enumerate(tensors) if t.name == repeats.get(tensor.name)), None)
        form = others.get(tensor.name, tensor) if first is None else tensors[first]
        tensors.append(replace(form, name=tensor.name, same_as=first))
    grid, constants, given = call.grid or kernel.grid, dict(kernel.constants), dict(call.constants)
    before, now = origins.sizes(kernel.grid, kernel.tensors), origins.sizes(grid, tuple(tensors))
    for name, origin in origins.in_force(kernel).items():
        if not isinstance(origin, str):
            constants[name] += origins.value_of(origin, before | now)
            constants[name] -= origins.value_of(origin, before)
        elif origin != "global":
            constants[name] = given.get(name, constants[name])
    return replace(
        kernel,
        grid=grid,
        tensors=tuple(tensors),
        constants=tuple(constants.items()),
        options=kernel.options if call.options is None else call.options,
    )


def repeats_of(kernel: m.Kernel) -> tuple[tuple[str, str], ...]:
    tensors = kernel.tensors
    return tuple((t.name, tensors[t.same_as].name) for t in tensors if t.same_as is not None)


# The features that say what calls differ in, each with the part of a call that shows it.
DIFFERENCES: dict[str, Callable[[m.Kernel], object]] = {
    "call-with-other-shape": lambda call: [tensor.shape for tensor in call.tensors],
    "call-with-other-dtype": lambda call: [tensor.dtype for tensor in call.tensors],
    "call-with-other-memory": lambda call: [tensor.memory for tensor in call.tensors],
    "call-with-other-layout": lambda call: [(t.tile, t.sharding) for t in call.tensors],
    "call-with-other-repeats": repeats_of,
    "call-with-other-grid": lambda call: call.grid,
    "call-with-other-options": lambda call: call.options,
    "call-with-other-capture": lambda call: [
        value for name, value in call.constants if isinstance(dict(call.origins).get(name), str)
    ],
}


def differences(calls: Sequence[m.Kernel]) -> set[str]:
    return {
        name
        for name, part in DIFFERENCES.items()
        if any(part(one) != part(other) for one, other in pairwise(calls))
    }


def _difference(call: m.Kernel, last: m.Kernel) -> m.Call:
    usual, given = [replace(tensor, same_as=None) for tensor in last.tensors], dict(last.origins)
    return m.Call(
        tensors=tuple(t for t in call.tensors if t.same_as is None and t not in usual),
        repeats=repeats_of(call),
        grid=None if call.grid == last.grid else call.grid,
        options=None if call.options == last.options else call.options,
        constants=tuple(
            pair
            for pair in call.constants
            if pair not in last.constants and isinstance(given.get(pair[0]), str)
        ),
    )
