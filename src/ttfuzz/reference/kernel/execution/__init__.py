"""Runs a kernel on terms, by the language's rules."""
