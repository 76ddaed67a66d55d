"""Which kernels a compiler must reject, and which it may."""
