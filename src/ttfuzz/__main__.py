"""`python -m ttfuzz` is the `ttfuzz` command."""

from ttfuzz.harness.cli import main

main(prog_name="ttfuzz")
