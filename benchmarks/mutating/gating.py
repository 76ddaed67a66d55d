"""Runs the gate on a mutant, against the release that it was made from."""

import shutil
from contextlib import closing
from pathlib import Path
from zlib import crc32

from mutating.branches import RELEASE, Mutant
from ttfuzz.harness.engine.campaign import run_campaign
from ttfuzz.harness.engine.events import Advanced, Started
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.settings import GateSettings, Settings


def gate(
    mutant: Mutant, python: Path, out: Path, cases: int, jobs: int, steering: bool, to_end: bool
) -> dict[str, object]:
    """Unless `to_end`, it is stopped once a failure has been repeated and is to be reduced."""
    shutil.rmtree(out, ignore_errors=True)
    settings = Settings(
        compiler=str(python), out=out, jobs=jobs, gate=GateSettings(steering=steering)
    )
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
        "programs": run.first_failure if caught else None,
        "named": [function.name for function in run.change.functions] == [mutant.function],
    }
    if caught and to_end:
        suspects = [each.explanation.suspects for each in OutputFolder(out).findings()]
        result["suspects"] = list(suspects[0]) if suspects else []
    return result
