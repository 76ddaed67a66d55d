"""A kernel under other options or for another chip, which shares its run and expected values."""

from collections.abc import Callable, Iterator

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.features.catalogue import SETTINGS
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, CHIPS
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning, meaning_or_none, with_options
from ttfuzz.reference.kernel.text.printer import asks_for_grid

_DRAWS = 8
# Most options mean nothing to most kernels, so it takes several to get other code.
_ODDS_OF_AN_OPTION, _ODDS_OF_A_SETTING = 0.4, 0.5


def variants(
    kernel: Kernel, choices: Choices, steering: Steering, allows: Callable[[Kernel], bool]
) -> Iterator[Kernel]:
    """None gives a compiler a new reason to refuse, and an illegal kernel has none."""
    found, pool = meaning(kernel), steering.options
    others = [a for a in CHIPS if a != kernel.arch and CHIP_FEATURES[a] not in steering.barred]
    # The first is for the other chip if it fits. A grid that follows the chip takes another run.
    others *= not asks_for_grid(kernel)
    seen = [(kernel.options, {name: getattr(kernel, name) for name in SETTINGS})]
    unwelcome = pool.defaults | pool.declinable.difference(kernel.options)
    groups = [[each for each in group if each not in unwelcome] for group in pool.groups]
    for draw in range(0 if found.violation else _DRAWS):
        options = tuple(
            choices.pick(group) if group[1:] else group[0]
            for group in groups
            if group and choices.chance(_ODDS_OF_AN_OPTION)
        )
        settings = {
            name: choices.pick((True, False)) if choices.chance(_ODDS_OF_A_SETTING) else None
            for name in SETTINGS
        }
        if (options, settings) not in seen:
            seen.append((options, settings))
            arch = others[0] if others and draw < _DRAWS // 2 else kernel.arch
            variant = with_options(kernel, options=options, arch=arch, **settings)
            other = meaning_or_none(variant)
            if other and set(other.excuses) <= set(found.excuses) and allows(variant):
                others = others[1:]
                yield variant
