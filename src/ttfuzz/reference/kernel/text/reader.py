"""Kernels from captured calls, and from scripts in the stored form, which are not executed."""

import ast
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, takewhile
from typing import Any, get_args

from ttfuzz.reference.kernel.language import captured_call as c
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, single_body, tree
from ttfuzz.reference.kernel.language.call_sequence import in_turn
from ttfuzz.reference.kernel.language.chips import CHIPS, Arch
from ttfuzz.reference.kernel.language.errors import TooLarge, Unsupported
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.operations import SETTINGS
from ttfuzz.reference.kernel.language.options import spellings_in
from ttfuzz.reference.kernel.language.shapes import BlockType
from ttfuzz.reference.kernel.text import printer, top_level
from ttfuzz.reference.kernel.text.parser import Surroundings, ThreadParser
from ttfuzz.reference.kernel.text.printer import FORMAT_MARK, FORMAT_VERSION
from ttfuzz.reference.kernel.text.spelling import OPERATORS
from ttfuzz.reference.kernel.text.tensor_spelling import read_tensor
from ttfuzz.reference.kernel.text.top_level import WrittenCall, literal, not_stored

_IDIOMS_IN_PLACE = {"multicast-to-line", "block-shape", "torch-dtype", "lambda-callback"}
_FORMULA_OPERATORS = ("+", "-", "*", "//", "%")


def from_call(call: c.OperationCall) -> m.Kernel:
    return _assemble(call, [_function(thread) for thread in call.threads])


def _function(thread: c.ThreadSource) -> ast.FunctionDef:
    # An `if` around the text takes any indentation, even with comments or strings left of it.
    indented = thread.text[:1].isspace()
    try:
        module = ast.parse("if True:\n" * indented + thread.text)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise TooLarge("a thread that our Python cannot parse", thread.file) from error
    ast.increment_lineno(module, thread.first_line - 1 - indented)
    statements = [node for node in ast.walk(module) if isinstance(node, ast.stmt)]
    for statement, line in zip(statements, thread.lines, strict=False):
        for part in ast.walk(statement):
            if isinstance(part, ast.stmt | ast.expr):
                part.lineno = line
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            return node
    raise Unsupported("a thread that is no plain function", f"{thread.file}:{thread.first_line}")


def _assemble(call: c.OperationCall, functions: list[ast.FunctionDef]) -> m.Kernel:
    for tensor in call.tensors:
        if tensor.dtype not in FORMATS:
            raise Unsupported(f"a tensor of dtype {tensor.dtype}", call.name)
    if len({function.name for function in functions}) < len(functions):
        raise Unsupported("two threads of one name", call.name)
    declared = _Declarations(call)
    threads, extern_releases, idioms = list[m.Thread](), False, set[m.Idiom]()
    form: m.Form = "threads"
    for source, function in zip(call.threads, functions, strict=True):
        where = f"{source.file}:{function.lineno}"
        if ast.unparse(function.args):
            raise Unsupported("a thread with parameters", where)
        outside = declared.surroundings(source)
        parser = ThreadParser(outside)
        body = parser.thread(function)
        if source.kind == "compute" or source.kind == "datamovement":
            threads.append(m.Thread(function.name, source.kind, body, source.file))
            idioms |= parser.idioms
        else:
            body = tree.without_prints(tree.without_signposts(body))
            form, threads = source.kind, list(single_body.split(body, source.file))
        extern_releases |= parser.uses_extern_releases
    for buffer in call.buffers:
        declared.buffer("unused", buffer)
    kernel = m.Kernel(
        grid=call.grid,
        tensors=call.tensors,
        buffers=tuple(buffer for _, buffer in sorted(declared.buffers.items())),
        threads=tuple(threads),
        nets=tuple(declared.nets.values()),
        constants=tuple(declared.constants.items()),
        options=spellings_in(call.options),
        fp32_dest_acc_en=call.fp32_dest_acc_en,
        dst_full_sync_en=call.dst_full_sync_en,
        extern_releases=extern_releases,
        named_pipes=tuple((name, *pipe) for pipe, name in declared.pipes.items()),
        form=form,
        idioms=frozenset(idioms),
        arch=call.arch,
    )
    return replace(kernel, idioms=printer.idioms_shown(kernel)) if idioms else kernel


