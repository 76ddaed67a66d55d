"""The reasons for which a kernel gets no verdict."""


class Unsupported(ValueError):
    """The kernel may be fine, but the reference cannot say what it means."""

    def __init__(self, construct: str, where: str = "") -> None:
        super().__init__(f"{where}: {construct}" if where else construct)
        self.construct = construct


class Undefined(ValueError):
    """The kernel is at fault: no compiler owes it any result."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


class TooLarge(Unsupported):
    """Past a stated limit, so no more work is to be spent on it."""


class Unordered(Unsupported):
    """Two threads use one tile of a tensor, and the reference sees nothing that orders them."""
