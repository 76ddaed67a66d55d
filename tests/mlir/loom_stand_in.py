#!/usr/bin/env python3
"""A stand-in for `loom-raise-opt --loom-lower-graph-memory`, for tests. It is NOT Loom.

It lowers graphs as Loom's specification describes, and shares no code with ttfuzz. Each
`--omit=RULE` leaves out one rule of OMISSIONS. It reads one operation a line.
"""

import itertools
import re
import sys

OMISSIONS = (
    *("read-after-write", "write-after-read", "write-after-write"),
    *("atomic-order", "volatile-order", "release", "acquire", "both-directions", "atomic-volatile"),
    # Not rules of their own: all six are forgotten between iterations, or after a branch.
    *("across-iterations", "after-branches"),
)
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
NAME = r"%\w+"


class Graph:
    def __init__(self, header, omitted):
        self.header, self.omitted = header, omitted
        self.arguments = re.findall(rf"({NAME}): ([\w<>?]+)( {{llvm.noalias}})?", header)
        self.types = {name: type_ for name, type_, _ in self.arguments}
        self.partition = {name: name if mark else "shared" for name, _, mark in self.arguments}
        self.ops, self.numbers = [], itertools.count()

    def emit(self, name, operands, types, attributes=""):
        results = [f"%t{next(self.numbers)}" for _ in types]
        self.types.update(zip(results, types, strict=True))
        self.ops.append((name, results, operands, attributes))
        return results

    def join(self, tokens):
        tokens = list(dict.fromkeys(tokens))
        if len(tokens) == 1:
            return tokens[0]
        return self.emit("dataflow.sync", tokens, ["none"] * len(tokens))[0]

    def demux(self, selector, value):
        return self.emit("dataflow.demux", [selector, value], [self.types[value]] * 2)

    def mux(self, selector, false, true):
        return self.emit("dataflow.mux", [selector, false, true], [self.types[true]])[0]

    def ring(self, phase, first):
        """A carry, and its operands, in which the caller puts the feedback once it exists."""
        operands = [phase, first, first]
        return self.emit("dataflow.carry", operands, [self.types[first]])[0], operands


class Scope:
    """Values, and the tails (lists of done tokens) that later accesses may wait for.

    Both are brought in from the enclosing scope when first needed.
    """

    def __init__(self, graph, enter_value, enter_tail):
        self.graph, self.enter_value, self.enter_tail = graph, enter_value, enter_tail
        self.values, self.tails = {}, {}

    def value(self, name):
        if self.graph.types.get(name, "").startswith("memref"):
            return name
        if name not in self.values:
            self.values[name] = self.enter_value(name)
        return self.values[name]

    def tail(self, key):
        if key not in self.tails:
            self.tails[key] = [self.enter_tail(key)]
        return self.tails[key]

    def token(self, key):
        self.tails[key] = [self.graph.join(self.tail(key))]
        return self.tails[key][0]


def is_strand(key):
    return key in ("atomic", "volatile", "all", "acquire")


def lower_access(scope, name, text):
    graph = scope.graph
    kind, memory = name.partition(".")[2], re.search(rf"({NAME})\[", text)
    orderings = set(re.findall(r"ordering = (\w+)", text))
    volatile = "is_volatile = true" in text
    if orderings and "atomic-volatile" in graph.omitted:
        volatile = False
    both = orderings & {"acq_rel", "seq_cst"} and "both-directions" not in graph.omitted
    waits, extends = {"acquire": "acquire"}, ["all"]
    if memory:
        reads, writes = (f"{what} {graph.partition[memory[1]]}" for what in ("reads", "writes"))
        if kind == "load":
            waits[writes] = "read-after-write"
        else:
            waits |= {reads: "write-after-read", writes: "write-after-write"}
        extends.append(reads if kind == "load" else writes)
    for strand, belongs in (("atomic", orderings), ("volatile", volatile)):
        if belongs:
            waits[strand] = f"{strand}-order"
            extends.append(strand)
    if both or "release" in orderings:
        waits["all"] = "release"
    if both or "acquire" in orderings:
        extends.append("acquire")
    waited = ["execution", *(key for key, rule in waits.items() if rule not in graph.omitted)]
    control = graph.join(token for key in waited for token in scope.tail(key))
    operands = [scope.value(operand) for operand in re.findall(NAME, text)[:-1]]
    element = re.search(r"x(\w+)>", graph.types[memory[1]])[1] if memory else ""
    types = {"store": [], "fence": [], "cmpxchg": [element, "i1"]}.get(kind, [element])
    contract = re.search(r"\{(.*)\}", text)
    results = graph.emit(name, [*operands, control], [*types, "none"], contract and contract[1])
    for key in extends:
        scope.tails[key] = [*([] if key in waited else scope.tail(key)), results[-1]]
    return results