class _Declarations:
    """The buffers, nets and constants of an operation, each once, whatever threads call them."""

    def __init__(self, call: c.OperationCall) -> None:
        self._call = call
        self.buffers: dict[int, m.Buffer] = {}
        self.nets: dict[int, m.Net] = {}
        self.constants: dict[str, int | float] = {}
        self.pipes: dict[tuple[str, int], str] = {}
        # A net takes its name from a thread that names it, if any does.
        bound = [pair for thread in call.threads for pair in thread.bindings.items()]
        nets = [(name, net) for name, net in bound if isinstance(net, c.BoundNet)]
        nets += [(f"{name}_net", p.net) for name, p in bound if isinstance(p, c.BoundNetPipe)]
        for name, net in nets:
            self.nets.setdefault(net.identity, m.Net(self._unused(name), net.pipes))

    def surroundings(self, source: c.ThreadSource) -> Surroundings:
        outside = Surroundings(source.file)
        for name, binding in source.bindings.items():
            match binding:
                case c.BoundTensor(position):
                    outside.tensors[name] = self._call.tensors[position]
                case c.BoundBuffer(_, shape, _, dtype):
                    outside.buffers[name] = self.buffer(name, binding), BlockType(shape, dtype)
                case c.BoundNet(identity):
                    outside.nets[name] = self.nets[identity].name
                case c.BoundNetPipe(net, place):
                    pipe = self.nets[net.identity].name, place
                    outside.pipes[name] = self.pipes.setdefault(pipe, self._unused(name))
                case c.BoundDtype(dtype):
                    outside.dtypes[name] = dtype
                case int() | float() if "." in name or source.kind not in get_args(m.ThreadKind):
                    outside.literals[name] = binding
                case int() | float():
                    outside.constants[name] = binding
                    if self.constants.setdefault(name, binding) != binding:
                        outside.literals[name] = binding
        return outside

    def buffer(self, name: str, bound: c.BoundBuffer) -> str:
        """The name by which the kernel knows it: the first that it was given."""
        new = m.Buffer(self._unused(name), self._like(bound), bound.shape, bound.block_count)
        return self.buffers.setdefault(bound.index, new).name

    def _unused(self, name: str) -> str:
        taken = {b.name for b in self.buffers.values()} | {n.name for n in self.nets.values()}
        taken.update(self.pipes.values())
        return f"{name}_{len(taken)}" if name in taken else name

    def _like(self, buffer: c.BoundBuffer) -> str:
        fitting = [tensor.name for tensor in self._call.tensors if tensor.dtype == buffer.dtype]
        if not fitting:
            raise Unsupported(f"a {buffer.dtype} buffer with no such tensor", self._call.name)
        return buffer.like if buffer.like in fitting else fitting[0]


def from_script(text: str) -> m.Kernel:
    """The inverse of `printer.script`. Raises ValueError for a script of another form."""
    mark = re.search(rf"^\W*{FORMAT_MARK} (\d+)", text, re.MULTILINE)
    if mark and int(mark[1]) > FORMAT_VERSION:
        raise ValueError(f"kernel format {mark[1]} is newer than this ttfuzz; upgrade it")
    try:
        module = top_level.unwrapped(ast.parse(text.encode()))
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno or 1}: {error.msg}") from error
    except (RecursionError, MemoryError) as error:
        raise TooLarge("code nested too deeply for Python to parse") from error
    operation, decorator = top_level.find_operation(module)
    written = list(top_level.find_calls(module, operation))
    if not written:
        raise ValueError(f"no plain call of `{operation.name}` at the top level")
    arch = top_level.arch_named(text)
    kernel = in_turn([_called(module, operation, decorator, call, arch) for call in written])
    # Only the printer is trusted to write nothing around the operation that we would overlook.
    is_surrounded = kernel.idioms - _IDIOMS_IN_PLACE or kernel.origins or kernel.earlier_calls
    if is_surrounded and not (mark and int(mark[1]) >= 3):
        raise not_stored(written[-1].node)
    return replace(kernel, grown=True) if printer.GROWN_MARK in text else kernel


