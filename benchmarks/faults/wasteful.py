"""Compilers that are right, and cost more than they need to. Only a baseline shows that."""

import time

from faults.registry import Registry

FAULTS = Registry()

# In a loop, so that the code hardly grows.
_TEN_TIMES = r"for (int again = 0; again < 10; ++again) { \g<0> }"
FAULTS.rewrite("tiles-read-ten-times", "", r"noc\d\.async_read\(.*;", _TEN_TIMES, kind="cost")


@FAULTS.fault("cost", "buffers", "")
def buffers_doubled(descriptors, buffers):
    for descriptor in descriptors:
        descriptor.total_size *= 2


@FAULTS.fault("cost", "time", "")
def ten_times_as_slow(seconds):
    until = time.process_time() + 9 * seconds
    while time.process_time() < until:
        pass
