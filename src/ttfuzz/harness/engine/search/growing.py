"""Now and then a case brings a motif with it: a program that is judged by how its cost grows.

Which one goes by the case's number alone, and the case itself stays as it is.
"""

from dataclasses import replace

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import WorkerContext

# A motif costs about as much as four cases.
_STRIDE = 400
# A gate has to try each kind, so its first ones come sooner.
_EARLY, _EARLY_STRIDE = 9, 40


def turn_at(number: int, is_gate: bool) -> int | None:
    """How many motifs come before that of this case. None if it has none."""
    early = _EARLY * is_gate
    if number < early * _EARLY_STRIDE:
        turn, step = divmod(number + 1, _EARLY_STRIDE)
    else:
        turn, step = divmod(number + 1 - early * _EARLY_STRIDE, _STRIDE)
        turn += early
    return None if step else turn - 1


def motif_cases(context: WorkerContext, source: CaseSource, number: int, turn: int) -> list[Case]:
    """None if the target has no motifs, or the compiler lacks a feature of this one."""
    target, choices = context.target, SeededChoices(source.seed, source.shard[0], number, "motif")
    # Shards begin with different kinds.
    program = target.motif(turn + source.shard[0] - 1, choices, source.chips)
    if program is None or target.features(program) & source.missing:
        return []
    (assessment,) = context.assess([program])
    origin = f"the motif of {source.origin(number)}"
    cases = [replace(case_of(target, program, origin, assessment), is_motif=True)]
    # Only a baseline can tell a new limit from an old one.
    if context.baseline and (source_text := assessment.judgement.too_large):
        (plain,) = context.assess([refused := target.loads(source_text)])
        cases += [case_of(target, refused, origin, plain)] * plain.is_failure
    return cases
