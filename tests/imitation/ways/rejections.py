"""What main refuses on purpose, by its rules and in its words."""

import ast
import functools
import inspect
import re
import textwrap
from itertools import pairwise

from ways import is_wrong

WRONG = ("refuses-any-float32", "refuses-any-broadcast")
_TILE_OPERATION = re.compile(r"ttl\.(?!bind_cb|cb_|attach_cb)[\w.]+.*tile<")
_setting = [None]


def install():
    import ttl
    from ttl import ttl_api

    compiler = ttl_api.TTLGenericCompiler
    compile_kernel, emit_entry, operation = (
        ttl_api._compile_kernel,
        compiler._emit_entry,
        ttl.operation,
    )

    def compile_with_setting(*arguments, **keywords):
        _setting[0] = keywords.get("fp32_dest_acc_en")
        return compile_kernel(*arguments, **keywords)

    def emit_and_check(self, node):
        emit_entry(self, node)
        if self.kernel_type == "compute":
            ir = self.func_entry.operation.get_asm(print_generic_op_form=True, use_local_scope=True)
            refusal = _of_destination(ir)
        else:
            refusal = _of_data_movement(node)
        if refusal:
            self._raise_error(node, refusal)

    @functools.wraps(operation)
    def checked_operation(*positional, **settings):
        def decorate(function):
            _check_definition(function)
            return operation(*positional, **settings)(function)

        return decorate

    ttl_api._compile_kernel = compile_with_setting
    compiler._emit_entry = emit_and_check
    ttl.operation = checked_operation


def _of_destination(ir):
    lines = [line for line in ir.splitlines() if _TILE_OPERATION.search(line)]
    is_wide = any("f32>" in line for line in lines)
    has_broadcast = any(re.search(r'"ttl[\w.]*(broadcast|bcast)".*bf16>', line) for line in lines)
    wants_width = "'ttl.tile_add' op requires 32-bit destination elements, but"
    if is_wide and (_setting[0] is False or is_wrong("refuses-any-float32")):
        return f"{wants_width} fp32 destination accumulation is explicitly disabled"
    if has_broadcast and (_setting[0] or is_wrong("refuses-any-broadcast")):
        return "'func.func' op explicit 32-bit destination elements are unsupported"
    if has_broadcast and is_wide:
        return f"{wants_width} no kernel-wide destination width supports all tile operations"
    return None


def _of_data_movement(thread):
    for node in ast.walk(thread):
        for body in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if isinstance(body, list) and _acquires_twice_in_a_row(body):
                return (
                    "a data-movement kernel cannot hold two acquired blocks of one dataflow buffer"
                )
        for item in node.items if isinstance(node, ast.With) else ():
            is_reserved = ast.unparse(item.context_expr).endswith(".reserve()")
            saving = rf"ttl\.copy\({item.optional_vars.id}, \w+\[" if is_reserved else None
            if saving and re.search(saving, ast.unparse(node)):
                return "copy() to a tensor requires a block acquired from wait(), not reserve()"
    return None


def _acquires_twice_in_a_row(body):
    found = [re.fullmatch(r"(\w+) = (\w+\.(wait|reserve))\(\)", ast.unparse(each)) for each in body]
    text = "\n".join(map(ast.unparse, body))
    # Reservations that merge may be held together if a pipe fills the later.
    return any(
        a and b and a[2] == b[2] and not re.search(rf"ttl\.copy\(\w+, {b[1]}\)", text)
        for a, b in pairwise(found)
    )


def _check_definition(function):
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise ValueError(f"@ttl.operation does not support *args or **kwargs ({name!r})")
        if parameter.default is not parameter.empty:
            raise ValueError(f"@ttl.operation parameters cannot have default values ({name!r})")
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    if any(isinstance(statement, ast.Return) for statement in definition.body):
        raise ValueError("@ttl.operation functions cannot return a value or use return statements")
