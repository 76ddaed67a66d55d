"""Compilers that are right, and cost more than they need to. Only a baseline shows that."""

import ast
import re
import time

from faults.registry import Registry

FAULTS = Registry()


def _repeat(name, call, times):
    # In a loop, so that the code hardly grows.
    loop = rf"for (int again = 0; again < {times}; ++again) {{ \g<0> }}"
    FAULTS.rewrite(name, "", call, loop, kind="cost")


_repeat("tiles-read-ten-times", r"noc\d\.async_read\(.*;", 10)
_repeat("barriers-doubled", r"noc\d\.async_(read|write)_barrier\(\);", 2)
_repeat("inits-repeated", r"\b\w+_tiles?_init(<.*>)?\(.*;", 4)


@FAULTS.fault("cost", "buffers", "")
def buffers_doubled(descriptors, buffers):
    for descriptor in descriptors:
        descriptor.total_size *= 2


@FAULTS.fault("cost", "pipeline", "")
def subblocking_lost(pipeline):
    return re.sub(r"ttl-subblock-compute-for-dst(\{.*?\})?", "cse", pipeline)


@FAULTS.fault("cost", "time", "")
def ten_times_as_slow(seconds, operation):
    until = time.process_time() + 9 * seconds
    while time.process_time() < until:
        pass


@FAULTS.fault("cost", "time", "")
def slow_on_matmul(seconds, operation):
    nodes = (node for thread in operation.threads.values() for node in ast.walk(thread.tree))
    if any(isinstance(node, ast.MatMult) for node in nodes):
        ten_times_as_slow(seconds, operation)
