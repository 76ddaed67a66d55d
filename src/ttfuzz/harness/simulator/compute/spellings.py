"""The names that tt-metal's compute calls have had, from before ttnn 0.74 to 0.81.

A meaning goes by the name that tt-lang 1.1.6 emits, since stored runs and corpora hold that. A name
that has a method of its own in tile_calls.py differs in its form, or does more or less, and is
only counted as its row says. Which names a ttnn has is for its own headers to say.
"""

from ttfuzz.harness.simulator.compute import fpu

_BINARY = {"add": fpu.ADD, "sub": fpu.SUB, "mul": fpu.MUL}

# Each name's meaning, with the first template arguments that the name stands for.
SPELLINGS: dict[str, tuple[str, *tuple[int, ...]]] = {
    # As old as 0.74, or older.
    "copy_tile_to_dst_init_short": ("copy_init",),
    "llk_pack_reconfig_l1_acc": ("pack_reconfig_l1_acc",),
    "mm_block_init": ("compute_kernel_hw_startup",),
    "mm_block_init_short": ("matmul_block_init",),
    "mm_init_short": ("matmul_init",),
    "transpose_init": ("transpose_wh_init",),
    "transpose_tile": ("transpose_wh_tile",),
    "transpose_wh_init_short": ("transpose_init",),
    "unary_op_init_common": ("init_sfpu",),
    # In 0.78 and later.
    "copy_block": ("copy_block_matmul_partials",),
    "copy_init": ("copy_tile_init",),
    "pack_block": ("pack_tile_block",),
    "reduce_block": ("reduce_tile",),
    "transpose_block": ("transpose_wh_tile",),
    **{f"{name}_init": (f"{name}_tiles_init",) for name in _BINARY},
    **{f"{name}_block": (f"{name}_tiles",) for name in _BINARY},
    **{f"{n}_reuse_dest_init": ("binary_dest_reuse_tiles_init", k) for n, k in _BINARY.items()},
    **{f"{n}_reuse_dest_tiles": ("binary_dest_reuse_tiles", k) for n, k in _BINARY.items()},
}


def meaning_of(name: str) -> str:
    return meaning_of(SPELLINGS[name][0]) if name in SPELLINGS else name


def names_of(*meanings: str) -> list[str]:
    return [*meanings, *(name for name in SPELLINGS if meaning_of(name) in meanings)]
