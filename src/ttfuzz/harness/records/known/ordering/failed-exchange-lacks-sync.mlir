module attributes {llvm.target_triple = "powerpc64le-unknown-linux-gnu"} {
  func.func @main(%0: i32, %1: !llvm.ptr) {
    %2 = llvm.cmpxchg %1, %0, %0 seq_cst seq_cst {alignment = 4 : i64} : !llvm.ptr, i32
    func.return
  }
}
