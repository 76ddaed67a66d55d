"""Each launch is held against the reference, and a fault says where it is and whose."""

PROGRAM = """\
import torch, ttl, ttnn
from kernels import put
from ttl import ttl_api


class Settings:
    bias = 0.0


def make(trips=1, stride=1, column=0):
    @ttl.operation(grid=(2, 1))
    def scale(a, out):
        src = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
        dst = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

        @ttl.compute()
        def compute():
            for _ in range(trips):
                with src.wait() as x, dst.reserve() as o:  # waits
                    o.store(x * 0.5 + ttl.block.fill(Settings.bias, shape=(1, 1)))  # stores

        @ttl.datamovement()
        def read():
            n, _ = ttl.node(dims=2)
            with src.reserve() as x:
                ttl.copy(a[0, n + column], x).wait()  # reads

        @ttl.datamovement()
        def write():
            n, _ = ttl.node(dims=2)
            with dst.wait() as o:
                ttl.copy(o, out[0, n * stride]).wait()  # writes

    return scale


@ttl.operation(grid=(1, 1))
def unread(a, out):
    src = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def read():
        with src.reserve() as x:
            ttl.copy(a[0, 0], x).wait()

    @ttl.datamovement()
    def write():
        with src.wait() as x:
            if ttl.raw_element_read(x, 0, 0) > ttl.raw_element_read(x, 0, 1):  # compares
                ttl.copy(x, out[0, 0]).wait()


def attempt(name, operation, values=None, edit=("", "")):
    values = torch.randn(64, 64) if values is None else values
    ttl_api._write_kernel_to_tmp = lambda thread, cpp: write_out(thread, cpp.replace(*edit))
    try:
        operation(put(values), put(torch.zeros(64, 64)))
        print("went on:", name)
    except RuntimeError:
        print("raised:", name)


write_out = ttl_api._write_kernel_to_tmp
attempt("right", make())
attempt("one value", make(stride=0), torch.ones(64, 64))
attempt("deadlock", make(trips=2))
attempt("race", make(stride=0))
attempt("past the tensor", make(column=9))
attempt("into the next row", make(column=1))
attempt("three percent", make(), edit=("1056964608", "1057226752"))
attempt("no barrier", make(), edit=(".async_read_barrier();", ";"))
attempt("unread", unread, torch.full((64, 64), torch.nan))
"""
# Whether it raises, its verdict, blame and thread, and the comment on its line.
EXPECTED = {
    "right": (False, "pass", None, None, None),
    "one value": (False, "pass", None, None, None),
    "deadlock": (True, "hang", "kernel", "compute", "waits"),
    "race": (True, "race", "kernel", "write", "writes"),
    "past the tensor": (True, "protocol", "kernel", "read", "reads"),
    "into the next row": (False, "unsupported", "kernel", "read", "reads"),
    "three percent": (True, "wrong-value", "compiler", "compute", "stores"),
    "no barrier": (True, "race", "compiler", "read", "reads"),
    "unread": (False, "unsupported", "unknown", "write", "compares"),
}


def test_each_fault_has_its_owner_and_its_line(project):
    (path := project.folder / "program.py").write_text(PROGRAM)
    done = project.run(path.name)
    # It swallows the faults.
    assert done.returncode == 1, done.stderr
    comments = {
        f"{path}:{number}": line.partition("  # ")[2]
        for number, line in enumerate(PROGRAM.splitlines(), 1)
    }
    endings = [line.split(": ") for line in done.stdout.splitlines()]
    endings = [ending for ending in endings if ending[0] in ("went on", "raised")]
    launches = project.launches()
    assert {
        name: (how == "raised", e["verdict"], e["blame"], e["thread"], comments.get(e["line"]))
        for (how, name), e in zip(endings, launches, strict=True)
    } == EXPECTED
    assert launches[0]["detail"].startswith("2,048 elements lie within their error bounds, of ±0.")
    assert 0.001 < launches[0]["bound"] < 0.01
    assert "values were not compared" in launches[-1]["detail"]
    summary = done.stderr[done.stderr.index(f"ttfuzz: {len(launches)} launches") :].splitlines()
    assert len(summary) <= 24
