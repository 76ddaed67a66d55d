"""The operation's tensors, as pages that tensor accessors address."""

from collections.abc import Sequence

import numpy as np

from ttfuzz.harness.simulator import layout
from ttfuzz.harness.simulator.memory import Page
from ttfuzz.harness.simulator.streams import Stream
from ttfuzz.harness.simulator.tiles import FORMATS, Tainted, poison_reached
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Tiles


def address_of(tensor: int) -> int:
    return layout.TENSOR_BASE + tensor * layout.TENSOR_STRIDE


class Tensors:
    def __init__(self, kernel: CompiledKernel, contents: Sequence[Tiles]) -> None:
        self._kernel = kernel
        self._contents = contents
        self._pages: list[dict[int, Page]] = [{} for _ in contents]
        self._accessors: dict[tuple[int, int, int], int] = {}

    def page(
        self, stream: Stream, arguments: int, base: int, stride: int, tile: int, end: int
    ) -> Page:
        """The page that a transfer names, which reaches up to byte `end` of it."""
        tensor = self._accessors.get((arguments, base, stride))
        if tensor is None:
            tensor = self._check_accessor(stream, arguments, base, stride)
            self._accessors[arguments, base, stride] = tensor
        if end > stride:
            text = f"transfers up to byte {end} of a tile of tensor {tensor}, which has {stride}"
            raise stream.error("protocol", "transfer-past-page", text)
        page = self._pages[tensor].get(tile)
        if page is None:
            contents = self._contents[tensor]
            if tile >= len(contents):
                text = f"addresses tile {tile} of tensor {tensor}, which has {len(contents)}"
                raise stream.error("protocol", "tile-outside-tensor", text)
            page = self._pages[tensor][tile] = Page(None, tensor, tile, stride, contents[tile])
        return page

    def _check_accessor(self, stream: Stream, arguments: int, base: int, stride: int) -> int:
        tensors = self._kernel.tensors
        tensor, misplaced = divmod(base - layout.TENSOR_BASE, layout.TENSOR_STRIDE)
        if misplaced or not 0 <= tensor < len(tensors):
            text = f"builds a tensor accessor on {base:#x}, which is no tensor's address"
            raise stream.error("protocol", "wild-address", text)
        size = FORMATS[tensors[tensor].dtype.lower()]
        if stride != size:
            text = f"takes the {size}-byte tiles of tensor {tensor} to have {stride} bytes"
            raise stream.error("protocol", "accessor-page-size", text)
        # The layout arguments follow the buffers' indices. Another tensor's do no harm if equal.
        if arguments >> 20 and stream.trace.thread.compile_args is None:
            first, described = divmod(arguments & 0xFFFFF, 1 << 10)
            if (
                first != len(self._kernel.buffers)
                or described >= len(tensors)
                or tensors[described].memory != tensors[tensor].memory
            ):
                text = (
                    f"reads the layout of tensor {tensor} from the arguments of tensor "
                    f"{described}, counted from {first} with {len(self._kernel.buffers)} buffers"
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
