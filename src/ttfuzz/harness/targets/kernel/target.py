"""tt-lang kernels, as the engine sees them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Self, cast

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.data_movement import with_new_data_movement
from ttfuzz.generators.kernel.fixed import graph_kernels, motifs
from ttfuzz.generators.kernel.fixed.small import SIZES, small_kernels
from ttfuzz.generators.kernel.generator import generate, with_release_route
from ttfuzz.generators.kernel.mutate.mutation import mutate, splice
from ttfuzz.generators.kernel.respell.other_chip import on_chip
from ttfuzz.generators.kernel.respell.variants import variants
from ttfuzz.generators.kernel.shrink import shrinking
from ttfuzz.generators.kernel.shrink.naming import with_plain_names
from ttfuzz.generators.kernel.triggers import Triggers
from ttfuzz.generators.options import Spellings
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.device.requirements import require_device
from ttfuzz.harness.records.triggers import TRIGGERS, distinguishing
from ttfuzz.harness.simulator.emitted_calls import EXPECTED_CALLS
from ttfuzz.harness.target import Progress, Session, Setup, Target
from ttfuzz.harness.targets.kernel.deliberate import DELIBERATE_REFUSALS
from ttfuzz.harness.targets.kernel.probes import RELEASE_ROUTES, with_what_needs_them
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, RELEASES, resolve
from ttfuzz.reference.kernel.analysis.structure import Structure
from ttfuzz.reference.kernel.features.catalogue import (
    ALL_FEATURES,
    SETTINGS,
    UNGENERATED,
    UNRELEASED,
)
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.call_sequence import each_call, in_turn
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, CHIPS, Arch
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning, meaning_or_none, with_options
from ttfuzz.reference.kernel.text import printer, reader


class KernelTarget(Target[Kernel]):
    name = "kernel"
    suffix = ".py"
    default_compiler = DEFAULT_RELEASE
    releases = RELEASES
    all_features = ALL_FEATURES | TRIGGERS.where(lambda trigger: not trigger.ungenerated)
    all_emitted = EXPECTED_CALLS
    # Either route is a way to release part of a block. To lack both is to lack `partial-pop` too.
    optional_features = RELEASE_ROUTES.union(UNRELEASED, CHIP_FEATURES.values())
    chips = tuple(CHIPS)
    deliberate_refusals = DELIBERATE_REFUSALS
    small_sizes = SIZES
    has_bundles = True
    variants_a_program = 3
    gate_scripts = tuple(sorted(Path(__file__).with_name("gate_scripts").glob("*.py")))

    def __init__(self, triggers: Triggers = TRIGGERS) -> None:
        self._triggers = triggers
        self.ungenerated_features = UNGENERATED | (triggers.entries.keys() - self.all_features)

    def knowing(self, features: frozenset[str]) -> Self:
        triggers = self._triggers.knowing(features)
        return self if triggers is self._triggers else type(self)(triggers)

    def prepare(self, setup: Setup, progress: Progress) -> None:
        toolchain = resolve(setup.compiler, progress)
        if setup.backend == "device":
            require_device(toolchain)

    def open(self, setup: Setup) -> Session[Kernel]:
        # Sessions bring in torch, which a process that only directs the others can do without.
        from ttfuzz.harness.targets.kernel.session import KernelSession

        return KernelSession(resolve(setup.compiler, lambda _: None), setup)

    def not_to_generate(
        self, missing: frozenset[str], on_baseline: frozenset[str]
    ) -> frozenset[str]:
        # The IR's form is our own hook into the front end, so no compiler owes it to us.
        needs_no_hook = "ir-release" in missing or "extern-release" not in on_baseline
        return with_what_needs_them((missing & on_baseline).union(["ir-release"] * needs_no_hook))

    def respelled(self, program: Kernel, missing: frozenset[str]) -> Kernel:
        if CHIP_FEATURES[program.arch] in missing:
            others = (
                on_chip(program, arch) for arch in CHIPS if CHIP_FEATURES[arch] not in missing
            )
            program = next(filter(None, others), program)
        if len(missing & RELEASE_ROUTES) != 1:
            return program
        return with_release_route(program, missing)

    def on_chip(self, program: Kernel, chip: str) -> Kernel | None:
        # Growth takes seconds to judge, which one chip is worth.
        return (
            None if program.grown and chip != program.arch else on_chip(program, cast(Arch, chip))
        )

    def generate(self, choices: Choices, steering: Steering) -> Kernel:
        return generate(choices, steering, self._triggers)

    def variants(self, program: Kernel, choices: Choices, steering: Steering) -> Iterator[Kernel]:
        features = self.knowing(steering.named).features
        return variants(program, choices, steering, lambda each: steering.allows(features(each)))

    def motif(self, turn: int, choices: Choices, chips: Sequence[str]) -> Kernel:
        return replace(motifs.motif(turn, choices), arch=cast(Arch, choices.pick(chips)))

    def cut_to(self, program: Kernel, size: int) -> Kernel:
        return motifs.resized(program, size)

    def count_small(self, size: int) -> int:
        return len(small_kernels(size))

    def small(self, size: int, number: int) -> Kernel:
        return small_kernels(size)[number]

    def bundle(self, choices: Choices) -> Kernel:
        return graph_kernels.bundle(choices)

    def mutate(self, program: Kernel, choices: Choices, steering: Steering) -> Kernel | None:
        return None if program.grown else mutate(program, choices, steering, self._triggers)

    def splice(
        self, program: Kernel, donor: Kernel, choices: Choices, steering: Steering
    ) -> Kernel | None:
        if program.grown or donor.grown:
            return None
        return splice(program, donor, choices, steering, self._triggers)

    def dumps(self, program: Kernel) -> str:
        return printer.script(program)

    def reproducer(self, program: Kernel) -> str:
        from ttfuzz.harness.targets.kernel.proving import scripts  # It brings in torch.

        return self.dumps(program) if program.grown else scripts.reproducer(program)

    def loads(self, text: str) -> Kernel:
        return reader.from_script(text)

    def features(self, program: Kernel) -> frozenset[str]:
        found = meaning_or_none(program)
        return self._triggers.features(found) if found else frozenset()

    def structures(self, program: Kernel) -> Sequence[Structure]:
        found = meaning_or_none(program)
        return [Structure(outline) for outline in found.outlines] if found else ()

    def trigger(self, program: Kernel) -> frozenset[str]:
        features = self.features(program)
        if program.grown:
            return frozenset(f for f in features if f.startswith("grown:") or f == "deep-reuse")
        return distinguishing(features)

    def smaller(self, program: Kernel) -> Iterator[Kernel]:
        return (candidate for _, candidate in self.smaller_from(program, 0))

    def smaller_from(self, program: Kernel, start: int) -> Iterator[tuple[int, Kernel]]:
        return shrinking.smaller(program, start, self._triggers)

    def shows_its_work(self, program: Kernel) -> bool:
        if not (found := meaning_or_none(program)):
            return False
        moved = (b for each in found.outlines if not each.computes for b in each.blocks)
        return found.writes and all(
            any(event.kind in ("save", "send") for event in block.events)
            for block in moved
            if block.side == "wait"
        )

    def nearby(self, program: Kernel) -> Iterator[Kernel]:
        """Those that a reduction may not take, such as legal ones, then those two steps away.

        One whose results are thrown away gets a writer that saves them, so that it can pass.
        """
        nearest = [each for _, each in shrinking.smaller(program, may_become_legal=True)]
        nearest.reverse()  # The gentlest edits come last.
        for each in sorted(nearest, key=lambda each: bool(meaning(each).violation)):
            saving = chain([each], with_new_data_movement(each, {0}))
            yield next(filter(self.shows_its_work, saving), each)
        for neighbour in nearest:
            yield from (each for _, each in shrinking.smaller(neighbour, may_become_legal=True))

    def size(self, program: Kernel) -> int:
        return sum(1 for _ in tree.all_statements(program))

    def tidy(self, program: Kernel) -> Kernel:
        return with_plain_names(program)

    def with_options(self, program: Kernel, change: Callable[[Spellings], Spellings]) -> Kernel:
        calls = each_call(program)
        if all(change(call.options) == call.options for call in calls):
            return program
        changed = [with_options(call, options=change(call.options)) for call in calls]
        return in_turn(changed) if program.earlier_calls else changed[0]

    def option_variants(self, program: Kernel) -> Mapping[str, Kernel]:
        variants = {}
        for option in program.options:
            rest = tuple(other for other in program.options if other != option)
            variants[f"without {option}"] = replace(program, options=rest)
        for setting in SETTINGS:
            state = not getattr(program, setting)
            variants[f"{setting}={state}"] = replace(program, **{setting: state})  # type: ignore[arg-type]
        return variants
