"""Judges many kernels that avoid the known bugs, and says how often each feature was compared.

Any failure is either a new bug or a false alarm: it is saved, to be reduced and read.
"""

from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path

import click
from common import around_known_bugs, kernels, open_session

from ttfuzz.reference.kernel.features.catalogue import CONSTRUCTS
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script

BATCH = 16


@click.command(help=__doc__)
@click.option("--count", default=5000)
@click.option("--seed", default=1)
@click.option("--having", multiple=True, help="A feature to demand; several take turns.")
@click.option("--out", default="ttfuzz-out/false-alarms", type=click.Path(path_type=Path))
def main(count: int, seed: int, having: tuple[str, ...], out: Path) -> None:
    outcomes, features, distinct, compared = Counter(), Counter(), set(), 0
    out.mkdir(parents=True, exist_ok=True)
    with closing(open_session()) as session:
        wanted = [frozenset({feature}) for feature in having]
        stream = islice(kernels(seed, around_known_bugs(session), *wanted), count)
        while batch := list(islice(stream, BATCH)):
            for kernel, judgement in zip(batch, session.judge(batch), strict=True):
                outcomes[f"{judgement.verdict} {judgement.symptom}".strip()] += 1
                distinct.add(hash(kernel))
                if judgement.compared:
                    compared += 1
                    features.update(meaning(kernel).features)
                if judgement.verdict.is_bug:
                    path = out / f"{seed}-{outcomes.total()}.py"
                    path.write_text(script(kernel))
                    print(path, judgement.verdict, judgement.detail, flush=True)
    print(f"{count} kernels, {len(distinct)} distinct, {compared} compared: {dict(outcomes)}")
    shares = sorted((features[name] / compared, name) for name in CONSTRUCTS)
    print(", ".join(f"{name} {share:.1%}" for share, name in shares))


if __name__ == "__main__":
    main()
