"""The faults, written without a look at what the generator covers.

Those of kind "output" change what is emitted wherever it occurs; those of kind "shape" wait for
one rare form of source.
"""

import ast
import os
import re

from faults import held_out, shapes
from faults.registry import Registry

FAULTS = Registry()
_fault, _rewrite = FAULTS.fault, FAULTS.rewrite


def _in_compute(thread):
    return thread.is_compute


_rewrite("read-barrier-dropped", "plain", r"noc\d\.async_read_barrier\(\);")
_rewrite(
    "write-barrier-dropped", "plain", r"(\.page_id.*\n\s*)noc\d\.async_write_barrier\(\);", r"\1"
)
_rewrite(
    "last-pop-dropped", "plain", r"(?s)\A(.*)\n[^\n]*\.pop_front\(\w+\);", r"\1", when=_in_compute
)
_rewrite(
    "dst-wait-dropped-before-block-pack", "square", r"tile_regs_wait\(\);(?=\s*pack_tile_block)"
)
_rewrite("exp-init-dropped", "exp", r"\bexp_tile_init(<.*>)?\(\);")
_rewrite("semaphore-reset-dropped", "repeated pipe", r"noc_semaphore_set\(.*\);")
_rewrite("pipe-total-not-kept", "repeated pipe", r"\w+\[\w+\] = \w+;(?=\s*\S*semaphore_wait_min)")
_rewrite("pack-index-always-zero", "tall", r"(pack_tile<true>\(.*), \w+\);", r"\1, 0);")
_rewrite("block-pack-one-short", "square", r"(pack_tile_block\(.*)\);", r"\1 - 1);")
_rewrite("sfpu-operands-swapped", "sfpu", r"(sub_binary_tile)\((\w+), (\w+),", r"\1(\3, \2,")
_rewrite("at-most-becomes-less", "at most", r"(bool \w+ = \w+) <= ", r"\1 < ", when=_in_compute)
_rewrite("loop-step-ignored", "step 2", r"(for \(.*) \+= \w+\)", r"\1 += 1)")
_rewrite("remainder-as-mask", "remainder", r"= (\w+) % (\w+);", r"= \1 & (\2 - 1);")
_rewrite(
    "multicast-counts-sender",
    "multicast",
    r"(async_write_multicast\(.*mcast_ep, \w+, \w+)",
    r"\1 + 1",
)
_rewrite(
    "accumulation-never-on",
    "sum",
    r"(if \(\w+\) \{\s*PACK\(\(llk_pack_reconfig_l1_acc\()\w+",
    r"\g<1>0",
)
_rewrite(
    "seed-of-sum-overwritten",
    "seeded sum",
    r"(llk_pack_reconfig_l1_acc\()\w+(?=\)\)\);\s*for )",
    r"\g<1>0",
)
_rewrite("matmul-row-stride-lost", "matmul", r"(= \w+) \* \w+;(?=\s*matmul_block\()", r"\1;")
_rewrite("max-reduces-other-axis", "reduce", r"(MAX, ReduceDim::REDUCE)_COL", r"\1_ROW")
_rewrite("comparison-init-of-a-sum", "comparison", r"gt(_binary_tile_init)", r"add\1")
_rewrite("typecast-init-reversed", "typecast", r"(typecast_tile_init<)(.*), (.*)>", r"\1\3, \2>")
_rewrite("rows-reduced-in-full-fp32", "float32 rows", r"(ReduceDim::REDUCE_ROW)>", r"\1, true>")
_rewrite("matmul-init-depth-lost", "tall matmul", r"(matmul_block_init\(.*), \w+\);", r"\1, 1);")
_rewrite("print-left-behind", "plain", r"(\w+\.async_read_barrier\(\);)", r'\1 DPRINT("0\\n");')
_rewrite("prints-swapped", "prints", r'(DPRINT\("first.*)(\s*)(DPRINT\("second.*)', r"\3\2\1")
_rewrite("print-on-every-part", "prints", r'MATH\(\{(\s*DPRINT\("in compute.*\s*)\}\);', r"\1")
_rewrite("print-of-number-dropped", "prints", r'DPRINT\("42\\n"\);')
_rewrite("print-of-next-tile", "prints", r"(TSLICE\(\S+), 0,", r"\1, 1,")
_rewrite("print-of-pages-one-late", "prints", r"\*ptr\b", "ptr[1]")


