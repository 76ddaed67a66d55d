"""Holding the compiler's output against the baseline's, so as not to run what has not changed."""

from dataclasses import replace

from ttfuzz.harness.engine import flakiness
from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.engine.context import Assessment, WorkerContext
from ttfuzz.harness.records.baseline_cache import BaselineCache, Record
from ttfuzz.oracles.output import Output, diff
from ttfuzz.oracles.verdict import Judgement

_NO_ANSWER = Output("", "")


class OutputCheck:
    """For one batch."""

    def __init__(self, context: WorkerContext, cache: BaselineCache) -> None:
        self._context, self._cache = context, cache
        # By stored text, what was compiled to see whether it had changed, and the result.
        self._first: dict[str, tuple[str, Output]] = {}

    def record_of(self, stored: str) -> Record | None:
        return self._cache.get(stored)

    def unchanged(self, stored: str, record: Record, origin: str) -> Case | None:
        """The baseline's verdict, if the compiler's output is the very one that earned it."""
        if record.judgement is None:
            return None
        output = self._compile(record.source)
        if output.digest != record.output:
            self._first[stored] = record.source, output
            return None
        assessment = Assessment(replace(record.judgement, reached=output.reached))
        case = Case(origin, assessment, record.source, record.features, record.size)
        return replace(case, output_diff="", is_reused=True)

    def unless_unstable(self, stored: str, judgement: Judgement) -> Judgement:
        """A sound second compilation must not hide a first that gave something else."""
        source, first = self._first.get(stored, ("", _NO_ANSWER))
        if first.digest in ("", judgement.output) or not judgement.is_sound:
            return judgement
        second = self._compile(source)
        if second.digest in ("", first.digest):
            return judgement
        difference = diff(first, second, ("one", "other"))
        return flakiness.unstable((first.digest, second.digest), difference)

    def against_baseline(self, case: Case, stored: str = "") -> Case:
        """The judged case, with how its output differs. A stored program is recorded."""
        judgement, record = case.judgement, self.record_of(stored) if stored else None
        if not judgement.output:
            return case
        if record and record.output == judgement.output:
            digest, difference = record.output, ""
        else:
            old = self._compile(case.source, on_baseline=True)
            _, new = self._first.get(stored, ("", old))
            if old.digest and new.digest != judgement.output:
                new = self._compile(case.source)
            if not (old.digest and new.digest):
                return case
            digest, difference = old.digest, diff(old, new, ("baseline", "compiler"))
            case = replace(case, went_old_way=bool(old.reached))
        if stored and not (record and record.judgement):
            earned = _to_keep(case.assessment) if digest == judgement.output else None
            record = Record(
                source=case.source,
                features=case.features,
                size=case.size,
                output=digest,
                judgement=earned,
            )
            self._cache.put(stored, record)
        return replace(case, output_diff=difference)

    def _compile(self, source: str, on_baseline: bool = False) -> Output:
        self._context.report(None)
        outputs = self._context.session(on_baseline).outputs([source])
        return outputs[0] if outputs else _NO_ANSWER


def _to_keep(assessment: Assessment) -> Judgement | None:
    """A failure may be the machine's, and an acceptance holds only as long as its setting."""
    if not assessment.judgement.is_sound or assessment.is_accepted:
        return None
    return replace(assessment.judgement, reached=frozenset())
