"""Reads MLIR text into functions, with xDSL's parser.

The generic form of any dialect can be read, and the custom syntax of the dialects that xDSL or
`syntax` knows. Nothing is verified beyond the scopes and types of values.
"""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import accumulate, islice
from math import prod
from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin, get_all_dialects
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from ttfuzz.reference.mlir import ir, machines, promises, syntax
from ttfuzz.reference.mlir.ir import Function, Invalid, Op, TooLarge, Unsupported, Value

SPLIT_MARKER = "// -----"
_FUNCTIONS = ("func.func", "llvm.func", "dataflow.graph")
_DIALECTS_WITH_CUSTOM_SYNTAX = ("arith", "cf", "func", "llvm", "memref", "scf")
# Some versions print these defaults and others do not know them.
_DEFAULT = re.compile(r'#\w+\.(overflow|fastmath)<none>|#tosa\.nan_mode<PROPAGATE>|"PROPAGATE"')
_MACHINE = (machines.LAYOUT_SPEC, machines.DATA_LAYOUT, machines.TRIPLE)
_PROCESSOR = ("passthrough", "target_cpu", "target_features")
_MAX_TAILS = 10_000
MAX_NESTING = 40
MAX_ARGUMENTS = 256
# xDSL spells out every element of a constant, even of one that is written as a single number.
MAX_CONSTANT_ELEMENTS = 500_000


def split(text: str) -> list[str]:
    """The parts between split markers that hold anything, padded to keep their line numbers."""
    parts, lines_before = [], 0
    for part in re.split(rf"(?m)^[ \t]*(?:{SPLIT_MARKER}[ \t]*|//--- .*)$", text):
        if re.search(r"(?m)^[ \t]*(?!//)\S", part):
            parts.append("\n" * lines_before + part)
        lines_before += part.count("\n")
    return parts


def read(text: str) -> list[Function]:
    """Every function that has a body. Raises Invalid or Unsupported with the cause."""
    braces = re.findall(r'"(?:[^"\\\n]|\\.)*"?|//.*|([{}])', text)
    if max(accumulate((1 if b == "{" else -1 for b in braces if b), initial=0)) > MAX_NESTING:
        raise TooLarge(f"braces nested more than {MAX_NESTING} deep")
    try:
        parser = _Parser(_context(custom_syntax='"builtin.module"' not in text), text)
        return _functions(parser.parse_module(), parser.lines)
    except ParseError as error:
        line = text.count("\n", 0, error.span.start) + 1
        raise Invalid(f"line {line}: {error.msg}") from error
    except ir.Unjudgeable:
        raise
    except RecursionError:
        raise TooLarge("a type or an attribute that is nested too deeply") from None
    except Exception as error:  # xDSL's dialects raise all kinds on what they do not expect.
        raise Unsupported(f"text that xDSL cannot read ({type(error).__name__})") from error


def read_one(text: str) -> Function:
    """The one function that no other calls."""
    functions = read(text)
    called = {symbol.name for function in functions for symbol in function.symbols}
    functions = [function for function in functions if function.name not in called]
    if len(functions) != 1:
        raise Invalid(f"expected one function, found {len(functions)}")
    return functions[0]


@lru_cache(maxsize=4096)
def dense_elements(text: str) -> Sequence[float]:
    attribute = Parser(_context(custom_syntax=False), text).parse_attribute()
    if not isinstance(attribute, builtin.DenseIntOrFPElementsAttr):
        raise Unsupported("a constant that is not dense")
    return attribute.get_values()


def numbers_in(text: str) -> Sequence[float]:
    """Of a number, a string or a dense constant."""
    attribute = Parser(_context(custom_syntax=False), text).parse_attribute()
    if isinstance(attribute, builtin.IntegerAttr | builtin.FloatAttr):
        return [attribute.value.data]
    if isinstance(attribute, builtin.StringAttr | builtin.BytesAttr):
        return attribute.data.encode() if isinstance(attribute.data, str) else attribute.data
    return dense_elements(text)


@lru_cache(maxsize=4096)
def canonical(attribute: str) -> str:
    """An attribute as the reader spells it."""
    return str(Parser(_context(custom_syntax=False), attribute).parse_attribute())


class _Context(Context):
    """Operations in the generic form, and those of our own syntax, belong to no dialect."""

    is_generic = False

    def get_optional_op(
        self, name: str, *, dialect_stack: Sequence[str] = ()
    ) -> type[Operation] | None:
        if (self.is_generic and name != "builtin.module") or syntax.parser_for(name):
            return syntax.op_type(name)
        op_type = super().get_optional_op(name, dialect_stack=dialect_stack)
        if op_type and issubclass(op_type, builtin.UnregisteredOp):
            raise Unsupported(f"the custom syntax of {name}")
        return op_type


@cache
def _context(*, custom_syntax: bool) -> _Context:
    context = _Context(allow_unregistered=True)
    context.load_dialect(builtin.Builtin)
    if custom_syntax:
        for name in _DIALECTS_WITH_CUSTOM_SYNTAX:
            context.register_dialect(name, get_all_dialects()[name])
    return context


