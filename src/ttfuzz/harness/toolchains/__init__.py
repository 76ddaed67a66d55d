"""Gets a compiler: a release's name or a path in, something to run out. It starts none."""
