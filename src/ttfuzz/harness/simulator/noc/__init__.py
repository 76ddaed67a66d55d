"""Transfers and signals between nodes and tensors."""
