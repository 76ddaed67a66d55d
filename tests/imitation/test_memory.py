"""Main's ways with memory pass when they are right, and each wrong variant fails."""

import textwrap

import pytest

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.toolchains.toolchain import resolve
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.text.reader import from_script

SCRIPT = """\
import os

os.environ["TTLANG_COMPILE_ONLY"] = "1"

import torch
import ttl
import ttnn
from ttl import ttl_api

ttl_api._device_target_arch = lambda _: "blackhole"


@ttl.operation(grid=({nodes}, 1))
def operation(inp, wide, out):
{buffers}

    @ttl.compute()
    def compute():
{compute}

    @ttl.datamovement()
    def reader():
{reader}

    @ttl.datamovement()
    def writer():
{writer}


operation(
    ttnn.from_torch(torch.zeros(96, 288), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(torch.zeros(96, 288), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT),
    ttnn.from_torch(
        torch.zeros(96, 288),
        dtype=ttnn.bfloat16,
        layout=ttnn.TILE_LAYOUT,
        memory_config=ttnn.L1_MEMORY_CONFIG,
    ),
)
"""


def script(buffers, *, nodes=1, net="", compute="pass", reader="pass", writer="pass"):
    lines = [
        f"{name} = ttl.make_dataflow_buffer_like({like}, shape=(1, 1), block_count={blocks})"
        for name, (like, blocks) in buffers.items()
    ]
    bodies = {"compute": compute, "reader": reader, "writer": writer}
    return SCRIPT.format(
        nodes=nodes,
        buffers=textwrap.indent("\n".join([*lines, net]), " " * 4),
        **{name: textwrap.indent(body.strip(), " " * 8) for name, body in bodies.items()},
    )


def load(buffer, tile):
    return f"with {buffer}.reserve() as block:\n    ttl.copy({tile}, block).wait()\n"


def save(buffer, tile):
    return f"with {buffer}.wait() as block:\n    ttl.copy(block, {tile}).wait()\n"


def negate(source, target):
    return f"with {source}.wait() as v, {target}.reserve() as o:\n    o.store(ttl.math.neg(v))\n"


def under(head, *statements):
    return f"{head}:\n{textwrap.indent(''.join(statements), '    ')}"


def relay(trips, source, target, pipe):
    return script(
        {"stage": (source, 2), "inbox": (source, 1)},
        nodes=3,
        net=f"net = ttl.PipeNet([{pipe}])",
        reader=under(
            f"for i in range({trips})",
            under("def send(pipe)", load("stage", f"{source}[0, i]"), save("stage", "pipe")),
            under("def receive(pipe)", load("inbox", "pipe"), save("inbox", f"{target}[1, i]")),
            "net.if_src(send)\nnet.if_dst(receive)\n",
        ),
    )


NODE = "x, y = ttl.node(dims=2)\n"
NARROW = ("inp", 2)
KERNELS = {
    "phases": script(
        dict.fromkeys("abcd", NARROW),
        reader=load("a", "inp[0, 0]") + save("b", "out[0, 0]") + load("c", "inp[0, 1]"),
        compute=negate("a", "b") + negate("c", "d"),
        writer=save("d", "out[0, 1]"),
    ),
    "phases in two formats": script(
        {"a": NARROW, "b": ("wide", 3), "c": NARROW},
        nodes=2,
        reader=NODE
        + load("a", "inp[x, 0]")
        + save("a", "out[x, 0]")
        + under("if x == 1", load("b", "wide[0, 0]"), save("b", "wide[1, 0]")),
        writer=NODE + under("if x == 0", load("c", "inp[2, 0]"), save("c", "out[2, 0]")),
    ),
    "a phase that leaves a tile": script(
        dict.fromkeys("ab", NARROW),
        nodes=2,
        reader=NODE
        + load("a", "inp[x, 0]")
        + save("a", "out[x, 0]")
        + load("b", "inp[x, 1]")
        + under("if x == 0", save("b", "out[x, 1]")),
    ),
    "a prefetch": script(
        dict.fromkeys("abc", NARROW),
        reader=load("b", "inp[0, 1]") + load("a", "inp[0, 0]"),
        compute=negate("a", "c") + negate("b", "c"),
        writer=save("c", "out[0, 0]") + save("c", "out[0, 1]"),
    ),
    "a prefetch in another format": script(
        {"a": NARROW, "b": ("wide", 1)},
        reader=load("b", "wide[0, 0]") + load("a", "inp[0, 0]"),
        writer=save("a", "out[0, 0]") + save("b", "wide[1, 0]"),
    ),
    "a relay": relay(8, "inp", "out", "ttl.Pipe(src=(0, 0), dst=(2, 0))"),
    "a relay with a trip left over": relay(7, "wide", "wide", "ttl.Pipe(src=(1, 0), dst=(0, 0))"),
}
RELAYS = ("a relay", "a relay with a trip left over")
CAUGHT = {
    "missing-buffer": ("phases", "phases in two formats", "a relay with a trip left over"),
    "overlapping-lifetimes": ("a prefetch", "a prefetch in another format"),
    "overlapping-lifetimes-of-one-index": ("a prefetch",),
    "ring-reused-too-early": RELAYS,
    "credit-before-the-write-ends": RELAYS,
}


def judged(session, names):
    judgements = session.judge([from_script(KERNELS[name]) for name in names])
    return dict(zip(names, judgements, strict=True))


def test_the_right_imitation_passes(session):
    for name, judgement in judged(session, KERNELS).items():
        assert (judgement.verdict, judgement.warnings) == (Verdict.PASS, ()), (
            name,
            judgement.detail,
        )


@pytest.mark.parametrize("variant", CAUGHT)
def test_a_wrong_variant_fails(session, imitation, variant):
    imitation.go_wrong(variant)
    for name, judgement in judged(session, CAUGHT[variant]).items():
        assert judgement.verdict.is_bug, (name, judgement.detail)


def test_the_imitation_has_each_of_mains_forms(imitation):
    with Compiler(resolve(str(imitation.python), print)) as compiler:
        made = {name: compiler.compile(source) for name, source in KERNELS.items()}

    def places(name):
        return {(each.buffers, each.nodes, each.in_tensor) for each in made[name].allocations}

    assert made["phases"].threads[0].compile_args == (0, 1, 2, 3)
    assert places("phases") == {((0, 3), None, False), ((1, 2), None, False)}
    assert ((0, 1), ((1, 0),), False) in places("phases in two formats")
    assert made["a phase that leaves a tile"].threads[0].compile_args == (0, 0)
    assert (made["a relay"].buffers, made["a relay"].scratch_bytes // 2048) == ((), 4)
    assert places(RELAYS[1]) == {((0,), ((1, 0),), False), ((1,), ((0, 0),), True)}


def test_a_script_is_checked_on_its_own_data(session, tmp_path):
    path = tmp_path / "relay.py"
    path.write_text(KERNELS[RELAYS[1]].replace('os.environ["TTLANG_COMPILE_ONLY"] = "1"', ""))
    assert [judgement.verdict for _, judgement in session.check(path)] == [Verdict.PASS]
