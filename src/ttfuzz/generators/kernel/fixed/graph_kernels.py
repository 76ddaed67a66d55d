"""Kernels that compute expression graphs: one each for `--exhaust`, and bundles for a gate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.data_movement import with_new_data_movement
from ttfuzz.generators.kernel.fixed.graph_functions import FACTOR, functions_for
from ttfuzz.generators.kernel.fixed.graphs import Graph, graphs, larger_graph
from ttfuzz.generators.kernel.fixed.numbered import Numbered, listed, paired
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.chips import CHIPS, Arch
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE
from ttfuzz.reference.kernel.rules.capacity import registers

_UNSCHEDULED, _NO_MATRIX_UNIT = "--no-ttl-maximize-dst", "--no-ttl-fpu-binary-ops"
# A bundle takes about a third of the time that its graphs take one by one.
_LISTED, _LARGER = 3, 5
_LISTED_SIZES = (4, 5, 5, 6, 6, 6)
_MOST_BINARY = 7


@dataclass(frozen=True)
class Mode:
    """What changes the registers that a graph gets, or the order of its operations."""

    shape: m.Shape = (1, 1)
    options: tuple[str, ...] = ()
    multiplies_blocks: bool = False
    is_wide: bool = False
    is_full_sync: bool = False
    arch: Arch = "blackhole"


MODES = (
    # Several tiles share the registers, and their operations are interleaved.
    Mode((1, 3)),
    Mode(multiplies_blocks=True, is_full_sync=True),
    Mode(options=(_UNSCHEDULED,)),
    Mode((2, 1), (_NO_MATRIX_UNIT,), is_wide=True),
)


def graph_kernels(size: int) -> Numbered[m.Kernel]:
    """Each graph of exactly this size, in each mode."""

    def alone(graph: Graph, mode: Mode) -> m.Kernel:
        return _kernel([_statement(graph, mode)], mode)

    return paired(alone, graphs(size), listed(*MODES))


def bundle(choices: Choices) -> m.Kernel:
    """Some of the listed graphs and some larger ones, one after another, in a drawn mode."""
    mode = Mode(
        # The last has more tiles than DST has registers, and so is always cut into parts.
        choices.pick(((1, 1), (1, 1), (1, 2), (1, 3), (2, 2), (3, 3))),
        tuple(each for each in (_NO_MATRIX_UNIT, _UNSCHEDULED) if choices.chance(0.25)),
        multiplies_blocks=choices.chance(0.25),
        is_wide=choices.chance(0.2),
        is_full_sync=choices.chance(0.2),
        arch=choices.pick([*CHIPS]),
    )
    # With more, a compiler could refuse the bundle for want of registers.
    most = min(registers(mode.is_full_sync, mode.is_wide) - 1, _MOST_BINARY)
    sized = [graphs(min(choices.pick(_LISTED_SIZES), most + 2)) for _ in range(_LISTED)]
    drawn = [each[choices.integer(0, len(each) - 1)] for each in sized]
    drawn += [larger_graph(choices, choices.integer(2, most)) for _ in range(_LARGER)]
    return _kernel([_statement(graph, mode) for graph in drawn], mode)


def _statement(graph: Graph, mode: Mode) -> m.With:
    """It has blocks of its own, so that no compiler can merge it with another."""
    reads = Counter([*graph.stores, *(at for value in graph.values for at in value.operands)])
    blocks: list[m.Acquire] = []
    body: list[m.Statement] = []
    written: list[m.Expr] = []
    functions = functions_for(graph, mode.multiplies_blocks)
    for at, value, function in zip(count(), graph.values, functions):
        operands = [written[operand] for operand in value.operands]
        if not function:
            blocks.append(m.Acquire(f"a{len(blocks)}", f"src{len(blocks)}", "wait"))
            written.append(m.Name(blocks[-1].name))
            continue
        is_scaled = function == "scale"
        written.append(
            op("*", *operands, m.Const(FACTOR)) if is_scaled else op(function, *operands)
        )
        if reads[at] > 1:
            body.append(m.Assign(f"v{at}", written[at]))
            written[at] = m.Name(f"v{at}")
    for number, at in enumerate(graph.stores):
        blocks.append(m.Acquire(f"o{number}", f"dst{number}", "reserve"))
        body.append(m.Store(f"o{number}", written[at]))
    return m.With(tuple(blocks), tuple(body))


def _kernel(statements: Sequence[m.With], mode: Mode) -> m.Kernel:
    names = sorted({item.buffer for each in statements for item in each.items})
    # With room for all its blocks, a buffer is served by one loop.
    blocks = max(len(statements), 2)
    kernel = m.Kernel(
        grid=(1, 1),
        tensors=(m.Tensor("tiles", (m.TILE, m.TILE), DEFAULT_DTYPE),),
        buffers=tuple(m.Buffer(name, "tiles", mode.shape, blocks) for name in names),
        threads=(
            m.Thread("compute", "compute", tuple(statements)),
            *(m.Thread(name, "datamovement", ()) for name in ("reader", "writer")),
        ),
        options=mode.options,
        fp32_dest_acc_en=mode.is_wide or None,
        dst_full_sync_en=mode.is_full_sync or None,
        arch=mode.arch,
    )
    return next(with_new_data_movement(kernel, {0}))
