"""The options that a run draws, from what its compiler and its baseline offer."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ttfuzz.generators.options import OptionPool
from ttfuzz.harness.compilers.options import Offer, Option
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.target import Target
from ttfuzz.reference.kernel.language.options import RELEASED, feature_of, named_in

P = TypeVar("P")


def settled(offer: Offer, baseline: Offer | None = None) -> Offer:
    """With what is new marked. The settings may name an option that only the baseline has."""
    shared = (baseline or offer).mistakes
    if mistakes := [text for entry, text in offer.mistakes.items() if entry in shared]:
        raise SetupError(*mistakes)
    if baseline is None:
        return offer
    old = {each for option in baseline.options for each in option.spellings}
    old_defaults = {option.default for option in baseline.options}

    def marked(option: Option) -> Option:
        changed = old_defaults.intersection(option.values)
        new = (each for each in option.spellings if each not in old or each in changed)
        return replace(option, new=tuple(new))

    return replace(offer, options=tuple(map(marked, offer.options)))


def pool_of(offer: Offer, baseline: Offer | None = None) -> OptionPool:
    """What is drawn for the baseline is drawn too if it is lost, since that is to be found."""
    groups = defaultdict[str, list[str]](list)
    for option in offer.options:
        groups[option.group] += option.drawn
    kept = {s for each in offer.options for s in each.spellings if s not in each.unjudgeable}
    olds = baseline.options if baseline else ()
    lost = (s for each in olds for s in each.drawn if s not in kept and s != each.default)
    return OptionPool(
        tuple(map(tuple, filter(None, groups.values()))),
        frozenset(each.default for each in offer.options),
        frozenset(s for each in offer.options for s in each.declinable),
        tuple(s for each in offer.options for s in each.new if s in each.drawn),
    ).including(lost)


def variants(target: Target[P], program: P, pool: OptionPool) -> dict[str, P]:
    """The program under each other option, by the spelling of what differs."""
    under = {
        each: target.with_options(program, partial(pool.added, each)) for each in pool.changing
    }
    own = target.features(program)
    others = {each: other for each, other in under.items() if feature_of(each) not in own}
    return {**others, **target.option_variants(program)}


def in_refusals(findings: Iterable[Finding]) -> set[str]:
    """The options that they need, of those that the reference knows nothing about."""
    reduced = (each for each in findings if each.reduction == "complete" and not each.known_as)
    own = (each for each in reduced if each.baseline_lacks or not each.baseline)
    return {option for each in own for option in named_in(each.features)}.difference(RELEASED)
