"""Property-based differential testing for kernel compilers."""
