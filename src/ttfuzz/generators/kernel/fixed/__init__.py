"""Kernels that are enumerated or written out, not drawn."""
