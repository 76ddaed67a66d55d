"""The sizes of a Blackhole with no column harvested. No other file of the simulator has them."""

# The grid of workers, and the NoC's coordinates of node (0, 0). Those are not zero, so a missing
# translation shows.
COLUMNS, ROWS = 13, 10
FIRST_COLUMN, FIRST_ROW = 1, 2

# What firmware and kernel code leave of a node's 1536 KiB. It is tt-lang's budget too.
L1_BYTES = 1432 * 1024
ALIGNMENTS = {"L1": 16, "DRAM": 64}
MAX_BUFFERS = 64
MAX_SEMAPHORES = 16
# The most bytes in one packet of the NoC.
NOC_MAX_BURST_SIZE = 16384

# The tiles of 16-bit elements that all of DST holds.
DST_TILES = 16
# SrcA and SrcB have two banks each, so unpack can finish this many operations ahead of math.
SOURCE_BANKS = 2