def lower_scalar(scope, name, text):
    operands, type_ = [scope.value(operand) for operand in re.findall(NAME, text)], text.split()[-1]
    if name == "arith.constant":
        type_ = "i1" if text in ("true", "false") else type_
        start = [scope.token("execution")]
        return scope.graph.emit("dataflow.constant", start, [type_], f"const_value = {text}")
    if name == "arith.cmpi":
        predicate = f"predicate = {PREDICATES.index(text.partition(',')[0])} : i64"
        return scope.graph.emit(name, operands, ["i1"], predicate)
    return scope.graph.emit(name, operands, [type_])


def lower_if(scope, text, lines):
    graph, condition, lanes = scope.graph, scope.value(re.search(NAME, text)[0]), {}

    def lane(key, outside, side):
        if key not in lanes:
            lanes[key] = graph.demux(condition, outside(key))
        return lanes[key][side]

    false, true = (
        Scope(graph, lambda n, s=s: lane(n, scope.value, s), lambda k, s=s: lane(k, scope.token, s))
        for s in (0, 1)
    )
    if_true, closing = lower_block(true, lines)
    if_false = lower_block(false, lines)[0] if "else" in closing else []
    for key in dict.fromkeys(["execution", *true.tails, *false.tails]):
        if not (is_strand(key) and "after-branches" in graph.omitted):
            scope.tails[key] = [graph.mux(condition, false.token(key), true.token(key))]
    return [graph.mux(condition, *pair) for pair in zip(if_false, if_true, strict=True)]


def close_ring(scope, body, key, operands, entered):
    forgets = is_strand(key) and "across-iterations" in scope.graph.omitted
    operands[2] = entered if forgets else body.token(key)


def lower_for(scope, text, lines):
    graph, rings = scope.graph, {}
    index, low, high, step, *carried = re.findall(NAME, text)
    bounds = [scope.value(name) for name in (low, high, step)]
    stepping = "predicate = 2 : i64, step_kind = 0 : i32"
    counter, phase = graph.emit("dataflow.stream", bounds, [graph.types[bounds[0]], "i1"], stepping)

    def replay(name):
        value = scope.value(name)
        (replayed,) = graph.emit("dataflow.invariant", [phase, value], [graph.types[value]])
        return graph.emit("dataflow.gate", [phase, replayed], ["i1", graph.types[value]])[1]

    def enter(key, first):
        output, operands = graph.ring(phase, first)
        rings[key] = (operands, *graph.demux(phase, output))
        return rings[key][2]

    body = Scope(graph, replay, lambda key: enter(key, scope.token(key)))
    body.values[index] = counter
    body.tail("execution")
    for name, first in zip(carried[::2], carried[1::2], strict=True):
        body.values[name] = enter(name, scope.value(first))
    for name, following in zip(carried[::2], lower_block(body, lines)[0], strict=True):
        rings[name][0][2] = following
    for key in body.tails:
        operands, left, entered = rings[key]
        close_ring(scope, body, key, operands, entered)
        scope.tails[key] = [left]
    return [rings[name][1] for name in carried[::2]]


def lower_while(scope, text, lines):
    graph, rings, lanes, need_phase = scope.graph, {}, {}, []

    def enter(key, first):
        output, rings[key] = graph.ring(None, first)
        need_phase.append(rings[key])
        return output

    def replay(name):
        need_phase.append([None, scope.value(name)])
        return graph.emit("dataflow.invariant", need_phase[-1], [graph.types[need_phase[-1][1]]])[0]

    before = Scope(graph, replay, lambda key: enter(key, scope.token(key)))
    carried = re.findall(rf"({NAME}) = ({NAME})", text)
    for name, first in carried:
        before.values[name] = enter(name, scope.value(first))
    phase, *passed = lower_block(before, lines)[0]

    def lane(key):
        if key not in lanes:
            lanes[key] = graph.demux(phase, before.token(key))
        return lanes[key][1]

    after = Scope(graph, lambda name: graph.demux(phase, before.value(name))[1], lane)
    outputs = [graph.demux(phase, value) for value in passed]
    if outputs:
        names = re.findall(NAME, next(lines))
        after.values.update(zip(names, (true for _, true in outputs), strict=True))
    for (name, _), following in zip(carried, lower_block(after, lines)[0], strict=True):
        rings[name][2] = following
    for key in dict.fromkeys(["execution", *before.tails]):
        entered = lane(key)
        close_ring(scope, after, key, rings[key], entered)
        scope.tails[key] = [lanes[key][0]]
    for operands in need_phase:
        operands[0] = phase
    return [false for false, _ in outputs]


