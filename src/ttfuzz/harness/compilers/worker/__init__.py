"""The code that runs under the compiler's own interpreter (Python 3.10 or later).

It imports nothing of ttfuzz from outside this folder. `start.py` loads it, and the harness shares
only `channel.py`, through which they talk. It may stand in for ttnn, and never for tt-lang.
"""
