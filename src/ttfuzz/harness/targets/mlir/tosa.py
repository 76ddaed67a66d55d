"""The tosa target: are isolation and the limits enforced, and do valid programs run right?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from ttfuzz.generators.mlir.tosa import TOSA
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Explanation
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.targets.mlir.base import Judged, MlirSession, MlirTarget, outputs, with_output
from ttfuzz.harness.targets.mlir.explaining.tosa import Explainer
from ttfuzz.harness.targets.mlir.tools import EMPTY_FUNCTION
from ttfuzz.harness.targets.mlir.tosa_executors import Call, Executor, find_executor
from ttfuzz.oracles.mlir import tosa as oracle
from ttfuzz.oracles.mlir.outcome import Outcome, abnormal_end, nothing_to_compare, refusal
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import ir, printer, reader, tosa, tosa_features, tosa_levels
from ttfuzz.reference.mlir.ir import Function, Unjudgeable, Unsupported

_STRICT = "strict-op-spec-alignment"
# How to ask for strict validation of the integer and float profiles, newest spelling first.
_VALIDATIONS = (
    (
        "--tosa-attach-target=profiles=pro_int,pro_fp extensions=controlflow level=8k",
        f"--tosa-validate={_STRICT}",
    ),
    (f"--tosa-validate=profile=pro_int,pro_fp extension=controlflow level=8k {_STRICT}",),
    (f"--tosa-validate=profile=bi,mi {_STRICT}",),
    (f"--tosa-validate=profile=mi {_STRICT}",),
    ("--tosa-validate",),
)
# The operands of the operations that older versions spell in other ways.
_NUMBER, _SHIFT = ir.Value(0, "tensor<i32>"), ir.Value(1, "tensor<1xi8>")
_RESPELT = {"mul": (_NUMBER, _NUMBER, _SHIFT), "intdiv": (_NUMBER, _NUMBER)}


class _Session(MlirSession):
    def probe(self) -> None:
        self._require_echo(self._validation, EMPTY_FUNCTION, "validate TOSA")
        _ = self._executor

    @cached_property
    def _validation(self) -> tuple[str, ...]:
        for flags in _VALIDATIONS:
            if (outcome := self._opt(flags, EMPTY_FUNCTION)).succeeded:
                return flags
        raise SetupError(f"{self._setup.compiler} cannot run --tosa-validate: {outcome.message}")

    @cached_property
    def _executor(self) -> Executor:
        return find_executor(self._opt, self._progress)

    @cached_property
    def version(self) -> str:
        return f"{super().version}, run on {self._executor.name}"

    @cached_property
    def _unspelt(self) -> frozenset[str]:
        def fails(name: str) -> bool:
            op = ir.Op(f"tosa.{name}", (ir.Value(2, _NUMBER.type),), _RESPELT[name])
            return bool(self._opt([], printer.dumps(ir.main((_NUMBER, _SHIFT), [op], ()))).errors)

        return frozenset(filter(fails, _RESPELT))

    def missing_features(self) -> frozenset[str]:
        return self._unspelt

    def _batches(self, programs: Sequence[Function]) -> list[list[int]]:
        """Apart, so that the exit status of a batch still says something."""
        captured = [bool(tosa.captures(program)) for program in programs]
        return [[k for k, c in enumerate(captured) if c == wanted] for wanted in (False, True)]

    def _joined(self, functions: Sequence[Function]) -> str:
        return f"{reader.SPLIT_MARKER}\n".join(map(printer.dumps, functions))

    def _validate(self, text: str, *flags: str) -> Outcome:
        return self._opt([*self._validation, tools.GENERIC, *flags], text)

    def _validate_each(
        self, functions: Sequence[Function], text: str
    ) -> tuple[Outcome, list[Outcome]]:
        """The whole run and each function's share of it; no shares if they cannot be told apart."""
        if len(functions) == 1:
            whole = self._validate(text)
            return whole, [whole]
        whole = self._validate(text, "--split-input-file")
        outcomes = list(_split(functions, whole))
        is_clear = not abnormal_end(whole, "validation") and _is_consistent(whole, outcomes)
        return whole, outcomes if is_clear else []

    def _judge_together(self, functions: Sequence[Function], text: str) -> Judged:
        whole, outcomes = self._validate_each(functions, text)
        if not outcomes:
            return [None] * len(functions)
        pairs = list(zip(functions, outcomes, strict=True))
        settled = [
            oracle.judge_limits(tosa_levels.excesses(f), o, not tosa.captures(f)) for f, o in pairs
        ]
        rest = [pair for pair, judgement in zip(pairs, settled, strict=True) if not judgement]
        judged = iter(self._judge_within_limits(rest, text, whole) if rest else ())
        return [judgement or next(judged) for judgement in settled]

    def _judge_within_limits(
        self, pairs: Sequence[tuple[Function, Outcome]], text: str, whole: Outcome
    ) -> Judged:
        functions, outcomes = zip(*pairs, strict=True)
        if tosa.captures(functions[0]):
            twins = self._validate_twins([f for f, outcome in pairs if not outcome.succeeded])
            return [oracle.judge_capture(tosa.captures(f), o, twins.get(f.name)) for f, o in pairs]
        accepted = [function for function, outcome in pairs if outcome.succeeded]
        built = {f.name: f for f in outputs(accepted, whole.stdout)} if accepted else {}
        ran = self._execute(functions, [built.get(f.name, f) for f in functions])
        judgements = map(oracle.judge_isolated, outcomes, ran, map(tosa_levels.excesses, functions))
        return self._unless_copied(list(judgements), text, whole.stdout)

    def _validate_twins(self, functions: Sequence[Function]) -> dict[str, Outcome]:
        """What the validator says of each function without its captures, by name."""
        twins = []
        for function in functions:
            with suppress(Unsupported):  # We cannot write a constant of every type.
                twins.append(tosa.without_captures(function))
        outcomes = self._validate_each(twins, self._joined(twins))[1] if twins else []
        outcomes = outcomes or [self._validate(printer.dumps(twin)) for twin in twins]
        return {twin.name: outcome for twin, outcome in zip(twins, outcomes, strict=True)}

    def _execute(self, sources: Sequence[Function], built: Sequence[Function]) -> list[Judgement]:
        """Hold what the validator passed on against the meaning of what it was given."""
        obstacles = list(map(_obstacle, sources, built))
        calls = [
            Call(function, example.inputs)
            for source, function, obstacle in zip(sources, built, obstacles, strict=True)
            for example in (() if obstacle else tosa.examples(source))
        ]
        observed = self._executor.run(calls) if calls else []
        if isinstance(observed, Judgement):
            if len(sources) == 1:
                return [observed]
            return [self._execute([s], [b])[0] for s, b in zip(sources, built, strict=True)]
        results = iter(observed)

        def compare(source: Function, function: Function) -> Judgement:
            examples = tosa.examples(source)
            own = [list(islice(results, len(source.returned))) for _ in examples]
            judgement = oracle.judge_values(examples, own, self._executor.name)
            return with_output(judgement, function)

        return [o or compare(s, b) for o, s, b in zip(obstacles, sources, built, strict=True)]

    def explain(self, program: Function, judgement: Judgement) -> Explanation:
        return Explainer(self._opt, self._validation, program).explain(self._executor, judgement)


