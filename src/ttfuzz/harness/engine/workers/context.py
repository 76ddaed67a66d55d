"""What a job has at hand in its worker: the target, the compiler and the baseline, kept warm."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from ttfuzz.harness.compilers.coverage.sites import Change, Function, Site
from ttfuzz.harness.engine.workers import new_refusals, waivers
from ttfuzz.harness.engine.workers.hash_seeds import HashSeeds
from ttfuzz.harness.engine.workers.sample import Sample
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.harness.records.on_baseline import OnBaseline
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.target import Session, Setup, Target
from ttfuzz.harness.targets import registry
from ttfuzz.oracles import growth
from ttfuzz.oracles.header_notes import (
    ABSENT,
    UNCHECKED,
    builds_otherwise,
    is_blind_to,
    is_of_headers,
)
from ttfuzz.oracles.output import Output
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence
from ttfuzz.reference.kernel.language.options import feature_of, named_in

T = TypeVar("T")

# The baseline is asked about a warning until it has lacked it this often. One that it has shared
# for this long is asked about only one time in so many.
_LACKED_ENOUGH, _SHARED_ENOUGH, _THEN_ONE_IN = 5, 32, 4


@dataclass(frozen=True)
class Assessment:
    judgement: Judgement
    # The baseline's judgement, if there is one and it was asked.
    baseline: Judgement | None = None
    # The features for which it refuses the program: the reference alone then has the say.
    baseline_lacks: tuple[str, ...] = ()
    # So it has if the baseline gives no code at all, by this bug, where the new code is wrong.
    baseline_stops: Verdict | None = None

    @property
    def is_failure(self) -> bool:
        return self.judgement.verdict.is_bug and (self.baseline is None or self.baseline.is_sound)

    @property
    def on_baseline(self) -> OnBaseline:
        if self.judgement.verdict is Verdict.COSTLIER:
            return OnBaseline.RIGHT  # Only a program that both get right has costs to compare.
        return OnBaseline.of(self.baseline, self.baseline_stops, bool(self.baseline_lacks))

    @property
    def is_accepted(self) -> bool:
        return self.judgement.symptom == new_refusals.ACCEPTED


def _stops(judgement: Judgement) -> bool:
    return judgement.verdict in (Verdict.CRASH, Verdict.WRONG_REJECT)


def _by_rule(judgement: Judgement) -> dict[str, str]:
    return {warning.partition(":")[0]: warning for warning in judgement.warnings}


def new_warnings(judgement: Judgement, baseline: Judgement) -> dict[str, str]:
    """By rule, those that the baseline's output lacks although it ran to its end."""
    if not new_refusals.ran_right(baseline):
        return {}
    shared = _by_rule(baseline)
    # What is absent is a failure as well, and the summary says anyway what was not checked.
    said_elsewhere = f"{ABSENT} ", UNCHECKED
    own = ((r, text) for r, text in _by_rule(judgement).items() if not r.startswith(said_elsewhere))
    return {rule: text for rule, text in own if rule not in shared}


def guarded(work: Callable[[], T]) -> T | Judgement:
    """A fault of ours is neither a pass nor the compiler's bug."""
    try:
        return work()
    except (SetupError, OSError):
        raise
    except Exception as error:
        detail = "".join(traceback.format_exception(error, limit=-4))
        return Judgement(Verdict.UNSUPPORTED, detail, f"ttfuzz raised {type(error).__name__}")


