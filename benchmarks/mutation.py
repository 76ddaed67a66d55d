"""How many programs of a corpus can be loaded, mutated and spliced, and what becomes of those made.

The corpus may be one that `ttfuzz run --keep` wrote. With --judge each program that is made goes to
the compiler, and each failure that no known bug explains is a false alarm or a new bug.
"""

import argparse
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.commands.schedule import LARGEST_BATCH
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.records import known_bugs, shipped
from ttfuzz.harness.records.corpus import Corpus
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.reports.terminal import follow
from ttfuzz.harness.support import storage

TRIES = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?", help="default: the shipped corpus")
    parser.add_argument("--count", type=int, help="take only so many programs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--judge", type=Path, metavar="DIR", help="where to keep such failures")
    options = parser.parse_args()

    with Pool(Settings(), 1) as pool:
        found = follow(survey.survey(pool, known_bugs.load("kernel", None), False))
    avoided = tuple(trigger for cause in found.live for trigger in cause.triggers)
    steering = Steering(found.missing, avoided, is_probed=True)
    source, choices = CaseSource(options.seed, (1, 1), found.missing), SeededChoices(options.seed)
    with closing(WorkerContext(Settings())) as context:
        target = context.target
        if options.corpus:
            entries = [*Corpus(options.corpus, target.name, target.suffix).entries]
        else:
            entries = [*shipped.load(shipped.path_for(target.name)).entries]
        entries = choices.shuffled(entries)[: options.count]
        parents = [*filter(None, (source.stored(target, entry.source) for entry in entries))]
        print(f"Loaded {len(parents)} of {len(entries)}.")
        makers = {
            "Mutated": lambda parent: target.mutate(parent, choices, steering),
            "Spliced": lambda p: target.splice(p, choices.pick(parents), choices, steering),
        }
        made = []
        for verb, make in makers.items():
            began = time.process_time()
            tried = [next(filter(None, map(make, [parent] * TRIES)), None) for parent in parents]
            made += (good := [*filter(None, tried)])
            cost = 1000 * (time.process_time() - began) / len(parents)
            print(f"{verb} {len(good)} within {TRIES} tries, at {cost:.0f} ms a program.")
        if not options.judge:
            return
        verdicts, unexplained = Counter[str](), 0
        for start in range(0, len(made), LARGEST_BATCH):
            batch = made[start : start + LARGEST_BATCH]
            for program, judgement in zip(batch, context.judge(batch), strict=True):
                verdicts[f"{judgement.verdict}{' (compared)' * judgement.compared}"] += 1
                features, text = target.features(program), target.dumps(program)
                explained = any(cause.explains(features, judgement) for cause in found.live)
                if judgement.verdict.is_bug and not explained:
                    unexplained += 1
                    storage.write_file(path := options.judge / f"{unexplained}.py", text)
                    print(f"{path}: {judgement.verdict}: {judgement.detail[:200]}")
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    print(f"{unexplained} failures that no known bug explains.")
    sys.exit(bool(unexplained))


if __name__ == "__main__":
    main()
