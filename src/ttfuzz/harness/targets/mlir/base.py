"""What the three MLIR targets share: the stored form, batching, and reading a user's file."""

import gc
import re
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir import mutation, shrinking
from ttfuzz.generators.mlir.rules import Rules
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support import storage
from ttfuzz.harness.target import Progress, Session, Setup, Target
from ttfuzz.harness.target.session import Identifying
from ttfuzz.harness.targets.mlir import builds, tools
from ttfuzz.oracles.mlir.outcome import Outcome, abnormal_end, failure, refusal
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import ir, printer, reader
from ttfuzz.reference.mlir.ir import Function, Invalid, TooLarge, Unjudgeable, Unsupported

MAX_FILE_BYTES = 1_000_000
_COMMENT = "// A parser drops this line."

Checked = tuple[Function | None, Judgement]
Judged = Sequence[Judgement | None]


class MlirTarget(Target[Function]):
    suffix = ".mlir"
    session_type: type["MlirSession"]
    rules: Rules

    @staticmethod
    @abstractmethod
    def claims(function: Function) -> bool:
        """Whether a function is of the kind that this target tests."""

    def prepare(self, setup: Setup, progress: Progress) -> None:
        if setup.backend != "sim":
            raise SetupError(f"The {self.name} target has no {setup.backend} backend.")
        with closing(self.session_type(self, setup, progress)) as session:
            session.probe()

    def open(self, setup: Setup) -> Session[Function]:
        return self.session_type(self, setup, lambda _: None)

    def dumps(self, program: Function) -> str:
        return printer.dumps(program)

    def loads(self, text: str) -> Function:
        function = reader.read_one(text)
        if not self.claims(function):
            raise Unsupported(f"@{function.name} is not a program of the {self.name} target")
        return function

    def generate(self, choices: Choices, steering: Steering) -> Function:
        return self.rules.generate(choices, steering)

    def mutate(self, program: Function, choices: Choices, steering: Steering) -> Function | None:
        return mutation.mutate(program, self.rules, choices, steering)

    def features(self, program: Function) -> frozenset[str]:
        return self.rules.features(program)

    def smaller(self, program: Function) -> Iterator[Function]:
        return (candidate for _, candidate in self.smaller_from(program, 0))

    def smaller_from(self, program: Function, start: int) -> Iterator[tuple[int, Function]]:
        return shrinking.smaller(program, self.rules, start)

    def size(self, program: Function) -> int:
        return ir.size(program)

    def tidy(self, program: Function) -> Function:
        return replace(ir.renumber(program), name="main")


