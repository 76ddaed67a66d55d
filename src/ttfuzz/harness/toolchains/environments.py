"""Pinned conda-forge and PyPI packages, installed into a folder of the user's cache.

A folder counts as installed only once its marker file exists, and the marker is written last,
under a lock. So an interrupted installation starts again, and of two runs one waits for the other.
"""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import filelock
import platformdirs

from ttfuzz.harness.errors import SetupError

# Told a line of text whenever a long set-up takes another step.
Progress: TypeAlias = Callable[[str], None]

# Part of every folder's name: raise it when the same packages are to be laid out differently.
LAYOUT_VERSION = 1
_MARKER = ".installed"


def cache_folder() -> Path:
    if chosen := os.environ.get("TTFUZZ_CACHE"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("ttfuzz")


def _downloads(installer: str) -> Path:
    """The installers would otherwise keep gigabytes in caches of their own."""
    return cache_folder() / "downloads" / installer


@dataclass(frozen=True)
class Environment:
    """Conda packages go into `path` itself, and PyPI packages into `site`, for a PYTHONPATH."""

    name: str
    conda: tuple[str, ...] = ()
    pypi: tuple[str, ...] = ()
    # Further arguments of `uv pip install`, such as --no-deps or --python-version.
    pypi_options: tuple[str, ...] = ()
    # The one that it adds to, and in whose folder it lies.
    within: "Environment | None" = None

    @property
    def path(self) -> Path:
        recipe = repr((LAYOUT_VERSION, self.conda, self.pypi, self.pypi_options))
        folder = self.within.path if self.within else cache_folder()
        return folder / f"{self.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"

    @property
    def site(self) -> Path:
        return self.path / "site"

    @property
    def is_installed(self) -> bool:
        return (self.path / _MARKER).exists()

    def install(self, progress: Progress, finish: Callable[[Path], None] | None = None) -> Path:
        """Install unless that is done, and return `path`. `finish` runs as the last step."""
        if self.is_installed:
            return self.path
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # A lock cannot safely be deleted, so a name that may not exist gets none of its own.
            lock = filelock.FileLock(f"{(self.within or self).path}.lock")
            try:
                held = lock.acquire(blocking=False)
            except filelock.Timeout:
                progress(f"{self.name}: waiting for another run to install it")
                held = lock.acquire()
            with held:
                if not self.is_installed:
                    self._install_afresh(progress, finish)
        except OSError as error:
            raise SetupError(
                f"cannot install {self.name} into {self.path}: {error}. "
                "Set TTFUZZ_CACHE to use another folder."
            ) from error
        return self.path

    def _install_afresh(self, progress: Progress, finish: Callable[[Path], None] | None) -> None:
        # Conda packages record their prefix, so they cannot be staged elsewhere and renamed.
        if self.path.exists():
            shutil.rmtree(self.path)
        self.path.mkdir()
        progress(f"{self.name}: installing into {self.path}")
        try:
            if self.conda:
                self._install_conda(progress)
            if self.pypi:
                self._install_pypi(progress)
        except SetupError:
            shutil.rmtree(self.path)
            raise
        if finish:
            finish(self.path)
        (self.path / _MARKER).touch()
        progress(f"{self.name}: installed")

    def _install_conda(self, progress: Progress) -> None:
        import rattler  # Slow to import, and needed on first use only.

        async def solve_and_install() -> None:
            progress(f"{self.name}: resolving conda-forge packages")
            records = await rattler.solve(
                ["conda-forge"],
                self.conda,
                gateway=rattler.Gateway(cache_dir=_downloads("conda-index")),
                virtual_packages=rattler.VirtualPackage.detect(cache_dir=_downloads("conda-index")),
            )
            megabytes = sum(record.size or 0 for record in records) // 10**6
            progress(f"{self.name}: fetching {len(records)} conda-forge packages ({megabytes} MB)")
            await rattler.install(
                records, self.path, cache_dir=_downloads("conda"), show_progress=False
            )

        try:
            asyncio.run(solve_and_install())
        except Exception as error:  # Rattler's exceptions share no narrower base.
            raise SetupError(f"cannot install {self.name} from conda-forge: {error}") from error

    def _install_pypi(self, progress: Progress) -> None:
        from uv import find_uv_bin

        others = f" and {len(self.pypi) - 1} more" if len(self.pypi) > 1 else ""
        progress(f"{self.name}: fetching {self.pypi[0]}{others} from PyPI")
        command = [find_uv_bin(), "pip", "install", "--quiet", "--system-certs"]
        command += ["--python", sys.executable, "--target", str(self.site)]
        command += ["--cache-dir", str(_downloads("uv"))]
        # Run in the new folder, so that the uv settings of the user's project do not apply.
        result = subprocess.run(
            [*command, *self.pypi_options, *self.pypi],
            cwd=self.path,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            said = result.stderr.strip().splitlines()
            raise SetupError(f"cannot install {self.name} from PyPI:", *said)
