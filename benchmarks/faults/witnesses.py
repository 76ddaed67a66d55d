"""Hand-written kernels that 1.1.6 gets right. Each planted fault names one that it breaks."""

from textwrap import dedent, indent

_SCRIPT = """\
import torch
import ttl
import ttnn


@ttl.operation(grid={grid}{settings})
def witness(inp, out):
    a = ttl.make_dataflow_buffer_like(inp, shape={shape}, block_count={blocks})
    b = ttl.make_dataflow_buffer_like(inp, shape={shape}, block_count=2)
    c = ttl.make_dataflow_buffer_like(out, shape={result}, block_count=2)
{nets}

    @ttl.compute()
    def compute():
{compute}

    @ttl.datamovement()
    def reader():
{reader}

    @ttl.datamovement()
    def writer():
{writer}


def tensor():
    return ttnn.from_torch(
        torch.zeros{size}, dtype=ttnn.{dtype}, layout=ttnn.TILE_LAYOUT,
        device=device, memory_config=ttnn.{memory}_MEMORY_CONFIG,
    )


device = ttnn.open_device(device_id=0)
witness(tensor(), tensor())
"""


_FILL = "    with {}.reserve() as slot:\n        ttl.copy(inp[{}], slot).wait()\n"
_DRAIN = "    with c.wait() as done:\n        ttl.copy(done, out[{}]).wait()\n"


def _place(shape, row):
    """The i-th block in a row of blocks."""
    spans = zip((row, "i"), shape, strict=True)
    return ", ".join(at if n == 1 else f"({at}) * {n} : ({at} + 1) * {n}" for at, n in spans)


def kernel(compute="", *, value="p - q", loop="range(2)", shape=(1, 1), result=None, **parts):
    """By default, each trip of the loop reads a block into `a` and `b`, and writes one from `c`."""
    head, result = f"for i in {loop}:\n", result or shape
    stores = f"    with a.wait() as p, b.wait() as q, c.reserve() as o:\n        o.store({value})"
    fills = _FILL.format("a", _place(shape, "x")) + _FILL.format("b", _place(shape, "x + 1"))
    parts = {
        "compute": compute or head + stores,
        "reader": head + fills,
        "writer": head + _DRAIN.format(_place(result, "x")),
        "grid": (1, 1),
        "settings": "",
        "nets": "",
        "blocks": 2,
        "size": (512, 512),
        "dtype": "bfloat16",
        "memory": "DRAM",
        **parts,
    }
    for name in ("compute", "reader", "writer"):
        parts[name] = indent("x, y = ttl.node(dims=2)\n" + dedent(parts[name]).strip(), " " * 8)
    return _SCRIPT.format(shape=shape, result=result, **parts)


def _piped(*nets, grid, trips=1):
    """Node 0 sends blocks through each net, and every other node writes out what it gets."""
    count = trips * len(nets)
    transfers = "".join(
        f"""
    def send{n}(pipe):
        with b.reserve() as slot:
            ttl.copy(inp[{n}, i], slot).wait()
        with b.wait() as ready:
            ttl.copy(ready, pipe).wait()

    def receive{n}(pipe):
        with a.reserve() as slot:
            ttl.copy(pipe, slot).wait()

    net{n}.if_src(send{n})
    net{n}.if_dst(receive{n})
"""
        for n in range(len(nets))
    )
    on_receivers = f"if x > 0:\n    for i in range({count}):\n"
    negate = "    with a.wait() as p, c.reserve() as o:\n        o.store(ttl.math.neg(p))"
    return kernel(
        on_receivers + indent(negate, "    "),
        reader=f"for i in range({trips}):{transfers}",
        writer=on_receivers + indent(_DRAIN.format("x, i"), "    "),
        nets="".join(
            f"    net{n} = ttl.PipeNet([ttl.Pipe(src=(0, 0), dst={to})])\n"
            for n, to in enumerate(nets)
        ),
        grid=grid,
    )


