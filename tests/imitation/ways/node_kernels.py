"""`--ttl-specialize-cores`: a thread that branches on its node is compiled once for each node.

Copies with one text share a descriptor. Main gives arguments for each node, and defines, only where
a program asks for them. Here the option brings them too: a reader that is not copied learns its
node from its arguments, and such a writer from defines.
"""

import argparse
import copy
import dataclasses
import re
from pathlib import Path

from ways import _traces, is_wrong

WRONG = (
    *("neighbours-constant", "neighbours-kernel", "neighbours-argument", "neighbours-define"),
    *("node-left-out", "two-kernels-on-a-node", "arguments-left-out"),
)
PASS = "ttkernel-specialize-cores"
_READS = ("ttkernel.my_logical_x_", "ttkernel.my_logical_y_")
_COORDINATE = re.compile(r"get_absolute_logical_([xy])\(\)")
_COPY = re.compile(r"(.*)_c(\d+)_(\d+)")
_is_on = [False]


def install():
    from ttl import kernel_runner, ttl_api

    _add_option()
    compile_kernel, bridge = ttl_api._compile_kernel, ttl_api._compile_ttnn_kernel
    describe, _Pipeline.real = kernel_runner.build_kernel_descriptors, ttl_api.PassManager

    def compile_as_asked(*arguments, **keywords):
        _is_on[0] = keywords["compiler_options"].specialize_cores
        return compile_kernel(*arguments, **keywords)

    def bridge_as_asked(module, *arguments, **keywords):
        if _is_on[0]:
            return _bridge_copies(bridge, module, *arguments, **keywords)
        return bridge(module, *arguments, **keywords)

    ttl_api._compile_kernel, ttl_api._compile_ttnn_kernel = compile_as_asked, bridge_as_asked
    ttl_api.PassManager = _Pipeline
    kernel_runner.build_kernel_descriptors = lambda **given: [
        each for kernel in describe(**given) for each in _for_each_node(kernel)
    ]


def _add_option():
    import ttl
    from ttl import compiler_options, ttl_api

    make_parser = compiler_options._make_parser

    def parser():
        made, action = make_parser(), argparse.BooleanOptionalAction
        text = "Compile a thread that branches on its node once for each (default: disabled)."
        made.add_argument(
            "--ttl-specialize-cores", dest="specialize_cores", action=action, help=text
        )
        return made

    options = dataclasses.make_dataclass(
        "CompilerOptions",
        [("specialize_cores", bool, False)],
        bases=(compiler_options.CompilerOptions,),
        frozen=True,
    )
    compiler_options._make_parser, compiler_options._PARSER = parser, parser()
    compiler_options.CompilerOptions = ttl_api.CompilerOptions = ttl.CompilerOptions = options


class _Pipeline:
    """A PassManager that knows one more pass, which is written in Python."""

    def __init__(self, text):
        self._text = text
        pieces = (each.strip(",") for each in text.partition("(")[2][:-1].split(PASS))
        self._parts = [self.real.parse(f"builtin.module({each})") for each in pieces]

    @classmethod
    def parse(cls, text):
        if _is_on[0]:
            text = text.replace(",lower-affine,", f",lower-affine,{PASS},canonicalize,cse,")
        return cls(text) if PASS in text else cls.real.parse(text)

    def __str__(self):
        return self._text

    def __getattr__(self, name):
        return getattr(self._parts[0], name)

    def run(self, module):
        self._parts[0].run(module)
        _specialise(module)
        self._parts[1].run(module)


def _inside(operation):
    for region in operation.regions:
        for block in region.blocks:
            for inner in [view.operation for view in block.operations]:
                yield inner
                yield from _inside(inner)


def _branches_on_node(function):
    derived = set()
    for op in _inside(function):
        if op.name in _READS or derived.intersection(op.operands):
            if op.name == "scf.if":
                return True
            derived.update(op.results)
    return False


def _specialise(module):
    from ttl import ir
    from ttl.dialects import arith

    columns, rows = (each.value for each in module.attributes["ttl.launch_grid"])
    functions = [view.operation for view in module.regions[0].blocks[0].operations]
    for function in filter(_branches_on_node, functions) if columns * rows > 1 else ():
        name = function.attributes["sym_name"].value
        for x, y in ((x, y) for y in range(rows) for x in range(columns)):
            with module.context:
                clone = function.clone(ir.InsertionPoint(function)).operation
                clone.attributes["sym_name"] = ir.StringAttr.get(f"{name}_c{x}_{y}")
                clone.attributes["ttl.core_coord"] = ir.Attribute.parse(f"[[{x}, {y}]]")
                node = _as_if((x, y), "neighbours-constant")
                for read in [op for op in _inside(clone) if op.name in _READS]:
                    with ir.InsertionPoint(read), read.location:
                        value = arith.constant(read.result.type, node[_READS.index(read.name)])
                    read.result.replace_all_uses_with(value)
                    read.erase()
        function.erase()


