"""Which tt-metal a compiler's kernels are built against."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ttfuzz.harness.compilers.worker.channel import Message
from ttfuzz.harness.toolchains.toolchain import DEFAULT_TTNN, RUNTIME, release_named
from ttfuzz.oracles.compilation import Metal

# Under tt_metal, all that a kernel's build reads. The rest is the host's, or another chip's.
_FOLDERS = ("hw", "tt-llk", "third_party/tt_llk", "api", "hostdevcommon", "tools", "fabric")
_SKIPPED = ("tests", "docs", "quasar", "tt_llk_quasar", "tt-2xx", ".git")
_SUFFIXES = (".h", ".hpp", ".inl", ".inc", ".cc")
# A field of `Metal`, its header, and the word there that shows it.
_SIGNS = (
    ("roots_in_asin", "eltwise_unary/trigonometry.h", b"asin_acos_init"),
    ("reduce_takes_dst_width", "reduce.h", b"is_fp32_dest_acc_en"),
)


@dataclass(frozen=True)
class MetalHeaders:
    # The folder that holds tt_metal, or else the reason that there is none.
    root: Path | None
    why_unchecked: str = ""

    @cached_property
    def name(self) -> str:
        """For messages: the wheel, or else the folder."""
        wheels = self.root.parent.glob(f"{self.root.name}-*.dist-info") if self.root else ()
        return next((wheel.stem.replace("-", " ") for wheel in wheels), str(self.root))

    @property
    def meanings(self) -> Metal:
        """A header that is not found changes no meaning."""
        return _meanings(self.root / "tt_metal/hw/inc/api/compute") if self.root else Metal()

    def files(self) -> dict[str, bytes]:
        """By their path from the root."""
        found = {}
        for folder in _FOLDERS if self.root else ():
            for parent, folders, names in os.walk(
                f"{self.root}/tt_metal/{folder}", followlinks=True
            ):
                folders[:] = sorted(name for name in folders if name not in _SKIPPED)
                for path in (Path(parent, n) for n in sorted(names) if n.endswith(_SUFFIXES)):
                    if os.access(path, os.R_OK):
                        found[str(path).removeprefix(f"{self.root}/")] = path.read_bytes()
        return found

    @cached_property
    def digest(self) -> str:
        hashed = hashlib.sha256(self.why_unchecked.encode(errors="replace"))
        for name, content in self.files().items():
            hashed.update(b"%b\0%b\0" % (os.fsencode(name), content))
        return hashed.hexdigest()


@cache
def _meanings(folder: Path) -> Metal:
    found = (sign for sign in _SIGNS if os.access(folder / sign[1], os.R_OK))
    return Metal(**{field: word in (folder / name).read_bytes() for field, name, word in found})


def metal_headers(seen: Message, spec: str) -> MetalHeaders:
    """From what `tt_metal` in worker/headers.py saw in the compiler's own process."""
    ttnn, wanted = Path(seen["ttnn"]), seen["wanted"]
    # A release is its wheels, whatever tt-metal the user's shell points at.
    named = [] if release_named(spec) else [*map(Path, seen["named"])]
    # A source tree has its package in ttnn/ttnn.
    places = [*named, ttnn, ttnn.parent.parent]
    root = next((place for place in places if (place / "tt_metal/hw/inc").is_dir()), None)
    if root is None:
        looked = " or ".join(map(str, places[:-1]))
        return MetalHeaders(None, f"there is no tt_metal/hw/inc in {looked}. Set TT_METAL_HOME")
    # We lend one ttnn to every release, and the older ones were not written for its headers.
    if root.resolve() == (RUNTIME.site / "ttnn").resolve() and wanted not in (None, DEFAULT_TTNN):
        own = f"is for ttnn {wanted}" if wanted else "names no version of ttnn"
        return MetalHeaders(None, f"this tt-lang {own}, and runs here beside {DEFAULT_TTNN}")
    return MetalHeaders(root)
