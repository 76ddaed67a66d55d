"""Builds a thread as tt-metal would, inside its processor's firmware, but only for its syntax.

The search path and the defines are those of tt-metal's jit_build/build.cpp and llrt/hal/tt-1xx.
All lies in a folder of this process's own, so no damage to a cache can fail a kernel.
"""

import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from shutil import copytree
from typing import NamedTuple

from ttfuzz.harness.compilers.metal import MetalHeaders
from ttfuzz.harness.metal import sources
from ttfuzz.harness.simulator.host.build import run_tool
from ttfuzz.oracles.chips import CHIPS, Arch

# The file that tt-metal's firmware includes to get the kernel.
KERNEL = "kernel_includes.hpp"
PROCESSORS = {"writer": ("brisc",), "reader": ("ncrisc",), "compute": ("unpack", "math", "pack")}
_NUMBERED = [name for names in PROCESSORS.values() for name in names]
_STAND_INS = Path(__file__).with_name("stand_ins")
_SEARCHED = """
    .. . hw/inc tt-llk/common tt-llk/tools/include hostdevcommon/api api hw/inc/internal
    hw/ckernels/{chip}/metal/common hw/ckernels/{chip}/metal/llk_io hw/inc/internal/tt-1xx
    hw/inc/internal/tt-1xx/{arch} hw/inc/internal/tt-1xx/{arch}/{chip}_defines
    hw/inc/internal/tt-1xx/{arch}/noc hw/firmware/src/tt-1xx
    tt-llk/tt_llk_{chip}/common/inc tt-llk/tt_llk_{chip}/llk_lib tt-llk/tt_llk_{chip}/llk_lib/hal
    third_party/tt_llk/common third_party/tt_llk/tt_llk_{chip}/common/inc
    third_party/tt_llk/tt_llk_{chip}/llk_lib
"""
_SEARCHED_IN_COMPUTE = "hw/ckernels/{chip}/metal/llk_api hw/ckernels/{chip}/metal/llk_api/llk_sfpu"
_DEFINES = """
    TENSIX_FIRMWARE KERNEL_BUILD LOCAL_MEM_EN=0 PROGRAMMABLE_CORE_TYPE=0 DISPATCH_MESSAGE_ADDR=0
    NUM_DRAM_BANKS=8 LOG_BASE_2_OF_NUM_DRAM_BANKS=3 NUM_L1_BANKS=64 LOG_BASE_2_OF_NUM_L1_BANKS=6
    PCIE_NOC_X=0 PCIE_NOC_Y=3
"""
_FLAGS = (
    *("-m32", "-std=gnu++17", "-nostdinc", "-fno-exceptions", "-fno-rtti", "-H"),
    # The host's own macros, which the chip lacks: a long thread has a variable `i386`.
    *("-Ui386", "-Ulinux", "-Uunix"),
    *("-Dconsteval=constexpr", "-Dconstinit=", "-Wno-attributes", "-Wno-return-type"),
    *("-Werror=narrowing", "-fdiagnostics-plain-output", "-ftrack-macro-expansion=0"),
)
# As an accessor's word, each says that its tensor is interleaved in DRAM.
_ANY_ARGUMENTS = (2,) * 1024
# Precompiling what comes before the kernel costs as much as it saves in this many builds.
_BUILDS_BEFORE_PRECOMPILING = 3
_OPENED = re.compile(r"^(\.+) (.*)\n", re.MULTILINE)


class Build(NamedTuple):
    """How a thread is built."""

    arch: Arch
    processor: str
    fp32_dest: bool = False
    full_sync: bool = False
    compile_args: tuple[int, ...] = _ANY_ARGUMENTS


class Result(NamedTuple):
    has_failed: bool
    diagnostics: str
    # Each of tt-metal's files that the kernel opened, with all that this opened in turn.
    opened: dict[str, set[str]]


