module attributes {llvm.target_triple = "armv7-unknown-linux-gnueabihf"} {
  func.func @main(%0: i64, %1: !llvm.ptr) {
    llvm.store volatile %0, %1 atomic monotonic {alignment = 8 : i64} : i64, !llvm.ptr
    func.return
  }
}