def _as_if(node, variant):
    """Where that variant is on, the nodes next to the first are taken for it."""
    return (0, 0) if sum(node) == 1 and is_wrong(variant) else node


def _bridge_copies(bridge, module, *arguments, **keywords):
    """The release's bridge takes three threads, so it is shown the first copy of each."""
    from ttl import ttl_api

    names_in, first, copies = ttl_api.get_ttkernel_names, {}, {}
    for name, kind in names_in(module):
        source, *node = found.groups() if (found := _COPY.fullmatch(name)) else (name,)
        first.setdefault(source, (name, kind))
        if node:
            copies.setdefault(source, {})[tuple(map(int, node))] = name
    ttl_api.get_ttkernel_names = lambda _: list(first.values())
    try:
        compiled = bridge(module, *arguments, **keywords)
    finally:
        ttl_api.get_ttkernel_names = names_in
    for at, source in enumerate(first):
        (path, kind), files, own = compiled.kernel_paths[at], {}, {}
        for node, name in copies.get(source, {}).items():
            if (cpp := ttl_api.ttkernel_to_cpp_by_name(_only(module, name), name)) not in files:
                files[cpp] = ttl_api._write_kernel_to_tmp(name, cpp)
            own[node] = files[cpp]
        compiled.kernel_paths[at] = _Specialised(path, own), kind
    return compiled


def _only(module, name):
    """The emitter works through the whole of a module, whichever thread it is asked for."""
    from ttl import ir

    with module.context, ir.Location.unknown():
        alone = ir.Module.create()
        ir.SymbolTable(module.operation)[name].operation.clone(ir.InsertionPoint(alone.body))
    return alone


class _Specialised(str):
    """The file of a thread that was compiled with the option. `copies` has one for each node."""

    def __new__(cls, path, copies):
        self = super().__new__(cls, path)
        self.copies = copies
        return self


def _for_each_node(kernel):
    import ttnn
    from ttl import ttl_api

    def on(nodes, **fields):
        other = copy.copy(kernel)
        vars(other).update(fields, core_ranges=_traces.ranges_of(nodes))
        return other

    def asking(spelling):
        name = re.fullmatch(r"ttlang_kernel_(.*)_\w+", Path(path).stem)[1]
        return ttl_api._write_kernel_to_tmp(name, _COORDINATE.sub(lambda c: spelling[c[1]], cpp))

    if not isinstance(path := kernel.kernel_source, _Specialised):
        return [kernel]
    nodes, cpp, sharing = _traces.nodes_of(kernel.core_ranges), Path(path).read_text(), {}
    for node in path.copies:
        if node == _as_if(node, "node-left-out"):
            sharing.setdefault(path.copies[_as_if(node, "neighbours-kernel")], []).append(node)
    if sharing:
        kernels = [on(own, kernel_source=file) for file, own in sharing.items()]
        return kernels + [on([nodes[-1]])] * is_wrong("two-kernels-on-a-node")
    if not _COORDINATE.search(cpp) or isinstance(kernel.config, ttnn.ComputeConfigDescriptor):
        return [kernel]
    if isinstance(kernel.config, ttnn.ReaderConfigDescriptor):
        arguments = ttnn.RuntimeArgs()
        for x, y in (node for node in nodes if node == _as_if(node, "arguments-left-out")):
            arguments[x][y] = list(_as_if((x, y), "neighbours-argument"))
        file = asking({"x": "get_arg_val<uint32_t>(0)", "y": "get_arg_val<uint32_t>(1)"})
        return [on(nodes, kernel_source=file, runtime_args=arguments)]
    file, told = asking({"x": "NODE_X", "y": "NODE_Y"}), {}
    for node in nodes:
        x, y = _as_if(node, "neighbours-define")
        told[node] = [("NODE_X", str(x)), ("NODE_Y", str(y))]
    return [on([node], kernel_source=file, defines=told[node]) for node in nodes]
