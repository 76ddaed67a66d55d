"""The nodes as the NoC sees them, and the streams that move data between them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.machine.buffers import Buffers, Processor
from ttfuzz.harness.simulator.machine.memory import Access
from ttfuzz.harness.simulator.noc.scratch import Scratch
from ttfuzz.harness.simulator.noc.semaphores import Semaphore, Signal, Traffic
from ttfuzz.harness.simulator.noc.tensors import Tensors
from ttfuzz.oracles.chips import Chip, Node
from ttfuzz.oracles.compilation import CompiledKernel, CompiledThread
from ttfuzz.oracles.observation import Fault


def _global_semaphores(kernel: CompiledKernel) -> range:
    end = addresses.GLOBAL_SEMAPHORE_BASE + addresses.SEMAPHORE_STRIDE * kernel.global_semaphores
    return range(addresses.GLOBAL_SEMAPHORE_BASE, end, addresses.SEMAPHORE_STRIDE)


class Core:
    """One node's L1."""

    def __init__(self, kernel: CompiledKernel, buffers: Buffers, kind: type[Semaphore]) -> None:
        self.node = node = buffers.node
        self.buffers = buffers
        self.scratch = Scratch(node, kernel.scratch_bytes)
        self.semaphores = {
            addresses.SEMAPHORE_BASE + addresses.SEMAPHORE_STRIDE * number: kind(
                f"semaphore {number} of node {node}"
            )
            for number in range(kernel.semaphores)
            if (number, node) not in kernel.absent_semaphores
        } | {
            address: kind(f"global semaphore {number} of node {node}")
            for number, address in enumerate(_global_semaphores(kernel))
        }


@dataclass(eq=False)
class Network:
    """All that a transfer can reach."""

    chip: Chip
    cores: dict[Node, Core]
    tensors: Tensors
    # Whether signals stay in `under_way` until the schedule delivers them.
    holds_signals: bool
    under_way: deque[Signal] = field(default_factory=deque)
    has_signalled: bool = False

    def send(self, signal: Signal) -> None:
        self.has_signalled = True
        if self.holds_signals:
            self.under_way.append(signal)
        else:
            signal.deliver()

    def deliver(self, chosen: Signal) -> None:
        """Signals on one channel to one node keep their order, so an older one may go first."""
        for signal in self.under_way:
            if signal is chosen or (
                signal.access.channel is chosen.access.channel
                and not signal.nodes.isdisjoint(chosen.nodes)
            ):
                self.under_way.remove(signal)
                signal.deliver()
                return


class Port:
    """One stream's use of one NoC: all that its barriers have yet to wait for.

    Posted traffic, and that of each transaction id, is counted in a port of its own.
    """

    def __init__(self, plain: Port | None = None, *, is_posted: bool = False) -> None:
        self.is_posted = is_posted
        # The others that a barrier with no id waits for.
        self.covered: list[Port] = []
        if plain and not is_posted:
            plain.covered.append(self)
        self.reads: list[Access] = []
        # A write has two ends. A flush frees its source; only the barrier proves its arrival.
        self.sources: list[Access] = []
        self.arrivals: list[tuple[Access, Core | None]] = []
        self.stores = Traffic([])
        self.increments = Traffic([])
        # Unicasts and multicasts travel on different virtual channels, and may pass each other.
        self.channels: tuple[object, object] = plain.channels if plain else (object(), object())
        self.end = "flush of posted writes" if is_posted else "write barrier"

    def start_read(self, stream: Processor) -> tuple[Access, Access]:
        """The request, and the response. Responses have no order, so each has its own channel."""
        both = (
            Access(stream, "the NoC read", "read barrier", self.channels[0]),
            Access(stream, "the NoC read", "read barrier", object()),
        )
        self.reads += both
        return both

    def start_source(self, stream: Processor) -> Access:
        access = Access(stream, "the NoC write's read of its source", self.end, self)
        self.sources.append(access)
        return access

    def start_arrival(self, stream: Processor, mode: int, target: Core | None) -> Access:
        channel = self.channels[mode != addresses.UNICAST]
        end = "signal behind it" if self.is_posted else "write barrier"
        access = Access(stream, "the NoC write", end, channel)
        self.arrivals.append((access, target))
        return access


class Mover(Processor):
    """A node's reader or its writer."""

    def __init__(self, network: Network, core: Core, thread: CompiledThread) -> None:
        super().__init__(core.buffers, thread, thread.role)
        self.network = network
        self.core = core
        self.ports: dict[int, Port] = {}
        # The tile that each of its transfers to or from a tensor names, or the stack of them.
        self.tiles: Iterator[Any] = iter(())
        # Whether it has sent an increment since it last waited for a barrier or a semaphore.
        self.owes_barrier = False
        # The answer to its last load, and what it saw last that was poison.
        self.loaded = b""
        self.loaded_poison: Callable[[], Fault] | None = None

    def port(self, noc: int) -> Port:
        port = self.ports.get(noc)
        if port is None:
            number = noc & 0xFF
            if number > 1:
                raise self.error("protocol", "bad-noc", f"uses NoC {number}")
            plain = None if noc == number else self.port(number)
            port = self.ports[noc] = Port(plain, is_posted=bool(noc & addresses.POSTED))
        return port

    def awaited_ports(self, noc: int) -> list[Port]:
        """Those that a barrier or a flush waits for."""
        if noc & addresses.ONE_TRANSACTION:
            return [self.port(noc ^ addresses.ONE_TRANSACTION)]
        port = self.port(noc)
        return [port, *port.covered]