_Tail = tuple[dict[str, Attribute], Sequence[Attribute], Sequence[Attribute]]
_tails: dict[tuple[int, str, str], _Tail] = {}
_GENERIC = re.compile(
    r'(?P<results>(?:%[%\w:, ]+ = )?)"(?P<name>[\w.]+)"\((?P<operands>[%\w#, ]*)\)(?P<tail>.*)'
)
# The types that fill the signatures of functions and blocks.
_SIMPLE_TYPE = re.compile(r"(?:[if]\d+|index|!llvm\.ptr)(?=[,)\n])|tensor<[\dx]*[if]\d+>")
_types: dict[tuple[int, str], Attribute] = {}
_QUOTED_NAME = re.compile(r'(%[^=]*=(\s|//.*\n)*)?"')
_VALUE = re.compile(r"%\w+(?:[:#](\d+))?")


class _Parser(Parser):
    """Adds line numbers, our custom syntax, and a memory of what follows generic operands.

    A compiler's output repeats a few dozen such line endings, and parsing them again and again
    would be most of a campaign's time.
    """

    def __init__(self, context: _Context, text: str) -> None:
        super().__init__(context, text)
        self.lines: dict[Operation, int] = {}
        self._dialects, self._text = context, text
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._in_constant, self._constant_elements = False, 0

    def parse_operation(self) -> Operation:
        number, line = bisect(self._line_starts, self.pos), _GENERIC.match(self._text, self.pos)
        key = (id(self.ctx), line["name"], line["tail"]) if line else None
        op = self._recall(line, _tails[key]) if line and key in _tails else None
        if op is None:
            self._dialects.is_generic = bool(_QUOTED_NAME.match(self._text, self.pos))
            op = super().parse_operation()
            if line and key and self._stands_alone(op, line):
                if len(_tails) >= _MAX_TAILS:
                    _tails.clear()
                _tails[key] = (op.properties | op.attributes, op.operand_types, op.result_types)
        self.lines[op] = number
        return op

    def _stands_alone(self, op: Operation, line: re.Match[str]) -> bool:
        """Whether the line says all there is to the operation; an alias depends on its file."""
        is_whole = line.end() < self.pos and not self._text[line.end() : self.pos].strip()
        has_alias = re.search(r"[#!][\w$]+(?![\w$.])", line["tail"])
        return is_whole and not (op.regions or op.successors or has_alias)

    def _recall(self, line: re.Match[str], tail: _Tail) -> Operation | None:
        attributes, inputs, outputs = tail
        results, operands = (
            list(_VALUE.finditer(self._text, *line.span(part))) for part in ("results", "operands")
        )
        names = [result[0][1:].partition(":")[0] for result in results]
        counts = [int(result[1] or 1) for result in results]
        fresh = {
            n for n in names if n not in self.ssa_values and n not in self.forward_ssa_references
        }
        used = {use[0][1:].partition("#")[0] for use in operands}
        if sum(counts) != len(outputs) or len(fresh - used) < len(names):
            return None

        def name(value: re.Match[str]) -> Span:
            end = value.start(1) - 1 if value[1] else value.end()
            return Span(value.start(), end, self.lexer.input)

        uses = [UnresolvedOperand(name(use), int(use[1] or 0)) for use in operands]
        op = syntax.op_type(line["name"]).create(
            operands=self.resolve_operands(uses, inputs, self.pos),
            result_types=outputs,
            attributes=attributes,
        )
        values = iter(op.results)
        for result, count in zip(names, counts, strict=True):
            self.ssa_values[result] = tuple(islice(values, count))
        # Taking the line's first token makes the lexer read the next, from where it then stands.
        self.lexer.pos = line.end()
        self.parse_characters(f"%{names[0]}" if names else f'"{line["name"]}"')
        return op

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        self._in_constant = True
        constant = super().parse_dense_int_or_fp_elements_attr(type)
        self._in_constant = False
        return constant

    def parse_optional_type(self) -> Any:
        """A splat is spread over its whole type as soon as that has been read."""
        text = _SIMPLE_TYPE.match(self._text, self.pos)
        if text and (type_ := _types.get((id(self.ctx), text[0]))):
            self.lexer.pos = text.end()
            self.parse_characters(text[0].partition("<")[0])
        elif (type_ := super().parse_optional_type()) and text and len(_types) < _MAX_TAILS:
            _types[id(self.ctx), text[0]] = type_
        if self._in_constant and isinstance(type_, builtin.ShapedType):
            self._constant_elements += prod(type_.get_shape())
            if self._constant_elements > MAX_CONSTANT_ELEMENTS:
                raise TooLarge(f"constants of more than {MAX_CONSTANT_ELEMENTS:,} elements in all")
        return type_


def _name(op: Operation) -> str:
    return op.op_name.data if isinstance(op, builtin.UnregisteredOp) else op.name


