"""Prints a function as MLIR that the reader reads back.

TOSA is printed in the generic form, as its custom syntax differs between versions. The other
dialects get custom syntax, which is stable and is the only form that Loom's own tests show.
"""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ttfuzz.reference.mlir import integers, ir
from ttfuzz.reference.mlir.accesses import LLVM_UPDATES, Access, access_of
from ttfuzz.reference.mlir.ir import Block, Function, Op, Region, Value

_SAME_TYPE = re.compile(r"arith\.((add|sub|mul|and|or|xor|shl)i|select)")
_IN_LLVM_SYNTAX = {"bin_op", "volatile_", "weak", "syncscope"}


def dumps(*functions: Function) -> str:
    """One module, for the first one's machine. Symbols of the same name must be the same."""
    symbols = {symbol.name: symbol for function in functions for symbol in function.symbols}
    users = (each for function in functions if function.symbols for each in function.with_callees)
    calls = {ir.symbol_of(op): op for each in users for op in each.all_ops if op.name in ir.CALLS}
    text = "".join(_symbol(each, calls) for each in (*symbols.values(), *functions))
    if machine := _dictionary(functions[0].machine):
        return f"module attributes{machine} {{\n{textwrap.indent(text, '  ')}}}\n"
    return text


def _symbol(symbol: ir.Symbol, calls: dict[str, Op]) -> str:
    if isinstance(symbol, Function):
        return _function(symbol)
    if isinstance(symbol, ir.Global):
        head = f"llvm.mlir.global {' '.join(symbol.marks)} {_at(symbol.name)}({symbol.value})"
        head += f"{_dictionary(ir.attributes(alignment=symbol.alignment))} : {symbol.type}"
        lines = [f"{head} {{", *_region(symbol.initialiser), "}"] if symbol.initialiser else [head]
        return "\n".join([*lines, ""])
    if not (call := calls.get(symbol.name)):
        return f"llvm.func {_at(symbol.name)}()\n"
    kind = "llvm.func" if call.name == "llvm.call" else "func.func private"
    results = f" -> {_result_types(call.results)}" if call.results else ""
    return f"{kind} {_at(symbol.name)}({_types(call.operands)}){results}\n"


def _at(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][\w$.]*", name, re.ASCII)
    return f"@{name if is_plain else json.dumps(name)}"


def _function(function: Function) -> str:
    arguments = ", ".join(
        f"%{value.number}: {value.type}" + " {llvm.noalias}" * (value in function.noalias)
        for value in function.arguments
    )
    results = [value for value in function.returned if value.type != "none"]
    head = f"{_at(function.name)}({arguments})"
    if function.kind == "dataflow.graph":
        memories = sum(value.type.startswith("memref") for value in function.arguments)
        inputs = f"{len(function.arguments) - 1 - memories}, 0, {memories}"
        head = (
            f"private {head} -> ({_types(results)})\n"
            f"    attributes {{input_segments = array<i32: {inputs}>, "
            f"result_segments = array<i32: {len(results)}, 0, 0>}}"
        )
    elif results:
        head += f" -> {_result_types(results)}"
    if function.processor:
        head += f" attributes{_dictionary(function.processor)}"
    return "\n".join([f"{function.kind} {head} {{", *_region(function.body, label=False), "}\n"])


def show(op: Op) -> str:
    """The first line of one operation."""
    return next(_op(op))


def _names(values: Iterable[Value], separator: str = ", ") -> str:
    return separator.join(f"%{value.number}" for value in values)


def _types(values: Iterable[Value]) -> str:
    return ", ".join(value.type for value in values)


def _result_types(values: Sequence[Value]) -> str:
    return _types(values) if len(values) == 1 else f"({_types(values)})"


def _typed(values: Sequence[Value]) -> str:
    return f" {_names(values)} : {_types(values)}" if values else ""


def _dictionary(items: Iterable[tuple[str, str]]) -> str:
    entries = ", ".join(key if text == "unit" else f"{key} = {text}" for key, text in items)
    return f" {{{entries}}}" if entries else ""


def _region(region: Region, *, label: bool = True) -> Iterator[str]:
    for position, block in enumerate(region):
        if position or (label and block.arguments):
            arguments = ", ".join(f"%{value.number}: {value.type}" for value in block.arguments)
            yield f"^bb{position}({arguments}):" if arguments else f"^bb{position}:"
        for op in block.ops:
            for line in _op(op):
                yield f"  {line}"


def _op(op: Op) -> Iterator[str]:
    simple = _simple(op)
    first, *rest = [simple] if simple else _structured(op) or _generic(op)
    yield f"{_names(op.results)} = {first}" if op.results else first
    yield from rest


def _generic(op: Op) -> list[str]:
    items = list(op.attributes)
    if op.name == "tosa.const":  # Named value up to MLIR 20; each version ignores the other name.
        items.insert(0, ("value", op.attribute("values")))
    head = f'"{op.name}"({_names(op.operands)})'
    if op.successors:
        head += f"[{', '.join(f'^bb{position}' for position in op.successors)}]"
    tail = f"{_dictionary(items)} : ({_types(op.operands)}) -> {_result_types(op.results)}"
    if not op.regions:
        return [head + tail]
    lines = [f"{head} ({{"]
    for region in op.regions:
        lines += [*_region(region), "}, {"]
    return [*lines[:-1], f"}}){tail}"]


