"""Builds the outline of a thread, which checks its names and types."""

from dataclasses import replace
from typing import assert_never

from ttfuzz.reference.kernel.analysis.outline import (
    Block,
    Event,
    EventKind,
    Kind,
    Outline,
    Path,
    Region,
    Shown,
    Value,
    within,
)
from ttfuzz.reference.kernel.analysis.queries import is_same_dtype_cast
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.errors import IllFormed, Site, Undefined, Unsupported
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.releases import with_implicit_releases
from ttfuzz.reference.kernel.language.shapes import BlockType, function_of, result_type

# The dtypes whose elements can be read and written one at a time.
_ADDRESSABLE = ("bfloat16", "float32")
# The iterations in which `exp` does a face of a tile.
_WHOLE_FACE = 8


def _small(number: float) -> int | None:
    return number if isinstance(number, int) and abs(number) < 2**31 else None


def _acquisitions_of(value: Value) -> list[Block]:
    """The blocks that a name may stand for, if it is always one of one side of one buffer."""
    sources = [value]
    for source in sources:
        if source.op.endswith("merge"):
            sources += [arg for arg in source.args if arg not in sources]
        elif source.op != "block":
            return []
    blocks = [source.block for source in sources if source.block]
    return blocks if len({(block.buffer, block.side) for block in blocks}) == 1 else []


def _may_be_left_out(region: Region) -> bool:
    """A front end may settle a condition on constants, and never look into the other arm."""
    return region.kind in ("then", "else") and all(
        part.op in ("literal", "captured", *ops.SCALAR_OPERATORS)
        for part in region.opening.value.graph()
    )


def outline(kernel: m.Kernel, thread: m.Thread) -> Outline:
    body = tree.without_signposts(thread.body)
    copies = [id(s) for s in tree.statements(body if kernel.nets else ()) if isinstance(s, m.Copy)]
    if len({*copies}) < len(copies):
        # A run tells the copies that it has made by identity, as they are in a kernel that is read.
        body = tree.rewrite(body, lambda s: (replace(s) if isinstance(s, m.Copy) else s,))
    return _Walker(kernel, tree.with_body(thread, body)).result