def _functions(
    module: Operation, lines: dict[Operation, int], machine: ir.Attributes = ()
) -> list[Function]:
    machine = _texts(module, _MACHINE) or machine
    functions, inner = [], []
    symbols: dict[str, ir.Symbol] = {}
    for op in (op for block in module.regions[0].blocks for op in block.ops):
        symbol: ir.Symbol
        if _name(op) == "builtin.module":
            inner += _functions(op, lines, machine)
            continue
        if _name(op) == "llvm.mlir.global":
            symbol = _global(op, lines)
        elif _name(op) not in _FUNCTIONS:
            continue
        elif op.regions and op.regions[0].blocks:
            symbol = _function(op, lines)
            functions.append(symbol)
        else:
            promise = promises.about_a_callee(_texts(op, promises.ON_CALLEES))
            symbol = ir.Declaration(_symbol_name(op, lines), promise)
        symbols[symbol.name] = symbol
    placed = (replace(each, machine=machine) if machine else each for each in functions)
    return [*(ir.linked(each, symbols) for each in placed), *inner]


def _texts(op: Operation, keys: Sequence[str]) -> ir.Attributes:
    found = op.properties | op.attributes
    texts = ((key, _text(found[key])) for key in keys if key in found)
    return tuple(item for item in texts if item[1] != '""')


def _symbol_name(op: Operation, lines: dict[Operation, int]) -> str:
    symbol = (op.properties | op.attributes).get("sym_name")
    if not isinstance(symbol, builtin.StringAttr):
        raise Invalid(f"line {lines.get(op, 0)}: a function or a global has no name")
    return symbol.data


def _global(op: Operation, lines: dict[Operation, int]) -> ir.Global:
    flags = ("thread_local_", "constant")
    texts = dict(_texts(op, ("global_type", "linkage", "value", "alignment", *flags)))
    linkage = re.findall(r"\w+", texts.get("linkage", "external"))[-1]
    return ir.Global(
        _symbol_name(op, lines),
        texts.get("global_type", "").replace(" !llvm.", " "),
        (linkage, *(flag.rstrip("_") for flag in flags if flag in texts)),
        texts.get("value", ""),
        texts.get("alignment", ""),
        _body(op, lines) if op.regions else (),
    )


@lru_cache(maxsize=4096)
def _text(attribute: Attribute) -> str:
    return str(attribute)


def _body(parsed: Operation, lines: dict[Operation, int]) -> ir.Region:
    values: dict[SSAValue, Value] = {}

    def convert(items: Sequence[SSAValue]) -> tuple[Value, ...]:
        for item in items:
            if item not in values:
                values[item] = Value(len(values), _text(item.type))
        return tuple(values[item] for item in items)

    def convert_op(op: Operation, region: Region) -> Op:
        name = _name(op)
        texts = {key: _text(a) for key, a in (op.properties | op.attributes).items()}
        texts.pop("op_name__", None)
        if name == "tosa.const" and "value" in texts:  # Its name up to MLIR 20.
            texts.setdefault("values", texts.pop("value"))
        return Op(
            name,
            convert(op.results),
            convert(op.operands),
            tuple(sorted(item for item in texts.items() if not _DEFAULT.fullmatch(item[1]))),
            tuple(map(convert_region, op.regions)),
            tuple(region.get_block_index(block) for block in op.successors),
            lines.get(op, 0),
        )

    def convert_block(block: Block, region: Region) -> ir.Block:
        arguments, ops = convert(block.args), [convert_op(op, region) for op in block.ops]
        is_implied = region.parent and _name(region.parent) in ("scf.if", "scf.for")
        if is_implied and not (ops and ops[-1].name == "scf.yield"):
            ops.append(Op("scf.yield"))
        if not ops:
            raise Invalid(f"line {lines.get(parsed, 0)}: a block has no terminator")
        return ir.Block(arguments, tuple(ops))

    def convert_region(region: Region) -> ir.Region:
        return tuple(convert_block(block, region) for block in region.blocks)

    return convert_region(parsed.regions[0])


def _function(parsed: Operation, lines: dict[Operation, int]) -> Function:
    if len(parsed.regions[0].blocks[0].args) > MAX_ARGUMENTS:
        raise TooLarge(f"a function of more than {MAX_ARGUMENTS} arguments")
    name, body = _symbol_name(parsed, lines), _body(parsed, lines)
    properties = parsed.properties | parsed.attributes
    segments = properties.get("input_segments")
    if segments and not re.search(r": \d+, 0,", str(segments)):
        raise Unsupported("a graph with stream inputs")
    marks = properties.get("arg_attrs")
    # From the end, as a graph's list may leave out the start token.
    pairs = zip(
        reversed(body[0].arguments),
        reversed(marks.data if isinstance(marks, builtin.ArrayAttr) else ()),
        strict=False,
    )
    noalias = frozenset(value for value, mark in pairs if "llvm.noalias" in str(mark))
    return Function(_name(parsed), name, body, noalias, processor=_texts(parsed, _PROCESSOR))
