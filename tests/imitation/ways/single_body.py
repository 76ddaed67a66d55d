"""Operations with one body, which is split into three threads, and calls between them."""

import ast
import copy
import functools
import inspect
import itertools
import linecache
import textwrap

from ways import is_wrong

WRONG = ("copies-out-of-order", "arguments-swapped")

_SLOTS = {"trisc": "compute", "ncrisc": "datamovement", "brisc": "datamovement"}
_RESOURCES = ("make_dataflow_buffer_like", "Pipe", "PipeNet")
_serials = itertools.count()


def install():
    import ttl

    with_threads = ttl.operation

    def operation(grid=None, **settings):
        def decorate(function):
            if any(_method(node) in _SLOTS.values() for node in ast.walk(_parsed(function))):
                decorated = with_threads(grid=grid, **settings)(function)
                decorated._ttl_operation_kind = "multi_kernel"
                return decorated
            return Atom(function, grid and with_threads(grid=grid, **settings))

        return decorate

    ttl.operation, ttl.DFB = operation, type("DFB", (), {})


class Atom:
    def __init__(self, function, with_threads):
        captured = inspect.getclosurevars(function).nonlocals
        for name, value in captured.items():
            is_operation = getattr(value, "_ttl_operation_kind", "") == "unified"
            if is_operation and not hasattr(value, "_operation_identity_capture"):
                raise TypeError(f"cannot encode nonlocal capture {name!r}")
        self._scope = function.__globals__ | captured
        self._spec = _parsed(function)
        self._spec.body = _inlined(self._spec.body, self._scope)
        self._ttl_operation_kind, self._with_threads = "unified", with_threads
        functools.update_wrapper(self, function)

    def _operation_identity_capture(self):
        return "operation", self.__name__

    @functools.cached_property
    def _wrapper(self):
        source, name = _as_threads(self._spec), f"<split {next(_serials)}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        exec(compile(source, name, "exec"), self._scope)
        return self._with_threads(self._scope[self._spec.name])

    def __call__(self, *arguments, **keywords):
        if not self._with_threads:
            raise ValueError(f"@ttl.operation {self.__name__!r} has no grid and is expand-only")
        return self._wrapper(*arguments, **keywords)


def _parsed(function):
    return ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]


def _method(node):
    return getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""


def _inlined(statements, scope):
    result = []
    for statement in statements:
        for part in ("body", "orelse"):
            if getattr(statement, part, None):
                setattr(statement, part, _inlined(getattr(statement, part), scope))
        match statement:
            case ast.Expr(ast.Call(ast.Name(name)) as call) if hasattr(scope.get(name), "_spec"):
                result += _expanded(scope[name], call, scope)
            case _:
                result.append(statement)
    return result


def _expanded(callee, call, scope):
    function, suffix = copy.deepcopy(callee._spec), f"__inl_{next(_serials)}"
    parameters = function.args.args
    given = dict(zip((p.arg for p in parameters), call.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    buffers = [p.arg for p in parameters if p.annotation and "DFB" in ast.unparse(p.annotation)]
    if is_wrong("arguments-swapped") and len(buffers) > 1:
        given[buffers[0]], given[buffers[1]] = given[buffers[1]], given[buffers[0]]
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            own.add(node.name)
            node.name += suffix

    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node):
            if node.id in given or node.id in own:
                return copy.deepcopy(given.get(node.id)) or ast.Name(node.id + suffix, node.ctx)
            value = callee._scope.get(node.id)
            return ast.Constant(value) if isinstance(value, (int, float)) else node

    return [Substitution().visit(statement) for statement in function.body]


def _as_threads(function):
    def is_resource(node):
        return isinstance(node, ast.Assign) and _method(node.value) in _RESOURCES

    everything = copy.deepcopy(function)
    resources = [node for node in ast.walk(everything) if is_resource(node)]
    splitter = _Splitter(everything, resources)
    lines = [ast.unparse(node) for node in resources]
    for slot, kind in _SLOTS.items():
        body = splitter.kept(everything.body, slot) or [ast.Pass()]
        if slot == "ncrisc" and is_wrong("copies-out-of-order"):
            copies = [at for at, node in enumerate(body) if isinstance(node, (ast.With, ast.For))]
            for first, second in itertools.pairwise(copies[-2:]):
                body[first], body[second] = body[second], body[first]
        text = textwrap.indent("\n".join(map(ast.unparse, body)), "    ")
        lines.append(f"@ttl.{kind}()\ndef {function.name}__{slot}():\n{text}")
    parameters = ", ".join(parameter.arg for parameter in function.args.args)
    return (
        f"def {function.name}({parameters}):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
    )


class _Splitter:
    def __init__(self, function, resources):
        self._resources, nodes = resources, list(ast.walk(function))
        self._buffers = {node.targets[0].id for node in resources}
        self._callbacks = {
            getattr(call.args[0], "id", None): self._anchor(call)
            for call in nodes
            if _method(call) in ("if_src", "if_dst")
        }
        self._blocks, self._owners = set(), {}
        self._find_owners(function.body)

    def _acquired(self, node):
        pairs = [(item.optional_vars, item.context_expr) for item in getattr(node, "items", ())]
        pairs += [(node.targets[0], node.value)] if isinstance(node, ast.Assign) else []
        return [name.id for name, call in pairs if _method(call) in ("wait", "reserve")]

    def _anchor(self, node):
        methods = {_method(part) for part in ast.walk(node)}
        if methods & {"if_src", "if_dst", "copy"}:
            if isinstance(node, ast.Assign):
                raise ValueError("@ttl.operation split: assigned transfer handle is not supported")
            return "brisc" if "if_src" in methods else "ncrisc"
        text = ast.unparse(node)
        computes = "store" in methods or any(s in text for s in ("ttl.math", "ttl.block", " @ "))
        return "trisc" if computes else None

    def _find_owners(self, statements):
        for node in statements:
            self._blocks.update(acquired := self._acquired(node))
            names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            if isinstance(node, ast.FunctionDef):
                local = {name for part in ast.walk(node) for name in self._acquired(part)}
                outer = names & self._blocks - local
                self._owners.update(dict.fromkeys(outer, self._callbacks[node.name]))
            elif hasattr(node, "body"):
                self._find_owners(node.body + getattr(node, "orelse", []))
            elif isinstance(node, ast.Expr):
                if anchor := self._anchor(node):
                    self._owners.update(dict.fromkeys(names & self._blocks, anchor))
            elif not acquired and (names & self._blocks or self._anchor(node)):
                (target,) = getattr(node, "targets", None) or [node.target]
                self._blocks.add(target.id)
                self._owners.update(dict.fromkeys(names & self._blocks, "trisc"))

    def _slot(self, node):
        if isinstance(node, ast.FunctionDef):
            return self._callbacks[node.name]
        if acquired := self._acquired(node):
            return self._owners[acquired[0]]
        if hasattr(node, "body"):
            return None
        names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
        return self._anchor(node) or next(filter(None, map(self._owners.get, names)), None)

    def kept(self, statements, slot):
        result = []
        for node in statements:
            if node in self._resources or self._slot(node) not in (slot, None):
                continue
            if hasattr(node, "body") and not isinstance(node, ast.FunctionDef):
                node = copy.copy(node)
                body = self.kept(node.body, slot)
                node.orelse = self.kept(getattr(node, "orelse", []), slot)
                node.body = body or [ast.Pass()]
                if not body and not node.orelse:
                    continue
            result.append(node)
        return result
