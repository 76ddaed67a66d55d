"""Reads one thread function into the model. Anything else is Unsupported, with its line."""

import ast
import re
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count
from typing import cast, get_args

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import TooLarge, Undefined, Unsupported
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.operations import EXP_OPTIONS
from ttfuzz.reference.kernel.language.shapes import BlockType, result_type
from ttfuzz.reference.kernel.text import spelling
from ttfuzz.reference.kernel.text.spelling import OPERATORS, folded, ttl_function

# Of the syntax tree. Our own walks of it recurse, and must stay within Python's limit.
MAX_NESTING = 100
_LABEL = re.compile(r"[\w-]*[^\W_][\w-]*")
_PRINT_OPTIONS = {"thread": str, "num_pages": int, "label": str, "_dump_dst_registers": bool}


@dataclass
class Surroundings:
    """What a thread's free names stand for: the name of each in the kernel, or its value."""

    file: str
    tensors: dict[str, m.Tensor] = field(default_factory=dict)
    buffers: dict[str, tuple[str, BlockType]] = field(default_factory=dict)
    nets: dict[str, str] = field(default_factory=dict)
    constants: dict[str, int | float] = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)
    pipes: dict[str, str] = field(default_factory=dict)
    # Constants that have no name in the kernel, such as `math.inf` or a namesake's.
    literals: dict[str, int | float] = field(default_factory=dict)


