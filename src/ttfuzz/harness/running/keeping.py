"""What a run leaves behind: a finding for each fault of the compiler's, and on request a corpus."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine.triage import jobs
from ttfuzz.harness.engine.workers.case import case_of
from ttfuzz.harness.engine.workers.context import Assessment
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.running.options import Options
from ttfuzz.harness.support import storage
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning_or_none

_LONGEST_WORD = 50


def keep(
    options: Options, kernel: Kernel, judgement: Judgement, place: str, call: Mapping[str, Any]
) -> str | None:
    """Returns the path of the finding's reproducer, if this is one. `call` is its heading."""
    target = KernelTarget()
    if options.keeps_all and judgement.blame != "kernel" and _can_be_replayed(kernel):
        source = target.dumps(kernel)
        # A gate names a kernel that regressed by its file.
        words = Path(kernel.threads[0].file or "kernel").stem, call["operation"]
        stem = "-".join(re.sub(r"\W", "_", word)[:_LONGEST_WORD] for word in words)
        name = f"{stem}-{storage.short_hash(source)}{target.suffix}"
        storage.write_file(options.folder / "corpus" / target.name / name, source)
    if judgement.blame != "compiler":
        return None
    # One for each place in the source, however many sizes a suite calls it with.
    name = "run-" + storage.short_hash(options.compiler, place, judgement.symptom)
    version = f"tt-lang {call['version']}"
    under_test = jobs.UnderTest(target.name, target.suffix, options.compiler, version)
    case = case_of(target, kernel, Path(place).name, Assessment(judgement))
    own = {"id": name, "source": target.reproducer(kernel)}
    finding = jobs.unreduced(under_test, case).model_copy(update=own)
    output = OutputFolder(options.folder)
    output.offer(finding)
    return str(output.reproducer_of(finding))


def _can_be_replayed(kernel: Kernel) -> bool:
    """A gate has only inputs of its own, on which it must know what the kernel does."""
    found = meaning_or_none(kernel)
    return found is not None and not found.violation