class FrontEnd:
    def __init__(self, headers: MetalHeaders) -> None:
        self._headers = headers
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._words: dict[str, frozenset[str]] = {}
        self._builds = Counter[tuple[Arch, str]]()
        # What the firmware opens before the kernel, as depths and files.
        self._before: dict[tuple[Arch, str], list[tuple[int, str]]] = {}

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """All but our own files that decides an answer."""
        return self._headers.digest, self._description

    def build(self, text: str, how: Build) -> Result:
        (self._folder / KERNEL).write_text(text, errors="replace")
        key, name = how[:2], how.processor
        firmware = f"{name if name.endswith('risc') else 'trisc'}k.cc"
        # The headers that are precompiled name neither of the first two.
        source = (
            f"#define TTFUZZ_FP32_DEST {how.fp32_dest:d}\n"
            f"#define TTFUZZ_FULL_SYNC {how.full_sync:d}\n"
            f'#include "{firmware}"\n'
        )
        flags = ["-fsyntax-only", *self._precompiled(how), "-xc++", "-"]
        has_failed, said = self._gxx(how, flags, source)
        tree = [(len(dots), os.path.normpath(path)) for dots, path in _OPENED.findall(said)]
        at = next((at for at, (_, path) in enumerate(tree) if path == KERNEL), len(tree))
        if not has_failed:
            self._before.setdefault(key, tree[:at])
        own = _beneath(tree, at)
        opened = {
            path: {path, *(each for _, each in _beneath(own, at))}
            for at, (_, path) in enumerate(own)
            if path.startswith("tt_metal/")
        }
        return Result(has_failed, _OPENED.sub("", said), opened)

    def words(self, file: str) -> frozenset[str]:
        if file not in self._words:
            self._words[file] = sources.outer_words(self._texts.get(file, ""))
        return self._words[file]

    def firmware_words(self, how: Build) -> frozenset[str]:
        """Those that every kernel of this processor sees. It must have built one."""
        return frozenset[str]().union(*(self.words(path) for _, path in self._before[how[:2]]))

    def declaring(self, name: str) -> list[str]:
        """The files that seem to declare a name, with those of the kernels' own interface first."""
        pattern = re.compile(rf"[\w*&]\s+{name}\(|(?:define|class|struct|enum|using) {name}\b(?!;)")
        found = [f for f, text in self._texts.items() if name in text and pattern.search(text)]
        found = [file for file in found if name in self.words(file)]
        return sorted(found, key=lambda file: ("hw/inc/api/" not in file, file.count("/"), file))

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {name: data.decode(errors="replace") for name, data in self._headers.files().items()}

    @cached_property
    def _folder(self) -> Path:
        self._temporary = tempfile.TemporaryDirectory(prefix="ttfuzz-metal-")
        folder = Path(self._temporary.name)
        copytree(_STAND_INS, folder / "stand_ins")
        for name, text in self._texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(sources.without_sfpi(text, name), encoding="utf-8")
        return folder

    @cached_property
    def _description(self) -> str:
        """g++'s version and its own search path."""
        command, variables = ["g++", "-v", "-E", "-xc++", os.devnull], os.environ | {"LC_ALL": "C"}
        return subprocess.run(command, capture_output=True, text=True, env=variables).stderr

    def _precompiled(self, how: Build) -> list[str]:
        key, name = how[:2], f"{how.arch}_{how.processor}.h"
        if key not in self._before or how.compile_args is not _ANY_ARGUMENTS:
            return []
        self._builds[key] += 1
        if self._builds[key] == _BUILDS_BEFORE_PRECOMPILING:
            lines = (f'#include "{path}"\n' for path in _complete(self._before[key]))
            (self._folder / name).write_text("".join(lines))
            self._gxx(how, ["-xc++-header", name, "-o", f"{name}.gch"])
        return ["-include", name] if (self._folder / f"{name}.gch").exists() else []

    def _gxx(self, how: Build, flags: Sequence[str], source: str = "") -> tuple[bool, str]:
        number, name = _NUMBERED.index(how.processor), how.processor.upper()
        defines = [*_DEFINES.split(), f"ARCH_{how.arch.upper()}", f"PROCESSOR_INDEX={number}"]
        defines.append(f"KERNEL_COMPILE_TIME_ARGS={','.join(map(str, how.compile_args))}")
        searched = _SEARCHED
        if how.processor in PROCESSORS["compute"]:
            defines += f"UCK_CHLKC_{name}", f"COMPILE_FOR_TRISC={number - 2}"
            searched += _SEARCHED_IN_COMPUTE
        else:
            defines += f"COMPILE_FOR_{name}", f"NOC_INDEX={1 - number}", "NOC_MODE=0"
        folders = searched.format(arch=how.arch, chip=CHIPS[how.arch].name).split()
        # The host's own libraries, since few hosts have any for 32 bits.
        system = re.findall(r"^ (/\S+)$", self._description, re.MULTILINE)
        command = ["g++", *_FLAGS, "-I.", "-Istand_ins", *(f"-Itt_metal/{f}" for f in folders)]
        command += (*(f"-isystem{f}" for f in system), *(f"-D{each}" for each in defines), *flags)
        # What was not copied, such as ttnn's own library for kernels, is there all the same.
        command += (
            f"-idirafter{self._headers.root}/{f}" for f in (".", "ttnn", "ttnn/cpp", "tt_metal")
        )
        return run_tool(command, self._folder, source)


def _beneath(tree: Sequence[tuple[int, str]], at: int) -> Sequence[tuple[int, str]]:
    ends = (end for end in range(at + 1, len(tree)) if tree[end][0] <= tree[at][0])
    return tree[at + 1 : next(ends, len(tree))]


def _complete(tree: Sequence[tuple[int, str]]) -> Iterator[str]:
    """The outermost files that end before the kernel, up to the one that depends on its launch."""
    at = 0
    while at < len(tree) and not tree[at][1].endswith("chlkc_descriptors.h"):
        inside = len(_beneath(tree, at))
        if at + inside + 1 < len(tree):
            yield tree[at][1]
            at += inside
        at += 1
