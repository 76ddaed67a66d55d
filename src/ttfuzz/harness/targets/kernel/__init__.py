"""The kernel target: tt-lang compilers and the backends that run their output."""
