"""Functions that reach beyond their arguments."""

import pytest

from ttfuzz.harness.targets.mlir.ordering import OrderingTarget
from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR
from ttfuzz.oracles.mlir import ordering
from ttfuzz.reference.mlir import reader

TARGET = OrderingTarget()
STATEMENTS = {
    "call": "func.call @notify(%v) : (i32) -> ()",
    "other call": "func.call @notify(%w) : (i32) -> ()",
    "publish": "func.call @publish(%g, %v) : (!llvm.ptr, i32) -> ()",
    "release": "llvm.store %v, %g atomic release {alignment = 4 : i64} : i32, !llvm.ptr",
    "monotonic": "llvm.store %v, %g atomic monotonic {alignment = 4 : i64} : i32, !llvm.ptr",
    "store": "llvm.store %v, %g : i32, !llvm.ptr",
    "own store": "llvm.store %v, %own : i32, !llvm.ptr",
    "load": "%r = llvm.load %g : !llvm.ptr -> i32",
    "fence": "llvm.fence seq_cst",
}


def function(names):
    body = "\n".join(STATEMENTS[name] for name in names.split(", ") if name)
    callee = f"func.func @publish(%g: !llvm.ptr, %v: i32) {{\n{STATEMENTS['release']}\nreturn\n}}"
    return reader.read_one(f"""
    llvm.mlir.global external @flag(0 : i32) : i32
    func.func private @notify(i32)
    {callee * ("publish" in names)}
    func.func @f(%v: i32, %w: i32, %own: !llvm.ptr {{llvm.noalias}}) -> i32 {{
      %g = llvm.mlir.addressof @flag : !llvm.ptr
      {body}
      return {"%r" if "load" in names else "%v"} : i32
    }}""")


@pytest.mark.parametrize(
    ("source", "output", "symptom"),
    [
        ("call", "", "calls changed"),
        ("call", "other call", "calls changed"),
        ("store, call, store", "call, store", "calls changed"),
        ("call, load", "load, call", "wrong result"),
        ("fence, call", "call, fence", "fence lost"),
        ("publish", "monotonic", "ordering weakened"),
        ("store", "", "wrong memory"),
        ("publish", "release", ""),
        ("own store, call", "call, own store", ""),
    ],
)
def test_what_calls_and_globals_are_owed(source, output, symptom):
    judgement = ordering.judge(function(source), function(output))
    assert (judgement.symptom, judgement.verdict.is_bug) == (symptom, bool(symptom))


FILES = {
    "a table, a counter and a callee": """
        @table = internal constant [2 x [2 x i16]]
          [[2 x i16] [i16 1, i16 2], [2 x i16] [i16 3, i16 -4]]
        @text = private constant [3 x i8] c"ab\\00"
        @half = constant float 0.5
        @count = internal global i32 7
        @pair = global {i32, i32} zeroinitializer
        declare void @note(i16, i8, i32, ptr)
        define internal fastcc i32 @next() {
          %n = atomicrmw add ptr @count, i32 1 seq_cst
          ret i32 %n
        }
        define i32 @f() {
          %slot = alloca i32
          %n = call fastcc i32 @next()
          store i32 %n, ptr %slot
          %a = load i16, ptr getelementptr ([2 x [2 x i16]], ptr @table, i32 0, i32 1, i32 1)
          %b = load i8, ptr getelementptr (i8, ptr @text, i32 1)
          %c = load i32, ptr @half
          %second = getelementptr {i32, i32}, ptr @pair, i32 0, i32 1
          store atomic i32 %n, ptr %second release, align 4
          call void @note(i16 %a, i8 %b, i32 %c, ptr %second)
          %r = load i32, ptr %slot
          ret i32 %r
        }""",
    "a layout with the high byte first": """
        target datalayout = "E-p:32:32"
        define i8 @f(ptr %p) {
          store i32 258, ptr %p
          %last = getelementptr ptr, ptr %p, i32 1
          %low = getelementptr i8, ptr %last, i32 -1
          %r = load i8, ptr %low
          ret i8 %r
        }""",
    "the promise that memory_effects": """
        declare i32 @pure(i32) memory(none) nounwind willreturn
        define void @f(i32 %v) {
          %unused = call i32 @pure(i32 %v)
          ret void
        }""",
    "the promise that the name @abs": """
        declare i32 @abs(i32)
        define i32 @f() {
          %r = call i32 @abs(i32 -3)
          ret i32 %r
        }""",
    "the promise that internal linkage": """
        @unread = internal global i32 0
        define void @f(i32 %v) {
          store i32 %v, ptr @unread
          ret void
        }""",
    "the stack that leaves": """
        declare void @fill(ptr)
        define void @f() {
          %slot = alloca i32
          call void @fill(ptr %slot)
          ret void
        }""",
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_passes_or_says_what_stands_in_the_way(name, open_session, tmp_path):
    (tmp_path / "file.ll").write_text(FILES[name])
    session = open_session("ordering", NEWEST_MLIR, passes=("llvm:default<O2>",))
    checked = session.check(tmp_path / "file.ll")
    for program, judgement in checked:
        assert judgement.verdict == ("unsupported" if name.startswith("the ") else "pass")
        assert not name.startswith("the ") or name in judgement.detail
        assert TARGET.loads(TARGET.dumps(program)).globals == program.globals
    assert len(checked) == FILES[name].count("define")


def test_reduction_inlines_a_callee_and_takes_an_argument_for_a_global(
    open_session, wrapper, first_failure
):
    session = open_session("ordering", wrapper(NEWEST_MLIR, before="s/ release/ monotonic/"))
    program, _ = first_failure("ordering", session, [function("publish")])
    assert (program.symbols, TARGET.size(program)) == ((), 1)
