"""The operation's tensors, as pages that tensor accessors address."""

from collections.abc import Sequence

import numpy as np

from ttfuzz.harness.backends.simulator import addresses
from ttfuzz.harness.backends.simulator.formats import format_of
from ttfuzz.harness.backends.simulator.memory import Page
from ttfuzz.harness.backends.simulator.streams import Stream
from ttfuzz.harness.backends.simulator.tiles import Tainted, poison_reached
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Tiles

_MEMORY_WORDS = {"DRAM": 2, "L1": 0}


def usual_compile_args(kernel: CompiledKernel) -> tuple[int, ...]:
    words = list(range(len(kernel.buffers)))
    for tensor in kernel.tensors:
        words += (_MEMORY_WORDS[tensor.memory], format_of(tensor.dtype).tile_bytes)
    return tuple(words)


def address_of(tensor: int) -> int:
    return addresses.TENSOR_BASE + tensor * addresses.TENSOR_STRIDE


class Tensors:
    def __init__(self, kernel: CompiledKernel, contents: Sequence[Tiles]) -> None:
        self._kernel = kernel
        self._contents = contents
        self._pages: list[dict[int, Page]] = [{} for _ in contents]
        self._accessors: dict[tuple[str, int, int, int], int] = {}

    def page(
        self, stream: Stream, end: int, arguments: int, base: int, stride: int, tile: int
    ) -> Page:
        """The page that a transfer names, which reaches up to byte `end` of it."""
        tensor = self._accessors.get((stream.name, arguments, base, stride))
        if tensor is None:
            tensor = self._check_accessor(stream, arguments, base, stride)
            self._accessors[stream.name, arguments, base, stride] = tensor
        if end > stride:
            text = f"transfers up to byte {end} of a tile of tensor {tensor}, which has {stride}"
            raise stream.error("protocol", "transfer-past-page", text)
        page = self._pages[tensor].get(tile)
        if page is None:
            contents = self._contents[tensor]
            if tile >= len(contents):
                text = f"addresses tile {tile} of tensor {tensor}, which has {len(contents)}"
                raise stream.error("protocol", "tile-outside-tensor", text)
            held_as = format_of(self._kernel.tensors[tensor].dtype)
            page = self._pages[tensor][tile] = Page(None, tensor, tile, held_as, contents[tile])
        return page

    def in_dram(self, page: Page) -> bool:
        return page.owner is not None and self._kernel.tensors[page.owner].memory == "DRAM"

    def _check_accessor(self, stream: Stream, arguments: int, base: int, stride: int) -> int:
        tensors = self._kernel.tensors
        tensor, misplaced = divmod(base - addresses.TENSOR_BASE, addresses.TENSOR_STRIDE)
        if misplaced or not 0 <= tensor < len(tensors):
            text = f"builds a tensor accessor on {base:#x}, which is no tensor's address"
            raise stream.error("protocol", "wild-address", text)
        size = format_of(tensors[tensor].dtype).tile_bytes
        if stride != size:
            text = f"takes the {size}-byte tiles of tensor {tensor} to have {stride} bytes"
            raise stream.error("protocol", "accessor-page-size", text)
        # Another tensor's layout arguments do no harm if they are equal.
        words = stream.trace.thread.compile_args or usual_compile_args(self._kernel)
        memory = tensors[tensor].memory
        if arguments + 2 > len(words) or words[arguments] != _MEMORY_WORDS[memory]:
            text = (
                f"takes the layout of tensor {tensor} from compile-time argument {arguments}, "
                f"which does not describe a tensor in {memory}"
            )
            raise stream.error("protocol", "accessor-arguments", text)
        return tensor

    def results(self) -> tuple[Tiles, ...]:
        results = []
        for contents, pages in zip(self._contents, self._pages, strict=True):
            result = np.array(contents)
            for page in pages.values():
                if isinstance(page.data, Tainted):
                    assert page.data.blame
                    raise poison_reached(page.data.blame, str(page))
                if page.writer:
                    result[page.index] = page.data
            results.append(result)
        return tuple(results)
