"""One run stands for every timing of the signals only where no other could differ from it."""

import random
import re
from dataclasses import replace

import pytest

from ttfuzz.harness.simulator.noc.semaphores import ProvenSemaphore, Unproved

CALL = re.compile(r"^ +[\w.<>:]+\(.*\);$", re.MULTILINE)


def signal(node, amount=1):
    return f"noc_semaphore_inc(at({node}, get_semaphore(0)), {amount}); noc_async_atomic_barrier();"


def wait(value, how=""):
    return f"noc_semaphore_wait{how}(flag, {value});"


def put(value):
    return f"noc_inline_dw_write(at(0, scratch), {value}); noc_async_write_barrier();"


def twice(body):
    return f"uint32_t i = 1; do {{ {body} }} while (++i < 3);"


RESET = "noc_semaphore_set(flag, 0);"
LOAD = "uint32_t word = *reinterpret_cast<volatile tt_l1_ptr uint32_t*>(scratch);"
REMOTE_STORE = "noc_inline_dw_write(at(0, get_semaphore(0)), 1); noc_async_write_barrier();"
# What each node does, then what the verdict rests on or the rule that is broken.
CASES = (
    (wait(2), signal(0) * 2, "proved"),
    (wait(2), signal(0), signal(0), "proved"),
    (wait(1) + RESET + signal(1) + wait(1), signal(0) + wait(1) + signal(0), "proved"),
    (wait(1) + signal(1), signal(0) + wait(1) + signal(0), "proved"),
    (wait(2) + LOAD, put(7) + signal(0), put(7) + signal(0), "proved"),
    (wait(1, "_min"), signal(0) * 2, "sampled"),
    (wait(1, "_min") + wait(2, "_min"), signal(0), signal(0), "sampled"),
    (wait(3), signal(0), signal(0, 2), "sampled"),
    (wait(1), REMOTE_STORE, "sampled"),
    ("uint32_t glance = *flag;", signal(0), "sampled"),
    (wait(1) + wait(2), signal(0) * 2, "deadlock"),
    (twice(wait("i")), signal(0) * 2, "deadlock"),
    (twice(wait(1)), signal(0), "proved"),
    (RESET + wait(2), signal(0) * 2, "lost-increment"),
    (wait(1) + RESET + wait(1), signal(0), wait(0) + signal(0), "deadlock"),
    (wait(1, "_min") + LOAD, signal(0), put(7) + signal(0), "read-races-write"),
    # The last write has the data that is there by then, but nothing holds it until after the load.
    (
        put(1) + LOAD + put(7) + signal(2),
        "",
        put(7) + wait(1),
        "write-races-write",
    ),
)


@pytest.fixture(scope="module")
def seen(simulator, by_hand, contents):
    kernels = [
        by_hand(
            "uint32_t scratch = get_common_arg_val<uint32_t>(2);"
            + "".join(f"if (x == {x}) {{ {body} }}" for x, body in enumerate(bodies)),
            grid=(len(bodies), 1),
            scratch_bytes=32,
        )
        for *bodies, _ in CASES
    ]
    return [*zip(kernels, simulator.run([(k, contents(k)) for k in kernels]), strict=True)]


@pytest.mark.parametrize("case", range(len(CASES)))
def test_what_is_proved(seen, case):
    _, observation = seen[case]
    assert (observation.fault.rule if observation.fault else observation.timing) == CASES[case][-1]


def test_the_proof_hides_no_fault_of_a_call_that_is_dropped_doubled_or_moved(
    tt_lang, simulator, contents, monkeypatch
):
    chance, kernels = random.Random(0), [tt_lang.pipe(1), tt_lang.pipe(2)]
    for kernel in kernels * 60:
        compute, reader, writer = kernel.threads
        head, main, body = reader.cpp.partition("kernel_main")
        call, other = chance.sample(CALL.findall(body), 2)
        dropped = body.replace(call, "", 1)
        doubled = body.replace(call, f"{call}\n{call}", 1)
        body = chance.choice((dropped, doubled, dropped.replace(other, f"{other}\n{call}", 1)))
        reader = replace(reader, cpp=head + main + body)
        kernels.append(replace(kernel, threads=(compute, reader, writer)))
    jobs = [(kernel, contents(kernel)) for kernel in kernels]
    runs = simulator.run(jobs)

    def never(*_):
        raise Unproved

    monkeypatch.setattr(ProvenSemaphore, "add", never)
    for seen, sampled in zip(runs, simulator.run(jobs), strict=True):
        assert (seen.fault, seen.leftovers) == (sampled.fault, sampled.leftovers)
        assert [t.tobytes() for t in seen.tensors] == [t.tobytes() for t in sampled.tensors]
    assert runs[0].timing == runs[1].timing == "proved"
    assert sum(seen.timing == "proved" for seen in runs) > 15
    assert sum(bool(seen.fault) for seen in runs) > 50
