"""The code that runs under the compiler's own interpreter (Python 3.10 or later).

It imports nothing of ttfuzz from outside this folder, and nothing imports it: `start.py` loads it
and `connection.py` talks to it in JSON. It may stand in for ttnn, and never for tt-lang.
"""
