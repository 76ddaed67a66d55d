"""Which of a compiler's options are drawn, and what a refusal under one of them means.

No option may change a result, so each is drawn unless its own name, type or help casts doubt on
that. The settings have the last word.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ttfuzz.generators.kernel.fixed.specimens import idiom_specimens, specimens
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.options import Offer, Option
from ttfuzz.harness.support.mistakes import suggestion
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.probes import Probes
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.language.options import (
    RELEASED,
    feature_of,
    flag_of,
    spellings_in,
    stem,
)
from ttfuzz.reference.kernel.text.printer import script

_UNSAFE, _BUDGET, _REFUSES = "unsafe", "a budget", "it may refuse kernels"
_LEAVES_WORK = "it leaves work to the kernel"
# For each doubt: the words of a name or a value that cast it, and those of a clause of the help.
_DOUBTS = {
    _UNSAFE: (
        "unsafe|unsound|unchecked|assume|trust",
        r"^((?!\b(when|unless|if|where|never|not|no|otherwise|would)\b).)*\b(unsafe|unsound)\b"
        r"|^(trust|assume)\b|\bmay (\w+ )?(wrong|incorrect|undefined|hang|deadlock|corrupt)",
    ),
    "it changes results": (
        r"approx\w*|fast-math|lossy|fidelity",
        r"\b(may|can|will) (change|alter|affect) (the |numerical )*(results|numerics|accuracy)"
        r"|\bresults (may|can|will) (differ|change)|\b(less|lower|reduced) (accura|precis)"
        r"|\b(cost|expense) of (accuracy|precision)",
    ),
    _LEAVES_WORK: (
        "manual",
        r"\b(program|user|kernel|caller|author)s? (must|suppl|provides?\b|(is|are) responsible)",
    ),
    "for debugging": (
        r"debug|dump|verbose|profil\w+|timing|stats|report|ttl-(print|trace|log|help|version)",
        r"\bfor debugging\b|\bdebug(ging)?[ -](only|aid)\b|^(print|dump|debug)\b",
    ),
    _BUDGET: ("budget", r"^(override|set)\b.*\bbudget\b"),
    _REFUSES: (
        "werror|forbid|require",
        r"^(error|fail|reject|refuse|forbid)s?\b|\b(emit|raise|report|give|is)s? an? (\S+ )?"
        r"(error|diagnostic)|\b(is|are) (rejected|refused)|\bcompil\w+ (fails|errors|rejects)"
        r"|\bnot yet supported|\b(requires|only with) `?--",
    ),
}
_CLAUSE = re.compile(r"[.;:,]\s|[()]")
_TRIED = ("store", "op:add", "op:reduce_sum", "is-active")


def _named_doubt(word: str) -> str:
    found = (d for d, (words, _) in _DOUBTS.items() if re.search(rf"\b({words})\b", word.lower()))
    return next(found, "")


def doubt_about(option: Option) -> str:
    if not {*option.spellings}.isdisjoint(RELEASED):
        return ""  # The reference knows what it means, and what it lets a compiler refuse.
    clauses = [clause.strip() for clause in _CLAUSE.split(option.help.lower())]
    said = (d for d, (_, words) in _DOUBTS.items() if any(re.search(words, c) for c in clauses))
    by_type = "hidden from the help" if option.is_hidden else ""
    by_type = f"it takes any {option.takes}" if option.takes else by_type
    # The help of an option with several values may speak of only one.
    is_of_a_value = any(_named_doubt(value.partition("=")[2]) for value in option.values)
    return _named_doubt(option.name) or ("" if is_of_a_value else next(said, "")) or by_type


class Options:
    def __init__(self, compiler: Compiler, probes: Probes, setup: Setup) -> None:
        self._compiler, self._probes = compiler, probes
        self._settings = {
            key: sorted(each for entry in getattr(setup, key) for each in spellings_in(entry))
            for key in ("draw_options", "skip_options", "declinable_options")
        }

    @cached_property
    def offer(self) -> Offer:
        """By what the compiler and the settings say, with no kernel tried."""
        offer = self._compiler.options
        options = offer.options or tuple(self._undiscovered())
        mistakes = {
            f"{key} {entry}": f"`{key}` in the settings has {entry!r}, but {mistake}."
            for key, entries in self._settings.items()
            for entry in entries
            if (mistake := self._mistake(entry, key, options))
        }
        return Offer(tuple(map(self._decided, options)), offer.error, mistakes)

    def _undiscovered(self) -> Iterator[Option]:
        named = self._settings["draw_options"] + self._settings["declinable_options"]
        for each in dict.fromkeys((*RELEASED, *named)):
            if not self._lacks(each):
                yield Option(flag_of(each), (flag_of(each),), stem(each), values=(each,))

    def _lacks(self, spelling: str) -> bool:
        return bool(self._probes.lacking([feature_of(spelling)]))

    def _mistake(self, entry: str, key: str, options: Sequence[Option]) -> str:
        if not (option := next((each for each in options if flag_of(entry) in each.flags), None)):
            hint = suggestion(flag_of(entry), {flag for each in options for flag in each.flags})
            return f"the compiler has no such option{hint}"
        if entry in option.flags:
            has_value = key == "skip_options" or self._named(option, "draw_options")
            return (
                f"it needs a value, as in '{entry}=...'" if option.takes and not has_value else ""
            )
        if not self._lacks(entry):
            return ""
        if option.takes:
            return "the compiler refuses the simplest kernel with that value"
        return f"that option is one of {', '.join(option.spellings)}"

    def _named(self, option: Option, key: str, all_values: Sequence[str] = ()) -> list[str]:
        """The values that a setting names. An entry with no value stands for them all."""
        entries = [each for each in self._settings[key] if flag_of(each) in option.flags]
        valued = [each for each in entries if each not in option.flags and not self._lacks(each)]
        return valued if {*entries}.isdisjoint(option.flags) else [*all_values, *valued]

    def _decided(self, option: Option) -> Option:
        asked = self._named(option, "draw_options", option.values)
        declinable = self._named(option, "declinable_options", asked or option.values)
        skipped = self._named(option, "skip_options", (*option.spellings, *asked, *declinable))
        doubt = doubt_about(option)
        doubts = {each: doubt or _named_doubt(each.partition("=")[2]) for each in option.values}
        doubt = doubt or next(filter(None, doubts.values()), "")
        chosen = [*(asked or (each for each in doubts if not doubts[each])), *declinable]
        chosen += [option.default] if chosen and option.default else []
        drawn = tuple(each for each in dict.fromkeys(chosen) if each not in skipped)
        may_refuse = drawn if doubt in (_BUDGET, _REFUSES) else declinable
        declinable = [each for each in may_refuse if each != option.default]
        option = replace(option, doubt=doubt, drawn=drawn, declinable=tuple(declinable))
        why_not = "by the settings" if asked or skipped else doubt
        return replace(option, why_not=why_not if option.undrawn else "")

    def tried(self, judge: Callable[[Sequence[Kernel]], list[Judgement]]) -> Offer:
        """Without the values under which simple kernels cannot be judged: they would eat a run."""
        offer = self.offer
        unfamiliar = [
            each
            for option in offer.options
            for each in option.drawn
            if each not in (*RELEASED, option.default)
        ]
        if not unfamiliar:
            return offer
        plain = [(specimens() | idiom_specimens())[name] for name in _TRIED]
        plain = [kernel for kernel, seen in zip(plain, judge(plain), strict=True) if seen.compared]
        judged = iter(judge([replace(k, options=(each,)) for each in unfamiliar for k in plain]))
        causes = {}
        for each in unfamiliar:
            seen = [next(judged) for _ in plain]
            unjudged = [j.symptom for j in seen if not (j.verdict.is_judged or j.refusal)]
            if 2 * len(unjudged) > len(plain) and not any(j.verdict.is_bug for j in seen):
                causes[each] = unjudged[0]
        return replace(offer, options=tuple(_without(each, causes) for each in offer.options))

    def _of(self, kernel: Kernel) -> Iterator[tuple[str, Option | None]]:
        """Those that the reference does not know."""
        for each in kernel.options:
            if stem(each) not in map(stem, RELEASED):
                options = self.offer.options
                yield each, next((o for o in options if flag_of(each) in o.flags), None)

    def of_refusal(self, kernel: Kernel, failure: CompileFailure) -> Judgement | None:
        """None if the kernel's options do not excuse it, and cast no doubt."""
        if lacking := [feature_of(each) for each in kernel.options if self._lacks(each)]:
            return refusals.not_judged(failure, f"this compiler lacks {', '.join(lacking)}")
        declinable = []
        for each, option in () if failure.raised_in else self._of(kernel):
            if not option or each not in (*option.drawn, option.default):
                return refusals.not_judged(failure, f"a refused kernel with the option {each}")
            declinable += [each] * (each in option.declinable)
        if declinable and failure.kind == "diagnostic":
            rest = tuple(each for each in kernel.options if each not in declinable)
            without = self._compiler.compile(script(replace(kernel, options=rest)))
            if not refusals.is_same_refusal(failure, without):
                excuse = " and ".join(map(feature_of, declinable))
                return refusals.due(failure, excuse, "the refusal goes when that goes")
        return None

    def of_acceptance(self, kernel: Kernel, accepted: Judgement) -> Judgement | None:
        """An option may be there to turn the very check off."""
        for each, option in self._of(kernel):
            if option and option.doubt in (_UNSAFE, _LEAVES_WORK) and each != option.default:
                detail = f"{accepted.detail}, under {each}"
                return Judgement(Verdict.INVALID, detail, "an illegal kernel, taken on trust")
        return None


def _without(option: Option, causes: dict[str, str]) -> Option:
    if not (unjudgeable := tuple(each for each in option.drawn if each in causes)):
        return option
    drawn = tuple(each for each in option.drawn if each not in causes)
    why_not = f"kernels cannot be judged: {causes[unjudgeable[0]]}"
    return replace(option, drawn=drawn, unjudgeable=unjudgeable, why_not=why_not)
