"""Each target's generator as a Hypothesis strategy."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from ttfuzz.generators.choices import Choices, strategy
from ttfuzz.generators.having import Having
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.support.mistakes import suggestion
from ttfuzz.harness.targets import registry


@dataclass(frozen=True, repr=False)
class Program:
    """A generated program. It prints as its source, which runs with nothing of ttfuzz."""

    target: str
    source: str
    features: frozenset[str]
    model: Any

    def __repr__(self) -> str:
        return f'"""\n{self.source}"""'

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))


def programs(
    target: str,
    *,
    having: Iterable[str] = (),
    without: Iterable[str] = (),
    known: bool | str | Path = True,
) -> st.SearchStrategy[Program]:
    """Programs with all the features in `having` and none in `without`.

    They avoid the triggers of known bugs: the shipped list, the one in a file, or none for False.
    """
    loaded, wanted, unwanted = registry.load(target), frozenset(having), frozenset(without)
    for feature in sorted((wanted | unwanted) - loaded.all_features):
        hint = suggestion(feature, loaded.all_features)
        raise ValueError(f"{loaded.name} has no feature {feature!r}{hint}")
    bugs = known_bugs.load(target, None if known is True else Path(known)) if known else []
    # A strategy has no compiler to try the reproducers on, so it goes by the list's own word.
    triggers = tuple(t for bug in bugs if not bug.entry.fixed_in for t in bug.entry.triggers)
    steering = Steering(unwanted, triggers, wanted)
    loaded = loaded.knowing(steering.named)
    if not steering.allows(wanted):
        raise ValueError(
            "`having` asks for what `without` or a known bug's trigger rules out; "
            "known=False allows the triggers"
        )

    def generate(choices: Choices) -> Any:
        return loaded.generate(choices, steering)

    def fits(model: Any) -> bool:
        features = loaded.features(model)
        return wanted <= features and steering.allows(features)

    def program(model: Any) -> Program:
        return Program(target, loaded.dumps(model), loaded.features(model), model)

    if not wanted:
        return strategy(generate).filter(fits).map(program)
    if (having_them := Having(generate, fits, loaded.smaller_from).strategy()) is None:
        raise ValueError(
            f"the {loaded.name} generator finds no program that has {', '.join(sorted(wanted))}"
            + (" and avoids `without` and the known bugs' triggers" * bool(unwanted or triggers))
        )
    return having_them.map(program)


kernels = partial(programs, "kernel")
tosa_programs = partial(programs, "tosa")
ordering_programs = partial(programs, "ordering")
loom_graphs = partial(programs, "loom")
