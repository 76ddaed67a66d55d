"""Worker processes that each keep a warm WorkerContext, and are replaced when they die.

A job is a picklable function of that context. The pool is our own because jobs report results
while they run, a worker is tied to a device, and its compilers must be killed along with it.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait
from typing import Any, Literal, TypeAlias, TypeVar

from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.hash_seeds import HashSeeds
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support.processes import ONE_THREAD, Helper

T = TypeVar("T")
Job: TypeAlias = Callable[[WorkerContext], Any]

TICK = 0.25
_SECONDS_TO_CLOSE = 1.5
# A worker is taken for hung after this many of the longest waits that one program may cause.
_PATIENCE = 20


@dataclass(frozen=True)
class Message:
    """A job's interim report or its result; or why it has none, having raised or died."""

    tag: Any
    kind: Literal["report", "done", "failed"]
    value: Any
    seconds: float


class _Worker(Helper):
    def __init__(self, *for_context: object) -> None:
        self.connection, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        descriptors = theirs.fileno(), lifeline
        super().__init__(
            [sys.executable, "-P", "-m", "ttfuzz.harness.engine.workers.worker", *descriptors],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            # A fixed hash seed keeps the order of sets, and so the programs, the same.
            env=os.environ | ONE_THREAD | {"PYTHONHASHSEED": "0"},
        )
        theirs.close()
        os.close(lifeline)
        self.send(for_context)
        self.tag: Any = None
        self.busy = False
        self.began = self.heard = time.monotonic()

    def send(self, value: object) -> None:
        # A dead worker is noticed when its answer is read.
        with contextlib.suppress(ConnectionError):
            self.connection.send(value)

    def shut_down(self, patience: float) -> str:
        """Returns how it ended and its last words."""
        last_words, code = self.end(patience)[-600:], self.process.returncode
        self.connection.close()
        os.close(self._lifeline)
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return f"the worker process ended ({how}) {last_words}".strip()


class Pool(contextlib.AbstractContextManager["Pool"]):
    def __init__(
        self,
        settings: Settings,
        size: int,
        baseline: str | None = None,
        head_start: int = 0,
        patterns: frozenset[str] = frozenset(),
    ) -> None:
        """`patterns` are features that triggers name, besides those of the known list."""
        self.size, self._head_start = size, head_start
        # Called at each tick of `stream` and `gather`, which it may end by raising.
        self.on_tick: Callable[[], None] = lambda: None
        self._settings, self._baseline, self._patterns = settings, baseline, patterns
        self._workers: dict[int, _Worker] = {}
        on_device = settings.device.timeout if settings.backend == "device" else 0
        self._patience = _PATIENCE * (max(settings.compile_timeout, 60) + on_device)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self._workers.values():
            if worker.busy:
                worker.process.terminate()
            else:
                worker.send(None)
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        while self._workers:
            self._workers.popitem()[1].shut_down(deadline - time.monotonic())

    @property
    def running(self) -> list[tuple[Any, float]]:
        """The tag of each job that has not ended, and its seconds so far."""
        now = time.monotonic()
        return [(w.tag, now - w.began) for w in self._workers.values() if w.busy]

    @property
    def has_room(self) -> bool:
        return len(self.running) < self.size

    def submit(self, job: Job, tag: object = None) -> None:
        slot = next(
            s for s in range(self.size) if s not in self._workers or not self._workers[s].busy
        )
        if slot not in self._workers:
            seeds = HashSeeds(self.size, self._head_start // self.size)
            self._workers[slot] = _Worker(
                self._settings, self._baseline, slot, seeds, self._patterns
            )
        worker = self._workers[slot]
        worker.tag, worker.busy = tag, True
        worker.began = worker.heard = time.monotonic()
        worker.send(job)

    def poll(self) -> Iterator[Message]:
        """What arrives within a tick. Raises the SetupError that a job raised."""
        busy = {slot: worker for slot, worker in self._workers.items() if worker.busy}
        ready = wait([worker.connection for worker in busy.values()], TICK)
        for slot, worker in busy.items():
            now = time.monotonic()
            silent = now - worker.heard > self._patience
            if worker.connection not in ready and worker.process.poll() is None and not silent:
                continue
            try:
                if not worker.connection.poll():
                    raise EOFError
                kind, value = worker.connection.recv()
            except (EOFError, OSError):
                kind, value = "failed", self._workers.pop(slot).shut_down(TICK)
            worker.heard, worker.busy = now, kind == "report"
            if kind == "refused":
                raise SetupError(*value.split("\n"))
            if kind != "report" or value is not None:
                yield Message(worker.tag, kind, value, now - worker.began)

    def stream(self, jobs: Sequence[Job]) -> Iterator[Message]:
        """Run the jobs, tagged by position."""
        waiting = list(enumerate(jobs))
        unfinished = len(waiting)
        while unfinished:
            self.on_tick()
            while waiting and self.has_room:
                position, job = waiting.pop(0)
                self.submit(job, position)
            for message in self.poll():
                if message.tag is not None:
                    unfinished -= message.kind != "report"
                    yield message

    def gather(
        self, jobs: Sequence[Callable[[WorkerContext], T]]
    ) -> Generator[Event, None, list[T]]:
        """The results of jobs that nothing can go on without. Their reports become notes."""
        results: dict[int, T] = {}
        for message in self.stream(jobs):
            if message.kind == "failed":
                raise SetupError(*f"ttfuzz could not go on: {message.value}".splitlines())
            if message.kind == "report":
                yield Note(message.value)
            else:
                results[message.tag] = message.value
        return [results[position] for position in range(len(jobs))]


def default_size(settings: Settings) -> int:
    if settings.backend == "device":
        return min(len(settings.device.ids), settings.jobs or len(settings.device.ids))
    return settings.jobs or len(os.sched_getaffinity(0))
