"""The operation's tensors, as pages that tensor accessors address."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.machine.memory import Access, Page
from ttfuzz.harness.simulator.machine.streams import Stream, unsupported
from ttfuzz.harness.simulator.numerics.formats import format_of, narrowed
from ttfuzz.harness.simulator.numerics.pages import FULL_TILE, Data, PageForm, tensor_form
from ttfuzz.harness.simulator.numerics.tiles import NotForStacks, Tainted, poison_reached
from ttfuzz.oracles.chips import Chip
from ttfuzz.oracles.compilation import CompiledKernel, CompiledTensor, CompiledThread
from ttfuzz.oracles.observation import Contents

# The bits of the first word that describes a tensor to its accessor.
_SHARDED, _IN_DRAM = 1, 2
# For each tensor, the number of each page that was written and its new contents, or stacks of both.
Changes: TypeAlias = list[list[tuple[Any, Contents]]]


def checked_contents(kernel: CompiledKernel, given: Sequence[Contents]) -> list[Contents]:
    """Each tensor as an array of a type that its format allows."""
    if [np.shape(array) for array in given] != [(t.tiles, *t.page_shape) for t in kernel.tensors]:
        raise unsupported("tensor-shape", "the tensors given are not those of the kernel")
    contents: list[Contents] = []
    for tensor, array in zip(kernel.tensors, given, strict=True):
        held_as, array = format_of(tensor.dtype), np.asarray(array)
        if held_as.integer and array.dtype != held_as.integer:
            raise unsupported("tensor-shape", f"a {tensor.dtype} tensor was given as {array.dtype}")
        keeps_type = held_as.integer or (array.dtype == np.uint16 and held_as.bits <= 16)
        array = np.ascontiguousarray(array, None if keeps_type else np.float32)
        contents.append(array if tensor.same_as is None else contents[tensor.same_as])
    return contents


def with_changes(
    kernel: CompiledKernel,
    contents: Sequence[Contents],
    changes: Changes,
    *,
    in_place: bool = False,
) -> tuple[Contents, ...]:
    """A tensor that was not written is not copied."""
    results: list[Contents] = []
    for tensor, array, pages in zip(kernel.tensors, contents, changes, strict=True):
        if tensor.same_as is not None:
            array = results[tensor.same_as]
        elif pages and not in_place:
            array = array.copy()
        for index, page in pages:
            array[index] = page
        results.append(array)
    return tuple(results)


def _description(tensor: CompiledTensor, chip: Chip) -> tuple[int, ...]:
    """tt-metal's words, but for the shapes of shards, which have one dimension here."""
    kind, size = _IN_DRAM * (tensor.memory == "DRAM"), tensor_form(tensor, chip).size
    if tensor.sharding == "interleaved":
        return kind, size
    return kind | _SHARDED, size, 1, 1, tensor.tiles, tensor.shard_pages, 0


def _length(words: Sequence[int]) -> int:
    """Of the description that starts the words."""
    if len(words) < 4 or not words[0] & _SHARDED:
        return 2
    rank, banks = words[2], words[3] & 0x7FFFFFFF
    return 4 + 2 * rank + (banks + 1) // 2


def accessed_tensor(
    kernel: CompiledKernel, thread: CompiledThread, arguments: int, base: int, stride: int
) -> int | tuple[str, str]:
    """The tensor that an accessor addresses, or the rule that it breaks and how."""
    index, misplaced = divmod(base - addresses.TENSOR_BASE, addresses.TENSOR_STRIDE)
    if misplaced or not 0 <= index < len(kernel.tensors):
        text = f"builds a tensor accessor on {base:#x}, which is no tensor's address"
        return "wild-address", text
    tensor, chip = kernel.tensors[index], kernel.chip
    form = tensor_form(tensor, chip)
    if chip.aligned(stride, tensor.memory) != form.size:
        text = f"takes the {form.used}-byte tiles of tensor {index} to have {stride} bytes"
        return "accessor-page-size", text
    words = thread.compile_args or (
        *range(len(kernel.buffers)),
        *(word for each in kernel.tensors for word in _description(each, chip)),
    )
    skipped, at = divmod(arguments, addresses.TENSOR_SKIP)
    for _ in range(min(skipped, len(words))):
        at += _length(words[at:])
    # Another tensor's description does no harm if it is equal.
    own = _description(tensor, chip)
    own = own[:1] if thread.compile_args or tensor.sharding == "interleaved" else own
    if at + 2 > len(words) or words[at : at + len(own)] != own:
        sharded = "" if tensor.sharding == "interleaved" else " sharded like it"
        return "accessor-arguments", (
            f"takes the layout of tensor {index} from compile-time argument {at}, "
            f"which does not describe a tensor{sharded} in {tensor.memory}"
        )
    return index if tensor.same_as is None else tensor.same_as