@_fault("output", "buffers", "three held")
def buffers_capped_at_two_blocks(descriptors, buffers):
    for descriptor, buffer in zip(descriptors, buffers, strict=True):
        descriptor.total_size //= buffer.block_count
        descriptor.total_size *= min(buffer.block_count, 2)


@_fault("output", "config", "float32")
def float32_dst_not_passed_on(config, cpp):
    config.fp32_dest_acc_en = False


@_fault("output", "config", "float32 on the vector unit")
def only_first_buffer_unpacked_whole(config, cpp):
    modes = config.unpack_to_dest_mode
    for index in range(1, len(modes)):
        modes[index] = type(modes[index]).Default


@_fault("output", "config", "float32 on the vector unit")
def operands_of_arithmetic_unpacked_by_default(config, cpp):
    """As before tt-lang#706: `+`, `-` and `*` on the vector unit do not ask for all the bits."""
    uses = (
        r"\bcopy_tile\(\w+\((\d+)\), \w+, (\w+)\);(?=(?s:.*?)\b(?!copy_tile)(\w+)[^(\n]*\(.*\b\2\b)"
    )
    arithmetic = ("add_binary_tile", "sub_binary_tile", "mul_binary_tile")
    whole = {int(index) for index, _, user in re.findall(uses, cpp) if user not in arithmetic}
    modes = config.unpack_to_dest_mode
    for index in set(range(len(modes))) - whole:
        modes[index] = type(modes[index]).Default


@_fault("output", "config", "float32 on the vector unit")
def unpack_modes_for_32_buffers(config, cpp):
    while len(config.unpack_to_dest_mode) > 32:
        config.unpack_to_dest_mode.pop()


@_fault("output", "tensors", "lone tensor")
def lone_tensor_passed_once(tensors):
    return tensors[1:] if tensors[0] is tensors[1] else tensors


@_fault("output", "config", "full sync")
def full_sync_not_passed_on(config, cpp):
    config.dst_full_sync_en = False


@_fault("shape", "source", "deep else")
def else_three_deep_in_loop_dropped(tree, thread):
    for node, around in list(shapes.nested(tree)):
        in_loop = shapes.depth(around, ast.For)
        if isinstance(node, ast.If) and in_loop and shapes.depth(around, ast.If) == 2:
            node.orelse = []


@_fault("shape", "source", "step 3 from node")
def step_three_loses_start_from_node(tree, thread):
    from_node = shapes.names_from_node(tree)
    for _, bounds, _ in shapes.range_loops(tree):
        if (
            len(bounds) == 3
            and ast.unparse(bounds[2]) == "3"
            and shapes.names(bounds[0]) & from_node
        ):
            bounds[0] = ast.Constant(0)


@_fault("shape", "source", "triangle")
def bound_from_outer_index_inclusive(tree, thread):
    for _, bounds, around in shapes.range_loops(tree):
        stop = 0 if len(bounds) == 1 else 1
        indices = {ast.unparse(loop.target) for loop in around if isinstance(loop, ast.For)}
        if thread.is_compute and ast.unparse(bounds[stop]) in indices:
            bounds[stop] = ast.BinOp(bounds[stop], ast.Add(), ast.Constant(1))


@_fault("shape", "source", "four loops")
def fourth_nested_loop_runs_once(tree, thread):
    for _, bounds, around in shapes.range_loops(tree):
        if shapes.depth(around, ast.For) == 3 and len(bounds) == 1:
            bounds[0] = ast.Constant(1)


@_fault("shape", "source", "elif")
def elif_with_else_taken_as_else(tree, thread):
    for node in list(ast.walk(tree)):
        match node:
            case ast.If(orelse=[ast.If(body=body, orelse=[_, *_])]):
                node.orelse = body


@_fault("shape", "source", "or")
def or_in_loop_becomes_and(tree, thread):
    for node, around in shapes.nested(tree):
        if isinstance(node, ast.BoolOp) and shapes.depth(around, ast.For):
            node.op = ast.And()


