module attributes {llvm.target_triple = "x86_64-unknown-linux-gnu"} {
  func.func @main(%0: !llvm.ptr) -> i32 {
    %1 = arith.constant 0 : i32
    %2 = llvm.atomicrmw volatile nand %0, %1 monotonic {alignment = 4 : i64} : !llvm.ptr, i32
    func.return %2 : i32
  }
}
