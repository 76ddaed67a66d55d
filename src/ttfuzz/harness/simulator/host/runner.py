"""The process that executes built threads. See native/runner.cpp for its half."""

import os
import select
import subprocess
from array import array
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.host.build import Entry
from ttfuzz.harness.simulator.machine.streams import unsupported
from ttfuzz.harness.simulator.numerics.pages import PageForm

_OPEN, _JOB, _LOAD, _START, _RESUME = range(5)
# The runner stops its own runaways. This is the net under that, long enough for a busy machine.
SILENCE_SECONDS = 30
_FUEL_IN_SILENCE = 300_000_000
# Requests are sent together only while they surely fit in the pipe, or both sides could block.
_REQUEST_WORDS = 512


class ThreadStart(NamedTuple):
    slot: int
    entry: Entry
    node: tuple[int, int]
    noc: int
    arguments: Sequence[int]
    # An index, an offset and a number of pages, for each buffer that differs on this node.
    rings: Sequence[int]


class Reply(NamedTuple):
    finished: bool
    records: bytes


class Runner:
    """Starts on demand, and again after `close`, which is also how libraries are unloaded."""

    def __init__(self, program: Path) -> None:
        self._program = program
        self._process: subprocess.Popen[bytes] | None = None
        self._libraries: dict[str, int] = {}
        self._codes: dict[Entry, int] = {}
        self._outgoing = array("I")
        self._incoming = bytearray()
        self._poll = select.poll()
        self._silence = SILENCE_SECONDS

    def close(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()
        self._process = None
        self._libraries.clear()
        self._incoming.clear()
        del self._outgoing[:]

    def begin(
        self, entries: Iterable[Entry], fuel: int, buffers: Mapping[int, tuple[PageForm, int]]
    ) -> None:
        """Prepare for one kernel. `buffers` gives each index's form and number of pages."""
        if len(self._libraries) > addresses.MAX_LIBRARIES // 4 or (
            self._process and self._process.poll() is not None
        ):
            self.close()
        if self._process is None:
            self._spawn()
        self._codes = {entry: number for number, entry in enumerate(dict.fromkeys(entries))}
        for entry, number in self._codes.items():
            places = [word for name, at in entry.functions for word in (self._opened(name), at)]
            self._request(_LOAD, number, len(entry.functions), *places, more=entry.steps)
        table = [(0, 0, 0)] * addresses.MAX_BUFFERS
        for index, (form, pages) in buffers.items():
            table[index] = (form.format.code, form.size, pages)
        self._silence = SILENCE_SECONDS * (1 + fuel // _FUEL_IN_SILENCE)
        self._request(_JOB, *divmod(fuel, 1 << 32), *(word for entry in table for word in entry))

    def start(self, starts: Sequence[ThreadStart], *, dry: bool = False) -> list[Reply]:
        replies: list[Reply] = []
        # The runner has read these before it writes anything.
        unanswered = len(self._outgoing)
        for sent, (slot, entry, node, noc, arguments, rings) in enumerate(starts, 1):
            last = sent == len(starts) or len(self._outgoing) - unanswered > _REQUEST_WORDS
            command = _START | (addresses.FLUSH if last else 0)
            code = self._codes[entry]
            self._request(command, slot, code, dry, *node, noc, len(rings), *rings, *arguments)
            if last:
                replies += self._exchange(sent - len(replies))
                unanswered = 0
        return replies

    def resume(self, threads: Sequence[tuple[int, int]], *, long: bool = False) -> list[Reply]:
        """Each is a slot and the value that it loads. A `long` reply saves exchanges."""
        for sent, (slot, loaded) in enumerate(threads, 1):
            self._request(_RESUME | addresses.FLUSH * (sent == len(threads)), slot, loaded, long)
        return self._exchange(len(threads))

    def _spawn(self) -> None:
        try:
            # In a session of its own, so that Ctrl-C is not taken for a crash of the kernel.
            self._process = subprocess.Popen(
                [self._program],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except PermissionError as error:
            raise SetupError(
                f"Cannot run {self._program}. Set TMPDIR to a folder that allows programs."
            ) from error
        assert self._process.stdout
        self._poll = select.poll()
        self._poll.register(self._process.stdout, select.POLLIN)

    def _opened(self, library: str) -> int:
        if library not in self._libraries:
            path = os.fsencode(self._program.with_name(library))
            self._request(_OPEN, len(self._libraries), more=path + bytes(4 - len(path) % 4))
        return self._libraries.setdefault(library, len(self._libraries))

    def _request(self, command: int, *words: int, more: bytes = b"") -> None:
        self._outgoing.extend((command, len(words) + len(more) // 4, *words))
        self._outgoing.frombytes(more)

    def _exchange(self, count: int) -> list[Reply]:
        assert self._process and self._process.stdin and self._process.stdout
        incoming, replies = self._incoming, list[Reply]()
        try:
            unsent = self._outgoing.tobytes()
            del self._outgoing[:]
            while unsent:
                unsent = unsent[self._process.stdin.write(unsent) :]
            while len(replies) < count:
                end = 8 + 4 * int.from_bytes(incoming[4:8], "little")
                if len(incoming) >= end:
                    replies.append(Reply(bool(incoming[0]), bytes(incoming[8:end])))
                    del incoming[:end]
                elif not self._poll.poll(self._silence * 1000):
                    raise TimeoutError(f"no answer in {self._silence} s")
                elif data := self._process.stdout.read(1 << 16):
                    incoming += data
                else:
                    raise BrokenPipeError(f"exit status {self._process.wait()}")
        except OSError as error:
            self.close()
            text = f"the process that executes the kernel was lost: {error}"
            raise unsupported("runner-lost", text) from error
        return replies