def lower_block(scope, lines):
    """The values that the block yields, and the line that closes it."""
    yielded = []
    while not (line := next(lines)).startswith("}"):
        bound, name, text = re.fullmatch(r"(?:(%[^=]*) = )?([\w.]+) ?(.*)", line).groups()
        if name in ("scf.yield", "scf.condition", "dataflow.graph.return"):
            yielded = [scope.value(operand) for operand in re.findall(NAME, text)]
            continue
        if name.startswith("scf."):
            lower = {"scf.if": lower_if, "scf.for": lower_for, "scf.while": lower_while}[name]
            results = lower(scope, text, lines)
        else:
            results = (lower_scalar if name.startswith("arith.") else lower_access)(
                scope, name, text
            )
        scope.values.update(zip(re.findall(NAME, bound or ""), results, strict=False))
    return yielded, line


def lower_graph(header, lines, omitted):
    graph = Graph(header, omitted)
    scope = Scope(graph, lambda name: name, lambda _: graph.arguments[0][0])
    _, *values = lower_block(scope, lines)[0]
    done = graph.join([*scope.tail("execution"), *scope.tail("all")])
    graph.emit("dataflow.graph.return", [done, *values], [])
    return graph


def custom_form(graph, name, results, operands, attributes):
    inputs, outputs = ([graph.types[value] for value in values] for values in (operands, results))
    listed, kind = ", ".join(operands), name.partition(".")[2]
    braces = f" {{{attributes}}}" if attributes else ""
    if kind in ("load", "store", "atomic_rmw", "cmpxchg"):
        text = f"{operands[0]}[{operands[1]}] {' '.join(operands[2:])}{braces} : {inputs[0]}"
        return text + " -> i1" * (kind == "cmpxchg")
    if kind in ("sync", "mux", "demux"):
        return f"{listed} : ({', '.join(inputs)}) -> ({', '.join(outputs)})"
    if kind == "cmpi":
        return f"{PREDICATES[int(attributes.split()[2])]}, {listed} : {inputs[0]}"
    return {
        "fence": listed + braces,
        "stream": f"{listed} step add while slt : {inputs[0]}",
        "index_cast": f"{listed} : {inputs[0]} to {''.join(outputs)}",
        "graph.return": f"{listed} : {', '.join(inputs)}",
    }.get(kind) or f"{listed}{braces} : {outputs[-1]}"


def printed(graph, generic):
    if generic:
        symbol = re.search(r"@(\w+)", graph.header)[1]
        yield f'"dataflow.graph"() <{{sym_name = "{symbol}"}}> ({{'
        yield f"^bb0({', '.join(f'{name}: {type_}' for name, type_, _ in graph.arguments)}):"
    else:
        yield graph.header
    for name, results, operands, attributes in graph.ops:
        if generic:
            inputs, outputs = (", ".join(graph.types[v] for v in vs) for vs in (operands, results))
            properties = f" <{{{attributes}}}>" if attributes else ""
            text = f'"{name}"({", ".join(operands)}){properties} : ({inputs}) -> ({outputs})'
        else:
            text = f"{name} {custom_form(graph, name, results, operands, attributes)}"
        yield f"  {', '.join(results)} = {text}" if results else f"  {text}"
    yield "}) : () -> ()" if generic else "}"


def main(arguments):
    if "--version" in arguments:
        return print("a stand-in for tests, not any version of Loom")
    omitted = {flag.removeprefix("--omit=") for flag in arguments if flag.startswith("--omit=")}
    if not omitted <= set(OMISSIONS):
        sys.exit(f"error: --omit takes one of {', '.join(OMISSIONS)}")
    with open(arguments[-1], encoding="utf-8") as file:  # noqa: PTH123 (pathlib slows each start)
        source = file.read()
    generic = "--mlir-print-op-generic" in arguments
    lines = filter(None, (line.partition("//")[0].strip() for line in source.splitlines()))
    output = ['"builtin.module"() ({' if generic else "module {"]
    for header in lines:
        try:
            while not header.endswith("{"):
                header += " " * (not header.endswith("(")) + next(lines)
            output += printed(lower_graph(header, lines, omitted), generic)
        except (AttributeError, LookupError, StopIteration, TypeError, ValueError):
            sys.exit("error: the stand-in cannot read this graph")
    if "--loom-lower-graph-memory" not in arguments:
        return print(source)
    return print(*output, "}) : () -> ()" if generic else "}", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
