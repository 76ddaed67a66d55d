"""Faults that are held out: steering the generator towards them would spoil the measurement."""

import ast
import copy
import re
from itertools import combinations

from faults import shapes
from faults.registry import Registry

FAULTS = Registry()

FAULTS.rewrite(
    "pipe-signals-before-data",
    "repeated pipe",
    r"(noc\d\.async_write\(.*unicast_ep.*\n.*barrier.*\n)((?:.*\n){2}.*noc_semaphore_inc\(.*\n)",
    r"\2\1",
)
FAULTS.rewrite(
    "comparisons-unsigned",
    "halo",
    r"(bool \w+ =) (\w+) ([<>]=?) (\w+);",
    r"\1 (size_t) \2 \3 (size_t) \4;",
)
FAULTS.rewrite(
    "scalar-loses-low-bits",
    "float32 scaled",
    r"(__s = \w+)(?=; mul_unary_tile\()",
    r"\1 & -65536",
)
# Reads and writes agree with each other, so elementwise work hides it.
FAULTS.rewrite(
    "blocks-laid-out-by-column",
    "matmul",
    r"(for \(size_t (\w+) = \w+; \2 < (\w+);.*\n\s*for \(size_t (\w+) = \w+; \4 < (\w+);.*\n"
    r"(?:\s*size_t .*\n)*?\s*size_t (\w+) = \2 \* \5;\s*size_t \w+ =) \6 \+ \4;"
    r"(?=\s*size_t \w+ = \w+ \* \w+;(?:\s*\w+_t .*\n)*\s*noc\d\.async_)",
    r"\1 \4 * \3 + \2;",
    when=lambda thread: not thread.is_compute,
)


@FAULTS.fault("output", "buffers", "float32 spilled")
def hidden_buffers_always_bfloat16(descriptors, buffers):
    import ttnn

    for index, (descriptor, buffer) in enumerate(zip(descriptors, buffers, strict=True)):
        if not hasattr(buffer, "tensor"):
            narrow = ttnn.CBFormatDescriptor(
                buffer_index=index, data_format=ttnn.bfloat16, page_size=2048
            )
            descriptor.format_descriptors = [narrow]
            descriptor.total_size = buffer.num_tiles * buffer.block_count * 2048


@FAULTS.fault("shape", "cpp", "idle nodes")
def loop_rotated_without_guard(cpp, thread):
    constants = set(re.findall(r"size_t (\w+) = \d+;", cpp))

    def rotate(loop):
        head, index, start = loop.groups()
        return head if start in constants else f"{head} || {index} == {start}"

    return re.sub(r"(for \(size_t (\w+) = (\w+); \2 < \w+)(?=;)", rotate, cpp)


def _awaits_copies_out_of_order(thread):
    for body in shapes.bodies(thread.tree):
        started = [
            ast.unparse(statement.targets[0])
            for statement in body
            if isinstance(statement, ast.Assign) and shapes.receiver(statement, "copy")
        ]
        waited = [name for s in body if (name := shapes.receiver(s, "wait")) in started]
        if sorted(waited) == sorted(started) and waited != started:
            return True
    return False


_NO_BARRIER = r"(?:(?!.*barrier).*\n)*?"
FAULTS.rewrite(
    "merged-barrier-keeps-earliest-place",
    "copies in flight",
    rf"(noc\d\.async_read\(.*\n)({_NO_BARRIER}.*async_read\(.*\n{_NO_BARRIER})(.*read_barrier.*\n)",
    r"\1\3\2",
    kind="shape",
    when=_awaits_copies_out_of_order,
)


@FAULTS.fault("shape", "source", "rebound value")
def common_expression_outlives_rebinding(tree, thread):
    for body in shapes.bodies(tree):
        for first, rebinding, last in combinations(body, 3):
            name = shapes.bound(first)
            if (
                isinstance(first, ast.Assign)
                and isinstance(first.value, ast.BinOp | ast.Call)
                and name
                and shapes.bound(rebinding) in shapes.names(first.value) - {name}
                and not any(shapes.receiver(first, method) for method in ("wait", "reserve"))
            ):
                _Reuse(first.value, name).visit(last)


class _Reuse(ast.NodeTransformer):
    def __init__(self, expression, name):
        self.expression, self.name = ast.dump(expression), name

    def visit(self, node):
        if ast.dump(node) == self.expression:
            return ast.copy_location(ast.Name(self.name, ast.Load()), node)
        return self.generic_visit(node)


def _omits_pop_in_else_in_loop(thread):
    popped = {name for _, name in shapes.receivers(thread.tree, "pop")}
    return any(
        shapes.bound(statement) not in {None, *popped}
        for node, around in shapes.nested(thread.tree)
        if isinstance(node, ast.If) and shapes.depth(around, ast.For)
        for statement in node.orelse
        if shapes.receiver(statement, "wait")
    )


FAULTS.rewrite(
    "omitted-pop-not-supplied",
    "unreleased in else",
    r"(\n( *)\} else \{\n(?:\2 .*\n)*?)\2  \w+\.pop_front\(\w+\);\n",
    r"\1",
    kind="shape",
    when=_omits_pop_in_else_in_loop,
)


@FAULTS.fault("shape", "source", "cursor")
def carried_value_restarts(tree, thread):
    for body in shapes.bodies(tree):
        for start, outer in combinations(body, 2):
            name = shapes.bound(start)
            if not (name and isinstance(start, ast.Assign) and isinstance(outer, ast.For)):
                continue
            depths = {
                shapes.depth(around, ast.For)
                for node, around in shapes.nested(outer)
                if shapes.bound(node) == name
            }
            if depths == {2} and isinstance(start.value, ast.Constant | ast.Name | ast.BinOp):
                outer.body.insert(0, copy.deepcopy(start))


# The two strides are equal in a square block, and unrolled code has neither.
FAULTS.rewrite(
    "transpose-uses-result-stride",
    "oblong transpose",
    r"= \d+;(?=(?:\s*size_t .*\n){2}\s*transpose_wh_init.*\n(?:.*\n){3}\s*size_t \w+ = (\d+);)",
    r"= \1;",
    kind="shape",
)


def _has_diagonal_pipe(thread):
    pipes = (pipe for net in thread.captures.values() for pipe in getattr(net, "pipes", ()))
    return any(
        all(isinstance(to, int) and to != at for at, to in zip(pipe.src, pipe.dst, strict=True))
        for pipe in pipes
    )


FAULTS.rewrite(
    "receiver-answers-wrong-node",
    "pipe backwards",
    r"(convert_logical_y_to_translated\()\w+(?=\);\n(?:.*\n){1,4}?.*inline_dw_write)",
    r"\1get_absolute_logical_y()",
    kind="shape",
    when=_has_diagonal_pipe,
)


@FAULTS.fault("front end", "diagnostic", "two consumers")
def diagnostic_printer_crashes(message):
    if "note:" in message:
        raise IndexError("list index out of range")
