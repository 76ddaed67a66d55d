"""Writes a thread of the ttkernel dialect as C++, by none of the compiler's own code.

Integers stay signed. Where the rules do not yet ask for inits, or for the packer to be told when
to add, each call is given its own.
"""

import re
from math import prod

from ttfuzz.harness.compilers.dumps import Operation, Region
from ttfuzz.harness.simulator.compute import sfpu
from ttfuzz.harness.simulator.compute.spellings import meaning_of
from ttfuzz.harness.targets.kernel.explaining.ir import scalars, syntax
from ttfuzz.harness.targets.kernel.explaining.ir.rules import Rules, UnsureError

_TYPES = {"index": "int32_t", "i1": "bool", "f32": "float", "bf16": "float"}
_TYPES |= {f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)}
_SIGNS = {"addi": "+", "subi": "-", "muli": "*", "divsi": "/", "remsi": "%", "andi": "&"}
_SIGNS |= {"ori": "|", "xori": "^", "shli": "<<", "shrsi": ">>"}
_UNSIGNED = {"divui": "/", "remui": "%", "shrui": ">>"}
_TESTS = {
    "arith.cmpi": dict(enumerate(("==", "!=", "<", "<=", ">", ">="))),
    "arith.cmpf": dict(enumerate(("==", ">", ">=", "<", "<=", "!="), 1)),
}
_TRANSLATED = "ttkernel.experimental.convert_logical_{}_to_translated"
_MULTICAST = "({0}, get_noc_multicast_addr({3}, {4}, {5}, {6}, {7}), {1}, {2}, false, {8})"
# Between an element and its bits, by the type of the result. A bfloat16 is held in a float.
_CASTS = {
    "f32": "__builtin_bit_cast(float, {})",
    "bf16": "__builtin_bit_cast(float, {} << 16)",
    "i32": "__builtin_bit_cast(int32_t, {})",
    "i16": "__builtin_bit_cast(int32_t, {}) >> 16",
}
# All other calls have the operation's name and operands.
_FORMS = {
    **{f"arith.{name}": f"{{}} {sign} {{}}" for name, sign in _SIGNS.items()},
    **{f"arith.{name}": f"uint32_t({{}}) {sign} {{}}" for name, sign in _UNSIGNED.items()},
    **dict.fromkeys(("arith.index_cast", "arith.extsi", "arith.trunci"), "{}"),
    "arith.truncf": "__builtin_bit_cast(float, __builtin_bit_cast(int32_t, {}) & ~0xFFFF)",
    "arith.extui": "{0} & ((1ul << 8 * sizeof {0}) - 1)",
    "arith.select": "{} ? {} : {}",
    "arith.minsi": "std::min({}, {})",
    "arith.maxsi": "std::max({}, {})",
    "emitc.logical_not": "!{}",
    "memref.load": "{}[{}]",
    "memref.store": "{1}[{2}] = {0}",
    "ttkernel.my_logical_x_": "get_absolute_logical_x()",
    "ttkernel.my_logical_y_": "get_absolute_logical_y()",
    "ttkernel.get_common_arg_val": "get_common_arg_val<uint32_t>({})",
    "ttkernel.get_arg_val": "get_arg_val<uint32_t>({})",
    "ttkernel.load_from_l1": "{}[{}]",
    "ttkernel.store_to_l1": "{1}[{2}] = {0}",
    "ttkernel.noc_async_read_tile": "noc_async_read_tile({}, {}, {}, 0, {})",
    "ttkernel.noc_async_write_tile": "noc_async_write_tile({}, {}, {}, 0, 0, {})",
    "ttkernel.noc_async_write": "noc_async_write({0}, get_noc_addr({1}, {2}, {3}), {4}, {5})",
    "ttkernel.noc_async_write_multicast": f"noc_async_write_multicast{_MULTICAST}",
    "ttkernel.noc_async_write_multicast_loopback_src": (
        f"noc_async_write_multicast_loopback_src{_MULTICAST}"
    ),
    "ttkernel.noc_inline_dw_write": (
        "noc_inline_dw_write<InlineWriteDst::L1>(get_noc_addr({}, {}, {}), {}, {}, {})"
    ),
    "ttkernel.experimental.semaphore_wait": "noc_semaphore_wait({}, {})",
    "ttkernel.experimental.semaphore_wait_min": "noc_semaphore_wait_min({}, {})",
    _TRANSLATED.format("x"): "worker_logical_col_to_virtual_col[{}]",
    _TRANSLATED.format("y"): "worker_logical_row_to_virtual_row[{}]",
}
NOT_PLAIN_CALLS = frozenset(_FORMS)
# The attributes that become template arguments, in their order.
_TEMPLATE = {
    "reduce_type": "PoolType::{}",
    "reduce_dim": "ReduceDim::REDUCE_{}",
    "bcast_type": "BroadcastType::{}",
}
_ONE_SOURCE, _TWO_SOURCES = "reconfig_full_operand({0}, {0}); ", "reconfig_full_operand({0}, {1}); "
# For the calls whose first operand goes to the second source register.
_SWAPPED = "reconfig_full_operand({1}, {0}); "
# By the call that needs them. <> stands for its template arguments.
_INITS = {
    **{call: f"{init}<>();" for call, init in sfpu.INIT_OF.items() if call != "copy_dest_values"},
    **{f"{n}_tiles": f"{_TWO_SOURCES}{n}_tiles_init({{0}}, {{1}});" for n in ("add", "sub", "mul")},
    "copy_dest_values": "copy_dest_values_init();",
    "copy_tile": _ONE_SOURCE + "copy_tile_init({0});",
    "transpose_wh_tile": _ONE_SOURCE + "transpose_init({0});",
    "unary_bcast": _ONE_SOURCE + "unary_bcast_init<>({0});",
    "reduce_tile": _TWO_SOURCES + "reduce_init<>({0}, {1}); reduce_uninit();",
    "matmul_block": _SWAPPED + "matmul_block_init({0}, {1}, {5}, {6}, {7}, {8});",
    "pack_tile": "pack_reconfig_data_format({1});",
}
# Whether each tile of each buffer has been packed since the last reserve.
_PACKED, _MOST_TILES = "packed", 256


