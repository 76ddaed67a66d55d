"""A finding: one failure with all that its reports need. Stored as `finding.json`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from ttfuzz.harness.records.causes import Cause, kind_of
from ttfuzz.harness.records.costs import Loss
from ttfuzz.harness.records.on_baseline import OnBaseline
from ttfuzz.oracles.observation import BufferEvent
from ttfuzz.oracles.verdict import Listing, Verdict
from ttfuzz.reference.kernel.language.chips import arch_in

# Ids and suffixes become parts of paths, and findings come back from other machines.
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"
Name = Annotated[str, Field(pattern=NAME)]

P = TypeVar("P")

# Where a fault can lie, besides in a pass: before the first one, and after the last.
FRONT_END, CPP_WRITER, RUNNER = STAGES = "front end", "C++ writer", "runner"


def in_words(stage: str) -> str:
    return f"the {stage}" if stage in STAGES else f"`{stage}`"


@dataclass(frozen=True)
class Explanation:
    """What a report says beyond the judgement. Each part is empty where a target has none."""

    # The report's title, and what should have happened.
    title: str
    expected: str = ""
    # The command that shows the bug, with {file} for the reproducer's name.
    command: str = ""
    # The pass at fault, or `front end`, `C++ writer` or `runner`.
    first_bad_pass: str = ""
    # A test for upstream's suite, which was seen to fail on this compiler.
    regression_test: str = ""
    regression_test_suffix: str = ".mlir"
    # The calls on each buffer, up to the fault.
    timeline: tuple[BufferEvent, ...] = field(default=(), repr=False)
    # The lines at fault in each listing, by its name, where it took a search to find them.
    marked: tuple[tuple[str, tuple[int, ...]], ...] = ()
    # Where no one pass could be named: the passes, in order, of which one is at fault.
    passes_in_doubt: tuple[str, ...] = ()
    # One sentence on what the pass or stage does wrong.
    pass_fault: str = ""
    # The IR on each side of it. Reports show only what is near the marked lines.
    ir_before: Listing | None = field(default=None, repr=False)
    ir_after: Listing | None = field(default=None, repr=False)
    # The line of the reproducer that the faulty IR came from, or 0.
    source_line: int = 0
    # Functions that may hold the bug. In a gate, only changed ones that the reproducer runs.
    suspects: tuple[str, ...] = ()
    # What the result was, beside what it should have been, in the reproducer's own terms.
    actual: str = ""
    # What running the reproducer was seen to do.
    proof: str = ""
    # A lit test of the pass at fault, where the regression test is of the whole program.
    pass_test: str = ""
    # What was due against what happens, in plain words, where the detail is in a model's terms.
    mechanism: str = ""
    # The lines of the reproducer that a report opens with.
    trigger_lines: tuple[int, ...] = ()
    # One sentence on what the program was run on.
    method: str = ""
    # What the terms in the detail mean.
    terms: str = ""
    # A change to the compiler's output that was seen to make the result right.
    mend: str = ""
    # From the program to its twin, without the scripts around them.
    twin_diff: str = ""
    # The passes and stages that make something else of their input than a baseline's do.
    differing_stages: tuple[str, ...] = ()
    # From the output of the baseline's pass to that of the one at fault, if that is short.
    pass_diff: str = ""


@dataclass(frozen=True)
class WriteUp(Generic[P]):
    """An explanation, with the files that it speaks of. Empty parts stay as the engine has them."""

    explanation: Explanation
    source: str = ""
    twin: P | None = None
    twin_source: str = ""
    listings: tuple[Listing, ...] = ()
    detail: str = ""


class Twin(BaseModel):
    """A program next to the reproducer that the compiler gets right."""

    source: str
    # The compiler option that makes the difference, if it is not the source.
    option: str = ""


class Commit(BaseModel):
    id: str
    subject: str
    date: str


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    # The name of its folder.
    id: Name
    # What was under test. `build` is a digest of the compiler's files.
    target: str
    compiler: str
    compiler_version: str
    build: str = ""
    baseline: str | None = None
    # When it was found, and the compiler's commit, if that is known.
    found: AwareDatetime | None = None
    commit: str = ""
    # What the baseline does with the reproducer: `right`, `ran` (with no result to compare),
    # `rightly-refused`, `declined`, `wrongly-refused`, `crashed`, `lacked` or `not-asked`.
    on_baseline: OnBaseline | None = None
    # Its diagnostic, if it refuses the reproducer and may.
    baseline_refusal: str = ""
    # The known bug that fits the failure, where the baseline refuses the program.
    lets_through: str = ""
    # The reproducer's features that the baseline lacks, if that is why it has no say.
    baseline_lacks: tuple[str, ...] = ()
    # Or its verdict, if it has none because it crashes on the reproducer or wrongly refuses it.
    baseline_stops: Verdict | None = None
    # What went wrong.
    verdict: Verdict
    symptom: str
    detail: str
    # The diagnostic, if the bug is that the compiler refused the program.
    refusal: str = ""
    # Whether the fault may lie elsewhere than in the compiler.
    cause_unknown: bool = False
    # If it is costlier than on the baseline: the `measure`, the `limit` of its ratio, and each
    # measure's figure on the `baseline` and on the `compiler`.
    loss: Loss | None = None
    # How many times the program failed in how many tries, as it was found.
    repeated: tuple[int, int] | None = None
    # The PYTHONHASHSEED under which it fails, or the two under which the output differs.
    hash_seeds: tuple[int, ...] = ()
    # One under which the reproducer was seen to pass.
    passing_hash_seed: int | None = None
    # What the report says.
    explanation: Explanation
    # The reproducer, its file's suffix, the compiler's output, and the twin.
    source: str
    suffix: Annotated[str, Field(pattern=r"^\.\w+$")]
    listings: tuple[Listing, ...] = ()
    twin: Twin | None = None

    # The reproducer's features, and those that set it apart.
    features: tuple[str, ...]
    trigger: tuple[str, ...] = ()
    # The trigger that a run with a history derived from trials.
    derived: tuple[str, ...] = ()
    # The options under which it passes. None where they were not tried.
    cures: tuple[str, ...] | None = None
    # The reproducer's verdict on each chip that it was tried on, its own first.
    chips: dict[str, Verdict] = {}
    # The verdicts that `bisect` gave.
    releases: dict[str, Verdict] = {}
    # The commits that `bisect --repo` found, each with its `id`, `subject` and `date`.
    brought_by: Commit | None = None
    fixed_by: Commit | None = None
    # What the device made of it, once `ttfuzz confirm` has asked.
    on_device: str = ""

    # How far it was reduced (`none`, `partial` or `complete`), and at what cost.
    reduction: Literal["none", "partial", "complete"]
    size: int
    original_size: int
    reduction_seconds: float = 0.0
    reduction_judgements: int = 0

    # The case or file that first failed.
    origin: str
    # Seconds into its run, and the number of failures put down to it.
    found_after: float = 0.0
    hits: int = 1
    # The id of the known entry, or of the bug in a history, that it repeats.
    known_as: str = ""
    # Known entries whose triggers it has, although 1.1.6 passes it.
    clear_of: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        only = (
            f" (on {self.only_on.title()} only)" if len(self.fails_on) == 1 and self.only_on else ""
        )
        return self.explanation.title + only

    @property
    def arch(self) -> str:
        """The reproducer's chip. A kernel that was stored with none is for Blackhole."""
        return next(iter(self.chips), "blackhole" if self.target == "kernel" else "")

    @property
    def fails_on(self) -> list[str]:
        chips = sorted(chip for chip, verdict in self.chips.items() if verdict.is_bug)
        return chips or [*filter(None, [self.arch])]

    @property
    def only_on(self) -> str:
        """The one chip that has this bug, if the other was seen not to."""
        return arch_in(self.trigger)

    @property
    def first_bad_pass(self) -> str:
        return self.explanation.first_bad_pass

    @property
    def kind(self) -> str:
        return kind_of(self.verdict, self.symptom)

    @property
    def is_lesser(self) -> bool:
        return bool(self.on_baseline and self.on_baseline.is_lesser)

    @property
    def precedence(self) -> tuple[bool, ...]:
        """Of a run's findings, the lowest leads."""
        is_loss = self.verdict is Verdict.COSTLIER
        return bool(self.lets_through), is_loss, self.is_lesser, self.reduction == "none"

    @property
    def is_flaky(self) -> bool:
        return self.repeated is not None and self.repeated[0] < self.repeated[1]

    @property
    def is_unsteady(self) -> bool:
        """Whether one pass does not show that its bug is gone."""
        return self.is_flaky or self.passing_hash_seed is not None

    @property
    def progress(self) -> tuple[bool, bool, int]:
        """Of two forms of one failure, the greater is the further reduced."""
        return self.reduction == "complete", self.reduction != "none", -self.size

    @property
    def reproducer_name(self) -> str:
        return f"reproducer{self.suffix}"

    def outline(self) -> "Finding":
        """Without what only its own report needs, which is nearly all of its size."""
        explanation = Explanation(
            self.explanation.title,
            first_bad_pass=self.first_bad_pass,
            passes_in_doubt=self.explanation.passes_in_doubt,
        )
        bare = {"source": "", "detail": "", "listings": (), "twin": None, "features": ()}
        return self.model_copy(update={"explanation": explanation, **bare})

    def as_cause(self) -> Cause:
        triggers, passes = (frozenset(self.trigger),), {self.explanation.first_bad_pass} - {""}
        marks = self.verdict, self.symptom, triggers
        return Cause(self.id, *marks, False, frozenset(passes), is_lesser=self.is_lesser)

    def same_cause(self, other: "Finding") -> bool:
        """One's trigger holds the other's, and no pass, option or release tells the two apart."""
        if (self.cause_unknown, self.lets_through) != (other.cause_unknown, other.lets_through):
            return False
        if self.is_flaky or other.is_flaky:
            # What is left of a program that fails at random is as much luck as trigger.
            return len({(f.target, f.kind, f.is_flaky) for f in (self, other)}) == 1
        # One cause can give several messages: a name that is lost fails wherever it is used.
        twins = self.trigger and (self.trigger, self.verdict) == (other.trigger, other.verdict)
        if self.target != other.target or not (twins or self.kind == other.kind):
            return False
        if "none" in (self.reduction, other.reduction):
            return self.reduction == other.reduction and self.symptom == other.symptom
        passes = {finding.explanation.first_bad_pass for finding in (self, other)}
        places = [{f.first_bad_pass, *f.explanation.passes_in_doubt} - {""} for f in (self, other)]
        if all(places) and places[0].isdisjoint(places[1]):
            return False
        if min(len(self.chips), len(other.chips)) > 1 and self.only_on != other.only_on:
            return False
        is_one_abort = self.verdict is Verdict.CRASH and self.kind == other.kind
        if is_one_abort and passes.isdisjoint({"", FRONT_END}):
            # One assertion in one pass, however it was reached.
            return True
        mine, theirs = set(self.trigger), set(other.trigger)
        if not (mine <= theirs or theirs <= mine):
            return False
        if mine != theirs and not (mine and theirs) and self.symptom != other.symptom:
            return False
        if None not in (self.cures, other.cures) and self.cures != other.cures:
            return False
        return all(
            {verdict.is_bug, other.releases[release].is_bug} != {True, False}
            for release, verdict in self.releases.items()
            if Verdict.PASS in (verdict, other.releases.get(release)) and release in other.releases
        )

    def rank(self) -> tuple[int, ...]:
        """Of two findings with one cause, the lower makes the better report."""
        return *self.precedence, len(self.trigger), self.reduction != "complete", self.size


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """The best report of each cause comes first among its own."""
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=Finding.rank):
        if group := next((each for each in groups if each[0].same_cause(finding)), None):
            group.append(finding)
        else:
            groups.append([finding])
    return groups


def absorb(best: Finding, repeat: Finding) -> Finding:
    first_seen = min(best.found_after, repeat.found_after)
    return best.model_copy(update={"hits": best.hits + repeat.hits, "found_after": first_seen})
