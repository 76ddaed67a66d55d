"""The calls and includes of ttnn 0.81, put in as tt-metal's notes of deprecation advise.

It needs the release `1.1.6+ttnn0.81.1`, and so is not among the ways of `ALL`.
"""

import re

from ways import is_wrong

_STARTUP = r"compute_kernel_hw_startup(\g<buffers>);\g<indent>"
_FULL_INIT = r"(?P<indent>\n *){}\((?P<buffers>(?P<first>[^;]*?), [^;]*)\);".format
_MIGRATION = {
    _FULL_INIT("init_sfpu"): rf"\g<indent>{_STARTUP}copy_init(\g<first>);",
    _FULL_INIT("transpose_wh_init"): rf"\g<indent>{_STARTUP}transpose_init(\g<first>);",
    _FULL_INIT("(?P<init>unary_bcast_init<.*>)"): rf"\g<indent>{_STARTUP}\g<init>(\g<first>);",
    r"\bbinary_op_init_common\b": "compute_kernel_hw_startup",
    r"\b(add|sub|mul)_tiles_init\b": r"\1_init",
    r"\bcopy_tile_init\b": "copy_init",
    r"\bpack_tile_block\b": "pack_block",
    r"\btranspose_wh(_tile|\.h)\b": r"transpose\1",
    "tools/profiler/kernel_profiler.hpp": "api/debug/kernel_profiler.hpp",
}
_HEADERS = {
    "compute_kernel_hw_startup(": "api/compute/compute_kernel_hw_startup.h",
    "copy_init(": "api/compute/tile_move_copy.h",
}
_FAULTS = {
    "add-init-dropped": (r"\badd_init\(.*;", ""),
    "sub-init-for-add": (r"\badd_init\b", "sub_init"),
    "copy-init-dropped": (r"\bcopy_init\(.*;", ""),
    "copy-init-given-a-second-buffer": (r"(\bcopy_init\(.*)\);", r"\1, 2);"),
    "transpose-init-dropped": (r"\btranspose_init\(.*;", ""),
    "startup-after-transpose-init": (r"(\w+startup\(.*;)(\s*)(transpose_init\(.*;)", r"\3\2\1"),
    "startup-dropped": (r"\bcompute_kernel_hw_startup\(.*;", ""),
    "pack-block-one-short": (r"(\bpack_block\(.*)\);", r"\1 - 1);"),
    "pack-block-one-long": (r"(\bpack_block\(.*)\);", r"\1 + 1);"),
    "call-of-no-ttnn": (r"\btanh_tile\(", "hyperbolic_tile("),
}
WRONG = tuple(_FAULTS)


def migrated(cpp):
    for old, new in _MIGRATION.items():
        cpp = re.sub(old, new, cpp)
    for call, header in _HEADERS.items():
        if call in cpp and header not in cpp:
            cpp = cpp.replace('#include "api/', f'#include "{header}"\n#include "api/', 1)
    for old, new in map(_FAULTS.get, filter(is_wrong, WRONG)):
        cpp = re.sub(old, new, cpp)
    return cpp


def install():
    from ttl import ttl_api

    emit = ttl_api.ttkernel_to_cpp_by_name
    ttl_api.ttkernel_to_cpp_by_name = lambda module, name: migrated(emit(module, name))
