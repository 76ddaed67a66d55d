"""What a kernel must write to its tensors, as statements of plain torch.

They are made from the reference's terms, and NaN stands for an element that may be anything.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import isfinite, prod
from typing import NamedTuple

from ttfuzz.reference.kernel.execution.tensors import TensorState, TileIndex, tiles_of
from ttfuzz.reference.kernel.execution.terms import Term, uses
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import TooLarge

# Nobody would read more, and a reduced kernel needs far less.
_MOST_TERMS = 2_000
_LONGEST_INLINE = 72
_SUM, _PRODUCT, _ATOM = range(3)
_OPERATORS = {
    "add": ("+", _SUM),
    "sub": ("-", _SUM),
    "mul": ("*", _PRODUCT),
    "div": ("/", _PRODUCT),
    "matmul": ("@", _PRODUCT),
}
_FUNCTIONS = {
    "max": "maximum",
    "min": "minimum",
    "recip": "reciprocal",
    **{name: f"nn.functional.{name}" for name in ("hardsigmoid", "softsign", "silu", "gelu")},
}
_TESTS = ("eq", "ne", "gt", "lt", "signbit")


class _Code(NamedTuple):
    text: str
    level: int = _ATOM

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def _number(value: float) -> str:
    return repr(float(value)) if isfinite(value) else f'float("{value}")'


def _with_rows(shape: m.Shape) -> m.Shape:
    """What has one dimension is one row of tiles."""
    return shape if len(shape) > 1 else (1, *shape)


def region(first: TileIndex, shape: m.Shape, tile: tuple[int, int]) -> str:
    """The subscript of a block, in elements. It drops the dimensions that the block lacks."""
    shape = _with_rows(shape)
    dropped = max(len(first) - len(shape), 0)
    units = (1,) * (len(shape) - 2) + tile
    spans = zip(first[dropped:], shape, units, strict=True)
    slices = (f"{start * unit}:{(start + size) * unit}" for start, size, unit in spans)
    return f"[{', '.join([*map(str, first[:dropped]), *slices])}]"


def assignments(
    kernel: m.Kernel, inputs: Sequence[str], outputs: dict[str, TensorState]
) -> list[str]:
    """Statements that fill the variables named in `outputs`, from those named in `inputs`."""
    writes = [(name, *each) for name, state in outputs.items() for each in _written_parts(state)]
    writer = _Writer(kernel.tile, inputs, [term for _, _, term, _ in writes])
    for name, first, term, index in writes:
        shape = term.shape if index is None else (1, 1)
        code = writer.code[term] if index is None else writer.tile_of(term, index)
        writer.lines.append(f"{name}{region(first, shape, kernel.tile)} = {code.text}")
    return writer.lines


def _written_parts(state: TensorState) -> Iterator[tuple[TileIndex, Term, int | None]]:
    """Each whole block that the tensor ends with, and each lone tile with its index in a block."""
    left = dict(sorted(state.written.items()))
    while left:
        first, (term, index) = next(iter(left.items()))
        tiles = tiles_of(first, term.shape)
        is_whole = all(left.get(tile) == (term, place) for place, tile in enumerate(tiles))
        yield first, term, None if is_whole else index
        for tile in tiles if is_whole else [first]:
            del left[tile]


class _Writer:
    def __init__(self, tile: tuple[int, int], inputs: Sequence[str], roots: list[Term]) -> None:
        self._tile, self._inputs = tile, inputs
        self.lines: list[str] = []
        self.code: dict[Term, _Code] = {}
        self._names: dict[str, _Code] = defaultdict(lambda: _Code(f"t{len(self._names) + 1}"))
        counts = Counter(uses(roots))
        if len(counts) > _MOST_TERMS:
            raise TooLarge(f"an expected result of more than {_MOST_TERMS:,} operations")
        for term in sorted(counts, key=lambda term: term.age):
            code = self._code_of(term)
            is_long = len(code.text) > _LONGEST_INLINE and term not in roots
            is_shared = counts[term] > 1 and any(code != self.code[arg] for arg in term.args)
            self.code[term] = self._named(code) if is_long or is_shared else code

    def _named(self, code: _Code) -> _Code:
        if code.text not in self._names and code not in self._names.values():
            self.lines.append(f"{self._names[code.text].text} = {code.text}")
        return self._names.get(code.text, code)

    def tile_of(self, term: Term, index: int) -> _Code:
        shape = _with_rows(term.shape)
        if shape == (1, 1):
            return self.code[term]
        if term.function == "input":
            position, first = term.detail
            place, whole = tiles_of(first, term.shape)[index], self._inputs[position]
        else:
            place = tiles_of((0,) * len(shape), shape)[index]
            whole = self._named(self.code[term]).text
        return _Code(whole + region(place, (1, 1), self._tile))

    def _size(self, shape: m.Shape) -> m.Shape:
        *batch, rows, columns = _with_rows(shape)
        return (*batch, rows * self._tile[0], columns * self._tile[1])

    def _code_of(self, term: Term) -> _Code:
        function, detail, size = term.function, term.detail, self._size(term.shape)
        args = [self.code[arg] for arg in term.args]
        match function:
            case "input":
                return _Code(self._inputs[detail[0]] + region(detail[1], term.shape, self._tile))
            case "garbage":
                return _Code(f"torch.full({size}, torch.nan)")
            case "fill":
                return _Code(f"torch.full({size}, {_number(detail)})")
            case "copy" | "typecast":
                return args[0]
            case "tiles":
                return self._joined(list(map(self.tile_of, term.args, detail)), term.shape)
            case "squeeze" | "unsqueeze":
                (block,) = term.args
                if block.shape[-2:] == term.shape[-2:]:
                    return _Code(f"{args[0].within(_ATOM)}.reshape{size}")
                tiles = [self.tile_of(block, index) for index in range(prod(term.shape))]
                return self._joined(tiles, term.shape)
            case "poke":
                name = self._names[f"poke {term.age}"]
                self.lines.append(f"{name.text} = {args[0].within(_ATOM)}.clone()")
                self.lines.append(f"{name.text}{list(detail[0])} = {_number(detail[1])}")
                return name
            case "scale":
                return _Code(f"{args[0].within(_PRODUCT)} * {_number(detail)}", _PRODUCT)
            case "exp" if detail and detail[0] != 1:
                return _Code(f"torch.exp({args[0].within(_PRODUCT)} * {_number(detail[0])})")
            case "transpose":
                return _Code(f"{args[0].within(_ATOM)}.mT")
            case "matmul_transposed":
                return _Code(f"{args[0].within(_PRODUCT)} @ {args[1].within(_ATOM)}.mT", _PRODUCT)
            case "broadcast":
                return self._broadcast(term, args[0])
            case "reduce_sum" | "reduce_max":
                # The result lies in the first row, column or element of its tiles.
                dims = sorted({dim % 2 - 2 for dim in detail})
                method = "sum" if function == "reduce_sum" else "amax"
                reduced = f"{args[0].within(_ATOM)}.{method}({dims}, keepdim=True)"
                padding = (0, (size[-1] - 1) * (-1 in dims), 0, (size[-2] - 1) * (-2 in dims))
                return _Code(f"torch.nn.functional.pad({reduced}, {padding}, value=torch.nan)")
        if function in _OPERATORS:
            sign, level = _OPERATORS[function]
            return _Code(f"{args[0].within(level)} {sign} {args[1].within(level + 1)}", level)
        call = f"torch.{_FUNCTIONS.get(function, function)}({', '.join(a.text for a in args)})"
        return _Code(call + ".float()" * (function in _TESTS))

    def _broadcast(self, term: Term, operand: _Code) -> _Code:
        """Each tile's first row or column fills that tile, and a lone tile fills the block."""
        rank, text = len(term.shape), operand.within(_ATOM)
        for dim in sorted({dim % rank - rank for dim in term.detail} & {-2, -1}):
            unit, rest = self._tile[dim], ", :" * (dim == -2)
            if term.args[0].shape[dim] == 1:
                text += f"[..., :1{rest}]"
            else:
                text += f"[..., ::{unit}{rest}].repeat_interleave({unit}, {dim})"
        return _Code(f"{text}.expand{self._size(term.shape)}")

    def _joined(self, tiles: list[_Code], shape: m.Shape) -> _Code:
        texts = [tile.within(_ATOM) for tile in tiles]
        shape = _with_rows(shape)
        joins = ["hstack", "vstack", *["stack"] * (len(shape) - 2)]
        for join, count in zip(joins, reversed(shape), strict=True):
            if count > 1 or join == "stack":
                groups = (texts[start : start + count] for start in range(0, len(texts), count))
                texts = [f"torch.{join}([{', '.join(group)}])" for group in groups]
        return _Code(texts[0])