class ThreadParser:
    def __init__(self, surroundings: Surroundings) -> None:
        self.uses_extern_releases = False
        self.idioms: set[m.Idiom] = set()
        self._outside = surroundings
        self._types: dict[str, BlockType | None] = {}
        self._shapes: dict[str, m.Shape] = {}
        self._latest: dict[tuple[str, m.Action], str] = {}
        # Each function with the number of callbacks around it, and the callbacks being read.
        self._callbacks: dict[str, tuple[ast.FunctionDef, int]] = {}
        self._callers: list[ast.FunctionDef | ast.Lambda] = []
        self._called: list[ast.FunctionDef | ast.Lambda] = []
        self._constants = dict(surroundings.constants)
        # Blocks acquired in the middle of the current statement, which get a statement before it.
        self._unnamed: list[m.Acquire] = []
        self._serials = {"_unnamed_": count(1), m.INLINE: count(1)}
        self._own_names: set[str] = set()

    def thread(self, function: ast.FunctionDef) -> m.Body:
        level: list[ast.AST] = [function]
        for _ in range(MAX_NESTING + 1):
            names = (node for node in level if isinstance(node, ast.Name))
            self._own_names.update([name.id for name in names if isinstance(name.ctx, ast.Store)])
            if not (level := _children(level)):
                return self.body(function.body)
        where = f"{self._outside.file}:{function.lineno}"
        raise TooLarge(f"code nested deeper than the limit of {MAX_NESTING}", where)

    def body(self, nodes: list[ast.stmt]) -> m.Body:
        statements: list[m.Statement] = []
        outer = self._unnamed
        for node in nodes:
            self._unnamed = []
            own = self._statement(node)
            read = (*self._unnamed, *own)
            statements += (s if s.line else replace(s, line=node.lineno) for s in read)
        self._unnamed = outer
        return tuple(statements)

    def _regions(self, *arms: list[ast.stmt], repeats: bool = False) -> list[m.Body]:
        """One may not run, so after it the name of a function that it defines is unsure."""
        before, kept, called, bodies = self._callbacks, {*self._callbacks}, len(self._called), []
        for arm in arms:
            self._callbacks = dict(before)
            bodies.append(self.body(arm))
            kept = {name for name in kept if self._callbacks.get(name) is before[name]}
        for function in self._called[called:] if repeats else ():
            if any(before[name][0] is function for name in before.keys() - kept):
                raise self._refusal(function)
        self._callbacks = {name: before[name] for name in kept}
        return bodies

    def _fresh_name(self, stem: str = "_unnamed_") -> str:
        names = (f"{stem}{serial}" for serial in self._serials[stem])
        return next(name for name in names if name not in self._own_names)

    def _refusal(self, node: ast.stmt | ast.expr) -> Unsupported:
        construct = ast.unparse(node).splitlines()[0]
        return Unsupported(f"cannot read `{construct}`", f"{self._outside.file}:{node.lineno}")

    def _statement(self, node: ast.stmt) -> m.Body:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                return ()
            case ast.Expr(ast.Call(ast.Name("print")) as call):
                return self._print(call)
            case ast.FunctionDef(name):
                self._callbacks[name] = node, len(self._callers)
                return ()
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                return self._assignment(name, value)
            case ast.Assign([ast.Tuple(targets)], value):
                return self._unpacking(node, targets, value)
            case ast.Assign([ast.Name() as first, *rest], value):
                steps = [ast.Assign([first], value), *(ast.Assign([t], first) for t in rest)]
                return self.body([ast.copy_location(step, node) for step in steps])
            case ast.AugAssign(ast.Name(name), op, value) if type(op) in OPERATORS:
                return (m.Update(name, OPERATORS[type(op)], self._expression(value)),)
            case ast.Expr(ast.Call() as call):
                return (self._call_statement(call),)
            case ast.If(test, then, otherwise):
                return (m.If(self._expression(test), *self._regions(then, otherwise)),)
            case ast.For(ast.Name(index), ast.Call(ast.Name("range"), args, []), body, []) if (
                1 <= len(args) <= 3
            ):
                bounds = [m.Const(0)] * (len(args) == 1) + [self._expression(a) for a in args]
                start, stop, step = [*bounds, m.Const(1)][:3]
                return (m.For(index, start, stop, step, *self._regions(body, repeats=True)),)
            case ast.With([ast.withitem(mark)], body) if ttl_function(mark) == "signpost":
                match mark:
                    case ast.Call(_, [ast.Constant(str(label))]) if _LABEL.fullmatch(label):
                        return (m.Signpost(label, self.body(body)),)
                return self.body(body)
            case ast.With(items, body):
                acquired = tuple(self._with_item(item) for item in items)
                return (m.With(acquired, self.body(body)),)
        raise self._refusal(node)

    def _print(self, call: ast.Call) -> m.Body:
        """One that is not understood is left out, which changes no result."""
        items: list[str | m.Const | m.Name] = []
        declared, outside = "", self._outside
        for arg in call.args:
            match arg:
                case _ if declared:
                    return ()
                case ast.Constant(str(text)):
                    items.append(text)
                case ast.Constant(int(number) | float(number)):
                    items.append(m.Const(number))
                case ast.Name(name) if name in self._own_names and name not in self._shapes:
                    items.append(m.Name(name))
                case ast.Name(name) if name in outside.constants and name not in outside.literals:
                    items.append(m.Name(name))
                case ast.Name(name) if name in outside.buffers:
                    declared = outside.buffers[name][0]
                case ast.Name(name) if name in outside.tensors:
                    declared = outside.tensors[name].name
                case _:
                    return ()
        options = tuple(
            (keyword.arg, keyword.value.value)
            for keyword in call.keywords
            if keyword.arg and isinstance(keyword.value, ast.Constant)
            if isinstance(keyword.value.value, _PRINT_OPTIONS.get(keyword.arg, ()))
            if isinstance(keyword.value.value, str | int)
        )
        is_whole = len(options) == len(call.keywords)
        has_subject = bool(call.args) != bool(dict(options).get("_dump_dst_registers"))
        is_known = dict(options).get("thread", "math") in ("unpack", "math", "pack")
        return (m.Print(tuple(items), declared, options),) * (is_whole and has_subject and is_known)

    def _unpacking(self, node: ast.stmt, targets: list[ast.expr], source: ast.expr) -> m.Body:
        match targets, ttl_function(source) or source:
            case [ast.Name(x), ast.Name(y)], "node" | "grid_size" as of:
                return (m.Coordinates(x, y, of),)
            case [ast.Name(x), ast.Name(y)], ast.Attribute(ast.Name(pipe), "src" | "dst" as end):
                return (m.Coordinates(x, y, end, self._outside.pipes.get(pipe, pipe)),)
        if not isinstance(source, ast.Tuple):
            source = ast.Tuple([ast.Constant(size) for size in self._integers(source)])
        values = source.elts
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        if not len(names) == len(targets) == len(values):
            raise self._refusal(node)
        pairs = list(zip(names, values, strict=True))
        if any(isinstance(each, ast.Name) and each.id in names for each in ast.walk(source)):
            # As in a swap, every value is taken before any name is bound.
            spare = [ast.Name(self._fresh_name()) for _ in names]
            pairs = [(name.id, value) for name, value in zip(spare, values, strict=True)]
            pairs += zip(names, spare, strict=True)
        steps = [ast.Assign([ast.Name(name)], value) for name, value in pairs]
        return self.body([ast.fix_missing_locations(ast.copy_location(s, node)) for s in steps])

    def _block(self, node: ast.expr) -> str:
        match self._expression(node):
            case m.Name(name):
                return name
        raise self._refusal(node)

    def _with_item(self, item: ast.withitem) -> m.Acquire:
        name = item.optional_vars.id if isinstance(item.optional_vars, ast.Name) else "_"
        if acquisition := self._acquisition(name, item.context_expr):
            return acquisition
        raise self._refusal(item.context_expr)

    def _acquisition(self, name: str, node: ast.expr) -> m.Acquire | None:
        match node:
            case ast.Call(ast.Attribute(ast.Name(owner), "wait" | "reserve" as side), [], []) if (
                owner in self._outside.buffers
            ):
                buffer, self._types[name] = self._outside.buffers[owner]
                self._latest[buffer, m.RELEASE_OF[side]] = name
                return m.Acquire(name, buffer, side, line=node.lineno)
        return None

    def _assignment(self, name: str, node: ast.expr) -> m.Body:
        if acquisition := self._acquisition(name, node):
            return (acquisition,)
        match node:
            case ast.Call() if ttl_function(node) == "copy":
                return (self._copy(node, waited=False, handle=name),)
            case ast.Tuple() | ast.Attribute(_, "shape"):
                self._shapes[name] = self._integers(node)
                return ()
        value = self._expression(node)
        self._types[name] = self._type_of(value)
        if isinstance(value, m.Const):
            self._constants[name] = value.value
        else:
            self._constants.pop(name, None)
        return (m.Assign(name, value),)

    def _call_statement(self, call: ast.Call) -> m.Statement:
        if acquisition := self._acquisition("_", call):
            return acquisition
        match ttl_function(call), call.args:
            case "copy", _:
                return self._copy(call, waited=False)
            case "raw_element_write", [ast.Name(block), *position, value]:
                indices = tuple(map(self._expression, position))
                return m.RawWrite(block, indices, self._expression(value))
            case "pop_tiles" | "push_tiles" as name, [ast.Name(block), tiles]:
                return m.Release(
                    block, "pop" if name == "pop_tiles" else "push", self._integer(tiles)
                )
            case "call_extern_func", _:
                return self._extern_release(call)
        match call:
            case ast.Call(ast.Attribute(copy, "wait"), [], []) if ttl_function(copy) == "copy":
                return self._copy(cast(ast.Call, copy), waited=True)
            case ast.Call(ast.Attribute(ast.Name(owner), "wait"), [], []):
                return m.Await(owner)
            case ast.Call(ast.Attribute(target, "pop" | "push" as method), [], []):
                return m.Release(self._block(target), method)
            case ast.Call(ast.Attribute(target, "store"), [value], []):
                return m.Store(self._block(target), self._expression(value))
            case ast.Call(
                ast.Attribute(ast.Name(owner), "if_src" | "if_dst" as role), [callback], []
            ) if owner in self._outside.nets:
                return m.OnPipes(self._outside.nets[owner], role, *self._callback(callback))
        raise self._refusal(call)

    def _callback(self, node: ast.expr) -> tuple[str, m.Body]:
        here = node, len(self._callers)
        function, depth = self._callbacks.get(node.id, here) if isinstance(node, ast.Name) else here
        match function:
            case ast.FunctionDef(_, ast.arguments(args=[ast.arg(pipe)]), body):
                pass
            case ast.Lambda(ast.arguments(args=[ast.arg(pipe)]), result):
                self.idioms.add("lambda-callback")
                parts = result.elts if isinstance(result, ast.Tuple) else [result]
                body = [ast.copy_location(ast.Expr(part), part) for part in parts]
            case _:
                raise self._refusal(node)
        # The model writes a callback out where it is called, so it would see its callers' names.
        for caller in self._callers[depth:]:
            named = {each.id for each in ast.walk(function) if isinstance(each, ast.Name)}
            if caller is function or (named - _locals_of(function)) & _locals_of(caller):
                raise self._refusal(node)
        before = dict(self._callbacks)
        self._callers.append(function)
        self._called.append(function)
        read = self.body(body)
        self._callers.pop()
        self._callbacks = before
        return pipe, read

    def _extern_release(self, call: ast.Call) -> m.Release:
        """An external call is readable when all that it declares is one partial release."""
        effects = next((k.value for k in call.keywords if k.arg == "dfb_effects"), None)
        match effects:
            case ast.List(
                [ast.Call(ast.Attribute(_, "pop" | "push" as method), [ast.Name(owner)], [tiles])]
            ) if owner in self._outside.buffers:
                block = self._latest.get((self._outside.buffers[owner][0], method))
                if block:
                    self.uses_extern_releases = True
                    return m.Release(block, method, self._integer(tiles.value))
        raise self._refusal(call)

    def _copy(self, call: ast.Call, waited: bool, handle: str | None = None) -> m.Copy:
        ends = self._arguments(call, "src", "dst").values()
        types = (self._types.get(end.id) for end in ends if isinstance(end, ast.Name))
        shape = next((known.shape for known in types if known), ())
        source, destination = (self._copy_end(end, shape) for end in ends)
        return m.Copy(source, destination, waited, handle)

    def _copy_end(self, node: ast.expr, shape: m.Shape) -> str | m.Slice:
        match node:
            case ast.Name(name):
                return self._outside.pipes.get(name, name)
            case ast.Subscript(ast.Name(name), ast.Tuple(indices)) if name in self._outside.tensors:
                sizes = (*[0] * len(indices), *shape)[-len(indices) :]
                starts, stops = zip(*map(self._index, indices, sizes), strict=True)
                return m.Slice(self._outside.tensors[name].name, starts, stops)
            case ast.Call():
                return self._block(node)
        raise self._refusal(node)

    def _index(self, node: ast.expr, size: int) -> tuple[m.Expr, m.Expr | None]:
        match node:
            case ast.Slice(ast.expr() as start, ast.expr() as stop, None):
                first = self._expression(start)
                try:
                    return first, self._expression(stop)
                except Unsupported:
                    # Compilers take the size from the block, so a stop may be any Python at all.
                    if not size:
                        raise
                    return first, m.Op("+", (first, m.Const(size)))
        return self._expression(node), None

    def _expression(self, node: ast.expr) -> m.Expr:
        literals = self._outside.literals
        match node:
            case ast.Constant(int(value) | float(value)):
                return m.Const(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return m.Const(-value)
            case ast.Name(name):
                return m.Const(literals[name]) if name in literals else m.Name(name)
            case ast.Attribute(ast.Name(owner), name) if f"{owner}.{name}" in literals:
                return m.Const(literals[f"{owner}.{name}"])
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return m.Op(OPERATORS[type(op)], (self._expression(operand),))
            case ast.BinOp(left, ast.Mult(), right) if folded(node) is None:
                factors = (folded(side) or self._expression(side) for side in (left, right))
                return m.Op("*", tuple(factors))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in OPERATORS
            ):
                return m.Op(OPERATORS[type(op)], (self._expression(left), self._expression(right)))
            case ast.BoolOp(op, operands):
                parts = map(self._expression, operands)
                return reduce(lambda left, right: m.Op(OPERATORS[type(op)], (left, right)), parts)
            case ast.Call(ast.Attribute(ast.Name(net), test), [], []) if net in self._outside.nets:
                if test in get_args(m.Test):
                    return m.NetTest(self._outside.nets[net], cast(m.Test, test))
            case ast.Call(ast.Attribute(_, "wait" | "reserve")):
                if acquisition := self._acquisition(self._fresh_name(m.INLINE), node):
                    self._unnamed.append(acquisition)
                    return m.Name(acquisition.name)
            case ast.Call():
                return self._function(node)
        raise self._refusal(node)

    def _function(self, call: ast.Call) -> m.Op:
        name = ttl_function(call)
        if name == "raw_element_read" and not call.keywords:
            return m.Op(name, tuple(map(self._expression, call.args)))
        given = self._arguments(call, *spelling.parameters_of(call))
        if "transpose_rhs" in given and self._integer(given["transpose_rhs"]):
            name = "matmul_transposed"
        stated = (o for o in EXP_OPTIONS if o in given and ast.unparse(given[o]) != "None")
        options = tuple((option, self._number(given[option])) for option in stated)
        args = tuple(self._expression(given[each]) for each in given if each in spelling.OPERANDS)
        dims = self._literals(given["dims"]) if "dims" in given else ()
        shape = self._integers(given["shape"]) if "shape" in given else ()
        dtype, dtype_of = self._dtype(given["dtype"]) if "dtype" in given else ("", "")
        return m.Op(name, args, dims, shape, dtype, dtype_of, options)

    def _arguments(self, call: ast.Call, *parameters: str) -> dict[str, ast.expr]:
        """In the order of the parameters, of which there must be some."""
        bound = dict(zip(parameters, call.args, strict=False))
        bound.update((keyword.arg or "", keyword.value) for keyword in call.keywords)
        if {*bound} != {*parameters} or not 0 < len(bound) == len(call.args) + len(call.keywords):
            raise self._refusal(call)
        return {parameter: bound[parameter] for parameter in parameters}

    def _number(self, node: ast.expr) -> int | float:
        match folded(node) or self._expression(node):
            case m.Const(value):
                return value
            case m.Name(name) if name in self._constants:
                return self._constants[name]
        raise self._refusal(node)

    def _integer(self, node: ast.expr) -> int:
        if isinstance(number := self._number(node), int):
            return number
        raise self._refusal(node)

    def _integers(self, node: ast.expr) -> tuple[int, ...]:
        match node:
            case ast.Tuple(parts):
                return tuple(map(self._integer, parts))
            case ast.List():
                return self._literals(node)
            case ast.Name(name) if name in self._shapes:
                return self._shapes[name]
            case ast.Attribute(owner, "shape") if known := self._type_of(self._expression(owner)):
                self.idioms.add("block-shape")
                return known.shape
        raise self._refusal(node)

    def _literals(self, node: ast.expr) -> tuple[int, ...]:
        """The language has lists only of literals, and takes `dims` only as a list."""
        if isinstance(node, ast.List) and not any(isinstance(e, ast.Name) for e in node.elts):
            return tuple(map(self._integer, node.elts))
        raise self._refusal(node)

    def _dtype(self, node: ast.expr) -> tuple[str, str]:
        """With the block whose `.dtype` it is, if it is written so."""
        match node:
            case ast.Attribute(module, dtype) if dtype in FORMATS:
                if ast.unparse(module) == "torch":
                    self.idioms.add("torch-dtype")
                return dtype, ""
            case ast.Name(name) if self._outside.dtypes.get(name) in FORMATS:
                return self._outside.dtypes[name], ""
            case ast.Attribute(ast.Name(name), "dtype") if name in self._outside.tensors:
                return self._outside.tensors[name].dtype, name if self._types.get(name) else ""
            case ast.Attribute(owner, "dtype") if known := self._type_of(self._expression(owner)):
                return known.dtype, owner.id if isinstance(owner, ast.Name) else ""
        raise self._refusal(node)

    def _type_of(self, expr: m.Expr) -> BlockType | None:
        if isinstance(expr, m.Op):
            try:
                return result_type(expr, [self._type_of(arg) for arg in expr.args])
            except (Undefined, Unsupported):
                return None  # The outline reports it, once the whole kernel is read.
        return self._types.get(expr.id) if isinstance(expr, m.Name) else None


def _locals_of(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    """With those of the functions inside it."""
    found = set()
    for node in ast.walk(function):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
                found.add(name)
    return found


def _children(nodes: list[ast.AST]) -> list[ast.AST]:
    parts = [getattr(node, name, None) for node in nodes for name in node._fields]
    parts += [each for part in parts if type(part) is list for each in part]
    return [part for part in parts if isinstance(part, ast.AST)]
