"""A kernel's source, compiled for another chip."""

from dataclasses import replace

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.call_sequence import as_called, each_call, in_turn, repeats_of
from ttfuzz.reference.kernel.language.chips import CHIPS, Arch
from ttfuzz.reference.kernel.meaning import meaning_or_none, runs_like
from ttfuzz.reference.kernel.text.printer import asks_for_grid


def on_chip(kernel: m.Kernel, arch: Arch) -> m.Kernel | None:
    """None if it does not fit there: a compiler would have a new reason to refuse it."""
    if kernel.arch == arch:
        return kernel
    calls = each_call(kernel)
    moved = [replace(call, arch=arch) for call in calls]
    if asks_for_grid(kernel):
        grid = CHIPS[arch].grid
        moved = [as_called(call, m.Call(repeats=repeats_of(call), grid=grid)) for call in moved]
    other = in_turn([*map(runs_like, moved, calls)])
    for old, new in zip(map(meaning_or_none, calls), map(meaning_or_none, moved), strict=True):
        if not (old and new and set(new.excuses) <= set(old.excuses)):
            return None
    return other