_SUM = """
with c.reserve() as o:
    for i in range({}):
        with a.wait() as p, b.wait() as q:
            o += p * q
"""
_SEEDED_SUM = """
with c.reserve() as o:
    with a.wait() as p, b.wait() as q:
        o.store(p - q)
    for i in range(2):
        with a.wait() as p, b.wait() as q:
            o += p * q
"""
_COLUMN_BUFFER = "b = ttl.make_dataflow_buffer_like(inp, shape=(2, 1)"
_PRINTING_COMPUTE = """
for i in range(2):
    with a.wait() as p, b.wait() as q, c.reserve() as o:
        print("in compute", x)
        o.store(p - q)
"""
_PRINTING_WRITER = """
for i in range(2):
    print("first")
    print("second")
    print(42)
    with c.wait() as done:
        print(done)
        print(done, num_pages=1)
        ttl.copy(done, out[x, i]).wait()
"""
_DEEP_ELSE = """
for i in range(2):
    with a.wait() as p, b.wait() as q, c.reserve() as o:
        if x == 0:
            if y == 0:
                if i == 0:
                    o.store(p + q)
                else:
                    o.store(p - q)
            else:
                o.store(p * q)
        else:
            o.store(q - p)
"""
_POP_IN_BOTH_ARMS = """
for i in range(2):
    with b.wait() as q:
        if y == 0:
            p = a.wait()
            with c.reserve() as o:
                o.store(p - q)
            if i == 0:
                p.pop()
            else:
                p.pop()
"""
_CONDITION = """
for i in range(3):
    with a.wait() as p, b.wait() as q, c.reserve() as o:
        if {}:
            o.store(p + q)
        else:
            o.store(p - q)
"""
_HELD = """
first = a.wait()
second = a.wait()
third = a.wait()
with b.wait() as q, c.reserve() as o:
    o.store(ttl.math.neg(third))
with b.wait() as q, c.reserve() as o:
    o.store(ttl.math.neg(first))
with b.wait() as q, c.reserve() as o:
    o.store(ttl.math.neg(second))
"""
_TRIANGLE = """
for i in range(3):
    for j in range(i):
        with a.wait() as p, b.wait() as q, c.reserve() as o:
            o.store(p - q)
"""
_FOUR_LOOPS = """
for i in range(2):
    for j in range(2):
        for k in range(2):
            for m in range(2):
                with a.wait() as p, b.wait() as q, c.reserve() as o:
                    o.store(p - q)
"""
_ELIF = """
for i in range(3):
    with a.wait() as p, b.wait() as q, c.reserve() as o:
        if i == 0:
            o.store(p + q)
        elif i == 1:
            o.store(p * q)
        else:
            o.store(p - q)
"""
_ONE_SUM = _DRAIN.format("0, 0")
_SECOND_CONSUMER = "with a.wait() as extra:\n    ttl.copy(extra, out[1, 0]).wait()\n"
_IN_FLIGHT = """
for i in range(2):
    with a.reserve() as left, b.reserve() as right:
        first = ttl.copy(inp[0, i], left)
        second = ttl.copy(inp[1, i], right)
        second.wait()
        first.wait()
"""
_REBOUND = """
for i in range(2):
    with a.wait() as p, b.wait() as q, c.reserve() as o:
        v = p - q
        w = ttl.math.abs(v)
        v = v * q
        o.store(w + ttl.math.abs(v))
"""
_UNRELEASED_IN_ELSE = """
for i in range(3):
    with b.wait() as q, c.reserve() as o:
        if i == 0:
            with a.wait() as p:
                o.store(p + q)
        else:
            r = a.wait()
            o.store(r - q)
"""
_CURSOR = """
at = 0
for j in range(2):
    for k in range(2):
        with c.wait() as done:
            ttl.copy(done, out[0, at]).wait()
        at = at + 1
"""
_NO_SUBBLOCKS = ', options="--no-ttl-maximize-dst"'
_BACKWARDS = ("src=(0, 0), dst=(1, 0)", "src=(1, 1), dst=(0, 0)")

_WRITTEN_BELOW = "for i in range(2):\n" + _DRAIN.format("2, i").replace("out[", "inp[")

