"""What this machine has and lacks for the kernel target. Installs and starts nothing of size."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass

from ttfuzz.harness.device import requirements
from ttfuzz.harness.toolchains.environments import cache_folder
from ttfuzz.harness.toolchains.toolchain import (
    DEFAULT_RELEASE,
    RELEASES,
    RUNTIME,
    Release,
    host_runs_releases,
    release_environment,
    release_named,
)

# To install the runtime and one release, with the installers' own caches.
_GIGABYTES = 4


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    # Whether `ttfuzz fuzz` with no options needs it.
    required: bool
    detail: str
    # What to do if it is not ok.
    remedy: str


def diagnose(compiler: str = DEFAULT_RELEASE) -> list[Check]:
    if not (release := release_named(compiler)):
        return [_host_compiler(), _device()]
    return [_host(), _host_compiler(), _cache(), _releases(), _device(), _sfpi(release)]


def _host() -> Check:
    detail = f"{platform.system()} on {platform.machine()}"
    remedy = (
        "tt-lang's releases need x86-64 Linux; elsewhere, give --compiler your own build folder."
    )
    return Check("host", host_runs_releases(), True, detail, remedy)


def _host_compiler() -> Check:
    remedy = "The simulator builds the emitted C++ with it: sudo apt-get install g++"
    if not (compiler := shutil.which("g++")):
        return Check("g++", False, True, "not on PATH", remedy)
    result = subprocess.run([compiler, "--version"], capture_output=True, text=True)
    said = (result.stdout or result.stderr).partition("\n")[0]
    return Check("g++", not result.returncode, True, said, remedy)


def _cache() -> Check:
    folder = cache_folder()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free = shutil.disk_usage(existing).free / 10**9
    writable = existing.is_dir() and os.access(existing, os.W_OK)
    ok = DEFAULT_RELEASE in _installed() or (writable and free >= _GIGABYTES)
    detail = f"{folder}, {f'{free:.0f} GB free' if writable else 'which cannot be written'}"
    remedy = f"Set TTFUZZ_CACHE to a folder that you can write, with {_GIGABYTES} GB free."
    return Check("cache", ok, True, detail, remedy)


def _installed() -> list[str]:
    return [r for r in RELEASES if RUNTIME.is_installed and release_environment(r).is_installed]


def _releases() -> Check:
    detail = ", ".join(installed := _installed()) or "no release is installed yet"
    remedy = "The first `ttfuzz fuzz` installs one, from conda-forge and PyPI."
    return Check("tt-lang", bool(installed), False, detail, remedy)


def _device() -> Check:
    problem = requirements.device_problem()
    present = os.environ.get("TT_METAL_SIMULATOR") or f"{requirements.device_count()} found"
    return Check("device", not problem, False, problem or present, requirements.DEVICE_REMEDY)


def _sfpi(release: Release) -> Check:
    found = requirements.find_sfpi(root := requirements.runtime_root_of(release))
    detail = str(found) if found else "the RISC-V compiler for --backend device is not installed"
    remedy = requirements.sfpi_remedy(release_environment(DEFAULT_RELEASE).path / "python", root)
    return Check("sfpi", bool(found), False, detail, remedy)