class WorkerContext:
    def __init__(
        self,
        settings: Settings,
        baseline: str | None = None,
        slot: int = 0,
        report: Callable[[object], None] = lambda _: None,
        seeds: HashSeeds | None = None,
        patterns: frozenset[str] = frozenset(),
    ) -> None:
        self.settings, self.baseline = settings, baseline
        # Sends the parent a result before the job ends; None only shows that the job is alive.
        self.report = report
        self._slot, self._patterns = slot, patterns
        self._sessions: dict[bool, Session[Any]] = {}
        self._watched: dict[bool, frozenset[Site]] = {}
        self.on_device = settings.backend == "device"
        self.counts_costs = bool(baseline)
        self.seeds, self.sample = seeds or HashSeeds(), Sample()
        # Until they are seen to change what this compiler does.
        self.trusts_shortcuts = not self.on_device
        self._pinned_seed: int | None = None
        self._takes_shortcuts = False
        # Whether the baseline has been searched for output that varies.
        self.baseline_was_searched = False
        # The kinds of failure that the baseline was seen to have at random.
        self.unsteady_on_baseline: set[str] = set()
        self._warnings_seen, self._warnings_lacked = Counter[str](), Counter[str]()

    @cached_property
    def target(self) -> Target[Any]:
        return self._with_listed_patterns.knowing(self._patterns)

    def trigger(self, program: Any) -> frozenset[str]:
        """Without the patterns of a history, which other programs match by chance."""
        return self._with_listed_patterns.trigger(program)

    @cached_property
    def _with_listed_patterns(self) -> Target[Any]:
        target = registry.load(self.settings.target)
        # A command that needs the list reports its mistakes.
        with suppress(SetupError):
            name, path = self.settings.target, self.settings.known
            bugs = (*known_bugs.load(name, path), *known_bugs.load(name, path, "rare"))
            return target.knowing(known_bugs.features_named(bugs))
        return target

    @cached_property
    def change(self) -> Change | None:
        """From the baseline. It takes seconds to find, so a parent that has it passes it on."""
        return self.session().change_from(self.session(on_baseline=True))

    @property
    def compiler(self) -> str:
        compiler = self.settings.compiler or self.target.default_compiler
        if compiler is None:
            raise SetupError(
                f"The {self.target.name} target has no default compiler: name one with --compiler."
            )
        return compiler

    def setup(self, compiler: str) -> Setup:
        settings, devices = self.settings, sorted(self.settings.device.ids)
        if settings.arch and settings.arch not in self.target.chips:
            raise SetupError(
                f"The {self.target.name} target compiles for no chip, so it takes no --arch, "
                "and no `arch` in the settings."
            )
        return Setup(
            compiler=compiler,
            backend=settings.backend,
            compile_timeout=settings.compile_timeout,
            waived_calls=settings.waived_calls,
            **settings.for_options,
            passes=settings.passes,
            device_id=devices[self._slot % len(devices)],
            device_timeout=settings.device.timeout,
            reset_command=settings.device.reset_command,
            hash_seed=self._way(on_baseline=True)[0],
            arch=settings.arch,
            counts_costs=self.counts_costs,
        )

    def session(self, on_baseline: bool = False) -> Session[Any]:
        if on_baseline not in self._sessions:
            compiler = self.baseline if on_baseline and self.baseline else self.compiler
            self._sessions[on_baseline] = self.target.open(self.setup(compiler))
        self._sessions[on_baseline].use(*self._way(on_baseline))
        return self._sessions[on_baseline]

    def _way(self, on_baseline: bool) -> tuple[int, bool]:
        """A baseline is asked seldom, so it keeps its first process and takes no shortcuts."""
        usual = self.seeds.first if on_baseline else self.seeds.current
        seed = usual if self._pinned_seed is None else self._pinned_seed
        return seed, self._takes_shortcuts and not on_baseline

    @contextmanager
    def under(self, hash_seed: int | None = None, shortcuts: bool = False) -> Iterator[None]:
        """Meanwhile both compilers have this seed, if one is given."""
        before = self._pinned_seed, self._takes_shortcuts
        self._pinned_seed = self._pinned_seed if hash_seed is None else hash_seed
        self._takes_shortcuts = shortcuts and self.trusts_shortcuts
        try:
            yield
        finally:
            self._pinned_seed, self._takes_shortcuts = before

    def as_in(self, hash_seeds: Sequence[int]) -> AbstractContextManager[None]:
        """Meanwhile both compilers have the seed of a judgement or a finding, if it has any."""
        return self.under(hash_seeds[-1] if hash_seeds else None)

    def take_turn(self, programs: int) -> int:
        """How many of so many programs are to be judged before the hash seed changes again."""
        return self.seeds.take(programs) if self.session().has_hash_seed else programs

    def stamp(self, on_baseline: bool = False) -> tuple[tuple[int, ...], bool]:
        """The `hash_seeds` and `by_shortcut` of a judgement that is made now."""
        seed, shortcuts = self._way(on_baseline)
        return ((seed,), shortcuts) if self.session(on_baseline).has_hash_seed else ((), False)

    def stamped(self, judgement: Judgement, on_baseline: bool = False) -> Judgement:
        seeds, shortcuts = self.stamp(on_baseline)
        return replace(judgement, hash_seeds=seeds, by_shortcut=shortcuts) if seeds else judgement

    def output(self, source: str, on_baseline: bool = False) -> Output:
        """Of a program in the stored form. It has no digest if the session gives none."""
        self.report(None)
        outputs = self.session(on_baseline).outputs([source])
        return outputs[0] if outputs else Output("", "")

    def watch(
        self, sites: frozenset[Site], including: Sequence[Function] = (), on_baseline: bool = False
    ) -> None:
        if sites != self._watched.get(on_baseline, frozenset()):
            self.session(on_baseline).watch(sites, including)
            self._watched[on_baseline] = sites

    def judge(self, programs: Sequence[Any], on_baseline: bool = False) -> list[Judgement]:
        """An exception of ours costs only the program that raised it."""
        if not programs:
            return []
        self.report(None)
        session = self.session(on_baseline)
        judgements = guarded(partial(session.judge, programs))
        if not isinstance(judgements, Judgement):
            return [self.stamped(on_evidence(each), on_baseline) for each in judgements]
        if len(programs) == 1:
            return [judgements]
        return [self.judge([program], on_baseline)[0] for program in programs]

    def judge_if_other(self, program: Any, output: str) -> Judgement | None:
        """None if the compiler makes that output of it."""
        self.report(None)
        judgement = guarded(partial(self.session().judge_if_other, program, output))
        return judgement and self.stamped(on_evidence(judgement))

    def judge_all(self, programs: Sequence[Any], on_baseline: bool = False) -> list[Judgement]:
        """A device is sent only a sample of a batch, but always a program that comes alone."""
        batches = [[program] for program in programs] if self.on_device else [programs]
        return [judgement for batch in batches for judgement in self.judge(batch, on_baseline)]

    def check(
        self, path: Path, on_baseline: bool = False, chip: str = ""
    ) -> list[tuple[Any, Judgement]]:
        self.report(None)
        session, path = self.session(on_baseline), path.absolute()
        results = session.check_on(path, chip) if chip else session.check(path)
        return [(program, self.stamped(on_evidence(j), on_baseline)) for program, j in results]

    def assess(self, programs: Sequence[Any]) -> list[Assessment]:
        return self.consult_baseline(programs, self.judge_all(programs))

    def consult_baseline(
        self, programs: Sequence[Any], judgements: Sequence[Judgement], widely: bool = False
    ) -> list[Assessment]:
        """Ask about what may be a regression; `widely`, also about what may be lost or new."""

        def is_asked(judgement: Judgement) -> bool:
            if growth.is_suspect(judgement):
                return True
            if widely:
                return self.in_doubt(judgement) or self._has_doubtful_warning(judgement)
            return judgement.verdict.is_bug or new_refusals.is_declined(judgement)

        pairs = list(zip(programs, judgements, strict=True))
        asked = list(dict.fromkeys(p for p, j in pairs if self.baseline and is_asked(j)))
        answers = dict(zip(asked, self.judge_all(asked, on_baseline=True), strict=True))
        for program, judgement in dict(pairs).items():
            # One crash may be a rare one, or this machine's, and must excuse no other failure.
            answer = answers.get(program)
            if answer and answer.verdict is Verdict.CRASH and not same_kind(answer, judgement):
                (answers[program],) = self.judge([program], on_baseline=True)
        return [self.assessment_of(p, judgement, answers.get(p)) for p, judgement in pairs]

    def baseline_lacks(self, program: Any) -> tuple[str, ...]:
        """Nothing if the compiler under test lacks a feature too: then both refuse the program."""
        if not self.baseline or program is None:
            return ()
        features = self.target.features(program)
        lacking = self.session(on_baseline=True).lacking(features)
        return tuple(sorted(lacking)) if lacking and not self.session().lacking(features) else ()

    def _alike_without_options(
        self, program: Any, judgement: Judgement, lacks: Sequence[str]
    ) -> Judgement | None:
        """The baseline's failure, if it has the same one without the options that it lacks."""
        if not judgement.verdict.is_bug or len(named_in(lacks)) < len(lacks):
            return None
        (theirs,) = self.judge([self.without_new_options(program)], on_baseline=True)
        return theirs if same_kind(theirs, judgement) else None

    def without_new_options(self, program: Any) -> Any:
        new = named_in(self.lacking_options(program, on_baseline=True))
        return self.target.with_options(program, lambda old: tuple(o for o in old if o not in new))

    def lacking_options(self, program: Any, on_baseline: bool = False) -> frozenset[str]:
        """Of those that are no feature of the target's own, and so are never among the missing."""
        named = frozenset(map(feature_of, named_in(self.target.features(program))))
        others = named - self.target.all_features
        return others and self.session(on_baseline).lacking(others)

    @property
    def deliberate_refusals(self) -> frozenset[str]:
        return self.target.deliberate_refusals if self.settings.shipped_acceptances else frozenset()

    def assessment_of(
        self, program: Any, judgement: Judgement, baseline: Judgement | None
    ) -> Assessment:
        judgement = growth.accepting(judgement, self.settings.accepted_growth)
        if baseline and judgement.growth:
            judgement, baseline = growth.against(judgement, baseline)
        # Whatever the probes say, it may have taken the program: in an older spelling, say.
        took_it = baseline and (baseline.compared or baseline.verdict is Verdict.WRONG_ACCEPT)
        if lacks := self.baseline_lacks(program) if baseline and not took_it else ():
            baseline = self._alike_without_options(program, judgement, lacks)
            lacks = () if baseline else lacks
        if baseline is not None and is_blind_to(judgement.symptom, baseline):
            baseline, lacks = None, ("the check against tt-metal's headers",)
        stops = None
        if (
            baseline is not None
            and _stops(baseline)
            and (judgement.verdict.is_miscompile or builds_otherwise(judgement, baseline))
        ):
            stops, baseline = baseline.verdict, None
        if baseline is not None:
            baseline = baseline.without_code()
            self._warnings_lacked.update(new_warnings(judgement, baseline).keys())
        accepted = self.settings.accepted_refusals
        judgement = new_refusals.revised(judgement, baseline, accepted, self.deliberate_refusals)
        return Assessment(judgement, baseline, lacks, stops)

    def in_doubt(self, judgement: Judgement) -> bool:
        # No waiver covers a refusal of what the baseline gets right.
        is_open = not (judgement.is_sound or waivers.is_waived(judgement, self.settings))
        return is_open or new_refusals.is_declined(judgement)

    def _has_doubtful_warning(self, judgement: Judgement) -> bool:
        seen, rules = self._warnings_seen, _by_rule(judgement).keys()
        seen.update(rules)
        return any(
            self._warnings_lacked[rule] < _LACKED_ENOUGH
            and (seen[rule] <= _SHARED_ENOUGH or seen[rule] % _THEN_ONE_IN == 0)
            # What the headers say of a name, they say in every kernel that has it.
            and not (is_of_headers(rule) and seen[rule] > _LACKED_ENOUGH)
            for rule in rules
        )

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()