WITNESSES = {
    "plain": kernel(),
    "five nodes": kernel(grid=(5, 1)),
    "long expression": kernel(value="(p + q) * p - (p - q) * q"),
    "matmul under if": kernel(_CONDITION.format("i == 1").replace("+", "@"), loop="range(3)"),
    "square": kernel(shape=(2, 2)),
    "tall": kernel(shape=(3, 1), value="ttl.math.abs(p) - q"),
    "sfpu": kernel(value="ttl.math.abs(p) - ttl.math.neg(q)"),
    "exp": kernel(value="ttl.math.exp(p) + q"),
    "floor": kernel(value="ttl.math.floor(ttl.math.exp(p)) + q"),
    "matmul": kernel(shape=(2, 2), value="p @ q"),
    "reduce": kernel(value="ttl.math.reduce_max(p, dims=[0])"),
    # 3 to the 8th is exact in float32, and not in bfloat16.
    "float32": kernel(dtype="float32", value="ttl.math.square(" * 3 + "p)))"),
    "float32 in L1": kernel(dtype="float32", memory="L1"),
    "full sync": kernel(
        shape=(4, 4), loop="range(1)", value="ttl.math.neg(p)", settings=", dst_full_sync_en=True"
    ),
    "sum": kernel(_SUM.format(3), loop="range(3)", writer=_ONE_SUM),
    "seeded sum": kernel(_SEEDED_SUM, loop="range(3)", writer=_ONE_SUM),
    "step 2": kernel(loop="range(0, 4, 2)"),
    "step 3 from node": kernel(loop="range(x, 7, 3)", grid=(2, 1)),
    "seven blocks": kernel(loop="range(8)", shape=(1, 2), blocks=7),
    "deep else": kernel(_DEEP_ELSE),
    "pop in both arms": kernel(_POP_IN_BOTH_ARMS),
    "at most": kernel(_CONDITION.format("i <= 1"), loop="range(3)"),
    "or": kernel(_CONDITION.format("i == 0 or i == 2"), loop="range(3)"),
    "remainder": kernel(_CONDITION.format("i % 3 == 1"), loop="range(3)"),
    "elif": kernel(_ELIF, loop="range(3)"),
    "three held": kernel(_HELD, loop="range(3)", blocks=3),
    "triangle": kernel(_TRIANGLE, loop="range(3)"),
    "four loops": kernel(_FOUR_LOOPS, loop="range(16)"),
    "repeated pipe": _piped("(1, 0)", grid=(2, 1), trips=3),
    "multicast": _piped("(slice(1, 3), 0)", grid=(3, 1)),
    "two nets": _piped("(1, 0)", "(1, 0)", grid=(2, 1), trips=2),
    "two consumers": kernel(writer=_SECOND_CONSUMER + dedent(_ONE_SUM)),
    "halo": kernel(_CONDITION.format("i - 1 >= 0"), loop="range(3)"),
    "float32 spilled": kernel(
        dtype="float32", value="ttl.math.transpose(ttl.math.abs(p) * 1.00390625)"
    ),
    "float32 scaled": kernel(dtype="float32", value="p * 1.00390625"),
    "float32 on the vector unit": kernel(dtype="float32", value="ttl.math.neg(p) + q"),
    "float32 rows": kernel(dtype="float32", value="ttl.math.reduce_sum(p, dims=[1])"),
    "lone tensor": kernel(writer=_WRITTEN_BELOW)
    .replace("inp, out", "inp")
    .replace("(out,", "(inp,")
    .replace("tensor(), tensor()", "tensor()"),
    "comparison": kernel(value="ttl.math.gt(p, q)"),
    "typecast": kernel(dtype="float32", value="ttl.math.typecast(p, ttnn.bfloat16)").replace(
        "witness(tensor(), tensor())",
        "witness(tensor(), ttnn.from_torch(torch.zeros(512, 512), dtype=ttnn.bfloat16, "
        "layout=ttnn.TILE_LAYOUT, device=device))",
    ),
    "tall matmul": kernel(shape=(2, 2), result=(2, 1), value="p @ q")
    .replace("b = ttl.make_dataflow_buffer_like(inp, shape=(2, 2)", _COLUMN_BUFFER)
    .replace("(x + 1 + 1) * 2, (i) * 2 : (i + 1) * 2]", "(x + 1 + 1) * 2, i]"),
    "prints": kernel(_PRINTING_COMPUTE, writer=_PRINTING_WRITER),
    "idle nodes": kernel(loop="range(x, 2)", grid=(3, 1)),
    "copies in flight": kernel(reader=_IN_FLIGHT),
    "rebound value": kernel(_REBOUND),
    "unreleased in else": kernel(_UNRELEASED_IN_ELSE, loop="range(3)"),
    "cursor": kernel(loop="range(4)", writer=_CURSOR),
    "oblong transpose": kernel(
        shape=(2, 3), result=(3, 2), value="ttl.math.transpose(p)", settings=_NO_SUBBLOCKS
    ),
    "pipe backwards": _piped("(1, 0)", grid=(2, 2))
    .replace(*_BACKWARDS)
    .replace("if x > 0", "if x + y == 0"),
}
