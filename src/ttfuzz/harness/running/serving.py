"""Serves the launches of one of the program's processes."""

import functools
import json
import os
import select
import sys
import threading
import traceback
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import Any

from ttfuzz.harness.compilers.launches import launch_of
from ttfuzz.harness.compilers.metal import metal_headers
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import log_line
from ttfuzz.harness.metal.check import HeaderCheck
from ttfuzz.harness.running import journal
from ttfuzz.harness.running.keeping import keep
from ttfuzz.harness.running.options import Options
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.launches import Outcome
from ttfuzz.harness.targets.kernel.repeated_launches import Launches
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.header_notes import is_of_headers
from ttfuzz.oracles.observation import Place
from ttfuzz.oracles.run import EAGER_SEND
from ttfuzz.oracles.verdict import REPEATED, Judgement, Verdict, on_evidence


@dataclass
class Server:
    journal_path: Path
    options: Options
    simulator: Simulator = field(default_factory=Simulator)
    _is_judging = False
    _check_for = staticmethod(functools.cache(HeaderCheck))

    @functools.cached_property
    def _launches(self) -> Launches:
        return Launches(self.simulator)

    def serve(self, client: Connection) -> None:
        """Returns when the client has gone. If that is during a launch, the process ends."""
        watcher = threading.Thread(target=self._leave_with, args=(client,), daemon=True)
        watcher.start()
        try:
            while True:
                self._answer(client, json.loads(client.recv_bytes()))
        except (EOFError, ConnectionError):
            watcher.join()

    def _leave_with(self, client: Connection) -> None:
        poll = select.poll()
        poll.register(client, select.POLLRDHUP)
        poll.poll()
        if self._is_judging:
            os._exit(0)

    def _answer(self, client: Connection, request: dict[str, Any]) -> None:
        descriptor = recv_handle(client)
        self._is_judging = True
        try:
            outcome = self._outcome(client, request, descriptor)
        finally:
            self._is_judging = False
            os.close(descriptor)
        judgement = on_evidence(outcome.judgement)
        entry = journal.Entry(
            request["operation"],
            judgement.verdict,
            judgement.detail or judgement.evidence,
            judgement.blame,
            outcome.line,
            outcome.node,
            outcome.thread,
            request["test"],
            request["phases"],
            ran=outcome.has_values or judgement.verdict is not Verdict.UNSUPPORTED,
            finding=self._keep(outcome, judgement, request),
            warnings=[w for w in judgement.warnings if is_of_headers(w) or w == EAGER_SEND],
            bound=judgement.bound,
            is_repeat=judgement.symptom == REPEATED,
            chip=request["chip"],
        )
        journal.append(self.journal_path, entry)
        stops = not outcome.has_values or (entry.is_fault and self.options.raises)
        reply = {
            "has_values": outcome.has_values,
            "printed": outcome.printed,
            "error": "\n".join(entry.lines()) if stops else "",
            "is_unsupported": not entry.is_fault,
        }
        client.send_bytes(json.dumps(reply).encode())

    def _keep(self, outcome: Outcome, judgement: Judgement, request: dict[str, Any]) -> str | None:
        if outcome.kernel is None:
            return None
        try:
            place = outcome.line or request["operation"]
            return keep(self.options, outcome.kernel, judgement, place, request)
        except OSError as error:
            message = f"ttfuzz: cannot write to {self.options.folder}: {error}"
            print(log_line(message), file=sys.stderr)
            return None

    def _outcome(self, client: Connection, request: dict[str, Any], descriptor: int) -> Outcome:
        headers = metal_headers(request["tt_metal"], self.options.compiler)
        launch = launch_of(request, descriptor, headers.meanings)
        if isinstance(launch, CompileFailure):
            return _unsupported(launch.message)

        @functools.cache
        def lines_of(name: str) -> dict[str, str]:
            cpp = next((thread.cpp for thread in launch.kernel.threads if thread.name == name), "")
            client.send_bytes(json.dumps({"thread": name, "cpp": cpp}).encode())
            lines: dict[str, str] = json.loads(client.recv_bytes())
            return lines

        def source_of(place: Place) -> str | None:
            return lines_of(place.thread).get(str(place.line))

        try:
            check = self._check_for(headers)
            return self._launches.judge(
                replace(launch, source_of=source_of), check, request["chip"]
            )
        except (EOFError, ConnectionError):
            raise
        except (SetupError, OSError, MemoryError) as error:
            return _unsupported(str(error) or "ttfuzz ran out of memory")
        except Exception as error:
            traceback.print_exc()
            return _unsupported(f"a fault in ttfuzz, not in the compiler: {error!r}")


def _unsupported(cause: str) -> Outcome:
    return Outcome(Judgement(Verdict.UNSUPPORTED, cause, cause))
