"""Python imports this at start-up. It costs nothing until ttnn, ttl or pytest is imported."""

import gc
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

# pathlib would double the time that Python takes to start.
_HERE = os.path.dirname(__file__)  # noqa: PTH120
_WORKER = os.path.normpath(f"{_HERE}/../..")
_ADAPTERS = {
    "ttnn": ("standin", "install_for_programs"),
    "ttl": ("program.calls", "install"),
    "pytest": ("program.expecting", "install"),
}


def _adapt(name: str) -> None:
    # For its own Python simulator, tt-lang can be loaded without the compiler.
    if name not in _ADAPTERS or (name == "ttl" and not hasattr(sys.modules[name], "operation")):
        return
    if "ttfuzz_worker" not in sys.modules:
        package = sys.modules["ttfuzz_worker"] = ModuleType("ttfuzz_worker")
        package.__path__ = [_WORKER]
    module, function = _ADAPTERS.pop(name)
    getattr(importlib.import_module(f"ttfuzz_worker.{module}"), function)()
    if name == "ttnn":
        importlib.import_module("ttfuzz_worker.program.launching").install()


class _Finder:
    """Lets the other finders find a package, and adapts it once it has loaded."""

    def __init__(self) -> None:
        # The compiler under test is the one that was named, even if the program puts another
        # first: pytest's settings in a checkout of tt-lang do, with its unbuilt sources.
        self._first_path = list(sys.path)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _ADAPTERS and name != "torch":
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        paths = (self._first_path, path) if name == "ttl" else (path,)
        specs = (finder.find_spec(name, at, target) for at in paths for finder in others)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                # Collecting among the objects of these imports takes a second, and again at exit.
                was_collecting = gc.isenabled()
                gc.disable()
                try:
                    execute(module)
                    _adapt(name)
                finally:
                    if was_collecting:
                        gc.freeze()
                        gc.enable()

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def _run_the_hidden_hook() -> None:
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


def _start() -> None:
    sys.path.remove(_HERE)
    sys.executable = f"{os.environ['TTFUZZ_RUN']}/bin/python"
    if not find_spec("pytest"):
        sys.path.append(os.environ["TTFUZZ_RUN_TOOLS"])
    try:
        _run_the_hidden_hook()
    finally:
        # In front of any finder that the other hook added, and after anything that it imported.
        sys.meta_path.insert(0, _Finder())
        for name in [name for name in _ADAPTERS if name in sys.modules]:
            _adapt(name)


if __name__ == "sitecustomize" and "TTFUZZ_RUN" in os.environ:
    _start()
