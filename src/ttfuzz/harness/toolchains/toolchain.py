"""From a compiler's name to a Python interpreter that can import `ttl`."""

import os
import platform
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import shell_line
from ttfuzz.harness.toolchains import builds
from ttfuzz.harness.toolchains.environments import Environment, Progress

RELEASES = (
    *("1.0.1", "1.0.2", "1.0.3", "1.0.4", "1.0.6"),
    *("1.1.0", "1.1.1", "1.1.3", "1.1.5", "1.1.6"),
)
DEFAULT_RELEASE = "1.1.6"
_RELEASE_NAME = re.compile(
    r"(?P<release>[\d.]+)(\+ttnn(?P<ttnn>\d+\.\d+)(?P<patch>\.\d+)?(?P<tag>(rc|\.post|\.dev)\d+)?)?",
    re.ASCII,
)

_WHEEL_OPTIONS = (
    *("--no-deps", "--only-binary", ":all:"),
    *("--python-version", "3.12", "--python-platform", "x86_64-manylinux_2_38"),
)
# One runtime serves every release. Wheels from 1.1.3 need glibc 2.38, newer than Debian 12's and
# Ubuntu 22.04's, so it brings its own; and older ttnn cannot make a host tensor without a chip.
RUNTIME = Environment(
    "tt-lang-runtime",
    conda=(
        "python=3.12",
        "pytorch-cpu=2.13.0",
        "numpy=1.26.4",
        "sysroot_linux-64=2.39",
        "libstdcxx>=14",
        "libgcc>=14",
    ),
    pypi=tuple(
        Path(__file__).with_name("runtime-requirements.txt").read_text(encoding="utf-8").split()
    ),
    pypi_options=_WHEEL_OPTIONS,
)
DEFAULT_TTNN = dict(each.split("==") for each in RUNTIME.pypi)["ttnn"]
# For `ttfuzz run`, in a Python that has no pytest. tt-lang's own tests use the last two plugins.
PYTEST = Environment(
    "pytest",
    pypi=(
        *("pytest==9.2.0", "pytest-xdist==3.9.0", "execnet==2.1.2", "iniconfig==2.3.1"),
        *("pluggy==1.7.0", "pygments==2.21.1", "packaging==26.4"),
        *("pytest-timeout==2.4.0", "pytest-order==1.5.0"),
    ),
    pypi_options=("--no-deps", "--only-binary", ":all:"),
)


@dataclass(frozen=True)
class Release:
    """A published tt-lang, and the published ttnn that it runs beside."""

    version: str
    ttnn: str = DEFAULT_TTNN

    @property
    def ttnn_environment(self) -> Environment:
        if self.ttnn == DEFAULT_TTNN:
            return RUNTIME
        wheel = f"ttnn=={self.ttnn}"
        return Environment(f"ttnn-{self.ttnn}", (), (wheel,), _WHEEL_OPTIONS, within=RUNTIME)


def release_named(spec: str) -> Release | None:
    """`1.1.6` or `1.1.6+ttnn0.81.1`. None for any other name, which may be a path."""
    if not (name := _RELEASE_NAME.fullmatch(spec)) or name["release"] not in RELEASES:
        return None
    ttnn = name["ttnn"] and f"{name['ttnn']}{name['patch'] or '.0'}{name['tag'] or ''}"
    return Release(name["release"], ttnn or DEFAULT_TTNN)


def with_ttnn(version: str, ttnn: str | None) -> str:
    """A compiler's version as it is shown. For a release, that is also its name."""
    return version if ttnn in (None, DEFAULT_TTNN) else f"{version}+ttnn{ttnn}"


@dataclass(frozen=True)
class Toolchain:
    # As the user named it: a release, or a path.
    spec: str
    # An executable that takes Python's arguments; a user can run a reproducer with it.
    python: Path
    # The file that `python` sources first, if this is a build.
    activate: Path | None = None

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """For its processes. Only a bare interpreter may rely on what the caller has sourced."""
        stands_alone = self.activate or release_named(self.spec)
        return builds.without_sourced_builds(variables) if stands_alone else dict(variables)

    def by_hand(self, *arguments: str) -> str:
        """The command for a user's shell that runs this Python."""
        if self.activate:
            return builds.by_hand(self.activate, *arguments)
        return shell_line(self.python, *arguments)


def release_environment(release: str) -> Environment:
    # The wrapper names the runtime's folder, so a new runtime needs a new folder here too.
    runtime = RUNTIME.path.name.rpartition("-")[2]
    return Environment(
        f"tt-lang-{release}-{runtime}", pypi=(f"tt-lang=={release}",), pypi_options=_WHEEL_OPTIONS
    )


def host_runs_releases() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")


def resolve(spec: str, progress: Progress) -> Toolchain:
    """Install a release on first use, or take the path of a build or of an interpreter."""
    if not (release := release_named(spec)):
        if activate := builds.activate_file(Path(spec).expanduser().absolute()):
            return Toolchain(spec, builds.interpreter(activate), activate)
        return Toolchain(spec, _interpreter(spec))
    if not host_runs_releases():
        raise SetupError(
            "tt-lang's releases run on x86-64 Linux only. Give --compiler your own build folder."
        )
    RUNTIME.install(progress)
    ttnn, own = release.ttnn_environment, release_environment(release.version)
    ttnn.install(progress)
    folder = own.install(progress, partial(_write_wrapper, [own]))
    if ttnn is not RUNTIME:
        pair = Environment(own.path.name, within=ttnn)
        folder = pair.install(lambda _: None, partial(_write_wrapper, [own, ttnn]))
    return Toolchain(spec, folder / "python")


def _interpreter(spec: str) -> Path:
    # Links are not followed: a virtual environment's interpreter is one.
    path = Path(shutil.which(spec) or spec).expanduser().absolute()
    if not path.exists():
        if activate := builds.activate_file(path.parent.parent):
            raise SetupError(f"there is no {spec}: name that build by its file {activate}")
        raise SetupError(
            f"unknown compiler {spec!r}: give a tt-lang release ({', '.join(RELEASES)}), "
            f"a release with another ttnn ({DEFAULT_RELEASE}+ttnn0.81.1), "
            "a build folder, its env/activate, or a Python interpreter that can import ttl"
        )
    if path.is_dir():
        raise SetupError(
            f"{spec} is a folder with no env/activate or build/env/activate, which CMake writes "
            f"into a build. For a virtual environment, give its interpreter: {path}/bin/python"
        )
    if not os.access(path, os.X_OK):
        raise SetupError(f"{spec} is not executable: give a build's env/activate, or a Python")
    return path


def _write_wrapper(first: list[Environment], folder: Path) -> None:
    glibc = RUNTIME.path / "x86_64-conda-linux-gnu/sysroot/lib64"
    packages = ":".join(str(each.site) for each in (*first, RUNTIME))
    command = [
        str(glibc / "ld-linux-x86-64.so.2"),
        *("--library-path", f"{glibc}:{RUNTIME.path / 'lib'}"),
        str(RUNTIME.path / "bin/python3.12"),
    ]
    wrapper = folder / "python"
    wrapper.write_text(
        "#!/bin/sh\n"
        "unset PYTHONHOME\n"
        "export PYTHONNOUSERSITE=1\n"
        f'export PYTHONPATH={shlex.quote(packages)}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        f'exec {shlex.join(command)} "$@"\n',
        encoding="utf-8",
    )
    wrapper.chmod(0o755)
