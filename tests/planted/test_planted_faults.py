"""A fault in each stage of the real compiler reaches the oracles."""

from ttfuzz.oracles.verdict import Verdict

EXPECTED = {
    "or-in-loop-becomes-and": Verdict.WRONG_VALUE,
    "two-consumers-not-diagnosed": Verdict.WRONG_ACCEPT,
    "read-barrier-dropped": Verdict.RACE,
    "buffers-capped-at-two-blocks": Verdict.HANG,
    "full-sync-not-passed-on": Verdict.PROTOCOL,
    "abort-on-matmul-under-if": Verdict.CRASH,
    "long-expression-refused": Verdict.WRONG_REJECT,
    "comparison-init-of-a-sum": Verdict.PROTOCOL,
    "typecast-init-reversed": Verdict.PROTOCOL,
    "matmul-init-depth-lost": Verdict.WRONG_VALUE,
    "only-first-buffer-unpacked-whole": Verdict.PROTOCOL,
    "operands-of-arithmetic-unpacked-by-default": Verdict.PROTOCOL,
    # ttnn 0.74 no longer declares it, so its headers refuse it before the simulator does.
    "rows-reduced-in-full-fp32": Verdict.CRASH,
    "unpack-modes-for-32-buffers": Verdict.WRONG_REJECT,
    "lone-tensor-passed-once": Verdict.WRONG_REJECT,
    "print-left-behind": Verdict.WRONG_VALUE,
    "prints-swapped": Verdict.WRONG_VALUE,
    "print-on-every-part": Verdict.WRONG_VALUE,
    "print-of-number-dropped": Verdict.WRONG_VALUE,
    "print-of-next-tile": Verdict.WRONG_VALUE,
    "print-of-pages-one-late": Verdict.WRONG_VALUE,
}


def test_a_witness_passes_without_its_fault_and_fails_with_it(tmp_path):
    from power import witness_verdicts

    seen = list(witness_verdicts(list(EXPECTED), tmp_path))
    assert seen == [(name, Verdict.PASS, verdict) for name, verdict in EXPECTED.items()]
