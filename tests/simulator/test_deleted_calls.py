"""Deleting any one kind of synchronisation or init call from correct C++ is caught."""

import re
from dataclasses import replace

from ttfuzz.harness.simulator.simulator import MODELLED_CALLS

# A whole statement that synchronises or configures, whatever object it is called on.
STATEMENT = re.compile(
    r"^ +(?:PACK\(\(|\w+\.|\w+::)?(\w*(?:_back|_front|barrier|semaphore|tile_regs|init|startup"
    r"|reconfig|dw_write)\w*)[<(].*;$",
    re.MULTILINE,
)
HARMLESS = {
    # The increment arrives anyway, and carries its own value.
    "async_atomic_barrier",
    # It loads nothing of its own, and the compiler copies a slot only after another SFPU init.
    "copy_dest_values_init",
    # The packer's mask stays on, but zeroes only what a reduction leaves undefined.
    "reduce_uninit",
}
UNARY = (
    *("abs", "acos", "asin", "atan", "cos", "exp", "exp2", "expm1", "floor", "gelu"),
    *("hardsigmoid", "log", "neg", "recip", "relu", "rsqrt", "sigmoid", "sign", "signbit"),
    *("silu", "sin", "softsign", "sqrt", "square", "tan", "tanh"),
)


def correct_kernels(tt_lang):
    values = [
        *("x + y", "x - y", "x * y", "x / y", "x @ y", "x * 2.0", "x @ y + x"),
        *(
            "ttl.math.gt(x, y)",
            "ttl.math.lt(x, y)",
            "ttl.math.eq(x, y)",
            "ttl.math.ne(x, y)",
            "ttl.math.max(x, y)",
            "ttl.math.min(x, y)",
        ),
        *(f"(x + y) {operator} (x - y)" for operator in "+-*"),
        *(f"ttl.math.{name}(x)" for name in UNARY),
        "ttl.block.transpose(x)",
        "ttl.block.fill(2.0, shape=(2, 2))",
        "ttl.block.broadcast(ttl.math.reduce_sum(x, dims=[0]), dims=[0], shape=(2, 2))",
    ]
    return [
        *(tt_lang.streaming(f"o.store({value})") for value in values),
        tt_lang.streaming("o.store(x)\nfor k in range(2):\n    o += y"),
        tt_lang.streaming(
            "o.store(ttl.math.typecast(x, ttnn.float32))",
            dtypes=("bfloat16", "bfloat16", "float32"),
        ),
        tt_lang.streaming("v = ttl.math.abs(x)\no.store(ttl.math.neg(v) * ttl.math.abs(v) + v)"),
        tt_lang.pipe(1),
        tt_lang.pipe(2),
    ]


def without(kernel, kind):
    def delete(match):
        return "" if match[1] == kind else match[0]

    threads = [replace(t, cpp=STATEMENT.sub(delete, t.cpp)) for t in kernel.threads]
    return replace(kernel, threads=tuple(threads))


def test_each_kind_of_deletion(tt_lang, simulator, contents):
    originals = correct_kernels(tt_lang)
    right = simulator.run([(kernel, contents(kernel)) for kernel in originals])
    assert [seen.fault for seen in right] == [None] * len(originals)
    users = {}
    for kernel, seen in zip(originals, right, strict=True):
        for kind in {name for t in kernel.threads for name in STATEMENT.findall(t.cpp)}:
            users.setdefault(kind, []).append((kernel, seen))
    caught = set()
    # Most kinds show in the first kernel that uses them. The others get every kernel.
    for tried in (slice(1), slice(1, None)):
        trials = [(kind, *user) for kind in users.keys() - caught for user in users[kind][tried]]
        jobs = [(without(kernel, kind), contents(kernel)) for kind, kernel, _ in trials]
        for (kind, _, before), after in zip(trials, simulator.run(jobs), strict=True):
            assert not after.fault or after.fault.kind in ("protocol", "race", "hang"), kind
            if after.fault or before.tensors[2].tobytes() != after.tensors[2].tobytes():
                caught.add(kind)
    assert users.keys() - caught == HARMLESS
    inits = {name for name in MODELLED_CALLS if name.endswith("_init")}
    assert inits <= users.keys()


def test_a_race_names_both_lines_and_the_missing_edge(tt_lang, run):
    kernel = without(tt_lang.streaming("o.store(x + y)"), "async_read_barrier")
    fault = run(kernel).fault
    assert (fault.kind, fault.rule, fault.buffer) == ("race", "read-races-write", 0)
    assert "no read barrier" in fault.message
    text = {thread.name: thread.cpp.split("\n") for thread in kernel.threads}
    first, second = (text[place.thread][place.line - 1] for place in fault.places)
    assert "async_read(" in first
    assert "add_tiles(" in second


def test_a_hang_on_a_semaphore_names_the_wait_and_replays(tt_lang, run):
    kernel = without(tt_lang.pipe(1), "noc_semaphore_inc")
    fault = run(kernel).fault
    lines = kernel.threads[1].cpp.split("\n")
    waits = [lines[place.line - 1] for place in fault.places if place.thread == "reader"]
    assert fault.rule == "deadlock"
    assert len(waits) == 2
    assert all("experimental::semaphore_wait" in line for line in waits)
    assert run(kernel).fault == fault
