"""The kernel target: puts tt-lang kernels through a compiler, a backend and the oracles."""
