"""Whether this build of MLIR checks its assertions."""

import contextlib

from ttl import ir


def break_one(*_: object) -> None:
    """Ends the process if it does. This assertion is in MLIR's library, and not in a header."""
    with contextlib.suppress(Exception), ir.Context():
        ir.AffineMap.get_minor_identity(1, 2)
