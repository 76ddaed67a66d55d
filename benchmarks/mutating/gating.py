"""Runs the gate on a mutant, against the release that it was made from."""

import tempfile
from contextlib import closing
from pathlib import Path
from zlib import crc32

from mutating.branches import RELEASE, Mutant, build
from ttfuzz.harness.engine.commands.campaign import run_campaign
from ttfuzz.harness.engine.events import Advanced, Started
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.settings import GateSettings, Settings


def gate(
    mutant: Mutant, folder: Path, cases: int, steering: bool, to_end: bool
) -> dict[str, object]:
    """Unless `to_end`, it is stopped once a failure has been repeated and is to be reduced."""
    with tempfile.TemporaryDirectory(prefix="gate-", dir=folder) as scratch:
        python, out = build(mutant, Path(scratch)), Path(scratch, "out")
        settings = Settings(
            compiler=str(python), out=out, jobs=1, gate=GateSettings(steering=steering)
        )
        return _result(mutant, settings, cases, to_end)


def _result(mutant: Mutant, settings: Settings, cases: int, to_end: bool) -> dict[str, object]:
    seed = crc32(mutant.name.encode())
    plan = Plan("gate", settings, None, cases, seed, (1, 1), RELEASE, True, lambda: False)
    is_reducing = False
    with closing(run_campaign(plan)) as events:
        for event in events:
            if isinstance(event, Started):
                run = event.run
            if is_reducing := isinstance(event, Advanced) and event.reducing > 0 and not to_end:
                break
    caught = is_reducing or run.status == 1
    result = {
        "caught": caught,
        # Why a gate that did not catch it gave no pass either.
        "problems": run.problems,
        "programs": run.first_failure if caught else None,
        "named": [function.name for function in run.change.functions] == [mutant.function],
    }
    if caught and to_end:
        first, *_ = OutputFolder(settings.out).findings()
        result["suspects"] = list(first.explanation.suspects)
    return result
