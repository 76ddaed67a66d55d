"""Where a launch's buffers lie in each node's L1, as tt-metal allocates them.

Each node fills upwards. An allocation starts at the highest mark among its nodes, so a buffer that
is allocated once for each set of nodes may have another address, and other partners, on each.
"""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.numerics.pages import buffer_form
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import Allocation, CompiledKernel


class Ring(NamedTuple):
    """One buffer on one node. The buffers of one allocation have the same start."""

    start: int
    size: int
    pages: int


class Layout:
    def __init__(self, kernel: CompiledKernel) -> None:
        allocations = kernel.allocations or _on_every_node(kernel)
        self.grid: list[Node] = list(product(range(kernel.grid[0]), range(kernel.grid[1])))
        forms = {buffer.index: buffer_form(buffer) for buffer in kernel.buffers}
        # A buffer of no pages is as good as none.
        self.forms = {b.index: forms[b.index] for b in kernel.buffers if b.pages > 0}
        self._pages = {buffer.index: buffer.pages for buffer in kernel.buffers}
        is_alike = all(allocation.nodes is None for allocation in allocations)
        nodes = self.grid[:1] if is_alike else self.grid
        self._rings: dict[Node, dict[int, Ring]] = {node: {} for node in nodes}
        chip = kernel.chip
        marks, in_tensors, top = dict.fromkeys(nodes, 0), dict.fromkeys(nodes, 0), chip.l1_bytes
        # The lowest address that each buffer has on any node.
        self.origins: dict[int, int] = {}
        # The buffers that share memory with each, on some node.
        self.partners: dict[int, set[int]] = {}
        for allocation in allocations:
            size, own = allocation.size, nodes if allocation.nodes is None else allocation.nodes
            if allocation.in_tensor:
                top -= chip.aligned(size, "DRAM")
                # However many allocations name a tensor, it has one address.
                start = self.origins.get(allocation.buffers[0], top)
                in_tensors |= {node: in_tensors[node] + size for node in own}
            else:
                start = chip.aligned(max((marks[node] for node in own), default=0), "DRAM")
                marks |= dict.fromkeys(own, start + size)
            for index in allocation.buffers:
                if others := {*allocation.buffers} - {index}:
                    self.partners.setdefault(index, set()).update(others)
                if pages := size // forms[index].size if kernel.allocations else self._pages[index]:
                    self.origins[index] = min(start, self.origins.get(index, start))
                    for node in own:
                        self._rings[node][index] = Ring(start, size, pages)
        self.fullest = max(nodes, key=lambda node: marks[node] + in_tensors[node])
        self.most_bytes = marks[self.fullest] + in_tensors[self.fullest]
        self._everywhere = self._rings[nodes[0]] if is_alike else None
        self._is_plain = not kernel.allocations

    def rings(self, node: Node) -> Mapping[int, Ring]:
        return self._rings[node] if self._everywhere is None else self._everywhere

    def exceptions(self, node: Node) -> list[int]:
        """For the runner: each index with its offset and pages, if those are not the usual."""
        if self._is_plain:
            return []
        rings, words = self.rings(node), list[int]()
        for index, usual in self._pages.items():
            ring = rings.get(index)
            own = (ring.start - self.origins[index], ring.pages) if ring else (addresses.ABSENT, 0)
            words += (index, *own) if own != (0, usual) else ()
        return words


def _on_every_node(kernel: CompiledKernel) -> tuple[Allocation, ...]:
    memories: dict[int, Allocation] = {}
    for buffer in kernel.buffers:
        owner = buffer.index if buffer.shares_memory_with is None else buffer.shares_memory_with
        before, size = memories.get(owner, Allocation((), 0)), buffer_form(buffer).size
        memories[owner] = Allocation(
            (*before.buffers, buffer.index), max(before.size, buffer.pages * size)
        )
    return tuple(memories.values())
