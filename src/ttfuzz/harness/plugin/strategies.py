"""Each target's generator as a Hypothesis strategy."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.drawing import drawn, stock_of
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.plugin.compiler import Compiler
from ttfuzz.harness.plugin.program import Program
from ttfuzz.harness.records import known_bugs, settings
from ttfuzz.harness.support.mistakes import suggestion
from ttfuzz.harness.targets import registry
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES


def programs(
    target: str,
    *,
    having: Iterable[str] = (),
    without: Iterable[str] = (),
    known: bool | str | Path = True,
    compiler: Compiler | str | Path | None = None,
    arch: str | None = None,
) -> st.SearchStrategy[Program]:
    """Programs with all the features in `having` and none in `without`.

    They avoid the triggers of known bugs: the shipped list, the one in a file, or none for False.
    Given a compiler, they have the options that it offers and no feature that it lacks.
    Kernels are for both chips, unless `arch` names one.
    """
    loaded, wanted, unwanted = registry.load(target), frozenset(having), frozenset(without)
    able = Steering() if compiler is None else _asked(compiler, target)
    features = loaded.all_features | (frozenset() if compiler is None else able.options.features)
    for feature in sorted((wanted | unwanted) - features):
        hint = suggestion(feature, features)
        raise ValueError(f"{loaded.name} has no feature {feature!r}{hint}")
    bugs = known_bugs.load(target, None if known is True else Path(known)) if known else []
    if lacking := wanted & able.barred:
        raise ValueError(
            f"the compiler lacks {', '.join(sorted(lacking))}, or the settings skip it"
        )
    # A strategy does not try the reproducers, and goes by the list's own word.
    triggers = tuple(t for bug in bugs if not bug.entry.fixed_in for t in bug.entry.triggers)
    if arch is not None:
        if arch not in loaded.chips:
            chips = " or ".join(loaded.chips) or "no chip"
            raise ValueError(f"the {loaded.name} target compiles for {chips}, not for {arch!r}")
        unwanted |= {CHIP_FEATURES[chip] for chip in loaded.chips if chip != arch}
    else:
        # The `compiler` fixture may be set to one chip, and then moves each kernel there.
        triggers = tuple(t.difference(CHIP_FEATURES.values()) or t for t in triggers)
    steering = replace(able, missing=able.missing | unwanted, avoid=triggers, wanted=wanted)
    loaded = loaded.knowing(steering.named)
    if not steering.allows(wanted):
        raise ValueError(
            "`having` asks for what `without` or a known bug's trigger rules out; "
            "known=False allows the triggers"
        )

    def generate(choices: Choices) -> Any:
        return loaded.generate(choices, steering)

    def program(model: Any) -> Program:
        return Program(target, model, loaded, steering)

    def fits(model: Any) -> bool:
        return program(model).is_as_asked()

    stock = sorted(stock_of(generate, fits), key=loaded.size) if wanted else []
    if wanted and not stock:
        raise ValueError(
            f"the {loaded.name} generator finds no program that has {', '.join(sorted(wanted))}"
            + (" and avoids `without` and the known bugs' triggers" * bool(unwanted or triggers))
        )
    return drawn(generate, fits, stock).map(program)


def _asked(compiler: Compiler | str | Path, target: str) -> Steering:
    if isinstance(compiler, Compiler):
        return compiler.steering(target)
    with closing(
        Compiler(settings.load(None).overridden(target=target, compiler=str(compiler)))
    ) as named:
        return named.steering(target)


kernels = partial(programs, "kernel")
tosa_programs = partial(programs, "tosa")
ordering_programs = partial(programs, "ordering")
loom_graphs = partial(programs, "loom")