@_fault("shape", "buffers", "seven blocks")
def seven_blocks_one_tile_short(descriptors, buffers):
    for descriptor, buffer in zip(descriptors, buffers, strict=True):
        if buffer.block_count == 7:
            descriptor.total_size -= descriptor.format_descriptors[0].page_size


@_fault("shape", "cpp", "pop in both arms")
def extra_pop_for_guarded_block(cpp, thread):
    """The nth wait on a buffer in the source is the nth in the C++, unless some were merged."""
    waits = shapes.receivers(thread.tree, "wait")
    for wait in shapes.guarded_waits_popped_in_both_arms(thread.tree):
        name = shapes.receiver(wait, "wait")
        if not hasattr(thread.captures.get(name), "_cb_index"):
            continue
        buffer = f"cb_ctarg_{thread.captures[name]._cb_index}"
        written = [call for call, on in waits if on == name]
        emitted = list(re.finditer(rf"\n( *){buffer}\.wait_front\(\w+\);", cpp))
        if len(written) == len(emitted):
            place = emitted[written.index(wait)]
            pop = rf"\n{place[1]}{buffer}\.pop_front\(\w+\);"
            cpp = cpp[: place.end()] + re.sub(pop, r"\g<0>\g<0>", cpp[place.end() :], count=1)
    return cpp


@_fault("shape", "cpp", "three held")
def third_held_block_reads_first(cpp, thread):
    for node in ast.walk(thread.tree):
        body = getattr(node, "body", None)
        waited = [shapes.receiver(s, "wait") for s in body] if isinstance(body, list) else []
        for first, second, third in zip(waited, waited[1:], waited[2:], strict=False):
            if first == second == third and hasattr(thread.captures.get(first), "_cb_index"):
                buffer = thread.captures[first]
                read = rf"(copy_tile\(get_compile_time_arg_val\({buffer._cb_index}\), \w+),"
                cpp = re.sub(read, rf"\1 % {2 * buffer.shape[0] * buffer.shape[1]},", cpp)
    return cpp


@_fault("shape", "cpp", "float32 in L1")
def float32_in_l1_has_half_pages(cpp, thread):
    for index, tensor in enumerate(thread.operation.tensors):
        in_l1 = "L1" in str(tensor.memory_config().buffer_type)
        if in_l1 and tensor.dtype.name.lower() == "float32":
            cpp = re.sub(rf"(cta_offset<{index}, .*\n.*), \w+\);", r"\1, 2048);", cpp)
    return cpp


def _has_two_nets(thread):
    trees = [each.tree for each in thread.operation.threads.values()]
    return len({net for tree in trees for _, net in shapes.receivers(tree, "if_src")}) > 1


_rewrite(
    "two-nets-share-a-semaphore",
    "two nets",
    r"get_semaphore\((\w+)\)",
    r"get_semaphore(\1 == 1 ? 0 : \1)",
    kind="shape",
    when=_has_two_nets,
)
_rewrite("floor-becomes-ceil", "floor", r"\bfloor_tile\(", "ceil_tile(", kind="shape")
_rewrite(
    "column-wraps-on-wide-grid",
    "five nodes",
    r"get_absolute_logical_x\(\)",
    r"(\g<0> & 3)",
    kind="shape",
    when=lambda thread: thread.operation.grid[0] > 4,
)


@_fault("front end", "source", "matmul under if")
def abort_on_matmul_under_if(tree, thread):
    for node, around in shapes.nested(tree):
        if isinstance(node, ast.MatMult) and shapes.depth(around, ast.If):
            os.abort()


@_fault("front end", "source", "long expression")
def long_expression_refused(tree, thread):
    for call, _ in shapes.receivers(tree, "store"):
        if sum(isinstance(node, ast.BinOp) for node in ast.walk(call)) >= 5:
            raise ValueError("the expression needs more DST registers than there are")


@_fault("front end", "pipeline", "two consumers")
def two_consumers_not_diagnosed(pipeline):
    return re.sub(r"ttl-verify-dfb-spsc,\s*", "", pipeline)


FAULTS.update(held_out.FAULTS)
