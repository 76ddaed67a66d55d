"""Keeps a program from the real driver, which might find a chip, wait for one or abort."""

import os

from .patching import namespaces, refuser

# Native code that only calculates or keeps counts.
_HARMLESS_MODULES = ("ttnn._ttnn", "ttnn._ttnn.graph", "ttnn._ttnn.types")
_HARMLESS = {
    *("split_work_to_cores", "grid_to_cores", "corerange_to_cores", "num_cores_to_corerangeset"),
    *("num_cores_to_corerangeset_in_subcoregrids", "pad_to_tile_shape", "element_size"),
    *("set_printoptions", "dump_stack_trace_on_segfault"),
    *("SetRootDir", "start_tracy_zone", "stop_tracy_zone", "tracy_message", "tracy_frame"),
}


def install() -> None:
    """Every native function that has not been replaced by now raises an error with its name."""
    for names in namespaces():
        for name, value in list(names.items()):
            if type(value).__name__ == "nb_func" and not (
                value.__name__ in _HARMLESS or value.__module__ in _HARMLESS_MODULES
            ):
                names[name] = refuser(f"{names['__name__']}.{name}")
    # For the constructors and methods of native classes: tt-metal opens this in place of a chip.
    os.putenv("TT_METAL_MOCK_CLUSTER_DESC_PATH", "/dev/null/not-modelled-by-ttfuzz")