class TosaTarget(MlirTarget):
    name = "tosa"
    default_compiler = tools.TOSA_TOOLS
    releases = (*tools.MLIR_RELEASES, tools.TOSA_TOOLS)
    session_type = _Session
    rules = TOSA
    all_features = tosa_features.ALL_FEATURES

    # Releases refuse a pass-through branch for a reason that hides what it tests.
    optional_features = frozenset({*_RESPELT, "pass-through-branch"})

    @staticmethod
    def claims(function: Function) -> bool:
        names = ir.op_names(function) - {"func.return"}
        is_tosa = not names or any(name.startswith("tosa.") for name in names)
        return function.kind == "func.func" and is_tosa

    def trigger(self, program: Function) -> frozenset[str]:
        found = tosa_features.features(program)
        if found & tosa_features.CAPTURED:
            return found & (tosa_features.CAPTURED | tosa_features.NESTING)
        if past := found & tosa_features.PAST_A_LIMIT:
            return past
        control = found & tosa_features.NESTING or found & tosa_features.CONTROL
        control |= found & tosa_features.RANKED
        arithmetic = (found & tosa_features.ARITHMETIC) - {"identity"}
        # No loop ends without its counter, so these say nothing about a bug in a loop.
        if found & tosa_features.RANKED:
            arithmetic -= {"shaped", "splat"}  # These come with the condition.
        return control | (arithmetic - {"add", "greater"} if "while" in found else arithmetic)


def _obstacle(source: Function, built: Function) -> Judgement | None:
    """The judgement on a function that is not to be run."""
    try:
        tosa.check_types(source)
        if not source.returned:
            return nothing_to_compare("it returns nothing")
        if not tosa.examples(source):
            raise Unsupported("it overflows or does not end on every input that we tried")
    except Unjudgeable as error:
        return refusal(error)
    was, now = ((ir.types(f.arguments), ir.types(f.returned)) for f in (source, built))
    if was != now:
        changed = "validation changed the signature"
        return Judgement(Verdict.WRONG_VALUE, changed, changed)
    return None


def _split(functions: Sequence[Function], whole: Outcome) -> Iterator[Outcome]:
    """Each function's share of a run on a split file: it is printed only if it was accepted."""
    errors, first_line = list(oracle.errors_by_line(whole.stderr)), 1
    for function in functions:
        end = first_line + printer.dumps(function).count("\n") + 1
        own = "".join(f"error: {text}\n" for line, text in errors if first_line <= line < end)
        yield Outcome(int(function.name not in whole.stdout), "", own)
        first_line = end


def _is_consistent(whole: Outcome, parts: Sequence[Outcome]) -> bool:
    explained = all(part.succeeded != bool(part.errors) for part in parts)
    return explained and whole.succeeded == all(part.succeeded for part in parts)
