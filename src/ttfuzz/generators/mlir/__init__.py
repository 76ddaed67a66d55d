"""Random MLIR functions, and smaller versions of them."""
