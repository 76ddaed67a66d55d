"""The part of `ttfuzz run` that lives in the user's program, and in each Python that it starts.

`enter.py` starts the program with `hook/` on its path. The hook puts the virtual device behind ttnn
once that is imported, and from then on each launch goes to `ttfuzz.harness.running`.
"""
