"""The chips that a launch can be for. The simulator and the virtual ttnn both take them from here.

The sources are in ttnn 0.74's wheel, under tt_metal. A header with no folder is the chip's own, in
hw/inc/internal/tt-1xx.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Arch: TypeAlias = Literal["blackhole", "wormhole"]
Node: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Chip:
    # As ttnn and tt-lang spell it.
    name: str
    # The columns and rows of workers, from core_descriptors.
    grid: tuple[int, int]
    # The NoC's coordinates of node (0, 0): VIRTUAL_TENSIX_START in noc_parameters.h.
    origin: tuple[int, int]
    # MEM_L1_SIZE and MEM_MAP_END in dev_mem_map.h.
    l1_size: int
    firmware_bytes: int
    # What a launch may use of L1.
    l1_bytes: int
    # The number and size of DRAM's views, from soc_descriptors.
    dram_banks: int
    dram_bank_bytes: int
    # NOC_DRAM_READ_ALIGNMENT_BYTES in noc_parameters.h.
    dram_alignment: int
    # NUM_CIRCULAR_BUFFERS in api/tt-metalium/circular_buffer_constants.h.
    buffers: int
    # NOC_MAX_BURST_SIZE in noc_parameters.h.
    packet_bytes: int
    # MEM_NCRISC_KERNEL_SIZE in dev_mem_map.h: the most code that the reader's processor holds.
    reader_code_bytes: int
    # ttnn's default room for the code of all a node's threads (tt-llk#1571, tt-metal#32956).
    code_bytes: int = 69 * 1024
    # NOC_L1_READ_ALIGNMENT_BYTES in noc_parameters.h.
    l1_alignment: int = 16

    def aligned(self, size: int, memory: str) -> int:
        alignment = self.dram_alignment if memory == "DRAM" else self.l1_alignment
        return -(-size // alignment) * alignment


CHIPS: dict[Arch, Chip] = {
    # With no column harvested. Its L1 is tt-lang's own budget, 4,864 bytes over ttnn's default.
    "blackhole": Chip(
        name="blackhole",
        grid=(13, 10),
        origin=(1, 2),
        l1_size=1536 * 1024,
        firmware_bytes=40_704,
        l1_bytes=1432 * 1024,
        dram_banks=8,
        dram_bank_bytes=4_278_190_080,
        dram_alignment=64,
        buffers=64,
        packet_bytes=16384,
        reader_code_bytes=1497 * 1024,
    ),
    # An n150. Its L1 is what firmware and ttnn's default of 69 KiB for kernels leave.
    "wormhole": Chip(
        name="wormhole_b0",
        grid=(8, 8),
        origin=(18, 18),
        l1_size=1464 * 1024,
        firmware_bytes=34_880,
        l1_bytes=1_393_600,
        dram_banks=12,
        dram_bank_bytes=1_073_741_824,
        dram_alignment=32,
        buffers=32,
        packet_bytes=8192,
        reader_code_bytes=16 * 1024,
    ),
}
