"""tt-lang 1.1.6, patched as it is imported to act as we read that main does. It is not main.

Each public module here is one way in which main differs. Its `install()` runs in the compiler's own
interpreter, just after `import ttl`, so only that function may import ttl or ttnn. A module's
wrong variants are named in its `WRONG`, and it asks `is_wrong(name)` at each use.
"""

import importlib
import os
import pkgutil
import shlex
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace

ALL = tuple(way.name for way in pkgutil.iter_modules(__path__) if not way.name.startswith("_"))
# It names a file, so that one warm compiler can try every variant.
_SWITCH = "IMITATION_SWITCH"


class Imitation:
    """`python` is an executable in `folder`, which stands for the release's own."""

    def __init__(self, release_python, folder, ways=ALL):
        self.python, self._switch, self._ways = folder / "python", folder / "wrong", ways
        (folder / "sitecustomize.py").write_text(f"import ways\nways.on_import({ways!r})\n")
        search_path = f"{folder}:{Path(__file__).resolve().parents[1]}"
        self.python.write_text(
            "#!/bin/sh\n"
            f"export PYTHONPATH={shlex.quote(search_path)}\n"
            f"export {_SWITCH}={shlex.quote(str(self._switch))}\n"
            f'exec {shlex.quote(str(release_python))} "$@"\n'
        )
        self.python.chmod(0o755)
        self.go_wrong(None)

    def go_wrong(self, variant):
        """Holds from the next compilation on. None makes the compiler right again."""
        known = [name for way in self._ways for name in getattr(_module(way), "WRONG", ())]
        assert variant is None or variant in known, f"{variant} is not among {known}"
        self._switch.write_text(variant or "")


def is_wrong(variant):
    return Path(os.environ[_SWITCH]).read_text() == variant


def on_import(ways):
    def find_spec(name, path, target=None):
        if name != "ttl" or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            for way in ways:
                _module(way).install()

        spec.loader.exec_module = execute_and_patch
        return spec

    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))


def _module(way):
    return importlib.import_module(f"{__name__}.{way}")