class Tensors:
    """The arrays that were given stay as they are: a page that is written gets a new one."""

    def __init__(self, kernel: CompiledKernel, contents: Sequence[Contents]) -> None:
        self._kernel = kernel
        self._contents = contents
        self._forms = [tensor_form(tensor, kernel.chip) for tensor in kernel.tensors]
        self._pages: list[dict[object, Page]] = [{} for _ in contents]
        self._accessors: dict[tuple[int, int, int, int], int] = {}

    def page(
        self, stream: Stream, tile: Any, end: int, arguments: int, base: int, stride: int
    ) -> Page:
        """The page that a transfer names, which reaches up to byte `end` of it."""
        tensor = self._accessors.get(key := (id(stream.thread), arguments, base, stride))
        if tensor is None:
            found = accessed_tensor(self._kernel, stream.thread, arguments, base, stride)
            if isinstance(found, tuple):
                raise stream.error("protocol", *found)
            tensor = self._accessors[key] = found
        form = self._forms[tensor]
        if end > form.size:
            text = f"transfers up to byte {end} of a tile of tensor {tensor}, which has {form.size}"
            raise stream.error("protocol", "transfer-past-page", text)
        return self._page(stream, tensor, tile)

    def _page(self, stream: Stream, tensor: int, tile: Any) -> Page:
        page = self._pages[tensor].get(tile)
        if page is None:
            form, contents = self._forms[tensor], self._contents[tensor]
            if tile >= len(contents):
                text = f"addresses tile {tile} of tensor {tensor}, which has {len(contents)}"
                stream.breach("tile-outside-tensor", text)
                return Page(None, tensor, tile, form)
            page = self._pages[tensor][tile] = Page(None, tensor, tile, form, contents[tile])
        return page

    def in_dram(self, page: Page) -> bool:
        return page.owner is not None and self._kernel.tensors[page.owner].memory == "DRAM"

    def as_given(self, page: Page, values: Contents) -> Contents:
        """A copy of the values, in the type of the array that the page belongs to."""
        assert page.owner is not None
        return narrowed(values, self._contents[page.owner].dtype)

    def changes(self) -> Changes:
        return [
            [(page.index, self._final(page)) for page in pages.values() if page.last_write]
            for pages in self._pages
        ]

    def _final(self, page: Page) -> Contents:
        if isinstance(page.data, np.ndarray):
            return page.data
        tile, write = page.form.values_of(page.data), page.last_write
        if not isinstance(tile, Tainted):
            return self.as_given(page, tile)
        assert write and tile.blame
        if tile.is_padding:
            text = f"writes {page}, which has elements that nothing set"
            write.stream.warn("undefined-padding", text, write.line)
        else:
            write.stream.report(poison_reached(tile.blame, str(page)))
        values = tile.marked() if tile.is_padding else tile.values
        return self.as_given(page, np.resize(values, page.form.shape))


class _Stack(Page):
    """A page of a tensor for each node in lockstep. It keeps no copy of what it was given."""

    __slots__ = ("contents", "tiles")

    def __init__(
        self, tensor: int, form: PageForm, contents: Contents, tiles: NDArray[Any]
    ) -> None:
        super().__init__(None, tensor, int(tiles[0]), form)
        self.contents = contents
        self.tiles = tiles

    def read(self, access: Access, span: range | None = None) -> Data:
        data = super().read(access, span)
        return data if self.writer else self.contents.take(self.tiles, 0)


class StackedTensors(Tensors):
    """Accesses to one stack are ordered as those to one page are. Others may share no write."""

    def _page(self, stream: Stream, tensor: int, tile: Any) -> Page:
        page = self._pages[tensor].get(key := tile.tobytes())
        if page is None:
            form, contents = self._forms[tensor], self._contents[tensor]
            if form.shape != FULL_TILE or tile.max() >= len(contents):
                raise NotForStacks
            page = self._pages[tensor][key] = _Stack(tensor, form, contents, tile)
        return page

    def changes(self) -> Changes:
        changes: Changes = []
        for pages in self._pages:
            stacks = [page for page in pages.values() if isinstance(page, _Stack)]
            if written := [stack for stack in stacks if stack.writer]:
                uses = np.bincount(np.concatenate([stack.tiles for stack in stacks]))
                if uses[np.concatenate([stack.tiles for stack in written])].max() > 1:
                    raise NotForStacks
            changes.append([(stack.tiles, self._final(stack)) for stack in written])
        return changes
