"""The process that executes built threads. See native/runner.cpp for its half."""

import select
import struct
import subprocess
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.machine.streams import unsupported
from ttfuzz.harness.simulator.numerics.pages import PageForm
from ttfuzz.oracles.chips import Chip

_JOB, _LOAD, _START, _RESUME = range(4)
_HEAD = struct.Struct("3I")
# The runner stops its own runaways. This is the net under that, long enough for a busy machine.
SILENCE_SECONDS = 30
_FUEL_IN_SILENCE = 300_000_000
# Requests are sent together only while they surely fit in the pipe, or both sides could block.
_REQUEST_WORDS = 512


class ThreadStart(NamedTuple):
    slot: int
    # Its place among the codes that `begin` was given.
    code: int
    node: tuple[int, int]
    noc: int
    own_arguments: Sequence[int]
    common_arguments: Sequence[int]
    # An index, an offset and a number of pages, for each buffer that differs on this node.
    rings: Sequence[int]


class Reply(NamedTuple):
    finished: bool
    records: bytes
    # The number of the tile that each transfer to or from a tensor names, as words.
    tiles: bytes


class Runner:
    """Starts on demand, and again after `close`. It loads libraries from its own folder."""

    def __init__(self, program: Path) -> None:
        self._program = program
        self._process: subprocess.Popen[bytes] | None = None
        self._outgoing = array("I")
        self._incoming = bytearray()
        self._poll = select.poll()
        self._silence = SILENCE_SECONDS

    def close(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()
        self._process = None
        self._incoming.clear()
        del self._outgoing[:]

    def begin(
        self,
        codes: Sequence[bytes],
        fuel: int,
        buffers: Mapping[int, tuple[PageForm, int]],
        chip: Chip,
    ) -> None:
        """Prepare for one kernel. `buffers` gives each index's form and number of pages."""
        if self._process is None or self._process.poll() is not None:
            self._spawn()
        for number, code in enumerate(codes):
            self._request(_LOAD, number, more=code)
        table = [0] * 3 * addresses.MAX_BUFFERS
        for index, (form, pages) in buffers.items():
            table[3 * index : 3 * index + 3] = (form.format.code, form.size, pages)
        self._silence = SILENCE_SECONDS * (1 + fuel // _FUEL_IN_SILENCE)
        self._request(_JOB, *divmod(fuel, 1 << 32), *chip.origin, chip.packet_bytes, *table)

    def start(self, starts: Sequence[ThreadStart], *, dry: bool = False) -> list[Reply]:
        replies: list[Reply] = []
        # The runner has read these before it writes anything.
        unanswered = len(self._outgoing)
        for sent, (slot, code, node, noc, own, common, rings) in enumerate(starts, 1):
            last = sent == len(starts) or len(self._outgoing) - unanswered > _REQUEST_WORDS
            command = _START | (addresses.FLUSH if last else 0)
            lists = (len(own), len(rings), *rings, *own, *common)
            self._request(command, slot, code, dry, *node, noc, *lists)
            if last:
                replies += self._exchange(sent - len(replies))
                unanswered = 0
        return replies

    def resume(self, loaded: Mapping[int, bytes]) -> list[Reply]:
        """For each slot whose thread stopped at a load, the bytes from that address on."""
        for sent, (slot, answer) in enumerate(loaded.items(), 1):
            command = _RESUME | addresses.FLUSH * (sent == len(loaded))
            self._request(command, slot, len(answer), more=answer + bytes(-len(answer) % 4))
        return self._exchange(len(loaded))

    def _spawn(self) -> None:
        self.close()
        # In a session of its own, so that Ctrl-C is not taken for a crash of the kernel.
        self._process = subprocess.Popen(
            [self._program],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._program.parent,
            start_new_session=True,
        )
        assert self._process.stdout
        self._poll = select.poll()
        self._poll.register(self._process.stdout, select.POLLIN)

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
                finished, words, tiles = _HEAD.unpack(
                    incoming[: _HEAD.size].ljust(_HEAD.size, b"\0")
                )
                middle = _HEAD.size + 4 * words
                if len(incoming) >= (end := middle + 4 * tiles):
                    parts = bytes(incoming[_HEAD.size : middle]), bytes(incoming[middle:end])
                    replies.append(Reply(bool(finished), *parts))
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
