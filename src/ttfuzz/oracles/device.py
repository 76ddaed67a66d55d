"""One verdict from two backends, of which either may be the one that is wrong."""

from collections.abc import Sequence
from dataclasses import replace

from ttfuzz.oracles.verdict import Judgement, Verdict

DISAGREEMENT = "the device and the simulator disagree"
ONLY_ON_DEVICE = "it fails on the device, and the simulator passes it"
NOT_SHOWN = "a race or broken protocol that the device did not show"


def three_way(simulated: Judgement, runs: Sequence[Judgement]) -> Judgement:
    """One verdict from the simulator's, and from those of each run on the device."""
    failures = [run for run in runs if run.verdict.is_bug]
    seen = failures[0] if failures else runs[0]
    if failures:
        on_device = f"{seen.verdict} in {len(failures)} of {len(runs)} runs: {seen.detail}"
    else:
        on_device = seen.detail or f"right in {len(runs)} of {len(runs)} runs"
    on_host = ": ".join(filter(None, (simulated.verdict, simulated.detail)))
    both = f"on the device, {on_device}; on the simulator, {on_host}"

    if failures and simulated.is_sound:
        return replace(seen, detail=f"{ONLY_ON_DEVICE}: {both}", cause_unknown=True)
    if seen.verdict is Verdict.UNSUPPORTED or simulated.verdict is Verdict.UNSUPPORTED:
        return seen if seen.verdict is Verdict.PASS else replace(seen, detail=both)
    if simulated.verdict.is_bug == seen.verdict.is_bug:
        # The simulator's account names the line at fault, and stays the same in a reduction.
        detail = f"{simulated.detail} [on the device, {on_device}]"
        return replace(simulated, detail=detail) if failures else simulated
    need_not_show = simulated.verdict in (Verdict.RACE, Verdict.PROTOCOL)
    symptom = NOT_SHOWN if need_not_show else DISAGREEMENT
    return Judgement(
        Verdict.UNSUPPORTED,
        f"{symptom}: {both}",
        symptom,
        emitted=simulated.emitted,
        listings=simulated.listings or seen.listings,
    )
