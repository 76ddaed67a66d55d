"""The custom syntax that xDSL lacks: Loom's dataflow dialect, LLVM's atomics and plain TOSA ops.

Each parser yields the operation that the generic form would.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerAttr, i1, i32, i64
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser, UnresolvedOperand

from ttfuzz.reference.mlir.accesses import LLVM_ORDERINGS, LLVM_UPDATES
from ttfuzz.reference.mlir.integers import DYNAMIC_INDEX, PREDICATES, STREAM_STEPS

_Parse: TypeAlias = Callable[[Parser, str], Operation]
_TOKEN = builtin.NoneType()
_INDEX = builtin.IndexType()
_LINKAGES = (
    *("private", "internal", "available_externally", "linkonce", "linkonce_odr"),
    *("weak", "weak_odr", "common", "appending", "extern_weak"),
)


@cache
def op_type(name: str) -> type[Operation]:
    """An operation of no dialect, which is therefore neither verified nor given defaults."""

    def parse(_: type[Operation], parser: Parser) -> Operation:
        parse_custom = parser_for(name)
        assert parse_custom
        return parse_custom(parser, name)

    base = builtin.UnregisteredOp.with_name(name)
    return type(name, (base,), {"parse": classmethod(parse)})


def parser_for(name: str) -> _Parse | None:
    if name.startswith("tosa.") and name not in ("tosa.cond_if", "tosa.while_loop"):
        return _terminator if name == "tosa.yield" else _with_function_type
    return _PARSERS.get(name)


def _create(
    parser: Parser,
    name: str,
    operands: Sequence[UnresolvedOperand],
    inputs: Sequence[Attribute],
    outputs: Sequence[Attribute],
    attributes: dict[str, Attribute],
) -> Operation:
    resolved = parser.resolve_operands(operands, inputs, parser.pos)
    return op_type(name).create(operands=resolved, result_types=outputs, attributes=attributes)


def _operands(parser: Parser) -> list[UnresolvedOperand]:
    optional, required = parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    return parser.parse_optional_undelimited_comma_separated_list(optional, required) or []


def _types(parser: Parser) -> list[Attribute]:
    parser.parse_punctuation(":")
    return list(parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type))


def _choice(parser: Parser, options: Sequence[str], type_: builtin.IntegerType = i64) -> Attribute:
    word = parser.parse_identifier()
    if word not in options:
        parser.raise_error(f"expected one of {', '.join(filter(None, options))}")
    return IntegerAttr(options.index(word), type_)


def _with_function_type(parser: Parser, name: str) -> Operation:
    operands, attributes = _operands(parser), parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    signature = parser.parse_function_type()
    inputs, outputs = signature.inputs.data, signature.outputs.data
    return _create(parser, name, operands, inputs, outputs, attributes)


def _terminator(parser: Parser, name: str) -> Operation:
    operands = _operands(parser)
    return _create(parser, name, operands, _types(parser) if operands else [], [], {})


def _llvm_access(parser: Parser, name: str) -> Operation:
    attributes: dict[str, Attribute] = {}
    for keyword, key in (("weak", "weak"), ("volatile", "volatile_")):
        if parser.parse_optional_keyword(keyword):
            attributes[key] = builtin.UnitAttr()
    if name == "llvm.atomicrmw":
        attributes["bin_op"] = _choice(parser, LLVM_UPDATES)
    operands = _operands(parser)
    if name not in ("llvm.load", "llvm.store") or parser.parse_optional_keyword("atomic"):
        if parser.parse_optional_keyword("syncscope"):
            with parser.in_parens():
                attributes["syncscope"] = parser.parse_attribute()
        exchanges = name == "llvm.cmpxchg"
        for key in ("success_ordering", "failure_ordering") if exchanges else ("ordering",):
            attributes[key] = _choice(parser, LLVM_ORDERINGS)
    attributes |= parser.parse_optional_attr_dict()
    inputs = _types(parser) if operands else []
    outputs: list[Attribute] = []
    if name == "llvm.load":
        parser.parse_punctuation("->")
        outputs = [parser.parse_type()]
    elif name == "llvm.atomicrmw":
        outputs = inputs[1:]
    elif name == "llvm.cmpxchg":
        inputs.append(inputs[-1])
        outputs = [Parser(parser.ctx, f"!llvm.struct<({inputs[-1]}, i1)>").parse_type()]
    return _create(parser, name, operands, inputs, outputs, attributes)


def _llvm_address(parser: Parser, name: str) -> Operation:
    # Flags such as inbounds only make more programs undefined.
    while parser.parse_optional_identifier() or parser.parse_optional_punctuation("|"):
        pass
    operands = [parser.parse_unresolved_operand()]

    def index() -> int:
        if operand := parser.parse_optional_unresolved_operand():
            operands.append(operand)
            return DYNAMIC_INDEX
        return parser.parse_integer()

    indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, index)
    parser.parse_punctuation(":")
    signature = parser.parse_function_type()
    parser.parse_punctuation(",")
    attributes: dict[str, Attribute] = {
        "elem_type": parser.parse_type(),
        "rawConstantIndices": builtin.DenseArrayBase.from_list(i32, indices),
    }
    inputs, outputs = signature.inputs.data, signature.outputs.data
    return _create(parser, name, operands, inputs, outputs, attributes)


def _llvm_global(parser: Parser, name: str) -> Operation:
    words = list(iter(parser.parse_optional_identifier, None))
    attributes: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
    linkage = next((word for word in words if word in _LINKAGES), "external")
    attributes["linkage"] = builtin.StringAttr(linkage)
    for word, key in (("thread_local", "thread_local_"), ("constant", "constant")):
        if word in words:
            attributes[key] = builtin.UnitAttr()
    with parser.in_parens():
        if (value := parser.parse_optional_attribute()) is not None:
            attributes["value"] = value
    attributes |= parser.parse_optional_attr_dict()
    if isinstance(value, builtin.StringAttr) and not parser.parse_optional_punctuation(":"):
        array = f"!llvm.array<{len(value.data.encode())} x i8>"
        attributes["global_type"] = Parser(parser.ctx, array).parse_type()
    else:
        parser.parse_optional_punctuation(":")
        attributes["global_type"] = parser.parse_type()
    region = parser.parse_optional_region()
    return op_type(name).create(attributes=attributes, regions=[region] if region else [])


def _graph(parser: Parser, name: str) -> Operation:
    parser.parse_optional_visibility_keyword()
    attributes: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
    marks = []

    def argument() -> Parser.Argument:
        parsed = parser.parse_argument()
        marks.append(builtin.DictionaryAttr(parser.parse_optional_attr_dict()))
        return parsed

    arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
    if parser.parse_optional_punctuation("->"):
        results = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, parser.parse_type
        )
        if results is None:
            parser.parse_type()
    attributes["arg_attrs"] = builtin.ArrayAttr(marks)
    if parser.parse_optional_keyword("attributes"):
        attributes |= parser.parse_optional_attr_dict()
    return op_type(name).create(attributes=attributes, regions=[parser.parse_region(arguments)])


def _graph_return(parser: Parser, name: str) -> Operation:
    operands, types = _operands(parser), []
    if operands:
        types = _types(parser)
    else:
        for segment in ("values", "streams", "memories", "complete"):
            parser.parse_keyword(segment)
            with parser.in_parens():
                if found := _operands(parser):
                    operands += found
                    types += _types(parser)
    return _create(parser, name, operands, types, [], {})


def _dataflow_access(parser: Parser, name: str) -> Operation:
    kind = name.removeprefix("dataflow.")
    operands = [parser.parse_unresolved_operand()]
    if kind == "fence":
        attributes = parser.parse_optional_attr_dict()
        return _create(parser, name, operands, [_TOKEN], [_TOKEN], attributes)
    with parser.in_square_brackets():
        operands.append(parser.parse_unresolved_operand())
    data_operands = {"load": 0, "cmpxchg": 2}.get(kind, 1)
    operands += [parser.parse_unresolved_operand() for _ in range(data_operands + 1)]
    attributes = parser.parse_optional_attr_dict()
    memory: Any = _types(parser)[0]
    if not isinstance(memory, builtin.MemRefType):
        parser.raise_error("expected a memref")
    element: Attribute = memory.element_type
    outputs = [] if kind == "store" else [element]
    if kind == "cmpxchg":
        parser.parse_punctuation("->")
        outputs.append(parser.parse_type())
    inputs = [memory, _INDEX, *[element] * data_operands, _TOKEN]
    return _create(parser, name, operands, inputs, [*outputs, _TOKEN], attributes)


def _dataflow_control(parser: Parser, name: str) -> Operation:
    operands = _operands(parser)
    attributes: dict[str, Attribute] = {}
    if name == "dataflow.stream":
        parser.parse_keyword("step")
        attributes["step_kind"] = _choice(parser, STREAM_STEPS, i32)
        parser.parse_keyword("while")
        attributes["predicate"] = _choice(parser, PREDICATES)
    attributes |= parser.parse_optional_attr_dict()
    data = _types(parser)[0]
    signatures: dict[str, tuple[list[Attribute], list[Attribute]]] = {
        "dataflow.stream": ([data, data, data], [data, i1]),
        "dataflow.carry": ([i1, data, data], [data]),
        "dataflow.invariant": ([i1, data], [data]),
        "dataflow.gate": ([i1, data], [i1, data]),
        "dataflow.constant": ([_TOKEN], [data]),
    }
    return _create(parser, name, operands, *signatures[name], attributes)


def _each(dialect: str, names: str, parse: _Parse) -> dict[str, _Parse]:
    return {f"{dialect}.{name}": parse for name in names.split()}


_PARSERS: dict[str, _Parse] = {
    **_each("llvm", "load store atomicrmw cmpxchg fence", _llvm_access),
    **_each("dataflow", "load store atomic_rmw cmpxchg fence", _dataflow_access),
    **_each("dataflow", "stream carry invariant gate constant", _dataflow_control),
    **_each("dataflow", "sync mux demux", _with_function_type),
    "llvm.getelementptr": _llvm_address,
    "llvm.mlir.global": _llvm_global,
    "dataflow.graph": _graph,
    "dataflow.graph.return": _graph_return,
}
