"""Mutants and splices of generated kernels, and of kernels as people write them."""

from dataclasses import replace

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.mutate import splicing
from ttfuzz.generators.kernel.mutate.scaling import scaled_down, tiles_of
from ttfuzz.generators.kernel.syntax import block_slice, op
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.records import shipped
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.meaning import meaning

TARGET = KernelTarget()
SHIPPED = shipped.load(shipped.path_for("kernel"))


def doubling(grid, columns):
    """Each node doubles one row of tiles."""

    def each_column(*body):
        loop = m.For("i", m.Const(0), m.Name("columns"), m.Const(1), body)
        return m.Coordinates("x", "y"), m.Coordinates("w", "h", "grid_size"), loop

    def using(*items):
        return lambda *body: m.With(tuple(m.Acquire(*item) for item in items), body)

    def tile(tensor):
        return block_slice(tensor, op("+", op("*", "y", "w"), "x"), m.Name("i"), (1, 1))

    bodies = {
        "compute": using(("a", "src", "wait"), ("o", "dst", "reserve"))(
            m.Store("o", op("+", "a", "a"))
        ),
        "reader": using(("a", "src", "reserve"))(m.Copy(tile("inp"), "a")),
        "writer": using(("o", "dst", "wait"))(m.Copy("o", tile("out"))),
    }
    shape = 32 * grid[0] * grid[1], 32 * columns
    return m.Kernel(
        grid,
        (m.Tensor("inp", shape, "bfloat16"), m.Tensor("out", shape, "bfloat16")),
        (m.Buffer("src", "inp", (1, 1), 2), m.Buffer("dst", "out", (1, 1), 2)),
        tuple(
            m.Thread(name, "compute" if name == "compute" else "datamovement", each_column(body))
            for name, body in bodies.items()
        ),
        constants=(("columns", columns),),
    )


def tiles_written(kernel):
    return [len(tensor.written) for tensor in meaning(kernel).run.tensors.values()]


def test_a_kernel_of_a_real_size_is_scaled_down_before_it_is_mutated():
    large = doubling((13, 10), 400)
    small = scaled_down(large)
    assert (small.grid, tiles_written(small)) == ((2, 2), [0, 12])
    mutant = TARGET.mutate(large, SeededChoices(1), Steering())
    assert max(tiles_of(small), tiles_of(mutant)) <= 1024 < tiles_of(large)


def test_joined_kernels_share_no_name_and_each_keeps_its_own_grid():
    joined = splicing.joined(doubling((2, 1), 3), doubling((1, 3), 5))
    assert (joined.grid, tiles_written(joined)) == ((2, 3), [0, 6, 0, 15])
    assert TARGET.loads(TARGET.dumps(joined)) == joined


def test_a_mutant_may_inherit_what_is_never_generated():
    plain = doubling((1, 1), 2)
    parent = replace(plain, tensors=tuple(replace(t, dtype="bfloat4_b") for t in plain.tensors))
    assert "bfloat4_b" in TARGET.features(TARGET.mutate(parent, SeededChoices(1), Steering()))


def test_splices_of_shipped_kernels_are_valid_and_keep_to_the_steering():
    parents = [TARGET.loads(program().source) for program in SHIPPED.programs[::10][:24]]
    steering = Steering(avoid=(frozenset({"op:matmul", "float32"}),))
    choices = SeededChoices(1)
    pairs = [(parent, choices.pick(parents)) for parent in parents]
    made = [
        (host, new)
        for host, donor in pairs
        if (new := TARGET.splice(host, donor, choices, steering))
    ]
    assert len(made) > len(parents) / 2
    assert all(steering.allows(TARGET.features(new)) for _, new in made)
    assert not any(meaning(new).violation for _, new in made)
    assert {len(new.buffers) > len(host.buffers) for host, new in made} == {True, False}


def test_every_shipped_kernel_still_loads_and_has_its_sites():
    assert len(SHIPPED.programs) > 200
    assert all(TARGET.loads(entry.source) and len(entry.reach) for entry in SHIPPED.entries)
