"""What the headers of the build's tt-metal say of the calls whose meaning has changed."""

from functools import cache
from pathlib import Path

from .headers import tt_metal

# A field of `Metal`, its header, and the word there that shows it.
_SIGNS = (
    ("roots_in_asin", "eltwise_unary/trigonometry.h", "asin_acos_init"),
    ("reduce_takes_dst_width", "reduce.h", "is_fp32_dest_acc_en"),
)


@cache
def meanings() -> dict[str, bool]:
    """A header that is not found changes no meaning."""
    seen = tt_metal()
    roots = (*map(Path, seen["named"]), package := Path(seen["ttnn"]), package.parent.parent)
    folders = [root / "tt_metal/hw/inc/api/compute" for root in roots]
    found = {}
    for field, header, word in _SIGNS:
        if path := next((f / header for f in folders if (f / header).is_file()), None):
            found[field] = word.encode() in path.read_bytes()
    return found
