"""Nodes, their memory and their streams, run under a schedule."""