def _called(
    module: ast.Module,
    operation: ast.FunctionDef,
    decorator: ast.Call,
    written: WrittenCall,
    arch: Arch,
) -> m.Kernel:
    scope = _Scope(operation, decorator, written, arch)
    bindings = scope.bindings
    sources, functions = list[c.ThreadSource](), list[Any]()
    declarations = operation.body
    if not any(isinstance(node, ast.FunctionDef) and node.decorator_list for node in declarations):
        declarations = list(takewhile(_is_declaration, declarations))
        own = operation.body[len(declarations) :]
        body = [each for node in own for each in _written_out(node, module)]
        form: Any = "single-body" if body == own else "composition"
        sources.append(c.ThreadSource(form, "line", "", operation.lineno, bindings))
        functions.append(ast.parse("def body(): pass").body[0])
        functions[0].body = body
    for node in declarations:
        match node:
            case ast.Assign([ast.Name(name)], value):
                scope.declare(name, value)
            case ast.Assign() if ast.unparse(node) == printer.GRID_SIZE:
                scope.sizes.update(zip(origins.GRID_NAMES, scope.grid, strict=True))
            case ast.FunctionDef(
                decorator_list=[ast.Call(ast.Attribute(_, "compute" | "datamovement" as kind))]
            ):
                sources.append(c.ThreadSource(kind, "line", "", node.lineno, bindings))
                functions.append(node)
            case ast.Expr(ast.Constant()):
                pass
            case _:
                raise not_stored(node)
    keywords = (*decorator.keywords, *written.node.keywords)
    settings = {each.arg: literal(each.value) for each in keywords if each.arg != "grid"}
    known = {name: settings[name] for name in ("options", *SETTINGS) if name in settings}
    call = c.OperationCall(
        operation.name, scope.grid, scope.tensors, tuple(sources), arch=arch, **known
    )
    try:
        kernel = _assemble(call, functions)
    except Unsupported as error:
        if declarations is operation.body:
            raise
        # What is no statement of a thread may be a declaration, or a call of another function.
        advice = "if the script has to be run, `ttfuzz reduce` does that"
        raise ValueError(f"{error}; {advice}") from error
    idioms = kernel.idioms | scope.idioms
    kernel = replace(kernel, origins=tuple(scope.origins.items()), idioms=idioms)
    return replace(kernel, idioms=printer.idioms_shown(kernel)) if scope.idioms else kernel


def _is_declaration(node: ast.stmt) -> bool:
    match node:
        case ast.Assign(_, ast.Call(ast.Attribute(_, "make_dataflow_buffer_like" | "PipeNet"))):
            return True
    return False


def _written_out(node: ast.stmt, module: ast.Module) -> list[ast.stmt]:
    """In the stored form, an operation that is called has its caller's names for everything."""
    for callee in module.body:
        match node, callee:
            case ast.Expr(ast.Call(ast.Name(name), args) as call), ast.FunctionDef() if (
                callee.name == name
            ):
                named_alike = [ast.unparse(a) for a in args] == [a.arg for a in callee.args.args]
                rest = (n for part in module.body if part is not callee for n in ast.walk(part))
                is_shared = _bound(ast.walk(callee)) & _bound(rest)
                if call.keywords or is_shared or not named_alike:
                    raise not_stored(node)
                return callee.body
    return [node]


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def composes(text: bytes) -> bool:
    """Whether one operation in a script calls another."""
    functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    operations = [f for f in functions for d in f.decorator_list if "operation(" in ast.unparse(d)]
    calls = (node for each in operations for node in ast.walk(each) if isinstance(node, ast.Call))
    return not {each.name for each in operations}.isdisjoint(ast.unparse(c.func) for c in calls)


def _tensors(names: list[str], arguments: list[ast.expr]) -> tuple[m.Tensor, ...]:
    tensors: list[m.Tensor] = []
    positions: dict[str, int] = {}
    for name, node in zip(names, arguments, strict=True):
        match node:
            case ast.Name(earlier) if earlier in positions:
                first = positions[earlier]
                tensors.append(replace(tensors[first], name=name, same_as=first))
                continue
            case ast.NamedExpr(ast.Name(label), node):
                positions[label] = len(tensors)
        try:
            tensors.append(read_tensor(name, node))
        except ValueError as error:
            raise not_stored(node) from error
    return tuple(tensors)


