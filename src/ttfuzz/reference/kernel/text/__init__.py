"""Kernels read from source, and written as source."""