def _body(block: Block) -> Iterator[str]:
    is_implied = block.ops[-1] == Op("scf.yield")
    return _region((Block((), block.ops[:-1] if is_implied else block.ops),))


def _structured(op: Op) -> list[str] | None:
    if op.name not in ("scf.if", "scf.for", "scf.while") or op.attributes:
        return None
    first = op.regions[0][0]
    arrow = f" -> ({_types(op.results)})" if op.results else ""
    if op.name == "scf.if":
        otherwise = ["} else {", *_body(op.regions[1][0])] if op.regions[1] else []
        return [f"scf.if {_names(op.operands)}{arrow} {{", *_body(first), *otherwise, "}"]

    def bound(arguments: Sequence[Value], values: Sequence[Value]) -> str:
        return ", ".join(_names(pair, " = ") for pair in zip(arguments, values, strict=True))

    if op.name == "scf.for":
        index, low, high, step = (f"%{v.number}" for v in (first.arguments[0], *op.operands[:3]))
        head = f"scf.for {index} = {low} to {high} step {step}"
        if op.results:
            head += f" iter_args({bound(first.arguments[1:], op.operands[3:])}){arrow}"
        return [f"{head} : {op.operands[0].type} {{", *_body(first), "}"]
    inits = f" ({bound(first.arguments, op.operands)})" if op.operands else ""
    head = f"scf.while{inits} : ({_types(op.operands)}) -> ({_types(op.results)}) {{"
    return [head, *_body(first), "} do {", *_region(op.regions[1]), "}"]


def _simple(op: Op) -> str | None:
    """An operation of one line in custom syntax, if we know it for these attributes."""
    name, operands, keys = op.name, op.operands, {key for key, _ in op.attributes}
    if name == "arith.constant" and keys == {"value"}:
        return f"{name} {op.attribute('value')}"
    if not name.startswith("memref.") and (access := access_of(op)):
        return _llvm_access(op, access) if name.startswith("llvm.") else _dataflow_access(op)
    if name == "dataflow.graph.return":
        tokens = [value for value in operands if value.type == "none"]
        values = [value for value in operands if value.type != "none"]
        if len(tokens) == 1:
            return name + _typed(tokens + values)
        return (
            f"{name} values({_typed(values)[1:]}) streams() memories() "
            f"complete({_typed(tokens)[1:]})"
        )
    if name == "llvm.getelementptr" and keys == {"elem_type", "rawConstantIndices"}:
        dynamic = iter(operands[1:])
        indices = ", ".join(
            _names([next(dynamic)]) if index == integers.DYNAMIC_INDEX else str(index)
            for index in op.integers("rawConstantIndices")
        )
        signature = f"({_types(operands)}) -> {_types(op.results)}, {op.attribute('elem_type')}"
        return f"{name} {_names(operands[:1])}[{indices}] : {signature}"
    if name in ir.CALLS and (callee := ir.symbol_of(op)) and "var_callee_type" not in keys:
        # With no calling convention and no promises, like the callee that is printed beside it.
        signature = f"({_types(operands)}) -> {_result_types(op.results)}"
        return f"{name} {_at(callee)}({_names(operands)}) : {signature}"
    if name == ir.ADDRESS_OF:
        return f"{name} {_at(ir.symbol_of(op))} : {_types(op.results)}"
    if name == "llvm.extractvalue" and keys == {"position"}:
        return f"{name} {_names(operands)}{op.integers('position')} : {_types(operands)}"
    if name == "arith.cmpi" and keys == {"predicate"}:
        predicate = integers.PREDICATES[op.integer("predicate")]
        return f"{name} {predicate}, {_names(operands)} : {operands[0].type}"
    if keys:
        return None
    if name in ("func.return", "scf.yield"):
        return name + _typed(operands)
    if name == "scf.condition":
        return f"{name}({_names(operands[:1])}){_typed(operands[1:])}"
    if name in ("arith.index_cast", "arith.bitcast", "arith.extui", "arith.trunci"):
        return f"{name}{_typed(operands)} to {_types(op.results)}"
    if _SAME_TYPE.fullmatch(name):
        return f"{name} {_names(operands)} : {_types(op.results)}"
    return None


def _llvm_access(op: Op, access: Access) -> str | None:
    update = op.integer("bin_op")
    if update >= len(LLVM_UPDATES):
        return None
    scope = op.attribute("syncscope")
    words = [
        op.name,
        "weak" * bool(op.attribute("weak")),
        "volatile" * access.volatile,
        LLVM_UPDATES[update] * bool(access.update),
        _names(op.operands),
        "atomic" * (bool(access.ordering) and access.kind in ("load", "store")),
        f"syncscope({scope})" * bool(scope),
        access.ordering,
        access.failure,
    ]
    text = " ".join(filter(None, words)) + _dictionary(
        (key, text)
        for key, text in op.attributes
        if key not in _IN_LLVM_SYNTAX and not key.endswith("ordering")
    )
    if op.operands:
        text += f" : {_types(op.operands[:2])}"
    return f"{text} -> {_types(op.results)}" if access.kind == "load" else text


def _dataflow_access(op: Op) -> str:
    contract = _dictionary(op.attributes)
    if op.name == "dataflow.fence":
        return f"{op.name} {_names(op.operands)}{contract}"
    memory, index, *rest = op.operands
    text = f"{op.name} %{memory.number}[%{index.number}] {_names(rest, ' ')}{contract}"
    return f"{text} : {memory.type}" + " -> i1" * (op.name == "dataflow.cmpxchg")
