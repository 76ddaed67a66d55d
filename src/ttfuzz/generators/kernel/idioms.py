"""Kernels spelt as people write them."""

from ttfuzz.generators.kernel.area import Area

AREA = Area()
