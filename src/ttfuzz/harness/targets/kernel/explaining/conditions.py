"""Which of a kernel's circumstances its failure needs, as shown by taking each away.

One is needed if a neighbour without it passes, and none without it fails alike. A neighbour that
passes may lack several, and then speaks for none that another could stand in for.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from math import prod

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.editing.places import places
from ttfuzz.generators.kernel.mutate.mutation import sideways_edits
from ttfuzz.generators.kernel.shrink.shrinking import smaller
from ttfuzz.harness.target.session import Judging
from ttfuzz.harness.targets.kernel.explaining.circumstances import circumstances
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning, meaning_or_none

# Nearly any edit takes away something of these topics, so they count only if nothing else goes.
_RANKS = {"expression": 1, "operands": 1, "functions": 2, "buffers": 2, "control": 2, "unworded": 3}
COMMON = frozenset(topic for topic, rank in _RANKS.items() if rank > 1)
_NEIGHBOURS, _CLAUSES_TRIED, _TRIES_EACH = 40, 4, 2


def _topics(kernel: Kernel) -> dict[str, str]:
    """By clause, those that say most first."""
    found = meaning_or_none(kernel)
    topics = circumstances(found).items() if found else ()
    return {clause: topic for topic, clauses in topics for clause in clauses}


def _lost(topics: dict[str, str], neighbour: Kernel) -> list[str]:
    kept = _topics(neighbour)
    return [clause for clause in topics if clause not in kept]


def _extent(topics: dict[str, str], lost: Sequence[str]) -> list[int]:
    ranks = [_RANKS.get(topics[clause], 0) for clause in lost]
    return [ranks.count(rank) for rank in range(max(_RANKS.values()) + 1)]


def _loses_tiles_with_an_axis(kernel: Kernel, neighbour: Kernel) -> bool:
    """It may then pass for fitting in DST, of which no clause speaks."""
    old, new = ([buffer.shape for buffer in each.buffers] or [()] for each in (kernel, neighbour))
    return all(max(map(measure, new)) < max(map(measure, old)) for measure in (len, prod))


def needed(kernel: Kernel, passing: Sequence[Kernel], failing: Sequence[Kernel]) -> dict[str, str]:
    """The topic of each clause that is shown to be, those that say most first."""
    topics, shown = _topics(kernel), set[str]()
    needless = {clause for each in failing for clause in _lost(topics, each)}
    fair = (each for each in passing if not _loses_tiles_with_an_axis(kernel, each))
    losses = filter(None, (_lost(topics, each) for each in fair))
    for lost in sorted(losses, key=lambda lost: _extent(topics, lost)):
        rank = min(_RANKS.get(topics[clause], 0) for clause in lost)
        # A needless one may have a kin that is needed, so it still keeps lesser ones from counting.
        chief = [c for c in lost if _RANKS.get(topics[c], 0) == rank and c not in needless]
        # The clauses of one topic are mostly ways to say one thing, more or less closely.
        if shown.isdisjoint(lost) and len({topics[clause] for clause in chief}) == 1:
            shown.add(chief[0])
    return {clause: topic for clause, topic in topics.items() if clause in shown}


def tried_without(
    judge: Judging[Kernel], kernel: Kernel, failure: Judgement, passing: Sequence[Kernel]
) -> tuple[list[Kernel], list[Kernel]]:
    """More neighbours that pass, and those that fail alike: the nearest without each clause.

    Reducing only takes away, so it cannot undo what it brought about, such as a loop of no trips.
    More statements would only hide a construct from its clause, as a second loop around it does.
    """
    topics, found = _topics(kernel), meaning(kernel)
    first = [*needed(kernel, passing, ()), *(c for c in topics if topics[c] not in COMMON)]
    if found.violation or not first:
        return [], []
    edited = chain(_other_trips(kernel), sideways_edits(kernel, SeededChoices(0, 0)))
    shrunk = (each for _, each in smaller(kernel))
    near = dict.fromkeys([*islice(edited, _NEIGHBOURS), *islice(shrunk, _NEIGHBOURS)])
    losses = {each: _lost(topics, each) for each in near if not meaning(each).violation}
    known = [_lost(topics, each) for each in passing]
    chosen: list[Kernel] = []
    for clause in islice(dict.fromkeys(first), _CLAUSES_TRIED):
        extents = {each: _extent(topics, lost) for each, lost in losses.items() if clause in lost}
        least = min((_extent(topics, lost) for lost in known if clause in lost), default=None)
        nearer = (each for each in extents if least is None or extents[each] <= least)
        chosen += sorted(nearer, key=extents.__getitem__)[:_TRIES_EACH]
    chosen = [each for each in dict.fromkeys(chosen) if each not in passing]
    judged = list(zip(chosen, judge.judge(chosen), strict=True))
    kind = failure.verdict, failure.symptom
    return (
        [each for each, seen in judged if _is_cured(seen, failure)],
        [each for each, seen in judged if (seen.verdict, seen.symptom) == kind],
    )


def _is_cured(seen: Judgement, failure: Judgement) -> bool:
    """A miscompile can hide in a kernel that has no result, but a refusal or a crash cannot."""
    is_telling = seen.compared or not failure.verdict.is_miscompile
    return seen.is_sound and not seen.refusal and is_telling


def _other_trips(kernel: Kernel) -> Iterator[Kernel]:
    """Each loop with one or two trips more."""
    for place, more in product(places(kernel, m.For), (1, 2)):
        if isinstance(loop := place.statement, m.For) and isinstance(loop.stop, m.Const):
            longer = place.changed(stop=m.Const(loop.stop.value + more))
            yield from filter(meaning_or_none, [longer])