class _Scope:
    """What the threads of a stored operation can name during one call, and where that is from."""

    def __init__(
        self, operation: ast.FunctionDef, decorator: ast.Call, call: WrittenCall, arch: Arch
    ) -> None:
        self._given, self._positions = call.given, count()
        self.idioms: set[m.Idiom] = set()
        self.origins: dict[str, m.Origin] = {}
        self.tensors = _tensors([each.arg for each in operation.args.args], call.node.args)
        self.bindings: dict[str, c.Binding] = {
            tensor.name: c.BoundTensor(position) for position, tensor in enumerate(self.tensors)
        }
        self.grid = self._grid(decorator, call, arch)
        every = origins.sizes(self.grid, self.tensors).items()
        self.sizes = {name: size for name, size in every if name not in origins.GRID_NAMES}
        nodes = ast.walk(operation) if call.assigned else ()
        named = {node.id for node in nodes if isinstance(node, ast.Name)}
        for name, node in call.assigned.items():
            if name in named and ast.unparse(node).startswith("ttl.PipeNet("):
                self.declare(name, node)
                self.idioms.add("global-net")
            elif name in named and _is_number(node):
                self.bindings[name], self.origins[name] = literal(node), "global"
        for name, node in call.given.items():
            if _is_number(node):
                self.bindings[name], self.origins[name] = literal(node), "factory"

    def _grid(self, decorator: ast.Call, call: WrittenCall, arch: Arch) -> tuple[int, int]:
        match next((each.value for each in decorator.keywords if each.arg == "grid"), None):
            case ast.Constant("auto" | "full" as word):
                self.idioms.add("auto-grid" if word == "auto" else "full-grid")
                return CHIPS[arch].grid
            case ast.Lambda(_, ast.Name(name)) if isinstance(call.assigned.get(name), ast.Tuple):
                self.idioms.add("grid-function")
                grid: tuple[int, int] = literal(call.assigned[name])
            case ast.Tuple() as node:
                grid = literal(node)
            case _:
                raise not_stored(decorator)
        return grid

    def declare(self, name: str, node: ast.expr) -> None:
        self.origins.pop(name, None)
        self.bindings[name] = self._binding(name, node)

    def _binding(self, name: str, node: ast.expr) -> c.Binding:
        dtypes, position = {t.name: t.dtype for t in self.tensors}, next(self._positions)
        match node:
            case ast.Call(ast.Attribute(_, "make_dataflow_buffer_like"), [ast.Name(like)]) if (
                like in dtypes and "shape" in (given := self._keywords(node))
            ):
                blocks = given.get("block_count", 2)
                return c.BoundBuffer(position, given["shape"], blocks, dtypes[like], like)
            case ast.Call(ast.Attribute(_, "PipeNet"), [ast.List(pipes)]):
                if any(ast.unparse(pipe).count("slice(") == 1 for pipe in pipes):
                    self.idioms.add("multicast-to-line")
                return c.BoundNet(position, tuple(map(_pipe, pipes)))
            case ast.Subscript(
                ast.Attribute(ast.Name(owner), "pipes"), ast.Constant(int(place))
            ) if isinstance(net := self.bindings.get(owner), c.BoundNet) and place < len(net.pipes):
                return c.BoundNetPipe(net, place)
            case ast.Subscript(ast.Name(owner), ast.Constant(int(place))) if isinstance(
                listed := self._given.get(owner), ast.List
            ) and place < len(listed.elts):
                node, self.origins[name] = listed.elts[place], "list"
        if _is_number(node):
            number: int | float = literal(node)
            return number
        formula = self._formula(node)
        self.origins[name] = origins.inexact(formula)
        try:
            return origins.value_of(formula, self.sizes)
        except (ArithmeticError, ValueError) as error:
            raise not_stored(node) from error

    def _keywords(self, call: ast.Call) -> dict[str | None, Any]:
        found = {}
        for keyword in call.keywords:
            if isinstance(node := keyword.value, ast.Name) and keyword.arg == "shape":
                self.idioms.add("captured-tuple")
                node = self._given.get(node.id, node)
            found[keyword.arg] = literal(node)
        return found

    def _formula(self, node: ast.expr) -> m.Expr:
        match node:
            case ast.Constant(int(value)):
                return m.Const(value)
            case ast.BinOp(left, op, right) if OPERATORS.get(type(op)) in _FORMULA_OPERATORS:
                return m.Op(OPERATORS[type(op)], (self._formula(left), self._formula(right)))
        if (name := ast.unparse(node)) in self.sizes:
            return m.Name(name)
        raise not_stored(node)


def _is_number(node: ast.expr) -> bool:
    match node:
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
    return False


def _pipe(node: ast.expr) -> m.Pipe:
    match node:
        case ast.Call(_, [], [ast.keyword("src", source), ast.keyword("dst", ast.Tuple([x, y]))]):
            (left, right), (top, bottom) = _extent(x), _extent(y)
            multicast = isinstance(x, ast.Call) or isinstance(y, ast.Call)
            return m.Pipe(literal(source), (left, top), (right, bottom), multicast)
    raise not_stored(node)


def _extent(node: ast.expr) -> tuple[int, int]:
    match node:
        case ast.Call(ast.Name("slice"), [start, stop]):
            return literal(start), literal(stop) - 1
    return literal(node), literal(node)
