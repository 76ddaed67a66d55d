"""What the measuring scripts share: a session, and kernels that avoid the known bugs."""

import gc
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import torch

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.generator import generate
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.workers.worker import collect_rarely
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.text.reader import from_script


def open_session(compiler: str = DEFAULT_RELEASE) -> KernelSession:
    """It takes shortcuts, as a run does before it confirms."""
    torch.set_num_threads(1)
    collect_rarely()
    gc.freeze()
    session = KernelSession(resolve(compiler, print), Setup(compiler))
    session.compiler.takes_shortcuts = True
    return session


def live_bugs(session: KernelSession) -> list[known_bugs.KnownBug]:
    """The known bugs that this compiler still has."""
    bugs = known_bugs.load("kernel", None)
    judgements = session.judge([from_script(bug.source) for bug in bugs])
    return [bug for bug, seen in zip(bugs, judgements, strict=True) if seen.verdict.is_bug]


def around_known_bugs(session: KernelSession) -> Steering:
    triggers = tuple(trigger for bug in live_bugs(session) for trigger in bug.entry.triggers)
    return Steering(session.missing_features(), triggers, is_probed=True)


def kernels(seed: int, steering: Steering, *wanted: frozenset[str]) -> Iterator[Kernel]:
    """An endless stream, which takes the sets of wanted features in turn."""
    for index in count():
        features = wanted[index % len(wanted)] if wanted else frozenset()
        yield generate(SeededChoices(seed, index), replace(steering, wanted=features), TRIGGERS)
