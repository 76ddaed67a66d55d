"""What `--backend device` needs of the machine, judged without opening a device."""

import os
import shlex
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.toolchains.toolchain import Release, Toolchain, release_named

DEVICE_REMEDY = (
    "For a chip, install Tenstorrent's tt-kmd driver. For ttsim, set TT_METAL_SIMULATOR to its "
    "library, with soc_descriptor.yaml beside it. docs/programs.md has the steps."
)
DEVICE_FILES = Path("/dev/tenstorrent")
# Where tt-metal looks for sfpi after its own runtime folder.
SYSTEM_SFPI = Path("/opt/tenstorrent/sfpi")


def simulator() -> Path | None:
    library = os.environ.get("TT_METAL_SIMULATOR")
    return Path(library).absolute() if library else None


def device_count() -> int:
    """Chips that the driver exposes. ttsim counts as one, though each process gets its own."""
    return 1 if simulator() else len(list(DEVICE_FILES.glob("[0-9]*")))


def device_problem() -> str:
    if not (library := simulator()):
        return "" if device_count() else "no Tenstorrent device, and TT_METAL_SIMULATOR is not set"
    if not library.is_file():
        return f"TT_METAL_SIMULATOR names {library}, which is not a file"
    if not library.with_name("soc_descriptor.yaml").is_file():
        return f"there is no soc_descriptor.yaml beside {library}"
    return ""


def runtime_root_of(release: Release) -> Path:
    return Path(os.environ.get("TT_METAL_RUNTIME_ROOT", release.ttnn_environment.site / "ttnn"))


def find_sfpi(runtime_root: Path) -> Path | None:
    return next((p for p in (runtime_root / "runtime/sfpi", SYSTEM_SFPI) if p.is_dir()), None)


def sfpi_remedy(python: Path, runtime_root: Path) -> str:
    return (
        f"Run `{shlex.quote(str(python))} -m ttl._setup.sfpi` (tt-lang-setup-sfpi, from 1.1.3), "
        f"which downloads it from GitHub, or unpack it into {runtime_root / 'runtime/sfpi'}."
    )


def require_sfpi(toolchain: Toolchain, runtime_root: Path) -> None:
    if not find_sfpi(runtime_root):
        remedy = sfpi_remedy(toolchain.python, runtime_root)
        raise SetupError(f"sfpi, the RISC-V compiler, is not installed. {remedy}")


def require_device(toolchain: Toolchain) -> None:
    """Raise SetupError, at once, for whatever can be seen to be missing."""
    if problem := device_problem():
        raise SetupError(f"{problem}. {DEVICE_REMEDY}")
    # Only its own interpreter knows where a maintainer's build keeps ttnn.
    if release := release_named(toolchain.spec):
        require_sfpi(toolchain, runtime_root_of(release))


def environment() -> dict[str, str]:
    """The worker runs in another folder, and ttsim needs two settings that are easy to forget."""
    paths = ("TT_METAL_SIMULATOR", "TT_METAL_RUNTIME_ROOT")
    chosen = {name: str(Path(os.environ[name]).absolute()) for name in paths if os.getenv(name)}
    if simulator():
        for name in ("TT_METAL_SLOW_DISPATCH_MODE", "TT_METAL_DISABLE_SFPLOADMACRO"):
            chosen[name] = os.environ.get(name, "1")
    return chosen
