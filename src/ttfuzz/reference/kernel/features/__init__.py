"""The names of what a kernel contains."""