def spell(thread: Operation, rules: Rules) -> list[tuple[str, Operation]]:
    """Each line with the operation that it came from. Raises UnsureError."""
    speller = _Speller(rules)
    try:
        speller.block(thread.blocks[0], [], [])
    except (LookupError, ValueError) as error:
        raise UnsureError(f"an operation of unforeseen form: {error!r}") from error
    opening = f"void kernel_main() {{ bool {_PACKED}[64][{_MOST_TILES}];"
    return [(opening, thread), *speller.lines, ("}", thread)]


def _name(number: int) -> str:
    return f"v{number}"


class _Speller:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.lines: list[tuple[str, Operation]] = []

    def block(self, block: Region, yields_to: list[str], loops: list[Operation]) -> None:
        for op in block.operations:
            given, results = [*map(_name, op.operands)], [*map(_name, op.results)]
            if op.blocks:
                self._region(op, given, results, loops)
            elif op.name == "scf.yield":
                pairs = zip(yields_to, given, strict=True)
                self.lines.append((" ".join(f"{to} = {value};" for to, value in pairs), op))
            elif op.name not in ("func.return", "ttl.signpost"):
                self.lines.append((self._preparation(op, given, loops) + _statement(op, given), op))

    def _region(
        self, op: Operation, given: list[str], results: list[str], loops: list[Operation]
    ) -> None:
        def declared(names: list[str], values: list[str]) -> str:
            parts = zip(op.types, names, values, strict=True)
            return "".join(f"{_TYPES[type_]} {name} = {value}; " for type_, name, value in parts)

        if op.name == "scf.for":
            index, *carried = map(_name, op.blocks[0].arguments)
            start, stop, step, *initial = given
            head = f"for (int32_t {index} = {start}; {index} < {stop}; {index} += {step}) {{"
            self.lines.append((declared(results, initial) + head + declared(carried, results), op))
            self.block(op.blocks[0], results, [*loops, op])
        elif op.name == "scf.if":
            self.lines.append((f"{declared(results, ['0'] * len(results))}if ({given[0]}) {{", op))
            for number, block in enumerate(op.blocks):
                self.lines += [("} else {", op)] * number
                self.block(block, results, loops)
        else:
            raise UnsureError(op.name)
        self.lines.append(("}", op))

    def _preparation(self, op: Operation, given: list[str], loops: list[Operation]) -> str:
        call, text = meaning_of(op.name.removeprefix("ttkernel.")), ""
        if not self._rules.inits and call in _INITS:
            text = _INITS[call].replace("<>", _template(op))
            if "SUM, ReduceDim::REDUCE_ROW" in text:
                text = text.replace(_TWO_SOURCES, _SWAPPED)
            text = text.format(*given)
        if self._rules.packer_sums:
            return text
        if call == "cb_reserve_back":
            text += "for (int n = 0; n < {1}; ++n) {packed}[{0}][n % {most}] = false; "
        if call == "pack_tile":
            was_packed = "{packed}[{1}][uint32_t({2}) % {most}]"
            reasons = [was_packed for loop in loops if "ttl.l1_acc_loop" in loop.attributes]
            reasons += [
                f"{_name(loop.blocks[0].arguments[0])} != {_name(loop.operands[0])}"
                for loop in loops
                if "ttl.reduction_loop" in loop.attributes
            ]
            text += f"pack_reconfig_l1_acc({' || '.join(reasons) or 0}); {was_packed} = true; "
        return text.format(*given, packed=_PACKED, most=_MOST_TILES)


