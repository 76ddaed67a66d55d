"""What ttfuzz is measured against: a loop that only compiles, and tt-lang's Python simulator.

The files in `worker` run under the compiler's interpreter, as part of ttfuzz's own worker package.
"""

from collections.abc import Sequence
from pathlib import Path

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.oracles.observation import Tiles

_WORKERS = Path(__file__).absolute().with_name("worker")


class PlainCompiler(Compiler):
    worker = _WORKERS / "plain.py"


class PythonSimulator(Compiler):
    worker = _WORKERS / "python_simulator.py"

    def run(self, source: str, inputs: Sequence[Tiles]) -> list[Tiles] | str:
        """Every tensor after `ttl.sim` has run the script, or why it would not."""
        connection = self._connected()
        connection.put_tensors(inputs)
        reply = self._ask("simulate", may_retry=False, source=source)
        refusal = reply.failure["message"] if reply.failure else reply.result
        return refusal or connection.take_tensors()
