"""Holds the simulator and the reference's error bounds to a device, or to ttsim.

Each kernel that passes on the simulator is run on the device. Elements that the reference calls
exact must be equal on both, and the others within their bounds. With --record, the small kernels
are saved with the device's outputs, as cases for tests/kernel/test_recorded_outputs.py.
"""

from collections import Counter
from contextlib import closing
from pathlib import Path

import click
import numpy as np
from common import around_known_bugs, kernels, open_session

from ttfuzz.harness.device.backend import Device
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.features.catalogue import CONSTRUCTS, FUNCTIONS
from ttfuzz.reference.kernel.text.printer import script


@click.command(help=__doc__)
@click.option("--count", default=300)
@click.option("--seed", default=1)
@click.option("--having", multiple=True, help="Features to demand, as a,b. Several take turns.")
@click.option("--record", type=click.Path(path_type=Path))
def main(count: int, seed: int, having: tuple[str, ...], record: Path | None) -> None:
    outcomes, reached = Counter(), set()
    with closing(open_session()) as session:
        steering = around_known_bugs(session)
        functions = [frozenset({f"op:{name}"}) for name in FUNCTIONS]
        each_function = [*functions, *[frozenset()] * (2 * len(functions))]
        wanted = [frozenset(features.split(",")) for features in having]
        stream = kernels(seed, steering, *wanted or each_function)
        setup = Setup(session.compiler.version, "device", device_timeout=90)
        with closing(Device(session.compiler.toolchain, setup)) as device:
            for index, kernel in enumerate(stream):
                job = session.prepare(kernel)
                if not isinstance(job, Job) or session.finish([job])[0].verdict != Verdict.PASS:
                    continue
                observation = device.run_script(script(kernel), job.inputs)
                judgement = job.judge(observation)
                exact = all(tensor.bound is None for tensor in job.tensors)
                outcomes[f"{judgement.verdict}, {'exact' if exact else 'bounded'}"] += 1
                print(index, judgement.verdict, judgement.detail[:200], flush=True)
                if record:
                    name = record / f"{judgement.verdict}-{seed}-{index}"
                    name.with_suffix(".py").write_text(script(kernel))
                    np.savez_compressed(name, *observation.tensors)
                if judgement.compared:
                    reached |= job.meaning.features
                if sum(n for name, n in outcomes.items() if "unsupported" not in name) >= count:
                    break
    print(dict(outcomes))
    print("never ran:", sorted(CONSTRUCTS.union(*functions) - reached))


if __name__ == "__main__":
    main()
