"""The refusals that tt-lang's main makes on purpose, of kernels that a release may get right.

Each is a feature that may be declined, as narrow as main's rule. A refusal is accepted only if the
kernel has the feature and the compiler gives that feature's diagnostic, from `oracles.diagnostics`.
"""

DELIBERATE_REFUSALS = frozenset(
    {
        # ComputeKernelConfigAnalysis.cpp
        "wide-value-in-narrow-destination",
        "narrow-broadcast-in-wide-destination",
        "narrow-broadcast-beside-wide-value",
        "wide-buffer-on-both-units",
        # TTLInsertCBSync.cpp
        "held-into-reacquiring-region",
        "two-blocks-behind-one-pointer",
        "conditional-block-outlived",
        # TTLVerifyPipeNetGuards.cpp, and docs/development/PipeNets.md
        "multicast-to-unequal-addresses",
        "unpaired-pipe-copies",
        "receive-posted-twice",
        # The Python front end.
        "reserved-block-copied-out",
        "copy-into-waited-block",
        "parameter-with-default",
        "variadic-parameters",
        "operation-returns",
    }
)
