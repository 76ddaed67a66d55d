"""The simplest kernel with each idiom that some compiler may lack."""

from dataclasses import replace

from ttfuzz.generators.kernel.build.draft import op
from ttfuzz.generators.kernel.fixed.specimens import specimens, storing
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree


def _spelt(kernel: m.Kernel, idiom: m.Idiom) -> m.Kernel:
    return replace(kernel, idioms=frozenset({idiom}))


def _with_pipe(test: m.Test) -> m.Kernel:
    """One node sends a tile to the next, under a guard that only widens the callbacks' own."""
    tile = m.Slice("inp", (m.Const(0), m.Const(0)), (None, None))
    sent, received = m.Acquire("sent", "left", "reserve"), m.Acquire("got", "right", "reserve")
    send = m.OnPipes("net", "if_src", "pipe", (m.Copy("sent", "pipe"),))
    receive = m.OnPipes("net", "if_dst", "pipe", (m.Copy("pipe", "got"),))
    reader = (
        m.If(m.NetTest("net", "is_src"), (sent, m.Copy(tile, "sent"), send)),
        m.If(m.NetTest("net", "is_dst"), (received, receive)),
    )
    if test == "is_active":
        reader = (m.If(m.NetTest("net", test), reader),)  # type: ignore[assignment]
    plain = tree.with_thread(tree.with_thread(storing(), 0, ()), 2, ())
    net = m.Net("net", (m.Pipe((0, 0), (1, 0), (1, 0), multicast=False),))
    return replace(
        tree.with_thread(plain, 1, reader), grid=(2, 1), nets=(net,), buffers=plain.buffers[:2]
    )


def idiom_specimens() -> dict[str, m.Kernel]:
    plain, one, slot = storing(), m.Name("one"), m.Name("slot")
    counted = tree.map_threads(plain, lambda b: (m.For("i", m.Const(0), one, m.Const(1), b),))
    inline = m.Acquire(f"{m.INLINE}1", "dst", "reserve"), m.Store(f"{m.INLINE}1", op("+", "a", "b"))
    in_compute: dict[str, m.Statement] = {
        "print": m.Print(("text",)),
        "print-block": m.Print((m.Name("a"),)),
        "print-buffer": m.Print((), "left"),
        "print-on-thread": m.Print(("text",), options=(("thread", "pack"),)),
        "print-registers": m.Print((), options=(("_dump_dst_registers", True),)),
        "signpost": m.Signpost("work", (m.Assign("v", op("+", "a", "b")),)),
    }
    in_reader = {
        "print-pages": m.Print((slot,), options=(("num_pages", 1),)),
        "print-tensor": m.Print((), "inp"),
    }
    return {
        **{name: storing(before_store=(each,)) for name, each in in_compute.items()},
        **{name: storing(after_load=(each,)) for name, each in in_reader.items()},
        "acquire-in-expression": tree.with_thread(plain, 0, (*plain.threads[0].body[:2], *inline)),
        "global-constant": replace(counted, constants=(("one", 1),), origins=(("one", "global"),)),
        "auto-grid": _spelt(replace(plain, grid=m.FULL_GRID), "auto-grid"),
        "full-grid": _spelt(replace(plain, grid=m.FULL_GRID), "full-grid"),
        "grid-function": _spelt(plain, "grid-function"),
        "block-shape": _spelt(specimens()["op:fill"], "block-shape"),
        "torch-dtype": _spelt(specimens()["op:typecast"], "torch-dtype"),
        "global-net": _spelt(_with_pipe("is_src"), "global-net"),
        "lambda-callback": _spelt(_with_pipe("is_src"), "lambda-callback"),
        "is-active": _with_pipe("is_active"),
    }
