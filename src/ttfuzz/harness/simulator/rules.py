"""What each rule in a fault or a warning means, by its kind. The manual's table is made of this."""

RULES = {
    "protocol": {
        "grid-exceeds-chip too-many-semaphores too-many-buffers l1-exceeded": (
            "The launch needs over 13x10 nodes, 16 semaphores, 64 buffers or 1,432 KiB of L1."
        ),
        "two-threads-on-processor too-many-arguments": (
            "A node has two threads of one role, or one with more arguments than tt-metal takes."
        ),
        "code-too-large": "Even half the estimated machine code is more than the chip can load.",
        "bad-allocation page-too-small": "A buffer is given twice, or its pages do not fit.",
        "overlapping-lifetimes": "A write destroys live data of a buffer that shares its memory.",
        "push-without-reserve pop-without-wait push-across-end pop-across-end": (
            "A release exceeds what was acquired, or passes the end of the ring."
        ),
        "read-outside-window write-outside-window read-past-end write-past-end": (
            "An access is to a page that was not acquired, or that the buffer lacks."
        ),
        "two-producers two-consumers": "A second thread uses the same end of a buffer.",
        "poison-read": "Unwritten or popped data reaches a tensor, a comparison or an address.",
        "missing-init wrong-init wrong-format": "The last inits do not suit the operation.",
        "wrong-unpack-mode": "A float32 buffer's unpack mode does not suit its init or its use.",
        "full-fp32-row-reduction row-broadcast-in-wide-dst": (
            "The call compiles, and this chip is known to get it wrong."
        ),
        "dst-without-acquire dst-without-wait dst-capacity dst-undefined dst-restarted": (
            "DST is used outside its handshake, beyond its slots, or where it holds no value."
        ),
        "multicast-count multicast-corners node-outside-grid bad-noc": "A transfer is malformed.",
        "misaligned-transfer misaligned-dram-read misaligned-word": "An address is misaligned.",
        "lost-state": "A transfer relies on state that another has replaced.",
        "oversized-packet": "A transfer in one packet has more bytes than the chip's packet holds.",
        "tile-outside-tensor transfer-past-page accessor-page-size accessor-arguments": (
            "A tensor is addressed wrongly."
        ),
        "wild-address unallocated-buffer unallocated-semaphore missing-argument": (
            "The node has no such thing."
        ),
    },
    "race": {
        "read-races-write write-races-read write-races-write": "Nothing orders two accesses.",
        "format-changed-while-packing": "A full init changes the format of a queued pack.",
        "lost-increment": "A store to a semaphore can erase an increment that is awaited.",
        "write-at-exit": "A write to a tensor is unsent when the kernel ends.",
        "schedule-dependent-result": "Two schedules give different tensors.",
    },
    "hang": {"deadlock runaway-loop": "No thread can run, or one outlasts the step budget."},
    "crash": {
        "invalid-cpp wrong-thread": "The C++ does not compile for its kind of thread.",
        "wild-pointer division-by-zero trap": "The thread itself stopped.",
    },
    "warning": {
        "harmless-race": "Two unordered writes carry the same data.",
        "signal-before-barrier": "A signal follows its data on one route, with no barrier.",
        "traffic-at-exit": "A transfer is under way when a thread ends.",
        "undefined-padding": "The unwritten part of a page reaches a tensor.",
        "code-may-not-fit": "The estimated machine code is over two thirds of what the chip loads.",
        "narrow-copy": "A slot of a 32-bit DST is copied as bfloat16, which a chip may get wrong.",
        "empty-multicast": "A multicast has no receiver.",
    },
    "unsupported": {
        "unmodelled-call unbuildable": "The simulator lacks a call, or its header may be at fault.",
        "math-mode dtype tile-shape accumulation-format integer-arithmetic": (
            "The fidelity is not HiFi4, or the format or tile is not modelled for this use."
        ),
        "reduce-scaler exp-options copy-options pack-in-place": (
            "This form of the operation is not modelled."
        ),
        "per-stream-code raw-access-in-compute plain-l1-pointer byte-access scratch-signal": (
            "The code goes beneath the calls that are modelled."
        ),
        "step-limit tensor-shape": "The launch is too large, or malformed.",
        "fabric": "The C++ talks to another chip.",
        "simulator-error runner-lost": "The simulator itself failed.",
    },
}
