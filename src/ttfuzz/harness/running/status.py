"""The exit status of a run whose program ended well."""

from ttfuzz.harness.running.program import Ending
from ttfuzz.harness.support.phrases import counted


def objection(ending: Ending, raises: bool) -> tuple[int, str] | None:
    """A status, and why. No chip raises what ttfuzz does, so catching that settles nothing."""
    unexpected = [e for e in ending.entries if raises and not ending.expects(e)]
    if faults := [entry for entry in unexpected if entry.is_fault and entry.ran]:
        return 1, (
            f"the program ended with status 0 after {counted(len(faults), 'fault')}. To expect "
            "one, mark its test with pytest.mark.xfail, or use --faults warn."
        )
    if not any(entry.ran for entry in ending.entries):
        return 2, "the program ran no kernel, so nothing was tested."
    if lost := [entry for entry in unexpected if not entry.ran]:
        return 2, f"the program went on past {counted(len(lost), 'call')} that did not run."
    return None