class MlirSession(Session[Function]):
    def __init__(self, target: MlirTarget, setup: Setup, progress: Progress) -> None:
        self._target, self._setup, self._progress = target, setup, progress
        program = tools.locate(setup.compiler, progress)
        self._folder = tempfile.TemporaryDirectory(prefix="ttfuzz-mlir-")
        self._opt = tools.Tool(program, Path(self._folder.name), setup.compile_timeout)

    @abstractmethod
    def probe(self) -> None:
        """Raise SetupError if the compiler cannot be driven. No probe holds a judged construct."""

    @abstractmethod
    def _judge_together(self, functions: Sequence[Function], text: str) -> Judged:
        """Judge the functions in the text. With several, None is for those that need a run alone.

        May raise Unsupported or Invalid for all of them.
        """

    def close(self) -> None:
        self._folder.cleanup()

    @cached_property
    def version(self) -> str:
        lines = self._opt.run(["--version"]).stdout.splitlines()
        said = next((line.strip() for line in lines if "version" in line.lower()), "")
        return f"{self._setup.compiler} ({said})" if said else self._setup.compiler

    @cached_property
    def build(self) -> str:
        return builds.digest(self._opt.path)

    def require_other_than(self, baseline: Identifying) -> None:
        assert isinstance(baseline, MlirSession)
        names = self._setup.compiler, baseline._setup.compiler
        builds.require_two(self._opt.path, baseline._opt.path, names)

    def _require_echo(self, arguments: Sequence[str], text: str, purpose: str) -> None:
        outcome = self._opt(arguments, text)
        if not outcome.succeeded or "main" not in outcome.stdout:
            cause = "it printed no program" if outcome.succeeded else outcome.message
            raise SetupError(f"{self._setup.compiler} cannot {purpose}: {cause}")

    def _unless_copied(self, judgements: Judged, text: str, output: str) -> Judged:
        """A program that copies its input unread keeps every meaning, which proves nothing."""
        if output.strip() != text.strip():
            return judgements
        if _COMMENT not in self._opt(self._printing, f"{text}\n{_COMMENT}\n").stdout:
            return judgements
        copied = refusal(Unsupported("the compiler copied its input without reading it"))
        return [copied if j and j.verdict is Verdict.PASS else j for j in judgements]

    def judge(self, programs: Sequence[Function]) -> list[Judgement]:
        """A failure of a whole batch, such as a crash, is pinned down by running each alone."""
        judged: dict[int, Judgement | None] = {}
        for positions in self._batches(programs):
            if len(positions) > 1:
                batch = [replace(programs[k], name=f"case{k}_") for k in positions]
                with suppress(Unjudgeable), _collector_paused():
                    judgements = self._judge_together(batch, self._joined(batch))
                    judged.update(zip(positions, judgements, strict=True))
        return [judged.get(k) or self._alone(program) for k, program in enumerate(programs)]

    def _batches(self, programs: Sequence[Function]) -> list[list[int]]:
        return [list(range(len(programs)))]

    def _joined(self, functions: Sequence[Function]) -> str:
        return printer.dumps(*functions)

    def _alone(self, function: Function, text: str = "") -> Judgement:
        try:
            (judgement,) = self._judge_together([function], text or printer.dumps(function))
        except Unjudgeable as error:
            return refusal(error)
        assert judgement
        return judgement

    def check(self, path: Path) -> list[Checked]:
        try:
            parts = reader.split(self._source(path))
        except Unjudgeable as error:
            return [(None, refusal(error))]
        return [checked for part in parts for checked in self._check_part(part)]

    def _source(self, path: Path) -> str:
        try:
            return read_source(path)
        except SetupError as error:
            raise Invalid(str(error)) from error

    def _check_part(self, text: str) -> list[Checked]:
        """Our own reading comes first: the compiler's may already have lost what we look for."""
        functions: list[Function] = []
        warnings: tuple[str, ...] = ()
        try:
            functions = reader.read(text)
        except TooLarge as error:
            return [(None, refusal(error))]
        except Unjudgeable as error:
            warnings = (f"read by the compiler's own parser ({error})",)
        parsed = self._opt(self._printing, text)
        if warnings:
            if not parsed.succeeded:
                return [(None, _unparsed(parsed))]
            try:
                functions = reader.read(parsed.stdout)
            except Unjudgeable as error:
                return [(None, abnormal_end(parsed, "parsing") or refusal(error))]
        whole = text if len(functions) == 1 else ""
        judged = ((f, self._check_function(f, whole, parsed)) for f in functions)
        return [(f, replace(j, warnings=j.warnings + warnings)) for f, j in judged]

    @cached_property
    def _printing(self) -> list[str]:
        return [tools.GENERIC]

    def _check_function(self, function: Function, text: str, parsed: Outcome) -> Judgement:
        if not self._target.claims(function):
            return refusal(Unsupported(f"not a program of the {self._target.name} target"))
        if parsed.succeeded:
            return self._alone(function, text)
        if text and (crash := abnormal_end(parsed, "parsing")):
            return crash
        # The file may be in another version's syntax, or a neighbour may be at fault.
        try:
            ours = self._opt(self._printing, printer.dumps(function))
        except (ValueError, IndexError):  # Too malformed to print.
            ours = parsed
        if not ours.succeeded:
            return _unparsed(ours)
        warning = f"judged as ttfuzz prints it; as written it does not parse: {parsed.message}"
        return replace(self._alone(function), warnings=(warning,))


def _unparsed(outcome: Outcome) -> Judgement:
    invalid = Invalid(f"the compiler cannot parse it: {outcome.message}")
    return abnormal_end(outcome, "parsing") or refusal(invalid)


def read_source(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise TooLarge(f"a file of more than {MAX_FILE_BYTES:,} bytes")
    return storage.read_text(path)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A parsed batch is many cyclic objects: tracing them while they live is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def judge_outputs(
    functions: Sequence[Function],
    outcome: Outcome,
    stage: str,
    require_valid: Callable[[Function], object],
    judge: Callable[[Function, Function], Judgement],
) -> Judged:
    """Hold what one run of some passes made of each function against its source."""
    if failed := failure(outcome, stage):
        # A judgement on a whole run is a function's only if it was the only one.
        if len(functions) > 1:
            return [None] * len(functions)
        if failed.verdict is Verdict.WRONG_REJECT:
            require_valid(functions[0])
        return [failed]
    judgements = []
    for source, output in zip(functions, outputs(functions, outcome.stdout), strict=True):
        try:
            judgements.append(with_output(judge(source, output), output))
        except Unsupported as error:
            judgements.append(refusal(error))
    return judgements


def outputs(functions: Sequence[Function], text: str) -> list[Function]:
    """What became of each function in a compiler's output."""
    try:
        by_name = {function.name: function for function in reader.read(text)}
    except Invalid as error:
        raise Unsupported(f"the compiler's output cannot be read: {error}") from error
    if any(function.name not in by_name for function in functions):
        raise Unsupported("the compiler's output lacks the function")
    return [by_name[function.name] for function in functions]


def with_output(judgement: Judgement, output: Function) -> Judgement:
    """The digest leaves out names, lines and the numbering that depends on a batch's neighbours."""
    ops = [
        (op.name, op.results, op.operands, op.attributes, op.successors, _lengths(op))
        for op in output.all_ops
    ]
    text = re.sub(r"distinct\[\d+\]", "distinct", repr((output.arguments, ops)))
    return replace(judgement, emitted=ir.op_names(output), output=storage.short_hash(text))


def _lengths(op: ir.Op) -> list[list[int]]:
    return [[len(block.ops) for block in region] for region in op.regions]
