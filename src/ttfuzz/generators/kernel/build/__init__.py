"""Builds a kernel step by step, as its policy allows."""
