"""An optimiser may rely on what a program promises, so a fold that does is no bug."""

import json
import subprocess
import sys

PROGRAMS = {
    "nsw.mlir": """
func.func @f(%p: !llvm.ptr) -> i32 {
  %v = llvm.load volatile %p : !llvm.ptr -> i32
  %big = arith.constant 1000000000 : i32
  %a = arith.muli %v, %big overflow<nsw> : i32
  %b = arith.divsi %a, %big : i32
  return %b : i32
}""",
    "nuw.ll": """
define i32 @f(ptr %p) {
  %v = load atomic i32, ptr %p acquire, align 4
  %a = sub nuw i32 0, %v
  ret i32 %a
}""",
    "exact.ll": """
define i32 @f(ptr %p) {
  %v = load volatile i32, ptr %p
  %a = lshr exact i32 %v, 1
  %b = shl i32 %a, 1
  ret i32 %b
}""",
    "tbaa.ll": """
define i32 @f(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store i32 2, ptr %q, !tbaa !4
  %b = load i32, ptr %p, !tbaa !3
  ret i32 %b
}
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"enum", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}""",
}


def test_a_fold_that_rests_on_a_promise_is_not_judged(tmp_path):
    for name, text in PROGRAMS.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "ttfuzz", "check", "--json", "--target", "ordering"]
    command += ["--pass", "canonicalize", "--pass", "llvm:default<O2>", *PROGRAMS]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 2
    assert ["promise" in answer["symptom"] for answer in answers] == [True] * len(PROGRAMS)
