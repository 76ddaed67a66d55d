"""Main describes a buffer only where it is used, and reuses indices and memory where it can."""

import math
import re
from collections import defaultdict
from pathlib import Path

from ways import _traces, is_wrong
from ways._lifetimes import Lifetimes

WRONG = ("missing-buffer", "overlapping-lifetimes", "overlapping-lifetimes-of-one-index")
_RECEIVER = re.compile(r"inline_dw_write.*cb_ctarg_(\d+)\.get_write_ptr")


def install():
    from ttl import kernel_runner

    describe_kernels = kernel_runner.build_kernel_descriptors
    describe_buffers = kernel_runner.build_cb_descriptors
    launch = {}

    def kernels(**given):
        launch["kernels"] = describe_kernels(**given)
        return launch["kernels"]

    def buffers(**given):
        plain = describe_buffers(**given)
        try:
            plan = _Plan(launch["kernels"], plain, _traces.nodes_of(given["core_ranges"]))
        except _traces.Unknown:
            return plain
        return plan.descriptors(given["tensors"][0].device())

    kernel_runner.build_kernel_descriptors = kernels
    kernel_runner.build_cb_descriptors = buffers


class _Plan:
    def __init__(self, kernels, plain, nodes):
        import ttnn

        self._kernels = kernels
        self._forms = [descriptor.format_descriptors[0] for descriptor in plain]
        for form in self._forms:
            form.tile = ttnn.TileDescriptor(ttnn.Tile((32, 32)))
        self._sizes = [descriptor.total_size for descriptor in plain]
        threads = defaultdict(dict)
        for kernel in kernels:
            own = _traces.nodes_of(kernel.core_ranges)
            threads[type(kernel.config)] |= _traces.events(kernel.kernel_source, own)
        config = next(k.config for k in kernels if hasattr(k.config, "math_fidelity"))
        compute, self._unpacking = [*threads].index(type(config)), [*config.unpack_to_dest_mode]
        self._lifetimes, self._nodes = {}, defaultdict(set)
        for node in nodes:
            own = {at: events.get(node, []) for at, events in enumerate(threads.values())}
            self._lifetimes[node] = Lifetimes(own, compute)
            for event in (event for events in own.values() for event in events):
                if not event.verb.startswith(("semaphore", "logical")):
                    self._nodes[event.subject].add(node)
        texts = [Path(kernel.kernel_source).read_text() for kernel in kernels]
        self._receivers = {int(index) for text in texts for index in _RECEIVER.findall(text)}

    def descriptors(self, device):
        if is_wrong("missing-buffer") and self._nodes:
            nodes = self._nodes[max(self._nodes)]
            nodes.remove(max(nodes))
        used = [index for index in sorted(self._nodes) if self._nodes[index]]
        hidden = [self._in_tensor(index, device) for index in used if index in self._receivers]
        private = [[index] for index in used if index not in self._receivers]
        indices = _merged(private, self._can_be_one_index)
        for first, *others in indices:
            for kernel in self._kernels:
                words = kernel.compile_time_args
                kernel.compile_time_args = [
                    first if at in others else w for at, w in enumerate(words)
                ]
        regions = _merged([[tuple(index)] for index in indices], self._can_share_memory)
        return hidden + [each for region in reversed(regions) for each in self._region(region)]

    def _are_apart(self, one, other, *, is_careless):
        return all(
            self._lifetimes[node].is_over_before(one, other, is_careless=is_careless)
            or self._lifetimes[node].is_over_before(other, one, is_careless=is_careless)
            for node in self._nodes[one] & self._nodes[other]
        )

    def _block(self, index):
        """The pages that each of its calls names, or None if they differ."""
        counts = {n for node in self._nodes[index] for n in self._lifetimes[node].counts[index]}
        return counts.pop() if len(counts) == 1 else None

    def _can_be_one_index(self, ones, others):
        def traits(index):
            form, mode = self._forms[index], self._unpacking[index : index + 1]
            owners = set().union(*(each.owners[index] for each in self._lifetimes.values()))
            return form.data_format, self._sizes[index], self._block(index), owners, mode

        is_careless = is_wrong("overlapping-lifetimes-of-one-index")
        return (
            self._block(ones[0])
            and traits(ones[0]) == traits(others[0])
            and all(self._are_apart(a, b, is_careless=is_careless) for a in ones for b in others)
        )

    def _can_share_memory(self, ones, others):
        """Each ring grows to the size of the region, which must hold whole blocks of it."""
        is_careless = is_wrong("overlapping-lifetimes")
        ones, others = sum(ones, ()), sum(others, ())
        blocks = {index: self._block(index) for index in ones + others}
        return (
            all(blocks.values())
            and all(
                self._size(present) % (blocks[index] * self._forms[index].page_size) == 0
                for node in self._lifetimes
                if (present := [index for index in blocks if node in self._nodes[index]])
                for index in present
            )
            and all(self._are_apart(a, b, is_careless=is_careless) for a in ones for b in others)
        )

    def _size(self, members):
        unit = math.lcm(*(self._forms[index].page_size for index in members))
        return -(-max(self._sizes[index] for index in members) // unit) * unit

    def _region(self, indices):
        sets = defaultdict(list)
        for node in self._lifetimes:
            present = (each[0] for each in indices if any(node in self._nodes[i] for i in each))
            sets[tuple(present)].append(node)
        return [self._descriptor(members, nodes) for members, nodes in sets.items() if members]

    def _descriptor(self, members, nodes):
        import ttnn

        return ttnn.CBDescriptor(
            total_size=self._size(members),
            core_ranges=_traces.ranges_of(nodes),
            format_descriptors=[self._forms[index] for index in members],
        )

    def _in_tensor(self, index, device):
        import ttnn

        descriptor, words = self._descriptor([index], self._nodes[index]), self._sizes[index] // 4
        cores = descriptor.core_ranges
        shards = ttnn.ShardSpec(cores, (1, words), ttnn.ShardOrientation.ROW_MAJOR)
        memory = ttnn.MemoryConfig(
            ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shards
        )
        shape = (len(ttnn.corerange_to_cores(cores, row_wise=True)), words)
        form = {"dtype": ttnn.float32, "layout": ttnn.ROW_MAJOR_LAYOUT, "memory_config": memory}
        tensor = ttnn.empty(shape, device=device, **form)
        descriptor.set_buffer_from_cb(
            ttnn.cb_descriptor_from_sharded_tensor(
                index, tensor, total_size=descriptor.total_size, core_ranges=cores
            )
        )
        return descriptor


def _merged(groups, can_merge):
    merged = []
    for group in groups:
        if earlier := next((each for each in merged if can_merge(each, group)), None):
            earlier += group
        else:
            merged.append(list(group))
    return merged
