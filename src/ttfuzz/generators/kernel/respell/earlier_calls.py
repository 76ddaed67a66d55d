"""Earlier calls of a kernel's operation. Each differs in one thing that a cache must not forget."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, combinations
from operator import le
from typing import Any

from ttfuzz.generators.choices import Choices, SeededChoices
from ttfuzz.generators.kernel.build.policy import Policy
from ttfuzz.generators.kernel.editing.places import saved_tensors
from ttfuzz.generators.kernel.rewriting import redirected
from ttfuzz.generators.options import OF_RELEASES, OptionPool
from ttfuzz.reference.kernel.language import call_sequence, origins, tree
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.call_sequence import differences
from ttfuzz.reference.kernel.language.captured_call import Sharding
from ttfuzz.reference.kernel.language.formats import another_dtype
from ttfuzz.reference.kernel.meaning import meaning, meaning_or_none, runs_like

# The ways in which a call could differ, of which the first that has a meaning is taken.
_Variation = Callable[[m.Kernel, Choices], Iterator[m.Call]]
_Test = Callable[[m.Kernel], object]
REPEATS = "call-with-other-repeats"
_ODDS_OF_ROW_MAJOR = 0.12
_MOST_NODES = 16


def _call(kernel: m.Kernel, **fields: Any) -> m.Call:
    return m.Call(repeats=call_sequence.repeats_of(kernel), **fields)


def _each_tensor(
    kernel: m.Kernel, change: Callable[[m.Tensor], m.Tensor], only: str = ""
) -> m.Call:
    chosen = (t for t in kernel.tensors if t.same_as is None and only in ("", t.name))
    return _call(kernel, tensors=tuple(map(change, chosen)))


def _other_shape(kernel: m.Kernel, choices: Choices) -> Iterator[m.Call]:
    def doubled(tensor: m.Tensor, axis: int = -1) -> m.Tensor:
        shape = list(tensor.shape)
        shape[max(axis, -len(shape))] *= 2
        return tensor if tensor.sharding else replace(tensor, shape=tuple(shape))

    if kernel.origins and choices.chance(0.7):
        axis = choices.pick((-1, -2))
        yield _each_tensor(kernel, lambda tensor: doubled(tensor, axis))
    yield from (_each_tensor(kernel, doubled, t.name) for t in choices.shuffled(kernel.tensors)[:2])


def _other_dtype(kernel: m.Kernel, _: Choices) -> Iterator[m.Call]:
    yield _each_tensor(kernel, lambda tensor: replace(tensor, dtype=another_dtype(tensor.dtype)))


def _other_memory(kernel: m.Kernel, choices: Choices) -> Iterator[m.Call]:
    def moved(tensor: m.Tensor) -> m.Tensor:
        return replace(tensor, memory="L1" if tensor.memory == "DRAM" else "DRAM", sharding=None)

    yield _each_tensor(kernel, moved, choices.pick(kernel.tensors).name)


def _other_layout(kernel: m.Kernel, choices: Choices) -> Iterator[m.Call]:
    def sharded(tensor: m.Tensor) -> m.Tensor:
        if tensor.sharding or len(tensor.shape) != 2:
            return replace(tensor, sharding=None)
        (rows, columns), (height, width) = m.tile_shape(tensor), tensor.tile
        shard = (-(-rows // 2) * height, columns * width)
        nodes = ((0, 0), (min(rows - 1, 1), 0))
        return replace(tensor, memory="L1", sharding=Sharding("height", shard, (nodes,)))

    small = [t for t in kernel.tensors if t.sharding or m.tile_shape(t)[-1] * t.shape[0] <= 2048]
    for tensor in sorted(choices.shuffled(small), key=lambda t: t.memory != "L1")[:1]:
        yield _each_tensor(kernel, sharded, tensor.name)


def _other_repeats(kernel: m.Kernel, choices: Choices) -> Iterator[m.Call]:
    if call_sequence.repeats_of(kernel):
        yield m.Call()
    for first, second in choices.shuffled(list(combinations(kernel.tensors, 2))):
        if replace(first, name=second.name) == second and first.same_as is None:
            yield m.Call(repeats=((second.name, first.name),))


def _other_grid(kernel: m.Kernel, choices: Choices) -> Iterator[m.Call]:
    x, y = (2, 2) if kernel.grid == kernel.chip.grid else kernel.grid
    for grid in choices.shuffled([(x - 1, y), (x, y - 1), (x + 1, y), (x, y + 1)]):
        if min(grid) > 0 and all(map(le, grid, kernel.chip.grid)):
            yield _call(kernel, grid=grid)


def _other_options(
    kernel: m.Kernel, choices: Choices, pool: OptionPool = OF_RELEASES
) -> Iterator[m.Call]:
    # The first two change the code of most kernels. A cache is likeliest to forget a new one.
    usual = [each for each in pool.changing if each not in pool.declinable]
    new = choices.shuffled([each for each in pool.to_stress if each in usual])
    pairs = (usual[:2], usual[1::-1], choices.shuffled(usual)[:2], *[new[:2]] * 3 * bool(new))
    for option in choices.pick(pairs):
        yield _call(kernel, options=pool.toggled(option, kernel.options))


def _other_capture(kernel: m.Kernel, choices: Choices) -> Iterator[m.Call]:
    found = origins.in_force(kernel)
    for name, value in choices.shuffled(kernel.constants):
        for step in (-1, 1) if found.get(name) in ("factory", "list") else ():
            yield _call(kernel, constants=((name, value + step),))


VARIATIONS: dict[str, _Variation] = {
    "call-with-other-shape": _other_shape,
    "call-with-other-dtype": _other_dtype,
    "call-with-other-memory": _other_memory,
    "call-with-other-layout": _other_layout,
    REPEATS: _other_repeats,
    "call-with-other-grid": _other_grid,
    "call-with-other-options": _other_options,
    "call-with-other-capture": _other_capture,
}


def _varied(
    kernel: m.Kernel,
    kind: str,
    choices: Choices,
    is_allowed: _Test = bool,
    pool: OptionPool = OF_RELEASES,
) -> m.Kernel | None:
    """One that a compiler may refuse only if it may refuse the kernel itself."""
    own = meaning(kernel)
    vary = VARIATIONS[kind]
    for call in (
        _other_options(kernel, choices, pool) if vary is _other_options else vary(kernel, choices)
    ):
        varied = runs_like(call_sequence.as_called(kernel, call), kernel)
        found = meaning_or_none(varied) if varied != kernel else None
        if found and found.writes and set(found.excuses) <= set(own.excuses):
            is_drained = found.leftovers().keys() <= own.leftovers().keys()
            if is_drained and is_allowed(varied):
                return varied
    return None


def with_earlier_calls(
    kernel: m.Kernel, choices: Choices, policy: Policy, is_allowed: _Test
) -> m.Kernel:
    """Of a kernel that has a meaning. Each call is allowed."""
    kinds = choices.shuffled([kind for kind in VARIATIONS if kind in policy])
    if after_repeat := "call-after-repeated-argument" in policy:
        kinds.sort(key=REPEATS.__ne__)
    if kernel.grid == kernel.chip.grid:
        # Each call is run on every node.
        del kinds[1:]
    earlier: list[m.Kernel] = []
    for kind in kinds:
        if varied := _varied(kernel, kind, choices, is_allowed, policy.options):
            # After the kernel's own call, a cache has what it then needs for the repeat too.
            earlier += [kernel] * (kind == REPEATS and not after_repeat) + [varied]
    if "call-with-other-layout" in kinds and choices.chance(_ODDS_OF_ROW_MAJOR):
        # It comes last, since a compiler may refuse it.
        untiled = tuple(replace(t, tile=m.ROW_MAJOR, sharding=None) for t in kernel.tensors)
        later = call_sequence.as_called(kernel, _call(kernel, tensors=untiled))
        if later != kernel and is_allowed(later):
            return _in_turn([*earlier, kernel, later])
    return _in_turn([*(earlier or [kernel]), kernel])


def with_another_call(kernel: m.Kernel, choices: Choices, pool: OptionPool) -> Iterator[m.Kernel]:
    """For a mutant: a new call before the last. Of the other earlier calls, one is kept."""
    *earlier, last = call_sequence.each_call(kernel)
    kind, kept = choices.pick(list(VARIATIONS)), earlier[-1:]
    is_fit = len(last.nodes) <= _MOST_NODES and meaning_or_none(last)
    if is_fit and (varied := _varied(last, kind, choices, pool=pool)):
        kept.insert(choices.integer(0, len(kept)), varied)
        yield _in_turn([*kept, last])


def _in_turn(each: list[m.Kernel]) -> m.Kernel:
    if len({call.grid for call in each}) > 1:
        idioms: frozenset[m.Idiom] = each[-1].idioms - {"auto-grid", "full-grid"}
        idioms |= {"grid-function"}
        each = [runs_like(replace(call, idioms=idioms), call) for call in each]
    return call_sequence.in_turn(each)


def with_like_tensors(kernel: m.Kernel, choices: Choices) -> m.Kernel:
    """Some of an input's loads come from a second tensor like it."""
    saved, ends = saved_tensors(kernel), chain(*map(tree.slices, tree.all_statements(kernel)))
    loads = [tiles for tiles in ends if tiles.tensor not in saved]
    if not loads or call_sequence.repeats_of(kernel):
        return kernel
    kept = choices.pick(loads)
    place, first = next((i, t) for i, t in enumerate(kernel.tensors) if t.name == kept.tensor)
    twin = replace(first, name=f"{first.name}_too")
    new = redirected(kernel, first.name, twin.name, lambda s: s is not kept and choices.chance(0.7))
    return replace(new, tensors=(*new.tensors[: place + 1], twin, *new.tensors[place + 1 :]))


def carried_over(before: m.Kernel, edited: m.Kernel) -> m.Kernel:
    """An edit may replace tensors. The earlier calls then differ in the same ways as they did."""
    has_its_calls = edited.earlier_calls and edited.earlier_calls == before.earlier_calls
    if not has_its_calls or edited.tensors == before.tensors:
        return edited
    *earlier, last = call_sequence.each_call(before)
    kinds = [sorted(differences([call, last])) for call in earlier]
    kernel, choices = replace(edited, earlier_calls=()), SeededChoices()
    if any(REPEATS in each for each in kinds) and not any(_other_repeats(kernel, choices)):
        kernel = with_like_tensors(kernel, choices)
    if not meaning_or_none(kernel):
        return edited
    each = []
    for call, its_kinds in zip(edited.earlier_calls, kinds, strict=True):
        plain = replace(call, tensors=(), repeats=call_sequence.repeats_of(kernel))
        varied = call_sequence.as_called(kernel, plain)
        for kind in its_kinds:
            if meaning_or_none(varied) and kind not in differences([varied, kernel]):
                varied = _varied(varied, kind, choices) or varied
        each.append(varied)
    return call_sequence.in_turn([*each, kernel])