class _Walker:
    def __init__(self, kernel: m.Kernel, thread: m.Thread) -> None:
        self.result = Outline(kernel, thread, with_implicit_releases(thread))
        self._kernel, self._events = kernel, self.result.events
        self._buffers = {buffer.name: buffer for buffer in kernel.buffers}
        self._ranks = {tensor.name: len(m.tile_shape(tensor)) for tensor in kernel.tensors}
        self._path: Path = ()
        self._sites: dict[int, Block] = {}
        self._read: dict[Value, None] = {}
        # Names of results. One may stand for the block itself, and `+=` still only rebinds it.
        self._results: set[str] = set()
        self._names = {name: self._constant("captured", value) for name, value in kernel.constants}
        self._names.update((name, self._value("pipe", "named")) for name, *_ in kernel.named_pipes)
        self._body(self.result.body)
        # To Python such a name is the thread's own throughout, and the buffer is out of reach.
        for name in self._names.keys() & {block.buffer.name for block in self.result.blocks}:
            raise Unsupported(f"`{name}` names a buffer and a value", thread.name)
        self.result.values = list(self._read)
        self.result.typed_values = [value for value in self._read if value.type]
        for event in self._events:
            self.result.by_kinds.setdefault((event.kind,), []).append(event)
        for value in self._read:
            self.result.by_op.setdefault(value.op, []).append(value)
        for value in self.result.applying("loop-merge"):
            if len(blocks := _acquisitions_of(value)) > 1:
                sites = (site for site, block in self._sites.items() if block in blocks)
                self.result.carried_sites.update(sites)

    def _value(self, kind: Kind, op: str, *args: Value) -> Value:
        return Value(kind, op, self._path, len(self._events), args)

    def _constant(self, op: str, number: float) -> Value:
        kind: Kind = "float" if isinstance(number, float) else "int"
        return Value(kind, op, self._path, len(self._events), number=_small(number))

    def _event(
        self, kind: EventKind, statement: m.Statement, *values: Value, block: Block | None = None
    ) -> Event:
        event = Event(kind, statement, self._path, len(self._events), values, block)
        self._events.append(event)
        if block:
            block.events.append(event)
        return event

    def _body(self, body: m.Body) -> None:
        for statement in body:
            try:
                self._statement(statement)
            except (Undefined, Unsupported) as error:
                error.site = error.site or Site((0, 0), self.result.thread.name, statement.line)
                if isinstance(error, IllFormed) and any(map(_may_be_left_out, self._path)):
                    raise Undefined(error.reason, "under a condition on constants") from None
                raise

    def _statement(self, statement: m.Statement) -> None:
        match statement:
            case m.Copy():
                self._copy(statement)
            case m.Coordinates(x, y, of, pipe):
                if pipe:
                    self._typed(m.Name(pipe), "pipe")
                self._names.update({x: self._value("int", of), y: self._value("int", of)})
                self._names[y].axis = 1
                self.result.coordinates.append(statement)
            case m.Assign(name, expr):
                self._assign(statement, name, expr)
            case m.Update(name, operator, expr):
                target = self._lookup(name).block
                if operator == "+" and target and name not in self._results:
                    self._store("accumulate", statement, target, expr)
                else:
                    self._assign(statement, name, m.Op(operator, (m.Name(name), expr)))
            case m.Acquire():
                self._sites[statement.site] = self._acquire(statement, in_with=False)
            case m.With(items, body):
                blocks = [self._acquire(item, in_with=True) for item in items]
                self._body(body)
                for block in reversed(blocks):
                    block.end = self._event("release", statement, block=block).at
            case m.Release(name):
                self._event("release", statement, block=self._block(name))
            case m.ImplicitRelease(site):
                self._release_implicitly(statement, self._sites[site])
            case m.Store(name, expr):
                self._store("store", statement, self._block(name), expr)
            case m.RawWrite(name, position, expr):
                self._check_raw_access(self._block(name), len(position))
                values = [self._typed(expr, "float"), *(self._typed(e, "int") for e in position)]
                event = self._event("raw-write", statement, *values, block=self._block(name))
                if event.target.type.dtype not in _ADDRESSABLE:
                    raise Unsupported(f"a raw write of {event.target.type.dtype}")
            case m.Await(name):
                handle = self._typed(m.Name(name), "handle")
                self._event("await", statement, handle, block=handle.block)
            case m.If():
                self._branches(statement)
            case m.For(index, start, stop, step):
                if step == m.Const(0):
                    raise Undefined("a loop with a step of 0")
                bounds = [self._typed(bound, "int") for bound in (start, stop, step)]
                region = Region("for", statement, self._event("for", statement, *bounds))
                self._repeated(region, index, self._value("int", "index", *bounds))
            case m.OnPipes(_, role, pipe):
                region = Region(role, statement, self._event("pipes", statement))
                self._repeated(region, pipe, self._value("pipe", role))
            case m.Print():
                self._print(statement)
            case m.Signpost(_, body):
                self._body(body)
            case _:
                assert_never(statement)

    def _print(self, statement: m.Print) -> None:
        declared, options = statement.declared, dict(statement.options)
        if declared and declared not in self._buffers | self._ranks:
            raise Undefined("a print of a buffer or tensor that is not there")
        values = tuple(self._lookup(i.id) for i in statement.items if isinstance(i, m.Name))
        shown = Shown(statement, self._path, len(self._events), values, "text")
        if declared:
            shown.subject = "buffer" if declared in self._buffers else "tensor"
        elif any(value.kind == "tiles" for value in values):
            shown.subject = "pages" if "num_pages" in options else "block"
        elif options.get("_dump_dst_registers"):
            shown.subject = "registers"
        self.result.prints.append(shown)

    def _assign(self, statement: m.Statement, name: str, expr: m.Expr) -> None:
        self._names[name] = self._expression(expr)
        is_result = isinstance(expr, m.Op) or (
            isinstance(expr, m.Name) and expr.id in self._results
        )
        (self._results.add if is_result else self._results.discard)(name)
        self._event("assign", statement, self._names[name])

    def _acquire(self, acquire: m.Acquire, in_with: bool) -> Block:
        buffer = self._buffers[acquire.buffer]
        block_type = BlockType(buffer.shape, self._kernel.dtype_of(buffer))
        block = Block(buffer, acquire.side, block_type, self._path, len(self._events), in_with)
        value = Value("tiles", "block", self._path, len(self._events), (), block_type, block)
        self._names[acquire.name] = value
        self._results.discard(acquire.name)
        self.result.blocks.append(block)
        self._event("acquire", acquire, block=block)
        return block

    def _release_implicitly(self, statement: m.ImplicitRelease, block: Block) -> None:
        own = [e for e in block.events if e.kind == "release" and e.path == block.path]
        block.end = (own[-1] if own else self._event("release", statement, block=block)).at

    def _store(self, kind: EventKind, statement: m.Statement, block: Block, expr: m.Expr) -> None:
        self._require_thread("compute", "a store")
        value = self._typed(expr, "tiles")
        if not value.type or value.type.shape != block.type.shape:
            raise IllFormed("store-of-another-shape", f"into `{block.buffer.name}`")
        dtypes = {value.type.dtype, block.type.dtype}
        if len(dtypes) > 1 and any(FORMATS[dtype].limits for dtype in dtypes):
            raise Unsupported("a store that converts to or from integers", self.result.thread.name)
        self._event(kind, statement, value, block=block)

    def _copy(self, copy: m.Copy) -> None:
        self._require_thread("datamovement", "a copy")
        source, destination = copy.source, copy.destination
        outgoing = isinstance(source, str) and self._lookup(source).kind != "pipe"
        near, far = (source, destination) if outgoing else (destination, source)
        if not isinstance(near, str):
            raise IllFormed("copy-without-block")
        block = self._block(near)
        kind: EventKind
        if isinstance(far, str):
            kind, values = "send" if outgoing else "receive", [self._typed(m.Name(far), "pipe")]
            if values[0].op not in ("named", "if_src" if outgoing else "if_dst"):
                raise Undefined("a pipe copy in the wrong callback")
        else:
            kind = "save" if outgoing else "load"
            values = [self._typed(index, "int") for index in tree.expressions(copy)]
            if not len(far.starts) == self._ranks[far.tensor] >= len(block.type.shape):
                raise IllFormed("slice-of-another-rank", f"of `{far.tensor}`")
            if block.type.tiles > 1 and not any(far.stops):
                raise IllFormed("index-for-several-tiles", f"of `{far.tensor}`")
        if copy.handle:
            handle = self._names[copy.handle] = self._value("handle", kind)
            handle.block = block
        self._event(kind, copy, *values, block=block)

    def _inside(self, region: Region, body: m.Body, before: dict[str, Value]) -> None:
        self._path += (region,)
        self._body(body)
        for name in [*self._names][len(before) :]:
            # A new name belongs to this region, even if its value is an older one.
            if not within(self._names[name].path, self._path):
                self._names[name] = replace(self._names[name], path=self._path)
        self._path = self._path[:-1]

    def _branches(self, statement: m.If) -> None:
        opening = self._event("if", statement, self._typed(statement.condition, "int"))
        before = self._names
        self._names = then = dict(before)
        self._inside(Region("then", statement, opening), statement.then, before)
        self._names = dict(before)
        self._inside(Region("else", statement, opening), statement.otherwise, before)
        assigned = {each.name for each in tree.inside(statement) if isinstance(each, m.Assign)}
        for name, value in then.items():
            is_in_both = name in self._names
            other = self._names.setdefault(name, value)
            # A compiler merges a number that was bound again, even to what it was.
            is_rebound = is_in_both and value.kind in ("int", "float") and name in assigned
            if other is not value or is_rebound:
                merge = "if-merge" if name in before else "first-merge"
                self._names[name] = self._merge(merge, value, other)
                if value.kind == "tiles" and name in before:
                    # A compiler carries it out of the branch whether or not it is read again.
                    self._read[self._names[name]] = None

    def _repeated(self, region: Region, name: str, bound: Value) -> None:
        (body,) = tree.bodies(region.statement)
        carried = {
            rebound: self._merge("loop-merge", self._names[rebound])
            for statement in tree.statements(body)
            for rebound in tree.names_bound(statement)
            if rebound in self._names
            if rebound in self._results
            or not (isinstance(statement, m.Update) and self._names[rebound].block)
        }
        before = dict(self._names)
        bound.path += (region,)
        self._names.update(carried | {name: bound})
        self._inside(region, body, before)
        if region.kind != "for":
            # A callback is a function: what it binds stays inside.
            self._names = before
            return
        for rebound, merge in carried.items():
            merge.args += (self._names[rebound],)
            if (merge.kind, merge.type) != (merge.args[1].kind, merge.args[1].type):
                merge.kind = "conflict"
            self._names[rebound] = merge

    def _merge(self, op: str, *values: Value) -> Value:
        agree = len({(value.kind, value.type) for value in values}) == 1
        merge = self._value(values[0].kind if agree else "conflict", op, *values)
        merge.type = values[0].type
        return merge

    def _require_thread(self, kind: str, what: str) -> None:
        if self.result.thread.kind != kind:
            raise Undefined(f"{what} outside a {kind} thread", f"in `{self.result.thread.name}`")

    def _check_raw_access(self, block: Block, coordinates: int) -> None:
        if self.result.computes:
            raise IllFormed("raw-access-in-compute")
        if coordinates != len(block.type.shape):
            raise IllFormed("element-of-another-rank", f"of `{block.buffer.name}`")

    def _lookup(self, name: str) -> Value:
        value = self._names.get(name)
        if value is None:
            raise Unsupported(f"`{name}`, which is no value that we know", self.result.thread.name)
        if value.kind == "conflict":
            raise Unsupported(f"`{name}`, whose type depends on the path", self.result.thread.name)
        if value.path is not self._path and not within(self._path, value.path):
            self.result.escaped.append(value)
        self._read[value] = None
        return value

    def _block(self, name: str) -> Block:
        value = self._lookup(name)
        if value.kind != "tiles":
            raise Undefined("a name that is no block", f"`{name}`")
        if value.block:
            return value.block
        if not (blocks := _acquisitions_of(value)):
            raise Unsupported(f"`{name}`, which is not one acquisition", self.result.thread.name)
        self.result.names_several_blocks = True
        return blocks[0]

    def _typed(self, expr: m.Expr, kind: Kind) -> Value:
        value = self._expression(expr)
        if value.kind != kind:
            raise Unsupported(f"{value.kind} where {kind} belongs", self.result.thread.name)
        return value

    def _expression(self, expr: m.Expr) -> Value:
        if isinstance(expr, m.Name):
            return self._lookup(expr.id)
        if isinstance(expr, m.Const):
            value = self._constant("literal", expr.value)
        elif isinstance(expr, m.Op):
            value = self._operation(expr, [*map(self._expression, expr.args)])
        else:
            value = self._value("int", "net-test")
        value.expr = value.expr or expr
        self._read[value] = None
        return value

    def _check_defined(self, function: str, *types: BlockType) -> None:
        where = self.result.thread.name
        if function not in ops.ON_INTEGERS and any(FORMATS[each.dtype].limits for each in types):
            raise Unsupported(f"`{function}` on integers", where)
        tile = self._kernel.tile
        if tile != m.FULL_TILE and function in ops.BUFFER_FUNCTIONS:
            raise Unsupported("`{}` on tiles of {}x{}".format(function, *tile), where)

    def _operation(self, op: m.Op, args: list[Value]) -> Value:
        types = [arg.type for arg in args]
        if (any(types) or op.name == "fill") and (block_type := result_type(op, types)):
            self._require_thread("compute", "block arithmetic")
            if op.dtype_of and getattr(self._lookup(op.dtype_of).type, "dtype", "") != op.dtype:
                raise Unsupported(f"the dtype of `{op.dtype_of}`", self.result.thread.name)
            if len(args) == 2 and op.name in ops.TEMPLATE_POSITION:
                del args[ops.TEMPLATE_POSITION[op.name]]
            if any(not arg.type and arg.op not in ("literal", "captured") for arg in args):
                raise Unsupported(f"`{op.name}` with a scalar that is no constant")
            value = self._value("tiles", function_of(op, types), *args)
            self._check_defined(value.op, block_type, *filter(None, types))
            value.type = block_type
            if dict(op.options).get("iterations", _WHOLE_FACE) != _WHOLE_FACE:
                raise Unsupported("an `exp` whose iterations do not cover exactly one tile")
            self._read[value] = None
            if (op.name, args[0].op) == ops.VIEWS and args[0].args[0].type == block_type:
                # To a compiler it is the block itself again, with all that follows from that.
                return args[0].args[0]
            return args[0] if is_same_dtype_cast(value) else value
        if op.name == "raw_element_read":
            if not (args and args[0].block) or any(arg.kind != "int" for arg in args[1:]):
                raise Undefined("a raw read that names no element of a block")
            self._check_raw_access(args[0].block, len(args) - 1)
            if args[0].block.type.dtype not in _ADDRESSABLE:
                raise Unsupported(f"a raw read of {args[0].block.type.dtype}")
            return self._value("float", op.name, *args)
        kinds = {arg.kind for arg in args}
        if kinds == {"int"} and op.name in ops.SCALAR_OPERATORS:
            value, numbers = self._value("int", op.name, *args), [arg.number for arg in args]
            if op.name in ("+", "-", "*", "//") and all(numbers):
                value.number = _small(ops.SCALAR_OPERATORS[op.name](*numbers))
            return value
        if kinds == {"float"} and op.name in ops.COMPARISONS:
            return self._value("int", op.name, *args)
        raise Unsupported(f"`{op.name}` on {' and '.join(sorted(kinds))}", self.result.thread.name)
