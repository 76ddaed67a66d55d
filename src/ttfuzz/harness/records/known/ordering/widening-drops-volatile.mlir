module attributes {llvm.target_triple = "riscv64-unknown-linux-gnu"} {
  func.func @main(%0: !llvm.ptr) attributes {passthrough = [["target-features", "+a"]]} {
    %1 = arith.constant 0 : i8
    %2 = llvm.atomicrmw volatile xchg %0, %1 monotonic {alignment = 1 : i64} : !llvm.ptr, i8
    func.return
  }
}
