"""The rules and warnings that come from tt-metal's headers and not from a run, and their words."""

from collections.abc import Iterable, Iterator

from ttfuzz.oracles.verdict import Judgement

# What the warnings open with.
UNCHECKED, ABSENT, DEPRECATED = "headers-unchecked", "absent", "deprecated"
# A symptom is one of these rules, and the name that it is about.
UNBUILT = {
    "no-such-header": "The emitted C++ includes `{}`, which tt-metal does not have",
    "no-such-name": "The emitted C++ uses `{}`, which tt-metal does not have",
    "missing-include": "The emitted C++ lacks the include of `{}`",
    "undeclared": "The emitted C++ uses `{}`, which is not declared for its processor or chip",
    "wrong-thread": "The emitted C++ uses `{}` in the wrong kind of thread",
    "bad-call": "The emitted C++ calls `{}` with arguments that tt-metal does not take",
}


def is_of_headers(warning: str) -> bool:
    return warning.startswith((UNCHECKED, f"{ABSENT} ", f"{DEPRECATED} "))


def unbuilt_cause(symptom: str) -> str:
    """In words, if the symptom is of C++ that does not build against tt-metal's headers."""
    rule, _, name = symptom.partition(" ")
    return UNBUILT.get(rule, "").format(name) if name else ""


def is_blind_to(symptom: str | None, judgement: Judgement) -> bool:
    """Whether it is a pass without the check of headers, which alone could show that symptom."""
    is_unchecked = any(warning.startswith(UNCHECKED) for warning in judgement.warnings)
    return judgement.is_sound and is_unchecked and bool(unbuilt_cause(symptom or ""))


def builds_otherwise(failure: Judgement, before: Judgement) -> bool:
    """Whether the C++ of either does not build, and `before` does not show the failure's cause."""
    absent = f"{ABSENT} {failure.symptom.partition(' ')[2]}:"
    if failure.symptom == before.symptom or any(w.startswith(absent) for w in before.warnings):
        return False
    return failure.verdict.is_bug and any(unbuilt_cause(j.symptom) for j in (failure, before))


def about_headers(warnings: Iterable[str]) -> Iterator[str]:
    """A sentence for each kind. Of the reasons for no check, the first stands for all."""
    found = [warning.partition(": ") for warning in warnings]
    if why := next((text for rule, _, text in found if rule == UNCHECKED), ""):
        yield f"The C++ was not checked against tt-metal's headers, in some kernels or all: {why}."
    for kind, verb in ((ABSENT, "does not have"), (DEPRECATED, "deprecates")):
        if names := {rule.partition(" ")[2] for rule, *_ in found if rule.startswith(f"{kind} ")}:
            yield f"The C++ uses what its tt-metal {verb}: {', '.join(sorted(names))}."
