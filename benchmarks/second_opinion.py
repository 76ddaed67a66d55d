"""Holds the reference to tt-lang's own Python simulator, on the kernels that it accepts.

Two kinds of disagreement are known, and in both the code that 1.1.6 emits does as the reference
does: ttl.sim does not run the nodes that no pipe touches, and it mixes up two nets that have a pipe
between the same two nodes.
"""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

import click
from common import kernels
from yardsticks import PythonSimulator

from ttfuzz.generators.steering import Steering
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.values import compare
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script

# What ttl.sim of 1.1.6 always refuses, left out so that it runs more of the kernels.
REFUSED = frozenset(
    {"partial-pop", "partial-push", "accumulate", "raw-read", "raw-write", "batched-tensor"}
    | {f"op:{name}" for name in ("scale", "transpose", "typecast", "matmul_transposed")}
    | {"op:reduce_sum", "op:reduce_max", "held-blocks", "overwrite"}
)


@click.command(help=__doc__)
@click.option("--count", default=1000)
@click.option("--seed", default=1)
@click.option("--out", default="ttfuzz-out/second-opinion", type=click.Path(path_type=Path))
def main(count: int, seed: int, out: Path) -> None:
    outcomes = Counter()
    out.mkdir(parents=True, exist_ok=True)
    with PythonSimulator(resolve(DEFAULT_RELEASE, print)) as simulator:
        steering = Steering(missing=REFUSED)
        legal = (kernel for kernel in kernels(seed, steering) if not meaning(kernel).violation)
        for index, kernel in enumerate(islice(legal, count)):
            expected = meaning(kernel).tensors()
            inputs = [tensor.before for tensor in expected]
            result = simulator.run(script(kernel), inputs)
            if isinstance(result, str):
                outcomes["refused: " + re.sub(r"\w*\d+", "N", result)[:90]] += 1
            elif difference := compare(expected, result).difference:
                outcomes["differs"] += 1
                (out / f"{seed}-{index}.py").write_text(script(kernel))
                print(index, difference, flush=True)
            else:
                outcomes["agrees"] += 1
    for outcome, times in outcomes.most_common():
        print(times, outcome)


if __name__ == "__main__":
    main()
