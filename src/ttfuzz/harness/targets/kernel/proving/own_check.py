"""What `check` makes of a reproducer's own assertion."""

from collections.abc import Iterable
from pathlib import Path

from ttfuzz.harness.compilers.compiler import Capture
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.text.printer import FORMAT_MARK


def says_nothing_new(capture: Capture, path: Path, judgements: Iterable[Judgement]) -> bool:
    """It follows the last call, and must fail if that call was refused or went wrong."""
    return (
        ": AssertionError" in capture.error
        and any(each.verdict is not Verdict.PASS or not each.compared for each in judgements)
        and FORMAT_MARK.encode() in path.read_bytes()
    )
