"""What the headers of the build's tt-metal say of the calls whose meaning has changed."""

import os
from functools import cache
from pathlib import Path

import ttnn

# A field of `Metal`, its header, and the word there that shows it.
_SIGNS = (
    ("roots_in_asin", "eltwise_unary/trigonometry.h", "asin_acos_init"),
    ("reduce_takes_dst_width", "reduce.h", "is_fp32_dest_acc_en"),
)


@cache
def meanings() -> dict[str, bool]:
    """A header that is not found changes no meaning."""
    package = Path(ttnn.__file__).resolve().parent
    named = map(os.environ.get, ("TT_METAL_RUNTIME_ROOT", "TT_METAL_HOME"))
    roots = (*map(Path, filter(None, named)), package, package.parent.parent)
    folders = [root / "tt_metal/hw/inc/api/compute" for root in roots]
    found = {}
    for field, header, word in _SIGNS:
        if path := next((f / header for f in folders if (f / header).is_file()), None):
            found[field] = word.encode() in path.read_bytes()
    return found