def _statement(op: Operation, given: list[str]) -> str:
    results = [*map(_name, op.results)]
    if op.name == "memref.alloca":
        size, type_ = op.types[0].removeprefix("memref<").rstrip(">").split("x", 1)
        return f"{_TYPES[type_]} {results[0]}[{size}];"
    if op.name == "affine.delinearize_index":
        strides = _strides(op, len(results))
        sizes = ["", *(f" % {size}" for size in _basis(op)[1 - len(results) :])]
        parts = zip(results, strides, sizes, strict=False)
        return " ".join(f"int32_t {name} = {given[0]} / {n}{rest};" for name, n, rest in parts)
    declared = f"{_TYPES.get(op.types[0], 'auto')} {results[0]} = " if results else ""
    return f"{declared}{_expression(op, given)};"


def _expression(op: Operation, given: list[str]) -> str:
    match op.name:
        case "arith.constant":
            value = scalars.evaluate(op, [])
            return repr(value).replace("inf", "__builtin_inff()").replace("nan", "NAN")
        case name if name in _TESTS:
            return f" {_TESTS[name][syntax.attribute(op, 'predicate')]} ".join(given)
        case "builtin.unrealized_conversion_cast":
            return _CASTS[op.types[0]].format(*given)
        case "affine.apply":
            return syntax.affine_sum(op, given)
        case "affine.linearize_index":
            pairs = zip(given, _strides(op, len(given)), strict=True)
            return " + ".join(f"{index} * {stride}" for index, stride in pairs)
        case "ttkernel.get_compile_time_arg_val":
            return f"get_compile_time_arg_val({syntax.attribute(op, 'arg_index')})"
        case "ttkernel.TensorAccessorArgs":
            return f"TensorAccessorArgs<{op.attributes['cta_expr'][1:-1]}>()"
        case "ttkernel.reinterpret_cast":
            bits = (re.findall(r"<(\d+)>", op.types[0]) or [32])[0]
            return f"reinterpret_cast<tt_l1_ptr uint{bits}_t*>({given[0]})"
        case name if name in _FORMS:
            form = _FORMS[name]
            if len(given) != (form.count("{}") or len(set(re.findall(r"\{\d\}", form)))):
                raise UnsureError(f"{name} with other operands than it is known to take")
            return form.format(*given)
        case name if re.fullmatch(r"ttkernel\.\w+", name):
            return f"{name.removeprefix('ttkernel.')}{_template(op)}({', '.join(given)})"
    raise UnsureError(op.name)


def _template(op: Operation) -> str:
    said = {name: text for name, text in op.attributes.items() if not name.startswith("ttl.")}
    arguments = [
        form.format(syntax.enumerator(said.pop(name)).upper())
        for name, form in _TEMPLATE.items()
        if name in said
    ]
    arguments += [said.pop("out_of_order")] if "out_of_order" in said else []
    for name in ("in_dtype", "out_dtype", "data_format"):
        if name in said:
            arguments.append(str(syntax.named_format(said.pop(name).partition("<")[2][:-1]).code))
    if said.keys() - {"full_fp32"}:
        raise UnsureError(f"{op.name} with {', '.join(said)}")
    return f"<{', '.join(arguments)}>" if arguments else ""


def _basis(op: Operation) -> list[int]:
    return syntax.numbers(op.attributes["static_basis"])


def _strides(op: Operation, count: int) -> list[int]:
    return [prod(_basis(op)[::-1][:inner]) for inner in reversed(range(count))]
