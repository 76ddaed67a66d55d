"""Neighbours of a kernel, valid or just illegal."""
