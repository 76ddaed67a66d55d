"""The record of one run, stored as `run.json`: its counts, its result and where to resume it."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field, PlainSerializer, TypeAdapter, field_validator

from ttfuzz.harness.compilers.options import Option
from ttfuzz.harness.records.changes import CodeChange, OutputChanges
from ttfuzz.harness.records.costs import CostChanges
from ttfuzz.harness.records.exhaustion import Exhaustion
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.harness.records.on_baseline import OnBaseline
from ttfuzz.oracles.verdict import RIGHTLY_REJECTED, Judgement, Verdict
from ttfuzz.reference.kernel.language.chips import arch_in

# Reasons are meant to be few. This keeps the record small when a target's are not.
_MOST_REASONS, _LONGEST_DETAIL = 100, 120
UNGROWN = "that did not compile"
State = Literal["live", "fixed", "refused", "unchecked", "absent", "new", "rare", "skipped"]
_STORED_PARTNERS: TypeAdapter[dict[str, str | set[str]]] = TypeAdapter(dict[str, str | set[str]])


def _bits(chosen: Set[str], among: Iterable[str]) -> int:
    return sum(1 << position for position, name in enumerate(among) if name in chosen)


class KnownState(BaseModel):
    """What became of one known entry on the compiler under test.

    live: its reproducer fails (on the baseline too), so it is avoided and excuses failures.
    fixed: its reproducer is compiled right, or is illegal and is refused.
    refused: its reproducer is declined, which does no harm but mends nothing.
    unchecked: its reproducer no longer aborts, on a build that does not check its assertions.
    absent: it passes on the baseline as well, so there was nothing to fix.
    new: it fails here and passes on the baseline, so it excuses nothing.
    rare: it strikes too seldom to be tried, and is listed because it did.
    skipped: its reproducer needs a missing feature, or could not be judged.
    """

    id: str
    title: str
    link: str = ""
    verdict: Verdict
    reproducer: str
    state: State
    hits: int = 0
    flaky: bool = False
    # Whether its reproducer fails only in another way than the bug does.
    masked: bool = False
    # With a history: whether it fails where it last passed, the trigger that this run derived for
    # it, and the bug that it turned out to repeat when this run reduced it.
    regressed: bool = False
    derived: tuple[str, ...] = ()
    same_as: str = ""

    @classmethod
    def of(cls, bug: KnownBug, state: State) -> "KnownState":
        fields = bug.entry.model_dump(exclude={"reproducer"})
        return cls(**fields, reproducer=str(bug.path), state=state)


class FindingLine(BaseModel):
    id: str
    verdict: Verdict
    title: str
    known: bool
    reproducer: str
    hits: int
    reduction: str
    # For a failure that comes only at times: how often it did, in how many tries.
    repeated: tuple[int, int] | None = None
    # The chips on which it was seen to fail.
    fails_on: list[str] = []
    # As in its finding.json, and in words.
    on_baseline: OnBaseline | None = None
    lets_through: str = ""
    about_baseline: str = ""
    # Whether it is a known bug whose reproducer the history last saw pass.
    regressed: bool = False


class FailedFile(BaseModel):
    path: str
    verdict: Verdict
    detail: str


class ChipCount(BaseModel):
    cases: int = 0
    compared: int = 0
    passed: int = 0


class NewWarning(BaseModel):
    """A warning about the compiler's output that the baseline's output lacks."""

    rule: str
    text: str
    # The path of a program that shows it, and how many were seen to.
    example: str
    cases: int = 1


class CorpusGrowth(BaseModel):
    added: int = 0
    removed: int = 0
    size: int = 0
    # The compiler's sites that neither the corpus nor the shipped programs had reached.
    new_sites: int = 0


class Run(BaseModel):
    version: Literal[1] = 1
    # What was tested. `build` is a digest of the compiler's files.
    command: Literal["fuzz", "gate"]
    target: str
    compiler: str
    compiler_version: str = ""
    build: str = ""
    passes: tuple[str, ...] = ()
    baseline: str | None = None
    backend: str
    # The one chip that was asked for, if any.
    arch: str | None = None
    seed: int
    shard: tuple[int, int]
    # When it began, and the compiler's commit, if that is known.
    started: AwareDatetime | None = None
    commit: str = ""

    # False if it was interrupted.
    finished: bool = False
    # Every case below `next_case` has been counted, but for those in `unfinished`.
    next_case: int = 0
    unfinished: list[int] = []
    # For each known bug, the first cases that failed inside its trigger.
    met: dict[str, list[int]] = {}

    # The time taken, the generated cases, and those held against the reference.
    seconds: float = 0.0
    cases: int = 0
    compared: int = 0
    # The compared cases that were right: all that a run has to show for a compiler.
    passed: int = 0
    # For each chip that was to be tested: its `cases`, and how many were `compared` and `passed`.
    chips: dict[str, ChipCount] = {}
    # Cases that were refused with a diagnostic that is accepted.
    accepted: int = 0
    # Cases that tested nothing: unsupported, invalid or waived.
    unjudged: int = 0
    # The waived ones among them, and the causes of the others, by the names that would waive them.
    waived: int = 0
    unjudged_causes: Counter[str] = Counter()
    # The cases by verdict, and those that were not compared by reason.
    verdicts: dict[Verdict, int] = Field(default_factory=lambda: dict.fromkeys(Verdict, 0))
    not_compared: Counter[str] = Counter()
    # One message for each reason, and the case that gave it.
    examples: dict[str, str] = {}
    # The distinct programs, a hash of them all, and how many were mutants.
    distinct: int = 0
    digest: str = ""
    mutated: int = 0
    # The cases that were programs of the shipped corpus.
    shipped: int = 0
    # The motifs that were grown, by what they repeat. They do not count as cases.
    motifs: Counter[str] = Counter()
    # Stored programs that were judged. They do not count as cases.
    replayed: int = 0
    # Those of your own that fail, unexcused, each with its `path`, `verdict` and `detail`.
    failed_files: list[FailedFile] = []
    # How many programs, stored or generated, were judged up to the first that failed unexcused.
    first_failure: int | None = None

    # The PYTHONHASHSEED of each process that a verdict came from, and how many programs, stored
    # or generated, the compiler was given with none of ttfuzz's shortcuts.
    hash_seeds: set[int] = set()
    unaltered: int = 0

    # How the code differs from the baseline's, and how the output does.
    change: CodeChange | None = None
    outputs: OutputChanges | None = None
    # For each of the `measures` of cost, the `programs` that it is known for on both builds, and
    # those that got `worse` and `better`: how many, the furthest `ratio`, and the least `example`.
    costs: CostChanges | None = None
    # How the corpus grew, and how far `--exhaust` came.
    corpus: CorpusGrowth | None = None
    exhaustion: Exhaustion | None = None

    # Failures that were this machine's fault, that the baseline shares, and that time ran out on.
    flaky: int = 0
    also_on_baseline: int = 0
    untriaged: int = 0
    # Why cases that the baseline could be judged on could not be judged here.
    lost: Counter[str] = Counter()
    # And the reverse, for cases that fail here.
    unjudged_on_baseline: Counter[str] = Counter()
    # Each time that this machine spoiled a case, by what showed it.
    machine_faults: Counter[str] = Counter()
    # Each has a `rule`, its `text`, the path of an `example` and the number of `cases`.
    new_warnings: list[NewWarning] = []
    # How many programs had each warning from tt-metal's headers: of a name that they lack or
    # deprecate, or of why the C++ was not built against them.
    header_warnings: Counter[str] = Counter()

    # For each feature, the cases that tested it, and those that could not be judged.
    features: Counter[str] = Counter()
    unjudged_features: Counter[str] = Counter()
    # For each feature, those that it shared a compared case with: a bit for each key, in order.
    partners: dict[str, Annotated[int, PlainSerializer(hex)]] = {}
    all_features: list[str] = []
    # The features that the compiler lacks.
    missing_features: list[str] = []
    # Those that only the compiler under test has, so that the reference alone judges them.
    beyond_baseline: list[str] = []
    # The compiler's options. Each has its `name`, the values that are `drawn`, `why_not` the
    # others, and those that are `new` since the baseline.
    options: tuple[Option, ...] = ()
    # Why they could not be discovered.
    options_error: str = ""
    emitted: set[str] = set()
    all_emitted: list[str] = []

    # The state of each known bug, and the findings.
    known: list[KnownState] = []
    findings: list[FindingLine] = []
    # Why the run cannot vouch for the compiler.
    problems: list[str] = []
    # Lines for the settings that would accept what the run objects to.
    settings_lines: list[str] = []

    @field_validator("partners", mode="before")
    @classmethod
    def _as_bits(cls, stored: object) -> dict[str, int]:
        """Version 0.1 listed the names."""
        partners = _STORED_PARTNERS.validate_python(stored)
        return {
            name: int(others, 16) if isinstance(others, str) else _bits(others, partners)
            for name, others in partners.items()
        }

    def count(self, origin: str, features: frozenset[str], judgement: Judgement) -> None:
        self.cases += 1
        self.verdicts[judgement.verdict] += 1
        self.emitted |= judgement.emitted
        if chip := self.chips.get(arch_in(features)):
            chip.cases += 1
            chip.compared += judgement.compared
            chip.passed += judgement.compared and judgement.verdict is Verdict.PASS
        # What a compiler must reject has been tested once it did, or failed to.
        if (
            judgement.compared
            or judgement.verdict is Verdict.WRONG_ACCEPT
            or judgement.symptom == RIGHTLY_REJECTED
        ):
            self.features.update(features)
            self.partners |= dict.fromkeys(sorted(features - self.partners.keys()), 0)
            bits = _bits(features, self.partners)
            for feature in features:
                self.partners[feature] |= bits
        if judgement.compared:
            self.compared += 1
            self.passed += judgement.verdict is Verdict.PASS
            return
        reason = ": ".join(filter(None, (judgement.verdict, judgement.symptom)))
        if reason not in self.not_compared and len(self.not_compared) >= _MOST_REASONS:
            reason = f"{judgement.verdict}: other"
        self.not_compared[reason] += 1
        parts = [origin, judgement.detail or judgement.evidence]
        parts += [judgement.refusal] if judgement.refusal not in parts[-1] else []
        self.examples.setdefault(reason, ": ".join(filter(None, parts))[:2000])

    def note_failed_file(self, path: Path, judgement: Judgement) -> None:
        if all(each.path != str(path) for each in self.failed_files):
            detail = textwrap.shorten(judgement.detail, _LONGEST_DETAIL, placeholder=" ...")
            self.failed_files.append(
                FailedFile(path=str(path), verdict=judgement.verdict, detail=detail)
            )

    @property
    def new_findings(self) -> list[FindingLine]:
        return [finding for finding in self.findings if not finding.known]

    @property
    def status(self) -> int:
        """The exit status."""
        return 1 if self.new_findings else 2 if self.problems or not self.finished else 0

    @property
    def pairs(self) -> int:
        """The pairs of features that were tested in one case."""
        return sum(others.bit_count() - 1 for others in self.partners.values()) // 2

    @property
    def reachable_features(self) -> list[str]:
        return sorted({*self.all_features, *self.features} - set(self.missing_features))

    @property
    def possible_pairs(self) -> int:
        """An upper bound on those: some features exclude each other."""
        count = len(self.reachable_features)
        return count * (count - 1) // 2

    @property
    def never_reached(self) -> list[str]:
        """The features that no case tested."""
        return [feature for feature in self.reachable_features if feature not in self.features]

    @property
    def never_emitted(self) -> list[str]:
        """The calls that the simulator models and the compiler never emitted."""
        return sorted(set(self.all_emitted) - self.emitted)

    def summary(self) -> dict[str, object]:
        """What `--json` prints."""
        internal = {"next_case", "unfinished", "partners", "all_features", "all_emitted", "emitted"}
        internal |= {"unjudged_features", "met"}
        return self.model_dump(mode="json", exclude=internal) | {
            "status": self.status,
            "fixed": [entry.id for entry in self.known if entry.state == "fixed"],
            "pairs": self.pairs,
            "possible_pairs": self.possible_pairs,
            "never_reached": self.never_reached,
            "never_emitted": self.never_emitted,
        }
