"""A helper process with a scratch folder, which is ended along with all that it started."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

# Threads gain nothing on tensors this small, and a process that has them cannot fork safely.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def run_shell(command: str, folder: Path, variables: Mapping[str, str], log: BinaryIO) -> int:
    """Its exit status. However we end, it ends too, with all that it started."""
    # The first shell's input closes when we die, and it then kills its own group.
    lifeline = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec sh -c "$1" </dev/null 3<&-'
    with subprocess.Popen(
        ["sh", "-c", lifeline, "sh", command],
        cwd=folder,
        env=variables,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        start_new_session=True,
    ) as process:
        return process.wait()


class Helper:
    def __init__(self, command: Sequence[object], within: Path | None = None, **how: Any) -> None:
        """Its last argument is the scratch folder, made `within` another. `how` is for `Popen`."""
        self.scratch = Path(tempfile.mkdtemp(prefix="ttfuzz-", dir=within)).absolute()
        words, log = [*map(str, command), str(self.scratch)], self.scratch / "stderr"
        try:
            with log.open("ab") as file:
                # Stays readable after a process that fails has removed its folder.
                self._log = log.open(encoding="utf-8", errors="replace")
                how.setdefault("stdout", file)
                # Ctrl-C is ours to handle: in a compiler it would read as an abort.
                self.process = subprocess.Popen(words, stderr=file, start_new_session=True, **how)
        except OSError:
            shutil.rmtree(self.scratch)
            raise

    def stderr(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def end(self, patience: float) -> str:
        """It has so many seconds to leave by itself. Returns all that it said."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(max(patience, 0))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)
        with self._log, self.process:  # Leaving the process closes its pipes.
            return self.stderr()
