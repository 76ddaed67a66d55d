"""Runs a built kernel: its records become steps, and its streams take turns."""
