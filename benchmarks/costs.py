"""How far each measure of cost rises from one compiler to the next, beside the gate's limits.

Give pairs as BASELINE:COMPILER. Half of the programs are shipped ones, and half are generated.
For each measure that rose it prints the largest ratio, and then what the gate goes by, which leaves
out rises below the measure's floor: the largest ratio, and the share beyond the broad limit.
"""

import json
from contextlib import closing
from itertools import islice

import click
import torch
from common import kernels

from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.workers import weighing
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records import shipped
from ttfuzz.harness.records.settings import Settings
from ttfuzz.oracles.costs import Comparison, Measure, limit_of

ONE_TIMED_IN = 8


def programs_for(context: WorkerContext, count: int, seed: int, having: frozenset[str]) -> list:
    missing = context.session().missing_features() | context.session(True).missing_features()
    stored = [each() for each in shipped.load(shipped.path_for("kernel")).programs]
    stored = [p.source for p in stored if having <= p.features and missing.isdisjoint(p.features)]
    some = stored[seed % 2 :: max(2 * len(stored) // count, 1)][: count // 2]
    fresh = kernels(seed, Steering(missing, is_probed=True), having)
    return [*map(context.target.loads, some), *islice(fresh, count - len(some))]


def comparisons(context: WorkerContext, programs: list) -> list[Comparison]:
    with context.under(shortcuts=True):
        judgements = context.judge(programs)
    counted = zip(programs, weighing.counted(context, programs, judgements), strict=True)
    right = {context.target.dumps(program): pair for program, pair in counted if pair}
    for source in [*right][::ONE_TIMED_IN]:
        if times := weighing.timed(context, source):
            right[source] = right[source].joined(times)
    return [*right.values()]


def report(measure: Measure, taken: list[Comparison]) -> None:
    limit, most = limit_of(measure, {}), max((c.ratio(measure) for c in taken), default=1)
    if most > 1:
        ratios = [c.ratio(measure) for c in taken if c.loses(measure, 1)]
        share = sum(ratio >= limit.broad for ratio in ratios) / len(taken)
        print(
            f"  {measure:16} {most:.2f}; above the floor {max(ratios, default=1):.2f} "
            f"(limit {limit.alone}), and {share:.0%} at {limit.broad} or more"
        )


@click.command(help=__doc__)
@click.argument("pairs", nargs=-1, required=True)
@click.option("--count", default=160)
@click.option("--seed", default=1)
@click.option("--having", multiple=True, help="A feature to demand, as a gate that aims would.")
@click.option("--raw", type=click.File("a"), help="Append each program's costs, as JSON lines.")
def main(pairs, count, seed, having, raw):
    torch.set_num_threads(1)
    for pair in pairs:
        baseline, compiler = pair.split(":")
        with closing(WorkerContext(Settings(compiler=compiler), baseline)) as context:
            survey.prepare(context)
            seen = comparisons(context, programs_for(context, count, seed, frozenset(having)))
        print(f"{pair}: {len(seen)} programs right on both", flush=True)
        for each in seen if raw else ():
            print(json.dumps([pair, *each]), file=raw, flush=True)
        for measure in Measure:
            report(measure, [each for each in seen if measure in each.compiler])


if __name__ == "__main__":
    main()
