"""Transformations that the memory model forbids, and ones that it allows."""

import pytest

from ttfuzz.oracles.mlir import ordering
from ttfuzz.reference.mlir import reader


def function(statements):
    """Each statement is `fence ORDER`, `load RESULT POINTER ...` or `store VALUE POINTER ...`.

    The function returns the sum of %a and %b, of which it need define only some.
    """
    lines, total = [], "%v"
    for statement in filter(None, statements.split("; ")):
        kind, *words = statement.split()
        if kind == "fence":
            lines.append(f"llvm.fence {words[0]}")
            continue
        value, pointer, *marks = words
        volatile = "volatile" * ("volatile" in marks)
        order = "".join(f"atomic {m} {{alignment = 4 : i64}}" for m in marks if m != "volatile")
        if kind == "store":
            lines.append(f"llvm.store {volatile} %{value}, %{pointer} {order} : i32, !llvm.ptr")
            continue
        first, *others = value.split("=")
        lines.append(f"%{first} = llvm.load {volatile} %{pointer} {order} : !llvm.ptr -> i32")
        for name in {first, *others} & {"a", "b"}:
            lines.append(f"%sum_{name} = arith.addi {total}, %{first} : i32")
            total = f"%sum_{name}"
    arguments = "%v: i32, %w: i32, %x: !llvm.ptr, %f: !llvm.ptr, %g: !llvm.ptr"
    body = "\n".join([*lines, f"return {total} : i32"])
    return reader.read_one(f"func.func @f({arguments}) -> i32 {{\n{body}\n}}")


FORBIDDEN = [
    ("load a x volatile; load b x volatile", "load a=b x volatile", "volatile accesses changed"),
    ("load u x volatile", "load u x", "volatile accesses changed"),
    ("load t x volatile; load u f volatile", "load u f volatile; load t x volatile", "volatile"),
    ("store v x; load a f", "load a f; store v x", "wrong result"),
    ("store v x; store w x", "store v x", "wrong memory"),
    ("load u f acquire", "", "atomic access lost"),
    ("load a f monotonic", "load a f", "atomic access lost"),
    ("store v f monotonic", "store v f", "atomic access lost"),
    ("load u f acquire", "load u f monotonic", "ordering weakened"),
    ("store v f seq_cst", "store v f release", "ordering weakened"),
    ("load t f acquire; load u g monotonic", "load u g monotonic; load t f acquire", "crossed"),
    ("fence seq_cst", "fence acq_rel", "fence lost"),
    ("fence release; store v f monotonic", "store v f monotonic; fence release", "fence lost"),
    ("load u f acquire; load a x", "load a x; load u f acquire", "above an acquire"),
    ("load u f acquire; store v x", "store v x; load u f acquire", "above an acquire"),
    ("fence acquire; load a x", "load a x; fence acquire", "above an acquire"),
    ("store v x; fence release", "fence release; store v x", "below a release"),
    ("load a x; fence release", "fence release; load a x", "below a release"),
    (
        "load a x; store v f release; load u g acquire; load b x",
        "load a=b x; fence acquire; store v f release; load u g acquire",
        "",
    ),
    (
        "store w x; store v f release; load u g acquire; store v x",
        "store v f release; load u g acquire; store v x",
        "",
    ),
    (
        "load a x monotonic; load u f acquire; load b x monotonic",
        "load a=b x monotonic; load u f acquire",
        "above an acquire",
    ),
]

ALLOWED = [
    ("load a x; load b x", "load a=b x"),
    ("load u x; load t f monotonic; load s g unordered", ""),
    ("store w x; store v x", "store v x"),
    ("store w x monotonic; store v x monotonic", "store v x monotonic"),
    ("load a f acquire; load b f acquire", "load a=b f acquire"),
    ("load a f monotonic", "load a f seq_cst"),
    ("fence acquire; fence seq_cst; fence release", "fence seq_cst"),
    ("load a x; load u f acquire", "load u f acquire; load a x"),
    ("fence release; store v x", "store v x; fence release"),
    ("load a x; load u f acquire; load b x", "load a=b x; load u f acquire"),
    ("load a x; fence seq_cst; load b x", "load a=b x; fence seq_cst"),
    ("store w x; fence release; store v x", "fence release; store v x"),
    ("load u f acquire", "load t x; load u f acquire"),
]


@pytest.mark.parametrize(("source", "output", "symptom"), FORBIDDEN)
def test_forbidden(source, output, symptom):
    judgement = ordering.judge(function(source), function(output))
    assert judgement.verdict.is_bug
    assert symptom in judgement.symptom
    assert ordering.judge(function(source), function(source)).verdict == "pass"


@pytest.mark.parametrize(("source", "output"), ALLOWED)
def test_allowed(source, output):
    judgement = ordering.judge(function(source), function(output))
    assert judgement.verdict == "pass", judgement.detail
