"""Simpler kernels, for the reducer."""
