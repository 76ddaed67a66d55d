"""Addresses and limits that the native side and the machine model agree on.

Regions lie far apart, unlike on the chip, so that an address names its owner and an access past
the end of one region never lands in the next. Every constant here also exists in C++.
"""

from ttfuzz.oracles.chips import CHIPS

SEMAPHORE_BASE = 0x1000
SEMAPHORE_STRIDE = 16
GLOBAL_SEMAPHORE_BASE = 0x10000
SCRATCH_BASE = 0x100000
# Buffer i starts at (i + 1) strides, on the nodes where it lies lowest. On others it starts as much
# higher as it does on the chip. Where it is not allocated, its pointers have the offset ABSENT.
BUFFER_STRIDE = 0x400000
ABSENT = 0x200000
TENSOR_BASE = 0x40000000
TENSOR_STRIDE = 0x100000
# Added to an index of a compile-time argument, this skips the words that describe one tensor.
TENSOR_SKIP = 0x10000

UNICAST = 0
MULTICAST = 1
LOOPBACK = 2
# A record names its NoC in the low byte of a word. These bits and a transaction id lie above it.
POSTED = 0x100
ONE_TRANSACTION = 0x200
TRANSACTION_SHIFT = 16

# What a load gives for 16 bits of poison: a NaN that no arithmetic produces.
POISON_HALF = 0xFFA5

# Tables have room for the largest chip. A launch is held to its own chip before it runs.
MAX_BUFFERS = max(chip.buffers for chip in CHIPS.values())
MAX_NODES = max(chip.grid[0] * chip.grid[1] for chip in CHIPS.values())
NODE_THREADS = 3
# The last is for dry runs.
MAX_THREADS = NODE_THREADS * MAX_NODES + 1
MAX_LIBRARIES = 1 << 16
# The most bytes that the answer to a load may have.
MAX_ANSWER = 4096
# Set on a request after which the runner must send its replies.
FLUSH = 8

# A step is the number of a statement, or one of these. See statements.py.
JUMP, JUMP_UNLESS, BURN, RETURN = range(1 << 24, (1 << 24) + 4)
MAX_VARIABLES = 4096
VARIABLE_BYTES = 16
# A statement is shared among threads, so it is built on a line that stands for the step's. The
# code before kernel_main is numbered from LINE_OF_PREAMBLE.
LINE_OF_PREAMBLE = 1 << 22
LINE_OF_STEP = 1 << 23
