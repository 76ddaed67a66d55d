"""Whether one tt-lang compiler can be tested here, step by step until something is in the way."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from ttfuzz.generators.kernel.fixed.specimens import storing
from ttfuzz.harness.cli.machine_checks import Check
from ttfuzz.harness.compilers.operations import lowered_to
from ttfuzz.harness.compilers.options import Offer
from ttfuzz.harness.engine.search.options import settled
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.reports.options import not_drawn
from ttfuzz.harness.support.phrases import counted, first_few
from ttfuzz.harness.target import Progress, Setup
from ttfuzz.harness.targets.kernel.lacking_calls import lacking_calls
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.harness.toolchains.toolchain import Toolchain, resolve
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.chips import CHIPS, Arch

_HOW_TO_NAME = (
    "Name a release, or a build: its folder, its env/activate, or a checkout with build/."
)


def try_compiler(setup: Setup, progress: Progress) -> Iterator[Check]:
    step, remedy, target = "compiler", _HOW_TO_NAME, KernelTarget()
    try:
        toolchain = resolve(setup.compiler, progress)
        yield Check(step, True, True, str(toolchain.activate or toolchain.python), "")
        step, remedy = "start", _how_to_import(toolchain)
        with closing(KernelSession(toolchain, setup)) as session:
            yield Check(step, True, True, f"{session.version}, build {session.build}", "")
            step, remedy = "kernel", "Mend that, and run this command again."
            plain = storing(m.Op("+", (m.Name("a"), m.Name("b"))))
            chips = [arch for arch in CHIPS if setup.arch in (None, arch)]
            judgements = session.judge([replace(plain, arch=arch) for arch in chips])
            yield (check := _kernel(dict(zip(chips, map(on_evidence, judgements), strict=True))))
            if check.ok:
                lacking = sorted(session.missing_features() - target.optional_features)
                detail = (
                    f"it lacks {first_few(lacking)}" if lacking else "it has all that a gate needs"
                )
                remedy = "No kernel with one of these is generated for it."
                yield Check("features", not lacking, False, detail, remedy)
                step, remedy = "options", "Mend the settings, and run this command again."
                yield from _options(settled(session.options()))
            step, remedy = "calls", "Mend that, and run this command again."
            yield _calls(session)
    except SetupError as error:
        yield Check(step, False, True, str(error), remedy)


def _options(offer: Offer) -> Iterator[Check]:
    if offer.error:
        remedy = "Only those that every release has are drawn, and a run has no answer."
        yield Check("options", False, False, f"they cannot be discovered: {offer.error}", remedy)
        return
    drawn = [s for each in offer.options for s in each.drawn if s != each.default]
    yield Check("options", True, False, f"drawn beside the defaults: {', '.join(drawn)}", "")
    yield from (
        Check("other options", True, False, line, "")
        for line in not_drawn("they are", offer.options)
    )


def _how_to_import(toolchain: Toolchain) -> str:
    python = toolchain.by_hand("-c", "import ttl, ttnn, torch")
    return f"This must work, so finish the build if it does not: {python}"


def _calls(session: KernelSession) -> Check:
    operations, are_sifted = lowered_to(session.compiler.inventory)
    lacking, helpers = lacking_calls(session, operations)
    said = ["the simulator lacks none"]
    if lacking:
        said = [f"the simulator lacks {counted(len(lacking), 'call')}: {', '.join(lacking)}"]
    if not operations:
        said.append("the build's bindings list no TTKernel operations, so few calls were tried")
    elif are_sifted:
        said.append(f"the build can lower a kernel to {len(operations)} TTKernel operations")
    else:
        said.append(f"the build does not show which of its {len(operations)} operations it uses")
    if helpers:
        said.append(f"these helpers of its own were not tried: {', '.join(helpers)}")
    remedy = (
        "A kernel with a call that the simulator lacks is not judged. "
        "docs/architecture.md says how to add one."
    )
    return Check("calls", bool(operations) and not lacking, False, "; ".join(said), remedy)


def _kernel(by_chip: dict[Arch, Judgement]) -> Check:
    wrong = {
        arch: j for arch, j in by_chip.items() if not (j.verdict is Verdict.PASS and j.compared)
    }
    judgement = next(iter((wrong or by_chip).values()))
    chips = " and ".join(map(str.title, wrong or by_chip))
    if not wrong:
        detail = (
            f"the sum of two tiles is right on the simulator, for {chips}: {judgement.evidence}"
        )
        return Check("kernel", True, True, detail, "")
    remedy = (
        "The compiler gets the simplest kernel wrong, so a gate would fail at once."
        if judgement.verdict.is_bug
        else "ttfuzz cannot judge this compiler's output, so a gate would give no answer."
    )
    detail = f"the sum of two tiles gives {judgement.verdict}: {judgement.detail} (for {chips})"
    return Check("kernel", False, True, detail, remedy)
