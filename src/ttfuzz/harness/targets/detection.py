"""Which target a user's file is for."""

from collections.abc import Sequence
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.settings import BUILT_IN_TARGETS, DEFAULT_TARGET
from ttfuzz.harness.targets import registry


def target_of(paths: Sequence[Path], named: str | None = None) -> str:
    """The target that the user named, or else the built-in one that the files belong to."""
    for path in paths if named == DEFAULT_TARGET else ():
        if path.suffix.lower() in (".mlir", ".ll"):
            raise SetupError(f"{path} is not a Python script, and the {named} target runs those.")
    if named:
        return named
    names = {_target_of(path) for path in paths}
    if len(names) > 1:
        listed = " and ".join(sorted(names))
        raise SetupError(f"These files are for different targets, {listed}: check them apart.")
    return names.pop()


def _target_of(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in (".py", ".ll"):
        return "ordering" if suffix == ".ll" else DEFAULT_TARGET
    if suffix != ".mlir":
        raise SetupError(
            f"Name the --target of {path}, since its name does not end in .py, .mlir or .ll. "
            f"With --target {DEFAULT_TARGET} it is executed as Python."
        )
    from ttfuzz.harness.targets.mlir.base import read_source
    from ttfuzz.reference.mlir.ir import TooLarge

    reasons = []
    for name in sorted(BUILT_IN_TARGETS.keys() - {DEFAULT_TARGET}, reverse=True):
        try:
            registry.load(name).loads(read_source(path))
        except TooLarge as error:
            raise SetupError(f"{path} is past a limit: {error}.") from error
        except ValueError as error:
            reasons.append(f"  as {name}: {error}")
        else:
            return name
    raise SetupError(f"Name the --target of {path}. It cannot be read", *reasons)
