"""Reproducers that prove themselves: they launch a kernel and assert what it must give."""
