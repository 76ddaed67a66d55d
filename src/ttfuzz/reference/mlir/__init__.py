"""MLIR functions: their model and text, and what TOSA, LLVM and Loom programs mean."""
