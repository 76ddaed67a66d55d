"""The sizes that all chips share. Those that differ are in `CompiledKernel.chip`."""

MAX_SEMAPHORES = 16
# The tiles of 16-bit elements that all of DST holds.
DST_TILES = 16
# SrcA and SrcB have two banks each, so unpack can finish this many operations ahead of math.
SOURCE_BANKS = 2
