"""What the init calls have programmed, and whether an operation can run on it.

Each of compute's three streams configures its own unit in program order, so this state follows
from the trace alone. A check returns the rule and text of a fault, or None.
"""

from dataclasses import dataclass
from typing import TypeAlias

from ttfuzz.harness.simulator.compute.sfpu import (
    COMPARISONS,
    INIT_OF,
    PLAIN_INITS,
    ROOT_INITS,
    STEPPING_INITS,
)
from ttfuzz.harness.simulator.numerics.formats import Array, Format

Problem: TypeAlias = tuple[str, str] | None
# The name of an operation, then the parameters that it was set up with.
Program: TypeAlias = tuple[object, ...]


def _spell(program: Program) -> str:
    name, *parameters = program
    return f"{name}({', '.join(map(str, parameters))})" if parameters else str(name)


@dataclass
class Configuration:
    roots_in_asin: bool = False
    # Formats belong to the units, not to the calls.
    source_a: Format | None = None
    source_b: Format | None = None
    packer: Format | None = None
    # The shape of tile that SrcA and SrcB are set for, and whether a new format has left it alone.
    shapes: tuple[tuple[tuple[int, int] | None, bool], ...] = ((None, False),) * 2
    unpack_program: Program | None = None
    math_program: Program | None = None
    # Options that an operation takes from its init rather than from its own call.
    adds_to_dst: bool = False
    transposes: bool = False
    swaps_faces: bool = False
    turns_faces: bool = False
    matmul_depth: int = 1
    sfpu_ready: bool = False
    # The last init that loaded constants, with its template arguments.
    sfpu_constants: Program | None = None
    # Whether ADDR_MOD_6 steps through DST.
    sfpu_steps: bool = False
    # The call that has changed ADDR_MOD_7, through which all read DST, since the last init.
    sfpu_taken_by: str | None = None
    # Whether exp is approximate, the bits of its scale, and whether it clamps.
    exp_options: tuple[int, int, int] = (0, 0, 0)
    accumulates: bool = False
    reduce_mask: Array | None = None

    def configure(self, source_a: Format, source_b: Format, packer: Format) -> None:
        """A full init. Configuring the packer also ends L1 accumulation and the reduce mask."""
        self.source_a, self.source_b, self.packer = source_a, source_b, packer
        self.accumulates, self.reduce_mask = False, None

    def program(
        self, unpack: Program, math: Program | None = None, *, turns_faces: bool = False
    ) -> None:
        self.swaps_faces, self.turns_faces = False, turns_faces
        self.unpack_program, self.math_program = unpack, math or unpack

    def init_sfpu(self, init: str, *parameters: object) -> None:
        self.sfpu_ready, self.sfpu_taken_by = True, None
        self.sfpu_steps |= init in STEPPING_INITS
        self.sfpu_constants = self._constants_of(init, parameters) or self.sfpu_constants

    def _constants_of(self, init: str, parameters: tuple[object, ...]) -> Program | None:
        if self.roots_in_asin and init in ROOT_INITS:
            return ("sqrt_tile_init",)
        return None if init in PLAIN_INITS else (init, *parameters)

    def note_sfpu(self, call: str) -> None:
        # The table of gelu lies in the registers that all others work in (ckernel_sfpu_gelu.h).
        if self.sfpu_constants == ("gelu_tile_init",) and call != "gelu_tile":
            self.sfpu_constants = (call,)

    def check_program(self, call: str, unpack: Program, math: Program | None = None) -> Problem:
        for unit, held, needed in (
            ("math", self.math_program, math or unpack),
            ("the unpacker", self.unpack_program, unpack),
        ):
            if held is None:
                return "missing-init", f"calls {call} before any init of {unit} for it"
            if held != needed:
                text = f"calls {call} with {unit} set up for {_spell(held)}, not {_spell(needed)}"
                return "wrong-init", text
        return None

    def check_sfpu(self, call: str, *parameters: object) -> Problem:
        init, held = INIT_OF[call], self.sfpu_constants
        needed = self._constants_of(init, parameters)
        if not self.sfpu_ready or (needed and held is None):
            return "missing-init", f"calls {call} before {init}"
        if held and needed and held != needed:
            return "wrong-init", f"calls {call} after {_spell(held)}, not {_spell(needed)}"
        if call in COMPARISONS and not self.sfpu_steps:
            return "wrong-init", f"calls {call} before {init}, or any init that sets ADDR_MOD_6"
        if self.sfpu_taken_by not in (None, call):
            return "missing-init", f"calls {call} with no init since {self.sfpu_taken_by}"
        return None


def check_format(call: str, unit: str, held: Format | None, buffer: int, needed: Format) -> Problem:
    if held is None:
        return "missing-init", f"calls {call} before any init has configured {unit}"
    if held != needed:
        return "wrong-format", (
            f"calls {call} on buffer {buffer}, which holds {needed.name}, "
            f"with {unit} configured for {held.name}"
        )
    return None
