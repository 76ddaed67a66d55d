"""The script handed to the compiler's interpreter: `start.py FILE SCRATCH`.

Loads this folder as a package with a name of its own, so that its modules cannot be mistaken for
those of a user's script, and runs FILE's `main` as part of that package.
"""

import gc
import importlib
import os
import shutil
import sys
from pathlib import Path
from types import ModuleType


def main() -> None:
    file, scratch = Path(sys.argv[1]), sys.argv[2]
    del sys.argv[1:]  # tt-lang reads compiler options from here.
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here.resolve()]
    package = sys.modules["ttfuzz_worker"] = ModuleType("ttfuzz_worker")
    package.__path__ = [str(here), str(file.parent)]
    processes = importlib.import_module("ttfuzz_worker.channel")
    try:
        channel = processes.take_standard_streams()
        os.chdir(scratch)
        gc.disable()  # Until the imports are done: collecting among them takes a second.
        os.environ["TMPDIR"] = scratch
        # tt-lang writes its C++ to /tmp/$USER, whatever TMPDIR says.
        os.environ["USER"] = "../" * len(Path(scratch).resolve().parts) + scratch.lstrip("/")
        importlib.import_module(f"ttfuzz_worker.{file.stem}").main(channel, Path(scratch))
    finally:
        # The harness may have been killed, and then nobody else will.
        shutil.rmtree(scratch, ignore_errors=True)
        processes.remove_openmp_file(os.getpid())
    os._exit(0)  # Unloading torch and ttnn takes a second.


if __name__ == "__main__":
    main()
