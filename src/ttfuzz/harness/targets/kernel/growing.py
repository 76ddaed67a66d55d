"""Compiles a kernel with ever more of what it repeats, until the oracle has its answer."""

from dataclasses import replace
from itertools import pairwise

from ttfuzz.generators.kernel.fixed.motifs import resized
from ttfuzz.harness.compilers.compiler import SLOW_SECONDS, Compiler, Timed
from ttfuzz.harness.simulator.execution.counting import l1_bytes
from ttfuzz.oracles import growth
from ttfuzz.oracles.code_size import code_size
from ttfuzz.oracles.compilation import CompiledKernel, CompileFailure
from ttfuzz.oracles.costs import Measure
from ttfuzz.oracles.verdict import Judgement, Series, Verdict
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.language.repetition import Kind, repetition
from ttfuzz.reference.kernel.text.printer import script

_SUBJECTS: dict[Kind, str] = {
    "values": "values in a chain",
    "buffers": "buffers",
    "statements": "statements in a row",
    "nesting": "nested regions",
    "pipes": "pipes in a net",
}
_SIZES = 5
# No size is tried after one that took this many times as long as the smallest.
_PATIENCE = 50
# A kernel that does not ask for it is judged by its growth only if it is slow, and this long.
_LEAST_REPEATS = 8


class _Refused(Exception):
    """A compiler may have its limits. What it compiled below them is still judged."""

    def __init__(self, why: str, kernel: Kernel) -> None:
        self.why, self.source = why, script(replace(kernel, grown=False))


def judge_growth(compiler: Compiler, kernel: Kernel) -> Judgement:
    kind, whole = repetition(kernel)
    sizes = sorted({max(whole >> halvings, 1) for halvings in range(_SIZES)})
    taken: dict[int, Timed] = {}

    def take(size: int) -> None:
        """A busy machine only ever adds time, so the least counts."""
        before = max((each for each in taken if each < size), default=0)
        limit = growth.enough_time(before, taken[before].seconds, size) if before else 0
        timed = compiler.timed(script(resized(kernel, size)), limit)
        if isinstance(timed.made, CompileFailure):
            if size in taken:
                taken.clear()  # It does so only at times, and leaves a time unconfirmed.
            why = f"with {size} {_SUBJECTS[kind]}: {timed.made.message}"
            raise _Refused(why, resized(kernel, size))
        taken[size] = min(taken.get(size, timed), timed, key=lambda t: (not t.made, t.seconds))

    why, too_large = "it repeats nothing", ""
    try:
        take(sizes[0])  # A process is slow at first.
        take(sizes[0])
        for before, size in pairwise(sizes):
            take(size)
            if growth.rises(_times(taken)):
                take(before)  # It also warms the process that follows a stopped one.
                take(size)
            is_dear = taken[size].seconds > _PATIENCE * taken[sizes[0]].seconds
            if is_dear or growth.explodes(_times(taken)):
                break
    except _Refused as refused:
        why, too_large = refused.why, refused.source
    if len(taken) < 2:
        return Judgement(
            Verdict.UNSUPPORTED, why, "a kernel that cannot be grown", too_large=too_large
        )
    made = {size: t.made for size, t in taken.items() if isinstance(t.made, CompiledKernel)}
    exact = (
        Series(measure, tuple((size, of(each)) for size, each in made.items()))
        for measure, of in ((Measure.CODE_SIZE, _code_size), (Measure.L1, l1_bytes))
    )
    return replace(growth.judge([*exact, _times(taken)], _SUBJECTS[kind]), too_large=too_large)


def _times(taken: dict[int, Timed]) -> Series:
    points = tuple((size, timed.seconds) for size, timed in taken.items())
    return Series(Measure.COMPILE_TIME, points, is_cut_off=not taken[max(taken)].made)


def _code_size(compiled: CompiledKernel) -> float:
    return sum(code_size(thread).estimate for thread in compiled.threads)


def why_slow(compiler: Compiler, kernel: Kernel) -> Judgement | None:
    """The failure of a user's kernel that is still compiling, if its repeats are the cause."""
    kind, size = repetition(kernel)
    # Real nets are large, and what is wrong with their code matters more than the wait for it.
    if size < _LEAST_REPEATS or kind == "pipes":
        return None
    with Compiler(compiler.toolchain, hash_seed=compiler.hash_seed) as other:
        judgement = judge_growth(other, kernel)
        is_slow = judgement.verdict.is_bug and not other.timed(script(kernel), SLOW_SECONDS).made
    return judgement if is_slow else None
